package control

import (
	"net"
	"os"
	"sync"
)

// The socket is open to all, so each user has a bound of their own, and one
// who uses it up shuts out nobody else.
const maxConnsPerUser = 32

// SocketPath returns where the daemon listens.
func SocketPath() string {
	if path := os.Getenv("GHOSTLAN_SOCKET"); path != "" {
		return path
	}
	return defaultSocketPath
}

// Listener is the control socket. Holding it makes a process the one daemon at its path.
type Listener struct {
	net.Listener
	identify func(net.Conn) (caller, error)
	release  func()

	mu    sync.Mutex
	conns map[string]int // by user
}

func newListener(inner net.Listener, identify func(net.Conn) (caller, error), release func()) *Listener {
	return &Listener{Listener: inner, identify: identify, release: release, conns: map[string]int{}}
}

// Accept returns the next connection whose caller is known and within its bound.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if who, err := l.identify(conn); err == nil && l.count(who.user, 1) {
			return &callerConn{Conn: conn, caller: who, uncount: sync.OnceFunc(func() { l.count(who.user, -1) })}, nil
		}
		_ = conn.Close()
	}
}

func (l *Listener) count(user string, change int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns[user]+change > maxConnsPerUser {
		return false
	}
	if l.conns[user] += change; l.conns[user] == 0 {
		delete(l.conns, user)
	}
	return true
}

// Release lets another daemon start. Call it last, once all else is undone.
func (l *Listener) Release() {
	_ = l.Close()
	l.release()
}

type callerConn struct {
	net.Conn
	caller  caller
	uncount func()
}

func (c *callerConn) Close() error {
	c.uncount()
	return c.Conn.Close()
}
