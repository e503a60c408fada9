package relay

import (
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// roomKey tells rooms apart. Those with one code and different secrets never
// meet, so nobody can squat a private room.
type roomKey struct {
	code string
	tag  ghost.RoomTag
}

func (k roomKey) private() bool { return k.tag != ghost.RoomTag{} }

type room struct {
	roomKey
	members       []*member // in the order they came
	byAddress     map[netip.Addr]*member
	changed       bool // it is in Relay.changed
	announcements pace.Meter
	// confirmed marks a private room whose secret is no lone guest's typo.
	confirmed bool
}

// presence is the part of a member that a resume replaces.
type presence struct {
	route
	// extended members joined with ExtJoin, and alone have the fields below.
	extended bool
	// movable says that it knows other relays.
	movable bool
	key     ghost.MemberKey
	nonce   uint64 // of its last join
	stamp
	keying
}

type member struct {
	presence
	id         uint32
	name       string
	address    netip.Addr // the zero Addr if it named none
	room       *room
	seat       int  // below ghost.MaxMembers, and unique in the room
	owedRoster bool // the room has changed since it was last told
	previous   endpoint
	movedAt    time.Duration
	// second is extended while it has a second line.
	second presence
	usage  [levels]*usage

	// These change under the read lock.
	heard       atomic.Int64
	closedUntil atomic.Int64 // after a bounce, it must be heard from this moment on
	queries     pace.Meter
	credit      *credit // nil if extended
}

func (m *member) form() ghost.Form { return ghost.Form(m.extended) }

func (m *member) lastHeard() time.Duration { return time.Duration(m.heard.Load()) }

func (m *member) hear(now time.Duration, size int) {
	m.heard.Store(int64(now))
	if !m.extended {
		m.credit.earn(now, size)
	}
}

// others appends the rest of the member's room to list.
func (m *member) others(list []ghost.Member) []ghost.Member {
	for _, other := range m.room.members {
		if other != m {
			list = append(list, ghost.Member{SessionID: other.id, Address: other.address, Name: other.name})
		}
	}
	return list
}

// insert enters m into every table, and makes its room if need be.
func (r *Relay) insert(m *member, key roomKey) {
	if r.rooms[key] == nil {
		r.rooms[key] = &room{roomKey: key, byAddress: map[netip.Addr]*member{}}
		r.countPrivate(key, 1)
	}
	m.room = r.rooms[key]
	for slices.ContainsFunc(m.room.members, func(other *member) bool { return other.seat == m.seat }) {
		m.seat++
	}
	m.room.members = append(m.room.members, m)
	if m.address.IsValid() {
		m.room.byAddress[m.address] = m
	}
	if m.extended {
		r.byKey[m.key] = m
	} else {
		m.credit = new(credit)
	}
	r.byID[m.id] = m
	m.usage[ofMember] = new(usage)
	r.place(m)
	r.rosterChanged(m.room)
	r.occupied()
	r.log.Debug("member joined", "room", key.code, "session", m.id, "address", m.address, "from", m.addr, "ghostlan", m.extended)
}

// remove takes m out of every table, and its room with it if that is now empty.
func (w *worker) remove(m *member, why string) {
	m.room.members = slices.DeleteFunc(m.room.members, func(other *member) bool { return other == m })
	if len(m.room.members) == 0 {
		delete(w.rooms, m.room.roomKey)
		w.countPrivate(m.room.roomKey, -1)
		if m.room.confirmed {
			w.confirmedCodes.add(m.room.code, -1)
		}
	}
	if m.extended {
		delete(w.byKey, m.key)
	}
	delete(m.room.byAddress, m.address)
	delete(w.byID, m.id)
	w.unplace(m)
	w.forgetPrevious(m)
	w.forgetSecond(m)
	w.rosterChanged(m.room)
	w.log.Debug("member "+why, "room", m.room.code, "session", m.id)
}

// suspend removes a member that did not ask to go, and keeps its place if it
// has a key to claim it with.
func (w *worker) suspend(m *member, why string) {
	if w.remove(m, why); m.extended {
		w.holds.add(m, w.rules)
	}
}

func (r *Relay) place(m *member) {
	if earlier := r.byPrevious[m.endpoint]; earlier != nil {
		r.forgetPrevious(earlier)
	}
	r.forgetSecond(r.bySecond[m.endpoint])
	r.byEndpoint[m.endpoint] = m
	r.present.add(m.origin(), 1)
	m.usage[ofAddress], m.usage[ofPrefix] = r.addresses.enter(m.origin()), r.prefixes.enter(m.origin().prefix())
}

func (r *Relay) unplace(m *member) {
	delete(r.byEndpoint, m.endpoint)
	r.present.add(m.origin(), -1)
	m.usage[ofAddress].members--
	m.usage[ofPrefix].members--
}

func (r *Relay) forgetPrevious(m *member) {
	if m.previous != (endpoint{}) {
		delete(r.byPrevious, m.previous)
		m.previous = endpoint{}
	}
}

func (r *Relay) countPrivate(key roomKey, change int) {
	if key.private() {
		r.privateCodes.add(key.code, change)
	}
}

func (r *Relay) confirm(room *room) {
	if room.private() && !room.confirmed {
		room.confirmed = true
		r.confirmedCodes.add(room.code, 1)
	}
}

func (r *Relay) hasPrivateTwin(room *room) bool {
	others := r.privateCodes[room.code]
	return others > 1 || (others == 1 && !room.private())
}

func (r *Relay) rosterChanged(room *room) {
	if !room.private() {
		r.lobby.current = false
	}
	for _, m := range room.members {
		m.owedRoster = true
	}
	r.noteChange(room)
}

func (r *Relay) noteChange(room *room) {
	if !room.changed {
		room.changed, r.changed = true, append(r.changed, room)
	}
}
