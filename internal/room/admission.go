package room

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/group"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/relayclient"
)

const (
	// connect waits until each member whom it has heard of has met us or had its 3 s, so that
	// a game's first broadcast reaches everyone. Newcomers cannot stretch that beyond this.
	maxHandshakeWait = 5 * time.Second
	// The relay and the members get this long to answer before the other's word is taken alone.
	firstAnswerWait = 1500 * time.Millisecond
	// Whatever the DHT says, a guest who has met nobody is in the room after this time.
	maxSearchWait = 28 * time.Second
	// A list that puts this PC out may be one of several that are on their way.
	appealWait    = 500 * time.Millisecond
	admissionPoll = 100 * time.Millisecond
)

// admission is the wait before this PC counts as in the room. From then on it stays in, whoever else is.
type admission struct {
	done bool
	// began is the session's start, and foundAt when the relay or a member let us in.
	began, foundAt, checkAt time.Time
	// outSince is zero while the list has this PC as a member.
	outSince time.Time
}

// checkStanding ends the session if this PC's keys are no member's.
func (p *private) checkStanding() error {
	code := p.room.config.Room
	_, hasTicket := p.group.Ticket()
	a, now, standing := &p.admission, time.Now(), p.group.Standing()
	if a.outSince = cmp.Or(a.outSince, now); standing == group.Belongs {
		a.outSince = time.Time{}
	} else if now.Sub(a.outSince) < appealWait {
		standing, a.checkAt = group.Belongs, now.Add(admissionPoll)
	}
	switch {
	case p.copied, standing == group.Removed && hasTicket:
		memory := &p.room.memory
		memory.StaticKey, memory.Address, memory.Copied = roomkey.NewIdentity().Seed, netip.Addr{}, p.copied
		return ErrNewKey
	case standing == group.Removed:
		return fault.Newf(fault.Removed, "an owner has removed you from room %s", code).Fix("to return, you need a new invite from its members")
	case standing == group.Retired:
		return fault.Newf(fault.InviteRetired, "an owner of room %s has retired this invite", code).Fix("ask a member for the new one")
	case standing == group.Full:
		return fault.Newf(fault.RoomFull, "room %s remembers as many members as it can", code).Fix("ask an owner to remove some")
	case p.full && !p.admission.done:
		return fault.Newf(fault.RoomFull, "room %s has %d members present, which is the most", code, ghost.MaxMembers).Fix("try again when one has left")
	default:
		return nil
	}
}

func (p *private) admit(relay relayclient.Status, self group.Member) error {
	a, r, now := &p.admission, p.room, time.Now()
	if a.done || !a.outSince.IsZero() {
		return nil
	}
	a.checkAt = now.Add(admissionPoll)
	agreed := 0
	for _, peer := range p.presence.Peers {
		if peer.Address.IsValid() && p.group.Agreed(peer.ID) {
			agreed++
		}
	}
	early := now.Sub(a.began) < firstAnswerWait
	if agreed == 0 && !relay.Connected && (r.hasRelay() || p.isSearching(now)) {
		if early && p.meeting.hasLeads() {
			return nil
		}
		return r.relayErr
	}
	a.foundAt = cmp.Or(a.foundAt, now)
	waiting := p.presence.Awaited > 0 || agreed < len(p.presence.Peers) || early && r.client != nil && !relay.Connected
	// Our relay lets in only those who have signed with the secret.
	switch certain := r.memory.KnowsSecret || r.config.Restore || relay.RelayID != ""; {
	case waiting && now.Sub(a.foundAt) < maxHandshakeWait:
	case p.presence.Failed > 0 && p.presence.Contradicted && !certain:
		return roomkey.WrongPassword(r.config.Room)
	case r.config.Address.IsValid() && r.config.Address != self.Address && !r.config.Restore:
		return p.addressTaken()
	default:
		a.done, a.checkAt = true, time.Time{}
		p.group.Hold(now)
	}
	return nil
}

// isSearching is for a room with no relay. One who has just made it, or has only restarted, does not wait for others.
func (p *private) isSearching(now time.Time) bool {
	waited := now.Sub(p.admission.began)
	return p.expectsOthers() && !p.room.config.Restore && waited < maxSearchWait && (waited < firstAnswerWait || p.meeting.isLooking())
}

func (p *private) addressTaken() *fault.Error {
	wanted, holder := p.room.config.Address, "another member"
	for _, m := range p.group.Members() {
		if m.Address == wanted {
			holder = cmp.Or(m.Name, holder)
		}
	}
	return fault.Newf(fault.AddressTaken, "%s belongs to %s in this room, present or away", wanted, holder).
		Fix("choose another with %s, or leave that out to get a free one", fault.Setting("address"))
}
