// Package wss carries ghost datagrams over a WebSocket over TLS, one to a
// binary message, for networks that block UDP. docs/protocol.md describes it.
package wss

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/coder/websocket"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	path        = "/ghostlan"
	subprotocol = "ghostlan.v1"
)

var errNotDatagram = errors.New("the message is not a datagram")

// Conn is a carrier.Conn.
type Conn struct {
	*carrier.Outbox
	*carrier.Place // nil unless it is a Listener's

	socket *websocket.Conn
	tcp    *net.TCPConn
	counts *carrier.Counts
	// readLimit belongs to the reading goroutine.
	readLimit deadline
}

func newConn(socket *websocket.Conn, tcp *net.TCPConn, counts *carrier.Counts) *Conn {
	socket.SetReadLimit(ghost.MaxDatagram)
	awaitRoom, writeLimit := limitUnsent(tcp), deadline{set: tcp.SetWriteDeadline}
	outbox := carrier.NewOutbox(carrier.Line{
		AwaitRoom: func() error {
			writeLimit.extend(time.Now())
			return awaitRoom()
		},
		Write: func(datagram []byte) error {
			return socket.Write(context.Background(), websocket.MessageBinary, datagram)
		},
		Abort: func() { _ = tcp.Close() },
		End: func() {
			_ = tcp.Close() // first, or TLS would wait to say goodbye
			_ = socket.CloseNow()
		},
	}, counts)
	return &Conn{Outbox: outbox, socket: socket, tcp: tcp, counts: counts, readLimit: deadline{set: tcp.SetReadDeadline}}
}

// deadline spares most datagrams the cost of moving a timer.
type deadline struct {
	set   func(time.Time) error
	setAt time.Time
}

func (d *deadline) extend(now time.Time) {
	if now.Sub(d.setAt) >= time.Second {
		d.setAt = now
		_ = d.set(now.Add(carrier.IdleTimeout)) // the read or write that follows reports a closed socket
	}
}

// RemoteAddr returns the other end's TCP address.
func (c *Conn) RemoteAddr() netip.AddrPort { return addrPort(c.tcp.RemoteAddr()) }

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

// Read is that of carrier.Conn.
func (c *Conn) Read(buf []byte) (int, error) {
	c.readLimit.extend(time.Now())
	n, err := c.read(buf)
	if err == nil {
		return n, nil
	}
	if errors.Is(err, errNotDatagram) || errors.Is(err, websocket.ErrMessageTooBig) {
		c.counts.Malformed.Add(1)
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		c.counts.TimedOut.Add(1)
	}
	c.Close()
	return 0, err
}

func (c *Conn) read(buf []byte) (n int, err error) {
	// With a context that can end, the library would allocate for each message.
	kind, message, err := c.socket.Reader(context.Background())
	if err != nil {
		return 0, err
	} else if kind != websocket.MessageBinary {
		return 0, errNotDatagram
	}
	for {
		more, err := message.Read(buf[n:])
		switch n += more; {
		case errors.Is(err, io.EOF):
			return n, nil
		case err != nil:
			return 0, err
		case more == 0 && n == len(buf):
			return 0, errNotDatagram
		}
	}
}
