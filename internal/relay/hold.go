package relay

import (
	"container/list"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	// Both count from the member's last datagram.
	seatHold    = 50 * time.Second
	addressHold = 10 * time.Minute

	// With a full room beside them, these leave most of the 254 addresses free,
	// so that a newcomer's random picks soon find one.
	maxHoldsInRoom = 64
	// The relay keeps this many holds for each member that it may have.
	holdsPerMember = 2
)

// hold keeps the place of a silent member for its key. It outlives its room.
type hold struct {
	presence
	room    roomKey
	address netip.Addr
	id      uint32 // 0 once the id and the seat have been given up
	heard   time.Duration
	queued  *list.Element
}

type holds struct {
	byKey  map[ghost.MemberKey]*hold
	byID   map[uint32]*hold
	byRoom map[roomKey][]*hold // oldest first
	held   census
	queue  *list.List // of every key, oldest first
}

func newHolds() holds {
	return holds{
		byKey: map[ghost.MemberKey]*hold{}, byID: map[uint32]*hold{}, byRoom: map[roomKey][]*hold{},
		held: newCensus(), queue: list.New(),
	}
}

// add holds m's place, unless its source has its share of holds already.
func (hs *holds) add(m *member, rules *rules) {
	if !hs.held.admits(origin{}, m.origin(), rules.MaxMembersPerAddress) {
		return
	}
	h := &hold{presence: m.presence, room: m.room.roomKey, address: m.address, id: m.id, heard: m.lastHeard()}
	h.stream, h.keying = nil, keying{} // or the hold would keep a closed connection, and keys, in memory
	if len(hs.byRoom[h.room]) >= maxHoldsInRoom {
		hs.release(greediest(hs.byRoom[h.room]))
	}
	for len(hs.byKey) >= holdsPerMember*rules.MaxMembers {
		oldest, _ := hs.queue.Front().Value.(ghost.MemberKey)
		hs.release(hs.byKey[oldest])
	}
	h.queued = hs.queue.PushBack(h.key)
	hs.byKey[h.key], hs.byID[h.id], hs.byRoom[h.room] = h, h, append(hs.byRoom[h.room], h)
	hs.held.add(h.origin(), 1)
}

// greediest returns the oldest hold of the source that has most, so that
// someone who comes and goes under many keys pushes out only their own.
func greediest(inRoom []*hold) *hold {
	count := tally[origin]{}
	for _, h := range inRoom {
		count.add(h.origin(), 1)
	}
	return slices.MaxFunc(inRoom, func(a, b *hold) int { return count[a.origin()] - count[b.origin()] })
}

// release takes nil too.
func (hs *holds) release(h *hold) {
	if h == nil {
		return
	}
	if rest := slices.DeleteFunc(hs.byRoom[h.room], func(other *hold) bool { return other == h }); len(rest) > 0 {
		hs.byRoom[h.room] = rest
	} else {
		delete(hs.byRoom, h.room)
	}
	delete(hs.byKey, h.key)
	delete(hs.byID, h.id)
	hs.held.add(h.origin(), -1)
	hs.queue.Remove(h.queued)
}

func (hs *holds) expire(now time.Duration) {
	for _, h := range hs.byKey {
		if silence := now - h.heard; silence >= addressHold {
			hs.release(h)
		} else if silence >= seatHold && h.id != 0 {
			delete(hs.byID, h.id)
			h.id = 0
		}
	}
}

// against returns how many seats of a room are held for others than own, and
// whether address is.
func (hs *holds) against(own *hold, room roomKey, address netip.Addr) (seats int, taken bool) {
	for _, h := range hs.byRoom[room] {
		if h == own {
			continue
		}
		if h.id != 0 {
			seats++
		}
		taken = taken || (address.IsValid() && h.address == address)
	}
	return seats, taken
}
