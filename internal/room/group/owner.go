package group

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// An owner signs by itself about once a second, so that a member who keeps changing its claims cannot flood the room.
const signCost, signBurst = time.Second, 8 * time.Second

// Remove puts members out, and retires the ticket.
func (g *Group) Remove(now time.Time, ids []roomkey.ID) error {
	if err := g.mustOwn("remove a member"); err != nil {
		return err
	}
	next := g.draft()
	next.number = above(next.number)
	for _, id := range ids {
		switch {
		case id == g.self:
			return fault.New(fault.BadUsage, "you cannot remove yourself").Fix("to go, use %s", fault.Leave)
		case g.cards[id] == nil && !g.rules.lists(id):
			return unknown(id)
		case id == g.founder.id:
			return fault.Newf(fault.NotOwner, "%s made the room, and cannot be removed", g.nameOf(id)).Fix(startAgain, fault.Host)
		case g.rules.owns(id) && g.self != g.founder.id:
			return fault.Newf(fault.NotOwner, "%s is an owner, whom only the room's maker can remove", g.nameOf(id)).
				Fix("ask %s", g.nameOf(g.founder.id))
		case g.rules.owns(id):
			next.era = above(g.rules.era)
		}
		next.removed[id] = next.number
	}
	if next.era != g.rules.era {
		// The removed owner may have listed keys of its own, which show in no list of members until they come.
		unseen := func(id roomkey.ID) bool { return g.cards[id] == nil }
		next.owners, next.listed = slices.DeleteFunc(next.owners, unseen), nil
	}
	g.signWithTicket(next, roomkey.NewTicket(next.number))
	g.refresh(now)
	return nil
}

// Retire replaces the ticket, and keeps every member who is known.
func (g *Group) Retire(now time.Time) error {
	if err := g.mustOwn("retire the invite"); err != nil {
		return err
	}
	return g.Remove(now, nil)
}

// Promote makes a member an owner.
func (g *Group) Promote(now time.Time, id roomkey.ID) error {
	switch err := g.mustOwn("make an owner"); {
	case err != nil:
		return err
	case g.rules.owns(id):
		return nil
	case g.cards[id] == nil:
		return unknown(id)
	case len(g.rules.owners) == maxOwners:
		return fault.Newf(fault.BadUsage, "the room has %d owners, which is the most", maxOwners).
			Fix("ask %s to remove one first", g.nameOf(g.founder.id))
	}
	next := g.draft()
	next.owners = append(next.owners, id)
	g.resign(next)
	g.refresh(now)
	return nil
}

const startAgain = "make a new room with %s, and send its invite only to those who should stay"

func (g *Group) mustOwn(deed string) error {
	switch {
	case g.rules.owns(g.self):
		return nil
	case !g.Owned():
		return fault.Newf(fault.Unsupported, "nobody can %s in a room that was made by a password or an older Ghostlan", deed).
			Fix(startAgain, fault.Host)
	}
	var names []string
	for _, id := range g.rules.owners {
		names = append(names, g.nameOf(id))
	}
	if names == nil {
		names = []string{"whoever made it"}
	}
	return fault.Newf(fault.NotOwner, "only an owner of the room can %s", deed).Fix("ask %s", strings.Join(names, " or "))
}

func unknown(id roomkey.ID) error {
	return fault.Newf(fault.UnknownMember, "%s is not a member of this room", id.Fingerprint()).Fix("look at the list of members again")
}

func (g *Group) nameOf(id roomkey.ID) string {
	if c := g.cards[id]; c != nil {
		name, _ := g.shown(c)
		return name
	}
	return id.Fingerprint()
}

// above stops at the top, where another owner may have put the count.
func above(n uint32) uint32 { return min(n, math.MaxUint32-1) + 1 }

// draft returns rules that can be changed and signed.
func (g *Group) draft() rules {
	next := g.rules
	next.owners, next.removed = slices.Clone(next.owners), map[roomkey.ID]uint32{}
	maps.Copy(next.removed, g.rules.removed)
	return next
}

// found signs a room's first charter.
func (g *Group) found() {
	ticket := g.config.Ticket
	if ticket.Number == 0 {
		ticket = roomkey.NewTicket(1)
	}
	g.signWithTicket(rules{owners: []roomkey.ID{g.self}, number: ticket.Number}, ticket)
}

// govern signs if the charters lack a good ticket, a member, or a claim that has won. It reports whether it did.
func (g *Group) govern(now time.Time) bool {
	g.signAt = time.Time{}
	if !g.rules.owns(g.self) {
		return false
	}
	stale := len(g.rules.tickets) == 0
	for id, c := range g.cards {
		e := g.entry(id)
		stale = stale || c.settled() && !g.rules.lists(id) || e.Address != 0 && !g.rules.pinsAddress(c) || e.Name != hash{} && !g.rules.pinsName(c)
	}
	if !stale {
		return false
	}
	if !g.signing.Take(now.Sub(g.opened), signCost, signBurst) {
		g.signAt = now.Add(signCost)
		return false
	}
	g.resign(g.draft())
	return true
}

// entry pins the claims that a member has won.
func (g *Group) entry(id roomkey.ID) entry {
	e, c := entry{ID: id}, g.cards[id]
	if earlier := g.rules.listed[id]; c == nil && earlier != nil {
		return earlier[0]
	}
	if c == nil || !c.settled() {
		return e
	}
	if g.places[id].address == c.Address {
		e.Address = c.Address
	}
	if g.places[id].named {
		e.Name = c.namePin()
	}
	return e
}

// resign keeps a good ticket if there is one: this owner's first, since nobody else may name it.
func (g *Group) resign(next rules) {
	switch own := g.charters[g.self]; {
	case own != nil && g.rules.good(own.Ticket):
		g.sign(next, own.Ticket)
	case len(g.rules.tickets) > 0:
		g.sign(next, g.rules.tickets[0])
	default:
		next.number = above(next.number)
		g.signWithTicket(next, roomkey.NewTicket(next.number))
	}
}

func (g *Group) signWithTicket(next rules, ticket roomkey.Ticket) {
	key, _ := g.bearer(ticket.Secret)
	g.tickets[key] = ticket.Secret
	g.sign(next, key)
}

// sign lists the owners, everyone whose card is held, and as many of those listed before as fit.
func (g *Group) sign(next rules, ticket ticketKey) {
	var entries []entry
	done := map[roomkey.ID]bool{}
	for _, id := range slices.Concat(next.owners, sortedIDs(g.cards), sortedIDs(next.listed)) {
		if !done[id] && !next.removes(id) && len(entries) < maxEntries {
			e := g.entry(id)
			e.Owner, done[id] = next.owns(id), true
			entries = append(entries, e)
		}
	}
	next.forgetOldRemovals()
	head := charterHead{
		Kind: kindCharter, Public: g.config.Self.Public, Era: next.era, Number: next.number, Edition: 1, Ticket: ticket,
		Entries: uint16(len(entries)), Tombstones: uint16(len(next.removed)),
	}
	if own := g.charters[g.self]; own != nil {
		head.Edition = above(own.Edition)
	}
	g.acceptCharter(parseCharter(g.seal(head, entries, next.tombstones())))
	g.authored = true
}
