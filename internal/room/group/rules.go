package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// rules are what the charters say, taken together.
type rules struct {
	// owners has the founder first, and each of the others after the one who named it.
	owners      []roomkey.ID
	era, number uint32
	// listed has one entry from each top charter that lists the member.
	listed  map[roomkey.ID][]entry
	removed map[roomkey.ID]uint32
	// tickets are the good ones.
	tickets []ticketKey
}

// judge reads the charters. Only the founder's says who is no owner, so no two can void each other.
func judge(founder *charter, charters map[roomkey.ID]*charter) rules {
	r := rules{listed: map[roomkey.ID][]entry{}, removed: map[roomkey.ID]uint32{}}
	if founder == nil {
		return r
	}
	r.owners, r.era = []roomkey.ID{founder.id}, founder.Era
	var current []*charter
	for i := 0; i < len(r.owners); i++ {
		c := charters[r.owners[i]]
		if c == nil {
			continue
		}
		for id, number := range c.removed {
			r.removed[id] = max(r.removed[id], number)
		}
		// A charter of another era may repeat what a removed owner told its signer.
		if c.Era != r.era {
			continue
		}
		current, r.number = append(current, c), max(r.number, c.Number)
		for _, e := range c.entries {
			if _, gone := founder.removed[e.ID]; e.Owner && !gone && !r.owns(e.ID) && len(r.owners) < maxOwners {
				r.owners = append(r.owners, e.ID)
			}
		}
	}
	for _, id := range r.owners {
		delete(r.removed, id)
		r.listed[id] = nil
	}
	r.forgetOldRemovals()
	for _, c := range current {
		if c.Number == r.number {
			r.obey(c)
		}
	}
	return r
}

// obey adds the list and the ticket of a top charter.
func (r *rules) obey(c *charter) {
	for _, e := range c.entries {
		if !r.removes(e.ID) {
			r.listed[e.ID] = append(r.listed[e.ID], e)
		}
	}
	for id := range r.removed {
		if _, knew := c.removed[id]; !knew {
			return // the removed member may have been given this ticket
		}
	}
	r.tickets = append(r.tickets, c.Ticket)
}

// tombstones returns the newest first.
func (r *rules) tombstones() (all []tombstone) {
	for id, number := range r.removed {
		all = append(all, tombstone{id, number})
	}
	slices.SortFunc(all, func(a, b tombstone) int { return cmp.Or(cmp.Compare(b.Number, a.Number), a.ID.Compare(b.ID)) })
	return all
}

// forgetOldRemovals lets nobody back: they are on no list, and their tickets are retired.
func (r *rules) forgetOldRemovals() {
	all := r.tombstones()
	for _, t := range all[min(len(all), maxTombstones):] {
		delete(r.removed, t.ID)
	}
}

func (r *rules) owns(id roomkey.ID) bool { return slices.Contains(r.owners, id) }
func (r *rules) good(key ticketKey) bool { return slices.Contains(r.tickets, key) }

func (r *rules) lists(id roomkey.ID) bool {
	_, ok := r.listed[id]
	return ok
}

func (r *rules) removes(id roomkey.ID) bool {
	_, ok := r.removed[id]
	return ok
}

func (r *rules) admits(c *card) bool {
	return r.lists(c.id) || r.good(c.Ticket) && !r.removes(c.id)
}

func (r *rules) pinsAddress(c *card) bool {
	return slices.ContainsFunc(r.listed[c.id], func(e entry) bool { return e.Address == c.Address })
}

func (r *rules) pinsName(c *card) bool {
	return slices.ContainsFunc(r.listed[c.id], func(e entry) bool { return e.Name == c.namePin() })
}

func sortedIDs[V any](set map[roomkey.ID]V) []roomkey.ID {
	return slices.SortedFunc(maps.Keys(set), roomkey.ID.Compare)
}
