package guard

import (
	"sync/atomic"
	"time"
)

// A table holds 4096 flows. One can stand in any of the eight slots of its bucket.
const (
	bucketBits = 9
	bucketSize = 8
)

// flowKey names a conversation of this PC's. It is never zero.
type flowKey uint64

// anyMember stands for whoever answers a broadcast: no member is 10.80.0.0.
const anyMember = 0

func keyOf(localPort uint16, member uint8, memberPort uint16) flowKey {
	return 1<<40 | flowKey(localPort)<<24 | flowKey(member)<<16 | flowKey(memberPort)
}

// flow is shared by both directions without a lock. When they race, a flow
// gets the lifetime that one of them meant for its slot, and never another key.
type flow struct {
	key      atomic.Uint64
	lifetime atomic.Int64
	lastSeen atomic.Int64
	// home is the address that it was sent from, in the table of such flows.
	home atomic.Uint32
}

func (f *flow) expiry() time.Duration { return time.Duration(f.lastSeen.Load() + f.lifetime.Load()) }

func (f *flow) touch(now time.Duration) { f.lastSeen.Store(int64(now)) }

func (f *flow) setLifetime(lifetime time.Duration) { f.lifetime.Store(int64(lifetime)) }

// flowTable is filled by Outbound alone, so no member can crowd it.
type flowTable [1 << bucketBits][bucketSize]flow

func (t *flowTable) bucket(key flowKey) *[bucketSize]flow {
	const goldenRatio = 0x9e3779b97f4a7c15
	return &t[key*goldenRatio>>(64-bucketBits)]
}

// find returns nil if the flow is unknown or has expired.
func (t *flowTable) find(now time.Duration, key flowKey) *flow {
	bucket := t.bucket(key)
	for i := range bucket {
		if f := &bucket[i]; f.key.Load() == uint64(key) && now < f.expiry() {
			return f
		}
	}
	return nil
}

func (t *flowTable) end(now time.Duration, key flowKey) {
	if f := t.find(now, key); f != nil {
		f.setLifetime(0)
	}
}

// start begins a flow or renews it. In a full bucket it replaces the one that would expire first.
func (t *flowTable) start(now time.Duration, key flowKey, lifetime time.Duration) *flow {
	bucket := t.bucket(key)
	slot := &bucket[0]
	for i := range bucket {
		f := &bucket[i]
		if f.key.Load() == uint64(key) {
			slot = f
			break
		}
		if f.expiry() < slot.expiry() {
			slot = f
		}
	}
	// The key goes first, so that the old one is never seen with the new time.
	slot.key.Store(uint64(key))
	slot.setLifetime(lifetime)
	slot.touch(now)
	return slot
}
