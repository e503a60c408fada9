package secure

import (
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// While a path needs it, a game's packets go in runs, and are kept until they are acknowledged.
// Each takes a counter of its own, so the replay window lets it through exactly once.

const (
	// Games hide about 50 ms of delay. A packet goes along with those that follow
	// it for that long, and has a last chance to be in time just before.
	repeatFor  = 55 * time.Millisecond
	lastChance = 45 * time.Millisecond
	// An acknowledgement is overdue this long after the round trip.
	ackSlack = 10 * time.Millisecond
	// After this time the game has moved on, or has sent the packet again itself.
	giveUpAfter = 350 * time.Millisecond

	// For each member so many packets are kept at once, and one in each keepGap. Others go as on a clean line.
	maxKept = 64
	keepGap = time.Millisecond
	// The receiver's replay window reaches a little further.
	maxBack = 8000
)

// keeper holds one peer's unacknowledged packets.
type keeper struct {
	mu      sync.Mutex
	session *session
	waiting []*kept // oldest first
	// spare ones are used last in, first out, so that few are ever made.
	spare  []*kept
	sentAt time.Duration
	pace   pace.Meter
}

type kept struct {
	// counter is its own, and frame that of the last run that held it.
	counter, frame uint64
	at             time.Duration
	kind           Kind
	body           []byte
	requests       int
	hadLastChance  bool
}

func (k *keeper) forget(unwanted func(*kept) bool) {
	k.waiting = slices.DeleteFunc(k.waiting, func(packet *kept) bool {
		if !unwanted(packet) {
			return false
		}
		k.spare = append(k.spare, packet)
		return true
	})
}

func (k *keeper) expire(now time.Duration, current *session) {
	k.forget(func(packet *kept) bool {
		return k.session != current || now-packet.at > giveUpAfter || current.counter.Load()-packet.counter > maxBack
	})
	k.session = current
}

// keep sends a packet with its repeats. It reports false if it has no room for it.
func (s *Sender) keep(now time.Duration, p *peer, session *session, way *paths.Way, kind Kind, body []byte) bool {
	k := &p.keeper
	if entryHeaderSize+len(body) > s.mesh.room(way) || !k.pace.Take(now, keepGap, maxKept*keepGap) {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.expire(now, session); len(k.waiting) == maxKept {
		oldest := k.waiting[0]
		k.forget(func(packet *kept) bool { return packet == oldest })
	}
	if len(k.spare) == 0 {
		k.spare = append(k.spare, new(kept))
	}
	packet := k.spare[len(k.spare)-1]
	*packet = kept{counter: session.next(1), at: now, kind: kind, body: append(packet.body[:0], body...)}
	first := s.firstRepeat(now, k.waiting, way)
	k.spare, k.waiting = k.spare[:len(k.spare)-1], append(k.waiting, packet)
	if s.sendRuns(now, p, way, kindRun, k.waiting[first:]); !s.mesh.repairing.Swap(true) {
		wake.Up(s.mesh.due)
	}
	return true
}

// firstRepeat chooses among the newest. Once an acknowledgement is overdue the line
// may be down, and all of them go, so that they come in order when it is back.
func (s *Sender) firstRepeat(now time.Duration, waiting []*kept, way *paths.Way) (first int) {
	overdue := len(waiting) > 0 && now-waiting[0].at > way.First.RTT()+ackSlack
	allowance, spent := s.mesh.local.Allowance(), 0
	for first = len(waiting); first > max(len(waiting)-way.Repeats, 0); first-- {
		packet := waiting[first-1]
		if spent+entryHeaderSize+len(packet.body) > allowance || !overdue && now-packet.at > repeatFor {
			break
		}
		spent += entryHeaderSize + len(packet.body)
	}
	s.mesh.local.Spend(spent)
	return first
}

// acknowledged takes an acknowledgement. That is also a request for whatever left earlier and is still waiting.
func (s *Sender) acknowledged(now time.Duration, p *peer, ack []byte) (drop string) {
	if len(ack) < ackHeaderSize || len(ack)%2 != 0 {
		return dropMalformed
	}
	k, way, frame := &p.keeper, p.paths.Way(), uint64(le.Uint32(ack))
	k.mu.Lock()
	defer k.mu.Unlock()
	k.expire(now, p.sendable())
	for backs := ack[ackHeaderSize:min(len(ack), ackHeaderSize+2*maxRun)]; len(backs) > 0; backs = backs[2:] {
		k.forget(func(packet *kept) bool { return packet.counter == frame-uint64(le.Uint16(backs)) })
	}
	k.forget(func(packet *kept) bool { return packet.frame < frame && packet.requests >= way.Retries })
	missing := s.missing[:0]
	for _, packet := range k.waiting {
		if packet.frame < frame {
			packet.requests++
			missing = append(missing, packet)
		}
	}
	s.sendRuns(now, p, way, kindRepair, missing)
	return ""
}

// driveRepairs runs the timers, and returns when they are next due.
func (m *Mesh) driveRepairs(now time.Duration) (next time.Duration) {
	if next = never; !m.repairing.Swap(false) { // first, so that no packet goes unseen
		return next
	}
	for _, p := range m.peers {
		next = min(next, m.control.driveRepair(now, p))
	}
	if next != never {
		m.repairing.Store(true)
	}
	return next
}

func (s *Sender) driveRepair(now time.Duration, p *peer) (next time.Duration) {
	k, way := &p.keeper, *p.paths.Way()
	way.Second = nil // it has had its duplicates, and any request gets one too
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.expire(now, p.sendable()); k.sentAt == 0 || now-k.sentAt > giveUpAfter {
		return never
	}
	rtt, due := way.First.RTT(), false
	next = now + lastChance // that of any packet from now on
	for _, packet := range k.waiting {
		if at := packet.at + lastChance; now < at {
			next = min(next, at)
		} else if !packet.hadLastChance {
			// On a longer path nothing says yet that it is lost, and the next packet takes it along.
			packet.hadLastChance, due = true, due || way.Repeats > 0 && (rtt < repeatFor || now-k.sentAt > lastChance/2)
		}
	}
	// The last packet before a pause has no other to show that it is missing.
	if due = due || now-k.sentAt >= rtt+3*ackSlack; due && len(k.waiting) > 0 && way.Retries == paths.MaxRetries {
		last := len(k.waiting) - 1
		s.mesh.local.Spend(paths.Cost(len(k.waiting[last].body)))
		s.sendRuns(now, p, &way, kindRepair, k.waiting[s.firstRepeat(now, k.waiting[:last], &way):])
	}
	return next
}
