package wss

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/coder/websocket"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link/carrier"
)

const (
	// TLS and the upgrade each get this long.
	handshakeTimeout = 5 * time.Second
	maxHeaderBytes   = 8 << 10
)

// Listener serves members. Anyone may connect to it.
type Listener struct {
	tcp      gated
	tls      *tls.Config
	server   http.Server
	handlers carrier.Handlers
}

// Listen opens a TCP address, given as [HOST]:PORT.
func Listen(addr string, certificate *Certificate, gate *carrier.Gate) (*Listener, error) {
	tcp, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fault.Newf(fault.ListenFailed, "cannot serve TLS (%v)", err).
			Fix("give --tls-listen a free port, as :8443; one below 1024 needs root or CAP_NET_BIND_SERVICE")
	}
	l := &Listener{
		tcp: gated{tcp, gate}, tls: certificate.TLSConfig(),
		server: http.Server{
			ReadTimeout: handshakeTimeout, WriteTimeout: handshakeTimeout, MaxHeaderBytes: maxHeaderBytes,
			ErrorLog:    slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug), // scanners fail handshakes all day
			ConnContext: withAdmitted,
		},
	}
	l.server.SetKeepAlivesEnabled(false)
	return l, nil
}

// Addr returns the address that it listens on.
func (l *Listener) Addr() netip.AddrPort { return addrPort(l.tcp.Addr()) }

// Serve runs handle on a goroutine for each connection, which is closed when
// handle returns. It returns nil after Close.
func (l *Listener) Serve(handle func(*Conn)) error {
	l.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { l.accept(w, r, handle) })
	if err := l.server.Serve(tls.NewListener(l.tcp, l.tls)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (l *Listener) accept(w http.ResponseWriter, r *http.Request, handle func(*Conn)) {
	if r.URL.Path != path {
		http.NotFound(w, r)
		return
	}
	// This refuses another site's scripts, which would bring their visitors' addresses.
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}})
	if err != nil {
		return
	}
	under := admittedOf(r.Context())
	c := newConn(socket, under.TCPConn, &l.tcp.gate.Counts)
	if c.Place = under.place; socket.Subprotocol() != subprotocol {
		c.Close()
		return
	}
	c.SetStranger(false)
	// A goroutine of its own frees the request, and the stack that the handshake grew.
	l.handlers.Go(c, func() { handle(c) })
}

// Close lets what is queued leave, ends every connection, and waits for the handlers.
func (l *Listener) Close() error {
	err := l.server.Close()
	_ = l.tcp.Close() // in case Serve has not run
	l.handlers.Close()
	return err
}
