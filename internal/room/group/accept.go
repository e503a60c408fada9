package group

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// accept takes a record if it is valid and newer than what is held, and reports
// false for one that no honest peer would send. Signatures are checked last.
func (g *Group) accept(now time.Time, from roomkey.ID, raw []byte) bool {
	switch {
	case len(raw) == 0:
		return false
	case raw[0] == kindCharter:
		return g.acceptCharter(parseCharter(raw))
	case raw[0] == kindCard:
		return g.acceptCard(now, from, parseCard(raw))
	case raw[0] == kindTicket && len(raw) == 1+roomkey.TicketSize:
		if key, _ := g.bearer(raw[1:]); g.rules.good(key) && g.tickets[key] == nil {
			g.tickets[key], g.edited = raw[1:], true
		}
		return true
	default:
		return false
	}
}

func (g *Group) acceptCharter(c *charter) bool {
	if c == nil {
		return false
	}
	founder := g.founded(c.Public)
	if !founder && !slices.Contains(g.signers, c.id) || !c.replaces(g.charters[c.id]) {
		return true
	}
	if !g.signedBy(c.Public, c.raw) {
		return false
	}
	if founder {
		g.founder = c
	}
	g.charters[c.id] = c
	g.applyCharters()
	return true
}

func (g *Group) founded(p roomkey.Public) bool { return bytes.Equal(p.RoomSecret(), g.config.Secret) }

// applyCharters works out the rules, and drops every record that they do not allow but this member's card.
func (g *Group) applyCharters() {
	g.rules, g.edited = judge(g.founder, g.charters), true
	g.signers = g.rules.owners
	if g.founder == nil || g.rules.number < g.floor {
		g.rules = rules{number: g.config.Ticket.Number, tickets: []ticketKey{g.invited}}
	}
	g.tickets[g.invited] = g.config.Ticket.Secret
	maps.DeleteFunc(g.tickets, func(key ticketKey, _ []byte) bool { return !g.rules.good(key) })
	maps.DeleteFunc(g.charters, func(id roomkey.ID, _ *charter) bool { return !slices.Contains(g.signers, id) })
	maps.DeleteFunc(g.cards, func(id roomkey.ID, c *card) bool { return id != g.self && !g.rules.admits(c) })
}

func (g *Group) acceptCard(now time.Time, from roomkey.ID, c *card) bool {
	if c == nil {
		return false
	}
	old := g.cards[c.id]
	if c.id != g.self && !g.rules.admits(c) || !c.replaces(old) {
		return true
	}
	if !g.genuine(c) {
		return false
	}
	// Only a card's author makes room for it, or full lists would evict each other's cards for ever.
	if old == nil && len(g.cards) >= maxCards && (from != c.id || !g.evictFor(c.id)) {
		if p := g.peers[from]; from == c.id && p != nil && !p.refused {
			p.refused, p.answer = true, true
		}
		return true
	}
	g.cards[c.id], g.edited = c, true
	g.see(c.id, int64(min(c.Stamp, clock(now))))
	// A copy of this PC would outbid each renewal, so there are only a few.
	if c.id == g.self && g.renewals < maxRenewals {
		g.renew(now)
	}
	return true
}

// evictFor drops the card of the absent member who was seen longest ago. Only a listed member displaces a listed one.
func (g *Group) evictFor(newcomer roomkey.ID) bool {
	absent := slices.DeleteFunc(sortedIDs(g.cards), func(id roomkey.ID) bool {
		return id == g.self || g.peers[id] != nil || g.rules.owns(id) || g.rules.lists(id) && !g.rules.lists(newcomer)
	})
	if len(absent) == 0 {
		return false
	}
	delete(g.cards, slices.MinFunc(absent, func(a, b roomkey.ID) int {
		return cmp.Or(trueFirst(!g.rules.lists(a), !g.rules.lists(b)), cmp.Compare(g.seen[a], g.seen[b]))
	}))
	return true
}
