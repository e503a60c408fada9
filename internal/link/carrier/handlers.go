package carrier

import "sync"

// Handlers runs a listener's connections. The zero value is ready.
type Handlers struct {
	mu      sync.Mutex
	conns   map[Conn]struct{}
	closed  bool
	running sync.WaitGroup
}

// Go runs handle on a goroutine of its own, and then closes the connection.
func (h *Handlers) Go(c Conn, handle func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		c.Close()
		return
	} else if h.conns == nil {
		h.conns = map[Conn]struct{}{}
	}
	h.conns[c] = struct{}{}
	h.running.Go(func() {
		handle()
		c.Close()
		c.Wait()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.conns, c)
	})
}

// Count returns how many are running.
func (h *Handlers) Count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.conns)
}

// Close lets what is queued leave, ends every connection, and waits for the handlers.
func (h *Handlers) Close() {
	h.mu.Lock()
	h.closed = true
	for c := range h.conns {
		c.Close()
	}
	h.mu.Unlock()
	h.running.Wait()
}
