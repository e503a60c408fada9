package paths

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

// Traffic says what sort of packet is being sent.
type Traffic uint32

// The sorts.
const (
	// Game is a packet that is worth repairing, and keeping a queue away from.
	Game Traffic = 1 << iota
	// Bulk is part of a transfer.
	Bulk
	// Other is neither, such as a measurement, which must see the path as it is.
	Other

	inbound
	big
)

// Sending notes the body of a frame, or of two halves.
func (s *Set) Sending(sort Traffic, size int) {
	if sort == Bulk {
		s.local.uplink.sent.Add(int64(Cost(size)))
	}
	if size > MinWhole {
		sort |= big
	}
	s.note(sort)
}

// Cost is what a body takes of BulkRate, or of the budget.
func Cost(size int) int { return size + frameOverhead }

// CountPacket counts one that the member counts with CountDelivered, however many frames carry it.
func (s *Set) CountPacket() { s.packetsOut.Add(1) }

// CountDelivered counts a packet's first arrival.
func (s *Set) CountDelivered() { s.packetsIn.Add(1) }

// Arrival is where a frame came from, and when. If it was counted, it has the counts
// of that moment, which later frames must not add to.
type Arrival struct {
	From            link.Endpoint
	At              time.Duration
	frames, packets uint32
	counted         bool
}

// Arrived counts a frame. carried says that it held traffic, and not a message of this package.
func (s *Set) Arrived(now time.Duration, from link.Endpoint, carried bool) Arrival {
	if carried {
		s.note(inbound)
	}
	if path := s.Find(from); path != nil {
		return Arrival{From: from, At: now, frames: path.received.Add(1), packets: s.packetsIn.Load(), counted: true}
	}
	return Arrival{From: from, At: now}
}

func (s *Set) note(traffic Traffic) {
	if Traffic(s.traffic.Load())&traffic != traffic && s.traffic.Or(uint32(traffic)) == 0 {
		s.local.config.Wake()
	}
}

func (s *Set) takeTraffic(now time.Duration) {
	traffic := Traffic(s.traffic.Swap(0))
	if traffic != 0 {
		s.usedAt = now
	}
	if traffic&Game != 0 {
		s.local.uplink.noteGame(now)
	}
	if traffic&big != 0 {
		s.bigAt = now
	}
	if traffic&Bulk != 0 {
		s.bulkAt = now
	}
	if s.inUse(now) {
		s.local.inUse++
	}
	received := s.primary.received.Load()
	s.primary.flowing, s.primary.receivedAtTick = received != s.primary.receivedAtTick, received
}

func (s *Set) inUse(now time.Duration) bool { return now-s.usedAt < usedFor }

func (s *Set) inBulk(now time.Duration) bool { return now-s.bulkAt < bulkFor }
