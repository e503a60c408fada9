package tunnel

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/tunnel/internal/guard"
)

// Beyond this many pairs of reason and port, further ports count under port 0.
const maxDropKinds = 64

type dropReason string

const (
	// On the way out.
	dropOtherPort     dropReason = "other_port"
	dropStaysHome     dropReason = "stays_home"
	dropTCP           dropReason = "tcp"
	dropICMP          dropReason = "icmp"
	dropOtherProtocol dropReason = "other_protocol"
	dropNotIPv4       dropReason = "not_ipv4"
	dropForeignSource dropReason = "foreign_source"
	dropOutsideRoom   dropReason = "outside_room"
	dropNoSuchMember  dropReason = "no_such_member"
	dropTooBig        dropReason = "too_big"
	dropSendFailed    dropReason = "send_failed"
	dropBulkQueueFull dropReason = "bulk_queue_full"
	// On the way in.
	dropBadSender    dropReason = "bad_sender"
	dropForgedSource dropReason = "forged_source"
	dropIPOptions    dropReason = "ip_options"
	dropNoSession    dropReason = "no_session"
	dropNotForUs     dropReason = "not_for_us"
	dropNotListening dropReason = "not_listening"
	dropDeviceFailed dropReason = "device_failed"
	// Either way.
	dropMalformed dropReason = "malformed"
	dropUndecided dropReason = guard.Undecided

	// held is no drop: the packet will be offered again.
	held dropReason = "held"
)

func protocolReason(protocol uint8) dropReason {
	switch protocol {
	case ipv4.TCP:
		return dropTCP
	case ipv4.ICMP:
		return dropICMP
	default:
		return dropOtherProtocol
	}
}

// Drop counts the packets that were not carried for one reason. docs/api.md
// lists the reasons.
type Drop struct {
	Reason string `json:"reason"`
	// Port is their destination port, or 0.
	Port  uint16 `json:"port"`
	Count uint64 `json:"count"`
}

type dropKind struct {
	reason dropReason
	port   uint16
}

type dropTable struct {
	mu     sync.Mutex
	counts map[dropKind]uint64
}

func (d *dropTable) add(reason dropReason, port uint16, count int) {
	if count <= 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.counts == nil {
		d.counts = map[dropKind]uint64{}
	}
	kind := dropKind{reason, port}
	if d.counts[kind] == 0 && len(d.counts) >= maxDropKinds {
		kind.port = 0
	}
	d.counts[kind] += uint64(count)
}

// Drops returns the counts so far, the largest first.
func (c *Core) Drops() []Drop {
	c.drops.mu.Lock()
	drops := make([]Drop, 0, len(c.drops.counts))
	for kind, count := range c.drops.counts {
		drops = append(drops, Drop{Reason: string(kind.reason), Port: kind.port, Count: count})
	}
	c.drops.mu.Unlock()
	slices.SortFunc(drops, func(a, b Drop) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Port, b.Port))
	})
	return drops
}
