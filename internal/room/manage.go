package room

import (
	"errors"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// ErrNewKey ends a room whose keys this PC must give up. The room is to be opened
// again at once, with the Memory of its last View, which has others.
var ErrNewKey = errors.New("this PC must become a new member")

// List returns everyone who belongs to a private room.
func (r *Room) List() (list []control.Member, err error) {
	err = r.withGroup(func(p *private, _ time.Time) error {
		for _, m := range p.group.Members() {
			member := control.Member{
				Name: m.Name, Address: m.Address, DNSName: members.Member{Label: m.Label}.DNSName(), Fingerprint: m.ID.Fingerprint(),
				Owner: m.Owner, New: m.New, Self: m.ID == p.id,
			}
			if _, present := p.peer(m.ID); present || member.Self {
				member.Present = true
			} else {
				member.LastSeen = new(m.Seen.Truncate(time.Second))
			}
			list = append(list, member)
		}
		return nil
	})
	return list, err
}

// Remove puts members out, and retires the invite. They are named as for QoS, or by fingerprint.
func (r *Room) Remove(names []string) error {
	return r.withGroup(func(p *private, now time.Time) error {
		ids, err := p.identify(names...)
		if err != nil {
			return err
		}
		return p.group.Remove(now, ids)
	})
}

// RetireInvite makes a new ticket.
func (r *Room) RetireInvite() error {
	return r.withGroup(func(p *private, now time.Time) error { return p.group.Retire(now) })
}

// Promote makes a member an owner.
func (r *Room) Promote(name string) error {
	return r.withGroup(func(p *private, now time.Time) error {
		ids, err := p.identify(name)
		if err != nil {
			return err
		}
		return p.group.Promote(now, ids[0])
	})
}

// Rename changes this PC's name.
func (r *Room) Rename(name string) error {
	return r.withGroup(func(p *private, now time.Time) error { return p.group.Rename(now, name) })
}

// withGroup returns once the tunnel and the View have what f has changed.
func (r *Room) withGroup(f func(p *private, now time.Time) error) error {
	p, isPrivate := r.kind.(*private)
	if !isPrivate {
		return fault.New(fault.Unsupported, "an open room has no list of members to change, and anyone with its code can join under any name").
			Fix("use a private room, which %s makes", fault.Host)
	}
	var err error = fault.New(fault.NotConnected, "the room has just ended").Fix("see %s", fault.Status)
	r.call(func() { err = f(p, time.Now()) })
	r.call(func() {}) // the control goroutine polls between two calls
	return err
}

// identify finds members, present or away. It never guesses between two.
func (p *private) identify(names ...string) (ids []roomkey.ID, err error) {
	var list []members.Member
	for _, m := range p.group.Members() {
		list = append(list, members.Member{ID: m.ID, Name: m.Name, Label: m.Label, Address: m.Address})
	}
	for _, name := range names {
		switch found := matching(list, name); len(found) {
		case 0:
			return nil, fault.Newf(fault.UnknownMember, "no member is called %q", name).Fix("%s lists them", fault.Members)
		case 1:
			ids = append(ids, found[0].ID)
		default:
			return nil, fault.Newf(fault.UnknownMember, "%q could mean %d members", name, len(found)).Fix("give the fingerprint that %s shows", fault.Members)
		}
	}
	return ids, nil
}
