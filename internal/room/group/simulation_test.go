package group

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

var seeds = flag.Uint64("seeds", 24, "how many rooms to simulate")

func TestEveryHistoryEndsInOneList(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var n *network
			if seed%6 == 0 {
				n = unowned(t, seed)
			} else {
				n, _ = owned(t, seed)
			}
			s := story{network: n, removed: map[roomkey.ID][]roomkey.ID{}, promoted: map[roomkey.ID]bool{}}
			n.loss, n.jitter = 0.2, 80*time.Millisecond
			for range 60 {
				s.step()
				n.run(time.Duration(n.random.IntN(600)) * time.Millisecond)
			}
			for _, p := range n.pcs {
				if p.Group == nil {
					n.open(p)
				}
			}
			n.split()
			n.run(10 * time.Minute)
			s.check()
		})
	}
}

type story struct {
	*network
	// removed has those who did it.
	removed  map[roomkey.ID][]roomkey.ID
	promoted map[roomkey.ID]bool
}

func pick[T any](s *story, from []T) T { return from[s.random.IntN(len(from))] }

func (s *story) name() string {
	return pick(s, []string{"deck", "Deck", "deck#2", "bob", "Zoë", "zoe", ""})
}

func (s *story) arrive(friend *pc) {
	p := s.newPC(s.name(), uint8(1+s.random.IntN(4)))
	p.skew = pick(s, []time.Duration{0, 0, time.Hour, -year, year})
	if friend != nil {
		if ticket, ok := friend.Group.Ticket(); ok {
			p.Config.Ticket, p.side = ticket, friend.side
		}
	}
	s.open(p)
}

func (s *story) step() {
	present := s.present()
	if len(present) == 0 {
		s.arrive(nil)
		return
	}
	p, owner := pick(s, present), pick(s, present)
	if owners := slices.DeleteFunc(present, func(p *pc) bool { return !p.rules.owns(p.id) }); len(owners) > 0 {
		owner = pick(s, owners)
	}
	if len(p.peers) == 0 {
		p.Hold(s.clock(p))
	}
	target := pick(s, owner.Members()).ID
	switch s.random.IntN(12) {
	case 0, 1, 2:
		s.arrive(p)
	case 3:
		s.leave(p)
	case 4, 5:
		if p = pick(s, s.pcs); p.Group != nil {
			s.leave(p)
		}
		s.open(p)
	case 6:
		if name := s.name(); p.Rename(s.clock(p), name) == nil {
			p.Name = name
		}
	case 7:
		if owner.Remove(s.clock(owner), []roomkey.ID{target}) == nil {
			s.removed[target] = append(s.removed[target], owner.id)
		}
	case 8:
		if owner.Promote(s.clock(owner), target) == nil {
			s.promoted[target] = true
		}
	case 9:
		if s.random.IntN(3) == 0 {
			_ = owner.Retire(s.clock(owner)) // refused where there is no owner
		}
	default:
		sides := 1 + s.random.IntN(3)
		for _, p := range s.pcs {
			p.side = s.random.IntN(sides)
		}
		s.rewire()
	}
}

func (s *story) check() {
	first := s.pcs[0]
	names, labels, hosts := map[string]bool{}, map[string]bool{}, map[uint8]bool{}
	for _, p := range s.pcs {
		m := first.member(p.id)
		if m.ID != p.id {
			if p.Standing() == Belongs && p.Config.Ticket.Number <= first.rules.number {
				s.Errorf("%s is out and does not know it", p.id.Fingerprint())
			}
			continue
		}
		s.want(first.list(), p)
		s.ticket(p)
		if names[m.Name] || labels[m.Label] || hosts[p.host()] {
			s.Errorf("two are alike in %s", first.list())
		}
		names[m.Name], labels[m.Label], hosts[p.host()] = true, true, true
		if p != first && (!p.Agreed(first.id) || !first.Agreed(p.id) || !p.peers[first.id].due.IsZero()) {
			s.Errorf("%s has not agreed", m.Name)
		}
		// A removal holds unless its author has been removed, or another owner has made the member an owner.
		for _, by := range s.removed[p.id] {
			if by == first.id || s.removed[by] == nil && first.member(by).Owner && !s.promoted[p.id] {
				s.Errorf("%s is back in %s", m.Name, first.list())
			}
		}
	}
	if !first.Owned() && len(names) != len(s.pcs) {
		s.Errorf("%d of %d are members", len(names), len(s.pcs))
	}
}
