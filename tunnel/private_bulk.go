package tunnel

import (
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/tunnel/internal/bulk"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// While a game is played, transfers wait here, and not before its packets in the router.

// Finer timers would cost more wake-ups than they save delay.
const leastBulkWait = time.Millisecond

type transfers struct {
	bulk.Queue
	timer *time.Timer
	armed bool
}

func (p *Private) queueBulk(now time.Duration, flow bulk.Flow, raw []byte, to netip.Addr) dropReason {
	rate := p.mesh.BulkRate()
	if rate == 0 {
		p.releaseBulk(now) // what waited while a game was played
	}
	if p.transfers.Passes(now, rate, len(raw)) {
		return p.seal(now, to, paths.Bulk, raw)
	}
	if dropped := p.transfers.Add(rate, flow, to, raw); dropped > 0 {
		p.drops.add(dropBulkQueueFull, 0, dropped)
	}
	return ""
}

// releaseBulk queues what may leave now. The caller holds outMu, and flushes.
func (p *Private) releaseBulk(now time.Duration) {
	t, rate := &p.transfers, p.mesh.BulkRate()
	packet, wait := t.Next(now, rate)
	for ; packet != nil; packet, wait = t.Next(now, rate) {
		if reason := p.seal(now, packet.To, paths.Bulk, packet.Data); reason != "" {
			p.drops.add(reason, 0, 1)
		}
	}
	if wait == 0 || t.armed {
		return
	}
	if t.armed = true; t.timer == nil {
		t.timer = time.AfterFunc(max(wait, leastBulkWait), p.bulkIsDue)
	} else {
		t.timer.Reset(max(wait, leastBulkWait))
	}
}

func (p *Private) bulkIsDue() {
	p.outMu.Lock()
	defer p.outMu.Unlock()
	p.transfers.armed = false
	p.releaseBulk(p.now())
	p.sender.Flush()
}
