// Package quic carries datagrams in QUIC's unreliable ones, for networks that
// pass only web traffic. docs/protocol.md describes it.
package quic

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
)

const (
	protocol = "ghostlan.v1"
	// Every path that carries QUIC takes this, so a change of network cannot strand a larger size.
	packetSize = 1200
	// A handshake may be silent for this long, and take twice as long in all.
	handshakeTimeout = 2 * time.Second
	// The library drops what it has queued when it closes, and does not say when that has left.
	linger = 50 * time.Millisecond
)

var config = &quic.Config{
	EnableDatagrams: true, MaxIncomingStreams: -1, MaxIncomingUniStreams: -1,
	InitialPacketSize: packetSize, DisablePathMTUDiscovery: true,
	HandshakeIdleTimeout: handshakeTimeout, MaxIdleTimeout: carrier.IdleTimeout,
}

// hush stops the library from logging that it would like buffers of 7 MiB. It has no other switch.
var hush = sync.OnceFunc(func() { _ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true") })

func withProtocol(secure *tls.Config) *tls.Config {
	secure = secure.Clone()
	secure.NextProtos = []string{protocol}
	return secure
}

// Conn is a carrier.Conn. Behind its Outbox, the library queues 32 packets to send and 128 to read.
type Conn struct {
	*carrier.Outbox
	*carrier.Place // nil unless it is a Listener's

	conn     *quic.Conn
	remote   netip.AddrPort
	counts   *carrier.Counts
	arriving joiner
	// silence also ends a connection that sends only QUIC's own pings.
	silence *time.Timer
	heardAt time.Time
}

// newConn calls release when the connection has ended.
func newConn(conn *quic.Conn, counts *carrier.Counts, release func()) *Conn {
	c := &Conn{conn: conn, remote: addrPort(conn.RemoteAddr()), counts: counts}
	abort := func() { _ = conn.CloseWithError(0, "") }
	c.silence = time.AfterFunc(carrier.IdleTimeout, func() {
		counts.TimedOut.Add(1)
		abort()
	})
	leaving := new(splitter)
	c.Outbox = carrier.NewOutbox(carrier.Line{
		AwaitRoom: conn.Context().Err,
		Write:     func(datagram []byte) error { return leaving.split(datagram, conn.SendDatagram) },
		Abort:     abort,
		End: func() {
			select {
			case <-conn.Context().Done():
			case <-time.After(linger):
			}
			c.silence.Stop()
			abort()
			release()
		},
	}, counts)
	return c
}

func addrPort(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	return netip.AddrPortFrom(udp.AddrPort().Addr().Unmap(), udp.AddrPort().Port())
}

// RemoteAddr stays the same when the other end moves.
func (c *Conn) RemoteAddr() netip.AddrPort { return c.remote }

// Read is that of carrier.Conn.
func (c *Conn) Read(buf []byte) (n int, err error) {
	for n == 0 && err == nil {
		var piece []byte
		if piece, err = c.conn.ReceiveDatagram(context.Background()); err == nil {
			n, err = c.arriving.join(piece, buf)
		}
	}
	if errors.Is(err, errNotDatagram) {
		c.counts.Malformed.Add(1)
	}
	if now := time.Now(); err != nil {
		c.Close()
	} else if now.Sub(c.heardAt) >= time.Second && c.silence.Stop() {
		c.heardAt = now
		c.silence.Reset(carrier.IdleTimeout)
	}
	return n, err
}
