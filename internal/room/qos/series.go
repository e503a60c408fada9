package qos

import (
	"context"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/clock"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// A token is a series' number, then one byte for the probe's place in it.
const indexBits = 8

// series is a run of like probes to one member. Prober.mu guards it until it is closed.
type series struct {
	number                 uint32
	peer                   uint32
	requestSize, replySize int
	samples                []sample // one for each probe sent
	outstanding            int
	unreachable            bool
	// done is closed when there is nothing left to wait for.
	done chan struct{}
}

type sample struct {
	sent, answered time.Time
	arrival        uint32 // microseconds on the member's clock
}

func (p *Prober) open(peer uint32, length, requestSize, replySize int) *series {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.nextSeries++
	t := &series{
		number: p.nextSeries << indexBits >> indexBits, peer: peer, requestSize: requestSize, replySize: replySize,
		outstanding: length, done: make(chan struct{}),
	}
	p.allSeries[t.number] = t
	return t
}

func (p *Prober) close(allSeries ...*series) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range allSeries {
		delete(p.allSeries, t.number)
	}
}

// sendNext reports false if the member has turned out not to take probes.
func (p *Prober) sendNext(t *series) bool {
	p.mu.Lock()
	if t.unreachable {
		p.mu.Unlock()
		return false
	}
	probe := ghost.Probe{Peer: t.peer, Token: t.number<<indexBits | uint32(len(t.samples)), ReplySize: uint16(t.replySize)}
	t.samples = append(t.samples, sample{sent: clock.Now()})
	p.mu.Unlock()
	p.send(probe.Encode(t.requestSize))
	return true
}

func (p *Prober) record(now time.Time, answer ghost.Probe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, index := p.allSeries[answer.Token>>indexBits], int(uint8(answer.Token))
	if t == nil || t.peer != answer.Peer || t.outstanding == 0 || index >= len(t.samples) || !t.samples[index].answered.IsZero() {
		return
	}
	switch s := &t.samples[index]; answer.Kind {
	case ghost.ProbeUnreachable:
		t.unreachable, t.outstanding = true, 0
	case ghost.ProbeReply:
		s.answered, s.arrival = now, answer.Arrival
		t.outstanding--
		// A bandwidth test queues behind itself, which is not the member's ping.
		if t.requestSize == t.replySize {
			p.notePing(now, t.peer, now.Sub(s.sent))
		}
	default:
	}
	if t.outstanding == 0 {
		close(t.done)
	}
}

// finish waits for the answers of each series, for at most the timeout, and closes them.
func (p *Prober) finish(ctx context.Context, timeout time.Duration, allSeries ...*series) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, t := range allSeries {
		select {
		case <-t.done:
		case <-ctx.Done():
		}
	}
	p.close(allSeries...)
}
