package carrier

import (
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// Close gives a last Leave or shutdown notice this long to get out.
const flushTimeout = 250 * time.Millisecond

// Line is what an Outbox writes to.
type Line struct {
	// AwaitRoom lets a datagram wait in the backlog, where it can still be dropped, rather than further on.
	AwaitRoom func() error
	Write     func(datagram []byte) error
	// Abort makes the two above fail. End follows the last of them.
	Abort, End func()
}

// Outbox is the sending half of a connection.
type Outbox struct {
	line   Line
	counts *Counts

	wake chan struct{}
	done chan struct{}

	mu      sync.Mutex
	waiting backlog
	closing *time.Timer // nil while the connection is open
}

// NewOutbox starts a goroutine, which Close ends.
func NewOutbox(line Line, counts *Counts) *Outbox {
	o := &Outbox{line: line, counts: counts, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		o.write()
		o.Close()
		o.closing.Stop()
		line.End()
		close(o.done)
	}()
	return o
}

// Send queues a copy of the datagram, and never blocks: when the line is too
// slow, older datagrams are dropped. It returns false if the connection is closed.
func (o *Outbox) Send(datagram []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closing != nil || len(datagram) > ghost.MaxDatagram {
		return false
	}
	o.countDrops(o.waiting.push(time.Now(), datagram))
	wake.Up(o.wake)
	return true
}

func (o *Outbox) countDrops(n uint64) {
	if n > 0 {
		o.counts.Dropped.Add(n)
	}
}

// Dropped is that of its Counts.
func (o *Outbox) Dropped() uint64 { return o.counts.Dropped.Load() }

func (o *Outbox) write() {
	buf := make([]byte, ghost.MaxDatagram)
	for range o.wake {
		for more := true; more; {
			if o.line.AwaitRoom() != nil {
				return
			}
			o.mu.Lock()
			datagram, dropped := o.waiting.pop(time.Now(), buf)
			closing := o.closing != nil
			more = !o.waiting.empty()
			o.mu.Unlock()
			o.countDrops(dropped)
			if len(datagram) > 0 && o.line.Write(datagram) != nil || closing && !more {
				return
			}
		}
	}
}

// Close returns at once. What is queued has a moment to leave; then the connection ends.
func (o *Outbox) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closing == nil {
		o.closing = time.AfterFunc(flushTimeout, o.line.Abort)
		wake.Up(o.wake)
	}
}

// Wait returns when the connection has ended and its socket is closed.
func (o *Outbox) Wait() { <-o.done }
