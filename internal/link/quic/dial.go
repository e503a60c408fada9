package quic

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"

	"github.com/quic-go/quic-go"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
)

// Dial connects to a relay that secure accepts. ctx bounds the handshake only.
func Dial(ctx context.Context, addr netip.AddrPort, secure *tls.Config) (*Conn, error) {
	network := "udp6"
	if addr.Addr().Is4() {
		network = "udp4"
	}
	// Bound to no address, the socket follows this PC to any network.
	socket, err := net.ListenUDP(network, nil)
	if err != nil {
		return nil, err
	}
	return dialOn(ctx, socket, addr, secure)
}

func dialOn(ctx context.Context, socket net.PacketConn, addr netip.AddrPort, secure *tls.Config) (*Conn, error) {
	hush()
	transport := &quic.Transport{Conn: roaming{socket}}
	release := func() { _, _ = transport.Close(), socket.Close() }
	conn, err := transport.Dial(ctx, net.UDPAddrFromAddrPort(addr), withProtocol(secure), config)
	if err != nil {
		release()
		return nil, err
	}
	return newConn(conn, new(carrier.Counts), release), nil
}

// roaming takes a failed send for a lost packet. The library would end the
// connection in the moment between two networks, when there is no route.
type roaming struct{ net.PacketConn }

func (r roaming) WriteTo(packet []byte, to net.Addr) (int, error) {
	_, _ = r.PacketConn.WriteTo(packet, to)
	return len(packet), nil
}
