package wss

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
)

// gate turns away connections beyond the limits, before they cost a handshake.
type gate struct {
	net.Listener

	mu                          sync.Mutex
	limits                      Limits
	total                       int
	open                        map[netip.Prefix]int
	refusedFull, refusedAddress uint64
}

// admitted gives its place back when it is closed.
type admitted struct {
	*net.TCPConn
	release func()
}

func (a *admitted) Close() error {
	a.release()
	return a.TCPConn.Close()
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		tcp, _ := conn.(*net.TCPConn)
		if source := sourceOf(addrPort(tcp.RemoteAddr()).Addr()); g.enter(source) {
			return &admitted{TCPConn: tcp, release: sync.OnceFunc(func() { g.leave(source) })}, nil
		}
		_ = tcp.SetLinger(0) // a reset leaves nothing behind in the kernel
		_ = tcp.Close()
	}
}

// sourceOf takes an IPv6 /64 for one source, since one home has all of it.
func sourceOf(addr netip.Addr) netip.Prefix {
	source, _ := addr.Prefix(min(addr.BitLen(), 64))
	return source
}

func (g *gate) enter(source netip.Prefix) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.open[source] >= g.limits.PerAddress:
		g.refusedAddress++
	case g.total >= g.limits.Connections:
		g.refusedFull++
	default:
		g.open[source]++
		g.total++
		return true
	}
	return false
}

func (g *gate) leave(source netip.Prefix) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.total--
	if g.open[source]--; g.open[source] == 0 {
		delete(g.open, source)
	}
}

type tcpKey struct{}

// withTCP lets a request's handler reach the socket under TLS, through tcpOf.
func withTCP(ctx context.Context, conn net.Conn) context.Context {
	secured, _ := conn.(*tls.Conn)
	inner, _ := secured.NetConn().(*admitted)
	return context.WithValue(ctx, tcpKey{}, inner.TCPConn)
}

func tcpOf(ctx context.Context) *net.TCPConn {
	tcp, _ := ctx.Value(tcpKey{}).(*net.TCPConn)
	return tcp
}
