package observe

import (
	"net/netip"
	"sync/atomic"
	"time"
)

// Beyond this many flows with one member in one direction, the one that has
// been silent longest is forgotten.
const maxFlows = 16

// key is a flow in one word, and 0 for none.
//
//	| flags 8 | outcome 8 | source port 16 | destination port 16 |
type key uint64

const (
	keyTCP key = 1 << (40 + iota)
	keyBroadcast
)

func newKey(from, to uint16, outcome Outcome) key { return key(outcome)<<32 | key(from)<<16 | key(to) }

func (k key) with(flag key, set bool) key {
	if set {
		return k | flag
	}
	return k
}

// A stamp is the millisecond of the last packet, above a count that stops at maxCount.
const (
	countBits = 24
	maxCount  = 1<<countBits - 1
)

// table has one writer at a time, and any number of readers.
type table [maxFlows]struct {
	key, stamp atomic.Uint64
	// began is the time of the first packet since the last pause.
	began atomic.Int64
}

func idle(now time.Duration, stamp uint64) time.Duration {
	return now - time.Duration(stamp>>countBits)*time.Millisecond
}

func (t *table) note(now time.Duration, k key) {
	if k == 0 {
		return
	}
	stamp := uint64(now.Milliseconds()) << countBits
	for i := range t {
		if e := &t[i]; e.key.Load() == uint64(k) {
			last := e.stamp.Load()
			if idle(now, last) < Memory {
				stamp |= min(last&maxCount, maxCount-1)
			}
			if idle(now, last) >= pause {
				e.began.Store(int64(now))
			}
			e.stamp.Store(stamp + 1)
			return
		}
	}
	oldest := &t[0]
	for i := range t {
		if t[i].stamp.Load() < oldest.stamp.Load() {
			oldest = &t[i]
		}
	}
	// A reader must not take the new stamp for the old flow's.
	oldest.key.Store(0)
	oldest.stamp.Store(stamp + 1)
	oldest.began.Store(int64(now))
	oldest.key.Store(uint64(k))
}

func (t *table) appendTo(flows []Flow, now time.Duration, member netip.Addr, inbound bool) []Flow {
	for i := range t {
		k, stamp := key(t[i].key.Load()), t[i].stamp.Load()
		if k == 0 || uint64(k) != t[i].key.Load() || idle(now, stamp) >= Memory {
			continue
		}
		flow := Flow{
			Member: member, Inbound: inbound, TCP: k&keyTCP != 0, Broadcast: k&keyBroadcast != 0,
			LocalPort: uint16(k >> 16), RemotePort: uint16(k), Outcome: Outcome(k >> 32),
			Count: stamp & maxCount, Idle: max(0, idle(now, stamp)),
		}
		if inbound {
			flow.LocalPort, flow.RemotePort = flow.RemotePort, flow.LocalPort
		}
		flows = append(flows, flow)
	}
	return flows
}
