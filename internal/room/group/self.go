package group

import (
	"cmp"
	"crypto/ed25519"
	"time"
	"unicode/utf8"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// maxRenewals is for one visit: the first, and two for when storage was lost or rolled back.
	maxRenewals = 3
	// Where nobody can remove a member, one who has lost its keys can have its name back after this time.
	nameHold = 30 * 24 * time.Hour
)

func clock(now time.Time) uint64 { return uint64(max(now.Unix(), 0)) }

// later returns a since that ranks after every settled claim that is known, whatever the clocks say.
func (g *Group) later(now time.Time) uint64 {
	since := clock(now)
	for _, c := range g.cards {
		for _, other := range []uint64{c.NameSince, c.AddressSince} {
			if other < held {
				since = max(since, other+1)
			}
		}
	}
	return since
}

// behind raises a since until it ranks after the others' claims to a label, of which some may be held.
func (g *Group) behind(since uint64, label string) uint64 {
	for id, c := range g.cards {
		if id != g.self && c.label == label && c.NameSince != tentative {
			since = max(since, c.NameSince+1)
		}
	}
	return since
}

// issue signs this member's next card.
func (g *Group) issue(now time.Time, head cardHead, name string) {
	head.Stamp = max(head.Stamp+1, clock(now))
	g.cards[g.self] = parseCard(g.seal(head, []byte(name)))
	g.edited, g.authored = true, true
}

// prove signs the card's ID with the best ticket that is held.
func (g *Group) prove(head *cardHead) {
	ticket, ok := g.Ticket()
	if !ok {
		ticket = g.config.Ticket
	}
	key, private := g.bearer(ticket.Secret)
	head.Ticket = key
	copy(head.Proof[:], ed25519.Sign(private, g.message(bearerPurpose, g.self[:])))
}

// renew issues the card for this visit: the claims of the last one, and what the player asks for now.
func (g *Group) renew(now time.Time) {
	g.renewals++
	wish := byte(firstSpare)
	if subnet.IsMember(g.config.Address) {
		wish = subnet.Number(g.config.Address)
	}
	old := g.cards[g.self]
	if old == nil || !old.settled() {
		head := cardHead{Kind: kindCard, Public: g.config.Self.Public, NameSince: tentative, AddressSince: tentative, Address: wish}
		if old != nil {
			head.Stamp, head.NameSince = old.Stamp, g.head(now, g.config.Name).NameSince
			if old.Address == wish {
				head.AddressSince = old.AddressSince
			}
		}
		g.prove(&head)
		g.issue(now, head, g.config.Name)
		return
	}
	g.config.Name = cmp.Or(g.config.Name, old.name)
	head, free := g.head(now, g.config.Name), true
	for _, c := range g.cards {
		free = free && c.Address != wish
	}
	// A claim that is bound to lose would only cost the address that is held.
	if g.config.Fixed && free {
		head.Address, head.AddressSince = wish, g.later(now)
	}
	g.issue(now, head, g.config.Name)
}

// head returns the start of this member's card, with a new claim if the name needs one.
func (g *Group) head(now time.Time, name string) cardHead {
	old := g.cards[g.self]
	head := old.cardHead
	switch label := claimedLabel(name); {
	case label == old.label:
	case old.settled():
		head.NameSince = g.behind(g.later(now), label)
	default:
		head.NameSince = tentative
	}
	return head
}

// mend changes this member's card where the list has overtaken it, and reports whether it did.
func (g *Group) mend(now time.Time) bool {
	own := g.cards[g.self]
	head, address := own.cardHead, g.places[g.self].address
	_, invited := g.Ticket()
	switch {
	case g.rules.removes(g.self):
		return false
	case !g.rules.admits(own):
		if !invited {
			return false
		}
		g.prove(&head)
	case !own.settled() && (g.config.Settled || g.informed()):
		head.Address, head.AddressSince, head.NameSince = address, g.later(now), g.nameSince(g.later(now))
	case !own.settled() && g.holding && own.AddressSince == tentative:
		head.Address, head.AddressSince = address, held+clock(now)
	case !own.settled() && g.holding && own.NameSince == tentative:
		head.NameSince = min(g.nameSince(held+clock(now)), tentative-1)
	case own.settled() && address != own.Address:
		head.Address, head.AddressSince = address, g.later(now)
	default:
		return false
	}
	g.issue(now, head, own.name)
	return true
}

// nameSince is for a firmer claim to this member's label, which must not overtake whoever has it.
func (g *Group) nameSince(since uint64) uint64 {
	if g.places[g.self].named {
		return since
	}
	return g.behind(since, g.cards[g.self].label)
}

// Hold says that the player has been told this PC's address and name. No newcomer can take them from then on.
func (g *Group) Hold(now time.Time) {
	g.holding = true
	g.refresh(now)
}

// informed reports whether some member admits us and has shown us all that it holds.
func (g *Group) informed() bool {
	for id, p := range g.peers {
		if g.cards[id] != nil && p.flags&flagAdmits != 0 && (g.holdsAll(p.theirs) || len(g.cards) >= maxCards) {
			return true
		}
	}
	return false
}

// Rename changes this member's name. Later visits must have it in their Config.
func (g *Group) Rename(now time.Time, name string) error {
	name = safetext.Name(name)
	if name == "" || utf8.RuneCountInString(name) > safetext.MaxName {
		return fault.Newf(fault.BadUsage, "a name has 1 to %d visible characters", safetext.MaxName).Fix("choose another")
	}
	label, head := claimedLabel(name), g.head(now, name)
	for id, c := range g.cards {
		if id == g.self || c.label != label || !g.places[id].named {
			continue
		}
		switch taken := fault.Newf(fault.NameTaken, "another member is called %s", c.name); {
		case g.peers[id] != nil:
			return taken.Fix("choose another name")
		case g.Owned():
			return taken.Fix("choose another name, or if that was you, have an owner remove %s", id.Fingerprint())
		case now.Sub(time.Unix(g.seen[id], 0)) < nameHold:
			return taken.Fix("choose another name, or try again once that member has been away for %d days", nameHold/(24*time.Hour))
		}
		head.NameSince = c.NameSince - 1
	}
	g.config.Name = name
	g.issue(now, head, name)
	g.refresh(now)
	return nil
}
