package secure

import (
	"net/netip"
	"testing"
	"time"
)

func TestACopyGivesWayAndTheFirstLosesNothing(t *testing.T) {
	for _, key := range []uint8{2, 3} {
		for _, meetsFirst := range []bool{false, true} {
			s := newSim(t, 1)
			s.pair()
			first, other := s.order[key-2], s.order[3-key]
			s.run(time.Minute)
			twin := s.start(9, key, 1, first.name)
			greeted := other
			if meetsFirst {
				greeted = first
			}
			twin.SetRoster(twin.now(), Roster{Self: twin.address, Marked: []netip.Addr{greeted.address}, Online: true})
			twin.SetMembers(twin.now(), first.addresses)
			for range 100 {
				if !s.talk(first, other) {
					t.Fatalf("the first was cut off after %v", twin.now())
				}
			}
			if !twin.news.Copied || first.news.Copied || len(twin.received) > 0 {
				t.Errorf("key %d, meets the first: %v. The copy was told: %v", key, meetsFirst, twin.news.Copied)
			}
		}
	}
}

func TestOfTwoCopiesThatStartTogetherOneGivesWay(t *testing.T) {
	for range 20 {
		s := newSim(t, 1)
		a, b := s.start(2, 7, 1, "Deck"), s.start(3, 7, 1, "Deck")
		s.list()
		if s.run(time.Second); a.news.Copied == b.news.Copied {
			t.Fatalf("both or neither: %v", a.news.Copied)
		}
	}
}

func TestNoMemberCanMakeAnotherGiveUpItsKeys(t *testing.T) {
	s := newSim(t, 1)
	alice, mallory := s.pair()
	// She signs for any rival but herself. Neither that nor Mallory's own signature will do.
	claims := [][]byte{
		alice.claimFirst(alice.now(), 1, 0), alice.claimFirst(alice.now(), alice.self.instance, 0), mallory.claimFirst(mallory.now(), alice.self.instance, 0),
	}
	restarted := s.start(2, 2, 1, "Alice")
	for _, victim := range []*node{alice, restarted} {
		for _, claim := range claims {
			if victim.handleFirst(claim); victim.Mesh.news.Copied {
				t.Errorf("gave way to %x", claim)
			}
		}
	}
}
