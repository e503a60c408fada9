package tunnel

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

// The first packets of a flow wait here while another goroutine asks the system
// whose socket they concern. All other packets go on meanwhile.

const (
	// Each member, and this PC, may have this many bytes waiting, counting heldOverhead for each packet.
	maxHeldBytes = 256 << 10
	heldOverhead = 128
	// No flood makes the daemon read the system's sockets more often.
	roundsPerSecond = 25
	roundBurst      = 25
)

// heldPackets wait for a verdict, in the order in which they came.
type heldPackets struct {
	packets []heldPacket
	bytes   [256]int // by sender
}

type heldPacket struct {
	raw      []byte
	captured bool
}

func (h *heldPackets) add(sender uint8, raw []byte, captured bool) dropReason {
	if h.bytes[sender] += len(raw) + heldOverhead; h.bytes[sender] > maxHeldBytes {
		return dropUndecided
	}
	h.packets = append(h.packets, heldPacket{bytes.Clone(raw), captured})
	return held
}

func (h *heldPackets) take() []heldPacket {
	packets := h.packets
	*h = heldPackets{}
	return packets
}

func (p *Private) answerQuestions(ctx context.Context) {
	defer p.settleInclusions(0)
	for pace := rate.NewLimiter(roundsPerSecond, roundBurst); pace.Wait(ctx) == nil; {
		select {
		case <-p.asking:
			p.holdRound()
		case <-ctx.Done():
		}
	}
}

func (p *Private) holdRound() {
	p.inMu.Lock()
	round := p.guard.TakeInbound(p.now())
	p.inMu.Unlock()
	p.outMu.Lock()
	p.guard.TakeOutbound(round)
	p.outMu.Unlock()

	round.Judge(*p.self.Load(), p.config.Sockets)
	p.settleInclusions(inclusionIdle)

	// Each direction lets its packets go under the lock, so that no later one overtakes them.
	p.outMu.Lock()
	now := p.now()
	p.guard.SettleOutbound(now, round)
	for _, packet := range p.heldOut.take() {
		p.send(now, [][]byte{packet.raw}, packet.captured)
	}
	p.outMu.Unlock()

	p.inMu.Lock()
	defer p.inMu.Unlock()
	now = p.now()
	p.guard.SettleInbound(now, round)
	var packets [][]byte
	for _, packet := range p.heldIn.take() {
		packets = append(packets, packet.raw)
	}
	p.readmit(now, packets)
}

// readmit takes packets whose source admit has checked before. The caller holds inMu.
func (p *Private) readmit(now time.Duration, packets [][]byte) {
	for _, raw := range packets {
		packet, _ := ipv4.View(raw)
		buffer := make([]byte, deviceOffset+len(raw))
		copy(buffer[deviceOffset:], raw)
		p.receive(now, buffer, packet.From, *p.self.Load())
	}
	p.finishDelivery()
}
