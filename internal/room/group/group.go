// Package group keeps the list of a private room's members, present or away: a
// set of signed records that comes to be the same on every PC. It is a state
// machine, with no lock, clock or I/O. docs/membership.md is the specification.
package group

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Config is one visit to a room.
type Config struct {
	Self   roomkey.Identity
	Secret []byte
	// Ticket is the invite's, and zero in a room with no owner.
	Ticket roomkey.Ticket
	// Name replaces the stored one, unless it is empty.
	Name string
	// Address is the wish of a PC that has no stored one. Fixed makes it the wish of one that has.
	Address netip.Addr
	Fixed   bool
	// Settled is for the room's maker, whose claims wait for nobody.
	Settled bool
	// Stored is from an earlier visit, which may have been under another key.
	Stored json.RawMessage
}

// Member is someone on the list. No two have the same name, label or address.
type Member struct {
	ID          roomkey.ID
	Name, Label string
	Address     netip.Addr
	Owner       bool
	// New is for a member first heard of in this visit, unless it is a guest's first.
	New bool
	// Seen may be ten minutes old for a member who is present.
	Seen time.Time
}

// Note is a message for a peer.
type Note struct {
	To   roomkey.ID
	Body []byte
}

// Standing says whether this PC is a member. A newer charter can change it either way.
type Standing int

// The standings.
const (
	Belongs Standing = iota
	Removed          // by an owner
	Retired          // it is not listed, and its ticket is no longer good
	Full             // a member has no room for its card, and none has taken it
)

// Group is the list, and the exchange of it with peers.
type Group struct {
	config    Config
	self      roomkey.ID
	opened    time.Time
	returning bool
	holding   bool
	// invited is the key of the config's ticket. Charters say nothing until one has the number in floor.
	invited ticketKey
	floor   uint32

	// The records. This member's card is held even when it is not valid.
	founder  *charter
	charters map[roomkey.ID]*charter
	cards    map[roomkey.ID]*card
	tickets  map[ticketKey][]byte

	// What follows from them. The signers are the owners, whatever the floor.
	signers                     []roomkey.ID
	rules                       rules
	places                      map[roomkey.ID]place
	public, introduction, whole view
	members                     []Member
	standing                    Standing
	stored                      json.RawMessage

	peers map[roomkey.ID]*peer
	// known is who was stored, and seen is in Unix seconds.
	known    map[roomkey.ID]bool
	seen     map[roomkey.ID]int64
	renewals int
	signing  pace.Meter

	// edited and authored tell refresh that the records have changed, and by this member's hand.
	edited, authored bool
	// changed and busy are for Poll.
	changed, busy         bool
	next, signAt, touched time.Time
}

// Open starts a visit. It skips damaged parts of what was stored.
func Open(now time.Time, config Config) *Group {
	config.Name = cleanName(config.Name)
	g := &Group{
		config: config, self: config.Self.ID(), opened: now,
		charters: map[roomkey.ID]*charter{}, cards: map[roomkey.ID]*card{}, tickets: map[ticketKey][]byte{},
		peers: map[roomkey.ID]*peer{}, known: map[roomkey.ID]bool{}, seen: map[roomkey.ID]int64{},
	}
	g.invited, _ = g.bearer(config.Ticket.Secret)
	g.applyCharters()
	g.load(now)
	g.renew(now)
	if g.founder == nil && g.founded(config.Self.Public) {
		g.found()
	}
	g.touch(now)
	return g
}

// touch notes who is present, and lists the members again.
func (g *Group) touch(now time.Time) {
	g.seePresent(now)
	g.touched = now
	g.refresh(now)
	g.list(now)
}

