// Package carrier is what the WebSocket and QUIC links have in common: a
// connection's queue, and a relay's limits on connections.
package carrier

import (
	"net/netip"
	"sync/atomic"
	"time"
)

// IdleTimeout ends a connection that is silent or stuck. A member speaks every second.
const IdleTimeout = 20 * time.Second

// Conn carries datagrams. One goroutine may Read; any may call the other methods.
type Conn interface {
	// Read waits for one datagram. buf must hold ghost.MaxDatagram bytes. Any error has ended the connection.
	Read(buf []byte) (int, error)
	// RemoteAddr is the address that the other end had when it connected.
	RemoteAddr() netip.AddrPort
	// SetStranger is that of Place, for a connection that a listener has accepted.
	SetStranger(stranger bool)

	// The rest are those of Outbox.
	Send(datagram []byte) bool
	Dropped() uint64
	Close()
	Wait()
}

// Counts may be shared by connections.
type Counts struct {
	// Dropped counts datagrams that gave way to newer ones.
	Dropped atomic.Uint64
	// These count connections that ended for a bad message, or for silence.
	Malformed, TimedOut atomic.Uint64
}
