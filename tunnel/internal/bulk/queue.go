package bulk

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

const (
	// TCP keeps a line full if its queue holds about half of a round trip. In packets that
	// is at least leastWaiting, and at most maxWaiting, which take 800 kB.
	maxWait                  = 60 * time.Millisecond
	leastWaiting, maxWaiting = 16, 512
	// So much may leave at once, which makes up for a timer that is late.
	burst = 2 * time.Millisecond
)

// Packet is one that has waited.
type Packet struct {
	To   netip.Addr
	Data []byte
	next *Packet
}

// Queue lets flows take turns, at a rate in bytes a second. A rate of 0 is no limit. The zero Queue is empty.
type Queue struct {
	flows [256]flowState
	// turns holds the flows that have packets, the next one first.
	turns   []Flow
	waiting int
	// spare ones are used last in, first out, so that few are ever made.
	spare *Packet
	// freeAt is when the line has carried all that has left.
	freeAt time.Duration
}

// Passes reports whether a packet may leave at once. If not, it must be added.
func (q *Queue) Passes(now time.Duration, rate, size int) bool {
	return q.waiting == 0 && q.charge(now, rate, size)
}

func (q *Queue) charge(now time.Duration, rate, size int) bool {
	if rate == 0 {
		return true
	} else if now < q.freeAt {
		return false
	}
	q.freeAt = max(q.freeAt, now-burst) + pace.Cost(paths.Cost(size), rate)
	return true
}

// Add keeps a copy. When the queue is full, the longest flow loses its oldest packet, so that its sender learns of that soonest.
func (q *Queue) Add(rate int, flow Flow, to netip.Addr, data []byte) (dropped int) {
	p, f := q.spare, &q.flows[flow]
	if p == nil {
		p = new(Packet)
	}
	q.spare, *p = p.next, Packet{To: to, Data: append(p.Data[:0], data...)}
	if f.waiting == 0 {
		f.head, q.turns = p, append(q.turns, flow)
	} else {
		f.tail.next = p
	}
	f.tail, f.waiting, q.waiting = p, f.waiting+1, q.waiting+1
	for ; q.waiting > min(max(rate*int(maxWait/time.Millisecond)/1000/paths.MaxWhole, leastWaiting), maxWaiting); dropped++ {
		q.take(slices.MaxFunc(q.turns, func(a, b Flow) int { return q.flows[a].waiting - q.flows[b].waiting }))
	}
	return dropped
}

// Next returns a packet that may leave now, which is valid until Add. Otherwise it says how long to wait, or 0 if nothing does.
func (q *Queue) Next(now time.Duration, rate int) (_ *Packet, wait time.Duration) {
	if q.waiting == 0 {
		return nil, 0
	}
	flow := q.turns[0]
	if !q.charge(now, rate, len(q.flows[flow].head.Data)) {
		return nil, q.freeAt - now
	}
	q.turns = append(slices.Delete(q.turns, 0, 1), flow)
	return q.take(flow), 0
}

func (q *Queue) take(flow Flow) *Packet {
	f := &q.flows[flow]
	p := f.head
	f.head, p.next, q.spare = p.next, q.spare, p
	if f.waiting, q.waiting = f.waiting-1, q.waiting-1; f.waiting == 0 {
		q.turns = slices.DeleteFunc(q.turns, func(other Flow) bool { return other == flow })
	}
	return p
}
