package quic

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
)

// A handshake cannot be cut short when it loses its place, so these have a bound of their own.
const maxHandshakes = 1024

var errNoPlace = errors.New("too many connections")

// Listener serves members. Anyone may connect to it.
type Listener struct {
	gate       *carrier.Gate
	transport  quic.Transport
	listener   *quic.Listener
	handshakes atomic.Int32
	handlers   carrier.Handlers
}

// visitor is a connection from its first proven packet on.
type visitor struct {
	place *carrier.Place
	// displaced ends when it has lost its place.
	displaced context.Context
	shaken    func()
}

type visitorKey struct{}

// Listen opens a UDP address.
func Listen(addr netip.AddrPort, secure *tls.Config, gate *carrier.Gate) (*Listener, error) {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return nil, err
	}
	hush()
	l := &Listener{gate: gate}
	l.transport = quic.Transport{
		Conn: socket, ConnContext: l.admit, DisableVersionNegotiationPackets: true,
		// A forged source gets only a Retry, which is smaller than what it sent, and takes no place.
		// No token from an earlier connection stands in for that.
		VerifySourceAddress: func(net.Addr) bool { return true }, MaxTokenAge: time.Nanosecond,
	}
	if l.listener, err = l.transport.Listen(withProtocol(secure), config); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return l, nil
}

// admit's ctx ends with the connection, or with its failed handshake.
func (l *Listener) admit(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	if l.handshakes.Load() >= maxHandshakes {
		return nil, errNoPlace
	}
	displaced, displace := context.WithCancel(context.Background())
	place := l.gate.Enter(addrPort(client.RemoteAddr).Addr(), displace)
	if place == nil {
		displace()
		return nil, errNoPlace
	}
	l.handshakes.Add(1)
	v := &visitor{place, displaced, sync.OnceFunc(func() { l.handshakes.Add(-1) })}
	context.AfterFunc(ctx, func() {
		v.shaken()
		place.Leave()
	})
	return context.WithValue(ctx, visitorKey{}, v), nil
}

// Addr returns the address that it listens on.
func (l *Listener) Addr() netip.AddrPort { return addrPort(l.listener.Addr()) }

// Open returns how many connections are past their handshake.
func (l *Listener) Open() int { return l.handlers.Count() }

// Serve runs handle on a goroutine for each connection, which is closed when
// handle returns. It returns nil after Close.
func (l *Listener) Serve(handle func(*Conn)) error {
	for {
		conn, err := l.listener.Accept(context.Background())
		if errors.Is(err, quic.ErrServerClosed) {
			return nil
		} else if err != nil {
			return err
		}
		v, _ := conn.Context().Value(visitorKey{}).(*visitor)
		v.shaken()
		c := newConn(conn, &l.gate.Counts, v.place.Leave)
		c.Place = v.place
		c.SetStranger(false)
		context.AfterFunc(v.displaced, func() { _ = conn.CloseWithError(0, "") })
		l.handlers.Go(c, func() { handle(c) })
	}
}

// Close lets what is queued leave, ends every connection, and waits for the handlers.
func (l *Listener) Close() error {
	_ = l.listener.Close()
	l.handlers.Close()
	return errors.Join(l.transport.Close(), l.transport.Conn.Close())
}
