package room

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// knockOut relies on a send that netfilter drops failing with EPERM.
func knockOut(conn *net.UDPConn) control.Passage {
	switch _, err := conn.WriteToUDPAddrPort(nil, netip.AddrPortFrom(subnet.Broadcast, discardPort)); {
	case err == nil:
		return control.Passed
	case errors.Is(err, syscall.EPERM):
		return control.Dropped
	default:
		return control.Untested
	}
}

// listenBehindFirewall opens a raw socket, which gets a copy of the adapter's
// UDP once netfilter has let it in. It needs CAP_NET_RAW.
func listenBehindFirewall(ctx context.Context, adapter string) (net.PacketConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = syscall.BindToDevice(int(fd), adapter) })
		return errors.Join(controlErr, err)
	}}
	return config.ListenPacket(ctx, "ip4:udp", "0.0.0.0")
}
