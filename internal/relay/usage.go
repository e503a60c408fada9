package relay

import (
	"maps"
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
)

// What is forwarded counts against the sender, its address, and its prefix.
const (
	ofMember = iota
	ofAddress
	ofPrefix
	levels
)

// Large packets may use only half of a burst, so that a download that
// runs at the limit leaves room for the same member's game.
const (
	usageBurst  = time.Second
	smallPacket = 600
)

// limit is an amount a second.
type limit struct{ packets, bytes int }

var overLimit = [levels]struct{ packets, bytes dropReason }{
	{dropPacketLimit, dropByteLimit}, {dropAddressPacketLimit, dropAddressByteLimit}, {dropPrefixPacketLimit, dropPrefixByteLimit},
}

type usage struct {
	packets, bytes pace.Meter
	members        int
}

// ledger holds the usage of every address, or every prefix, that has a member. An entry outlasts its
// members until it is paid up, or each rejoin would bring a fresh burst. So the limits on joining bound it.
type ledger map[origin]*usage

func (l ledger) enter(o origin) *usage {
	if l[o] == nil {
		l[o] = new(usage)
	}
	l[o].members++
	return l[o]
}

func (l ledger) expire(now time.Duration) {
	maps.DeleteFunc(l, func(_ origin, u *usage) bool {
		return u.members == 0 && max(u.packets.Debt(now), u.bytes.Debt(now)) <= 0
	})
}

// withinLimits is asked once for a packet, so a broadcast reaches all or none.
func (w *worker) withinLimits(sender *member, size int) bool {
	burst := usageBurst
	if size > smallPacket {
		burst /= 2
	}
	for level, used := range sender.usage {
		if used.packets.Debt(w.now) >= burst {
			w.drop(overLimit[level].packets)
			return false
		}
		if used.bytes.Debt(w.now) >= burst {
			w.drop(overLimit[level].bytes)
			return false
		}
	}
	return true
}

// charge comes for each copy, since copies are what cost the relay.
func (w *worker) charge(sender *member, datagram []byte) {
	for level, used := range sender.usage {
		used.packets.Charge(w.now, pace.Cost(1, w.rules.limits[level].packets))
		used.bytes.Charge(w.now, pace.Cost(len(datagram), w.rules.limits[level].bytes))
	}
}
