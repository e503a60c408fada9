package members

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// labelHold is how long a label waits for a member who has left the table.
// After a relay restart, members come back one by one over several seconds.
const labelHold = 30 * time.Second

// claim ties a label to a member. A member is known by address and name,
// because session ids do not outlive the relay.
type claim struct {
	name  string
	id    ID
	label string
	// expires is zero while the member is present.
	expires time.Time
}

// claims holds at most one claim for each of the 254 room addresses.
type claims map[netip.Addr]claim

// assignLabels labels members, which come in order of seniority, and
// returns the claims that stand afterwards.
func assignLabels(old claims, now time.Time, members []Member) claims {
	next := make(claims, len(members))
	var newcomers []*Member
	for i := range members {
		member := &members[i]
		if _, duplicate := next[member.Address]; duplicate || !subnet.IsMember(member.Address) {
			member.Label = ""
			continue
		}
		switch held, ok := old[member.Address]; {
		case member.Label != "":
		case ok && held.name == member.Name && !held.expired(now):
			member.Label = held.label
		default:
			newcomers = append(newcomers, member)
		}
		next.record(member)
	}

	for address, held := range old {
		if _, occupied := next[address]; occupied || held.expired(now) || slices.ContainsFunc(newcomers, held.sameMember) {
			continue
		}
		if held.expires.IsZero() {
			held.expires = now.Add(labelHold)
		}
		next[address] = held
	}

	// A member who only changed address chooses before any namesake.
	for _, member := range newcomers {
		if label, ok := PlainLabel(member.Name); ok && old.heldBy(member, label) && !next.taken(label) {
			member.Label = label
			next.record(member)
		}
	}
	for _, member := range newcomers {
		if member.Label == "" {
			member.Label = next.freeLabel(member)
			next.record(member)
		}
	}
	return next
}

func (c claims) record(member *Member) {
	c[member.Address] = claim{name: member.Name, id: member.ID, label: member.Label}
}

func (c claims) freeLabel(member *Member) string {
	if label, ok := PlainLabel(member.Name); ok && !c.taken(label) {
		return label
	}
	return NumberedLabel(member.Name, member.Address)
}

func (c claims) taken(label string) bool {
	for _, held := range c {
		if held.label == label {
			return true
		}
	}
	return false
}

func (c claims) heldBy(member *Member, label string) bool {
	for _, held := range c {
		if held.label == label && held.sameMember(member) {
			return true
		}
	}
	return false
}

func (c claim) expired(now time.Time) bool {
	return !c.expires.IsZero() && !now.Before(c.expires)
}

// sameMember is false for an absent member, whose id a restarted relay may
// have given to someone else.
func (c claim) sameMember(member *Member) bool {
	return c.expires.IsZero() && c.id == member.ID && c.name == member.Name
}
