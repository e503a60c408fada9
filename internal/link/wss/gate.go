package wss

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
)

// gated accepts only the connections that have a place.
type gated struct {
	net.Listener
	gate *carrier.Gate
}

// admitted gives its place back when it is closed.
type admitted struct {
	*net.TCPConn
	place *carrier.Place
}

func (a *admitted) Close() error {
	a.place.Leave()
	return a.TCPConn.Close()
}

func (g gated) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		tcp, _ := conn.(*net.TCPConn)
		reset := func() {
			_ = tcp.SetLinger(0) // a reset leaves nothing behind in the kernel
			_ = tcp.Close()
		}
		if place := g.gate.Enter(addrPort(tcp.RemoteAddr()).Addr(), reset); place != nil {
			return &admitted{tcp, place}, nil
		}
		reset()
	}
}

type admittedKey struct{}

// withAdmitted lets a request's handler reach the connection under TLS, through admittedOf.
func withAdmitted(ctx context.Context, conn net.Conn) context.Context {
	secured, _ := conn.(*tls.Conn)
	return context.WithValue(ctx, admittedKey{}, secured.NetConn())
}

func admittedOf(ctx context.Context) *admitted {
	conn, _ := ctx.Value(admittedKey{}).(*admitted)
	return conn
}
