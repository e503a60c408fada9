// Package bulk tells transfers from games that speak TCP, and holds a transfer's
// packets until the uplink has room for them. It reads no clock.
package bulk

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// A transfer's packets are at least this large on any path, and bring more bytes a second
	// than gameRate. A game may write a burst of that, 16 kB, at once.
	largePacket = 700
	gameRate    = 64_000
	gameBurst   = 250 * time.Millisecond
	// A connection stays a transfer for this long after a full segment, which no
	// receiver's backlog outlasts. So its small packets never overtake it.
	lifetime = 250 * time.Millisecond
)

// Flow stands for a TCP connection. Those that share one are a transfer together, which costs a game only its head start.
type Flow uint8

// FlowOf takes a TCP packet for a member.
func FlowOf(packet *ipv4.Packet) Flow {
	const goldenRatio = 0x9e3779b1
	from, to := packet.Ports()
	return Flow((uint32(from)<<16 + uint32(to) + uint32(subnet.Number(packet.To))<<8) * goldenRatio >> 24)
}

type flowState struct {
	large pace.Meter
	until time.Duration
	// segment is the largest packet of the transfer. A game that has loaded its map goes on with smaller ones.
	segment int
	// head and tail end its packets in the Queue, and waiting counts them.
	head, tail *Packet
	waiting    int
}

// Holds notes a packet, and reports whether it is part of a transfer.
func (q *Queue) Holds(now time.Duration, flow Flow, size int) bool {
	f := &q.flows[flow]
	if now >= f.until {
		f.segment = 0
	}
	if size >= largePacket && (now < f.until && size >= f.segment || !f.large.Take(now, pace.Cost(size, gameRate), gameBurst)) {
		f.until, f.segment = now+lifetime, max(f.segment, size)
	}
	return now < f.until || f.waiting > 0
}
