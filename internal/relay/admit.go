package relay

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// A member that moves goes on sending the old way until our answer reaches it.
const moveGrace = time.Second

// application is a join of either kind, with what the applicant has already:
// a membership, a hold, or neither.
type application struct {
	ghost.ExtJoin
	presence
	former *member
	hold   *hold
}

func roomOf(join ghost.ExtJoin) roomKey {
	return roomKey{code: ghost.NormaliseRoom(join.Join.Room), tag: join.Tag}
}

// admit puts the applicant into the room it asks for, in place of its former
// self if it has one. A refusal changes nothing.
func (w *worker) admit(a application) (*member, ghost.Verdict) {
	join, key := a.Join, roomOf(a.ExtJoin)
	returning := a.hold != nil && a.hold.room == key
	switch {
	case join.Version != ghost.Version:
		return nil, ghost.RefusedVersion
	case key.code == "" && (join.Room != "" || key.private()):
		return nil, ghost.RefusedBadRoom
	case w.dedicated() && key.code == "" && !w.only.private():
		key = w.only
	case w.dedicated() && key.code == w.only.code && key != w.only && w.only.private():
		return nil, ghost.RefusedWrongSecret
	case w.dedicated() && key != w.only:
		return nil, ghost.RefusedOtherRoom
	case key.private() && !a.MayCreate && !returning && w.rooms[key] == nil && w.confirmedCodes[key.code] > 0:
		return nil, ghost.RefusedWrongSecret
	case key.code == "" && a.former != nil:
		key.code = a.former.room.code // the answer to its first Join was lost
	case key.code == "":
		key.code = w.freeCode()
	}
	if verdict := w.checkLimits(a, key); verdict != ghost.Accepted {
		return nil, verdict
	}
	if verdict := w.checkRoom(a, key); verdict != ghost.Accepted {
		return nil, verdict
	}
	m := &member{presence: a.presence, id: a.FormerID, name: join.Name, address: join.Address}
	if former := a.former; former != nil {
		if former.room.roomKey == key && former.name == join.Name && former.address == join.Address {
			w.resume(former, a.presence)
			return former, ghost.Accepted
		}
		m.id = former.id
		w.remove(former, "changed")
	}
	if a.hold != nil && a.hold.id != 0 {
		m.id = a.hold.id
	}
	w.holds.release(a.hold)
	for m.id == 0 || w.byID[m.id] != nil || w.holds.byID[m.id] != nil {
		m.id = w.random.Uint32()
	}
	if w.insert(m, key); (a.MayCreate && !a.Unsure) || len(m.room.members) > 1 {
		w.confirm(m.room)
	}
	return m, ghost.Accepted
}

// checkLimits refuses only what would add to a count, so that lowering a limit
// costs nobody their place.
func (w *worker) checkLimits(a application, key roomKey) ghost.Verdict {
	seated := a.former != nil || (a.hold != nil && a.hold.id != 0)
	movesAlone := a.former != nil && len(a.former.room.members) == 1
	var from origin
	if a.former != nil {
		from = a.former.origin()
	}
	switch {
	case a.former == nil && a.movable && w.draining,
		!seated && len(w.byID)+len(w.holds.byID) >= w.rules.MaxMembers,
		!seated && !a.extended && len(w.byID)-len(w.byKey) >= w.rules.MaxPlainMembers:
		return ghost.RefusedRelayFull
	case !w.present.admits(from, a.origin(), w.rules.MaxMembersPerAddress):
		return ghost.RefusedTooManyFromAddress
	case w.rooms[key] == nil && !movesAlone && len(w.rooms) >= w.rules.MaxRooms:
		return ghost.RefusedTooManyRooms
	}
	return ghost.Accepted
}

func (r *Relay) checkRoom(a application, key roomKey) ghost.Verdict {
	seats, taken := r.holds.against(a.hold, key, a.Join.Address)
	if room := r.rooms[key]; room != nil {
		if seats += len(room.members); a.former != nil && a.former.room == room {
			seats--
		}
		holder := room.byAddress[a.Join.Address]
		taken = taken || (holder != nil && holder != a.former)
	}
	switch {
	case seats >= ghost.MaxMembers:
		return ghost.RefusedRoomFull
	case taken:
		return ghost.RefusedAddressTaken
	}
	return ghost.Accepted
}

// resume moves a member to where it now is. The room sees no change.
func (w *worker) resume(m *member, to presence) {
	if m.endpoint != to.endpoint {
		w.forgetPrevious(m)
		m.previous, m.movedAt, w.byPrevious[m.endpoint] = m.endpoint, w.now, m
	}
	w.unplace(m)
	m.presence = to
	w.place(m)
}

func (r *Relay) freeCode() string {
	for {
		key := roomKey{code: ghost.NewRoomCode(r.random.IntN)}
		if r.rooms[key] == nil && r.holds.byRoom[key] == nil && r.privateCodes[key.code] == 0 {
			return key.code
		}
	}
}