// refresh brings all that follows from the records and the peers up to date.
func (g *Group) refresh(now time.Time) {
	relist := g.edited
	if !g.edited {
		g.mend(now)
	}
	// A card is mended at most for its ticket and then each of its claims, and an owner's signing is metered.
	for g.edited {
		g.edited, g.stored, relist = false, nil, true
		g.derive()
		g.survey()
		if !g.mend(now) {
			g.govern(now)
		}
	}
	if relist {
		g.seePresent(now)
		g.list(now)
	}
	for id, p := range g.peers {
		g.schedule(now, id, p)
		if !p.agreed && p.flags&flagAdmits != 0 && g.admits(id) && g.cards[g.self].settled() {
			p.agreed, g.changed = true, true
		}
	}
	standing := g.judgeSelf()
	g.changed = g.changed || relist || standing != g.standing
	g.standing, g.authored, g.busy = standing, false, true
}

func (g *Group) list(now time.Time) {
	maps.DeleteFunc(g.seen, func(id roomkey.ID, _ int64) bool { return g.cards[id] == nil })
	g.members = make([]Member, 0, len(g.cards))
	for id, c := range g.cards {
		g.seen[id] = min(g.seen[id], now.Unix())
		name, label := g.shown(c)
		g.members = append(g.members, Member{
			ID: id, Name: name, Label: label, Address: subnet.Host(g.places[id].address),
			Owner: g.rules.owns(id), New: (g.returning || g.config.Settled) && !g.known[id] && id != g.self, Seen: time.Unix(g.seen[id], 0),
		})
	}
	slices.SortFunc(g.members, func(a, b Member) int { return a.Address.Compare(b.Address) })
}

func (g *Group) judgeSelf() Standing {
	if g.rules.removes(g.self) {
		return Removed
	}
	if !g.rules.admits(g.cards[g.self]) {
		return Retired
	}
	standing := Belongs
	for id, p := range g.peers {
		switch {
		case g.cards[id] == nil && !g.rules.lists(id): // a stranger's word counts for nothing
		case p.flags&flagAdmits != 0:
			return Belongs
		case p.flags&flagFull != 0:
			standing = Full
		}
	}
	return standing
}

// Poll returns the notes to send, whether Members, Agreed, Standing, Ticket or
// Stored may have changed, and when to call again, which is zero for never.
func (g *Group) Poll(now time.Time) (notes []Note, changed bool, next time.Time) {
	if !g.signAt.IsZero() && !now.Before(g.signAt) && g.govern(now) {
		g.refresh(now)
	}
	if now.Sub(g.touched) >= seenStep*time.Second {
		g.touch(now)
	}
	if g.busy || !g.next.IsZero() && !now.Before(g.next) {
		g.busy, g.next = false, g.signAt
		for _, id := range sortedIDs(g.peers) {
			p := g.peers[id]
			notes = append(notes, g.speak(now, id, p)...)
			if g.next.IsZero() || !p.due.IsZero() && p.due.Before(g.next) {
				g.next = p.due
			}
		}
	}
	changed, g.changed = g.changed, false
	return notes, changed, g.next
}

// Members returns the members by address, and this PC whatever its standing. Callers must not change the slice.
func (g *Group) Members() []Member { return g.members }

// Agreed reports whether the member has shown, since its last Greet, that it admits this PC, whose address is settled.
func (g *Group) Agreed(id roomkey.ID) bool {
	p := g.peers[id]
	return p != nil && p.agreed && g.admits(id)
}

// Standing returns this PC's.
func (g *Group) Standing() Standing { return g.standing }

// Ticket returns a good ticket, if one is held.
func (g *Group) Ticket() (roomkey.Ticket, bool) {
	for _, key := range g.rules.tickets {
		if secret, ok := g.tickets[key]; ok {
			return roomkey.Ticket{Number: g.rules.number, Secret: secret}, true
		}
	}
	return roomkey.Ticket{}, false
}

// Owned reports whether the room has an owner.
func (g *Group) Owned() bool { return g.rules.number > 0 }

// Returning reports whether this member's settled card was stored.
func (g *Group) Returning() bool { return g.returning }
