package group

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const allFour = "ann*=1 bob=2 cat=3 eve=4"

func TestAllLeaveAndReturnInAnotherOrder(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.leave(ann, bob, cat, eve)
	for _, p := range []*pc{eve, cat, ann, bob} {
		p.Address = subnet.Host(1)
		if n.want(allFour, n.visit(p)); !p.Returning() {
			t.Errorf("%s is not returning", p.Name)
		}
	}
}

func TestANewcomerTakesNothingFromAnAbsentMemberWhateverItsClockSays(t *testing.T) {
	for _, skew := range []time.Duration{0, -60 * year, 100 * year} {
		n := unowned(t, 1)
		deck, bob := n.newPC("deck", 7), n.newPC("bob", 2)
		deck.skew = 20 * year
		n.visit(deck)
		n.visit(bob)
		n.leave(deck)
		other := n.newPC("Deck", 7)
		other.skew = skew
		n.visit(other)
		n.visit(deck)
		for _, p := range n.pcs {
			first, second := p.member(deck.id), p.member(other.id)
			if first.Name != "deck" || first.Label != "deck" || first.Address != subnet.Host(7) ||
				second.Name != fmt.Sprint("Deck#", other.host()) || second.Label != fmt.Sprint("deck-", other.host()) {
				t.Errorf("with a clock off by %v, %s holds %s", skew, p.Name, p.list())
			}
		}
	}
}

func TestWhoeverIsInTheRoomAloneKeepsItsPlaceAgainstANewcomer(t *testing.T) {
	for seed := range uint64(24) {
		n := unowned(t, seed)
		if seed%2 == 1 {
			var founder *pc
			n, founder = owned(t, seed)
			n.leave(founder)
		}
		n.loss, n.jitter = 0.3, 80*time.Millisecond
		first, second := n.join("deck", 128), n.newPC("deck", 128)
		first.Hold(n.now)
		if seed%3 == 0 { // it has restarted, and is not yet back in the room
			n.leave(first)
			n.open(first)
		}
		if seed%8 < 6 {
			second.skew = -year
		} else { // it too has found nobody, but later
			second.side = 1
			n.visit(second).Hold(n.now)
			n.leave(second)
			second.side = 0
		}
		n.open(second)
		for range 1000 {
			if n.run(latency); first.host() != 128 || first.member(first.id).Name != "deck" {
				t.Fatalf("with seed %d, the first holds %s", seed, first.list())
			}
		}
		if n.want(first.list(), second); !first.Agreed(second.id) || !second.Agreed(first.id) {
			t.Errorf("with seed %d they have not agreed", seed)
		}
	}
}

func TestOneWhoFoundNobodyTakesNothingFromThoseWhoWereAway(t *testing.T) {
	n := unowned(t, 1)
	deck := n.join("deck", 7)
	deck.Hold(n.now)
	n.leave(deck, n.join("bob", 2))
	other := n.newPC("deck", 7)
	other.skew = -year
	n.visit(other).Hold(n.clock(other))
	if n.want(n.visit(deck).list(), other); deck.host() != 7 || deck.member(deck.id).Name != "deck" {
		t.Errorf("the list is %s", deck.list())
	}
}

func TestABackdatedClaimLosesToAPinnedOne(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.leave(ann, bob)
	head := eve.cards[eve.id].cardHead
	head.Address, head.AddressSince, head.NameSince = 2, 0, 0
	eve.issue(n.now, head, "bob")
	cat.Handle(n.now, eve.id, pack([]record{eve.cards[eve.id].record})[0])
	if got := cat.member(bob.id); got.Name != "bob" || got.Address != subnet.Host(2) || !strings.HasPrefix(cat.member(eve.id).Name, "bob#") {
		t.Errorf("the list is %s", cat.list())
	}
}

func TestTheLaterClaimMovesWhenASplitHeals(t *testing.T) {
	n, ann, bob, _, _ := four(t)
	n.split(bob)
	first, second := n.join("deck", 9), n.newPC("deck", 9)
	second.side = 1
	n.visit(second)
	n.split()
	n.want(ann.list(), n.pcs...)
	if moved := second.host(); first.host() != 9 || moved == 9 || second.cards[second.id].Address != moved {
		t.Errorf("the list is %s", ann.list())
	}
}

func TestNames(t *testing.T) {
	n, ann := owned(t, 1)
	for i, c := range []struct{ given, name, label string }{
		{"Zoë", "Zoë", "zoe"},
		{"zoe", "zoe#3", "zoe-3"},
		{"a\u200bnn", "ann#4", "ann-4"},
		{"аnn", "аnn#5", "ann-5"}, // a Cyrillic letter
		{"Дима", "Дима", "dima"},
		{"玩家", "玩家", "wan-jia"},
		{"", "player#8", "player-8"},
		{"🙂", "🙂#9", "player-9"},
		{"zoe#3", "zoe#3#10", "zoe3-10"},
		{"zoe3", "zoe3", "zoe3"},
		{"wpad", "wpad#12", "wpad-12"},
		{"\x1b[2Jthe longest name of all", "[2Jthe longest n", "2jthe-longest-n"},
		// These would have an owner remove someone else.
		{"10.80.0.1", "10.80.0.1#14", "108001-14"},
		{"3F9a-07c2-d41e", "3F9a-07c2-d41e#15", "3f9a07c2-d41e-15"},
		{"a.ghost.internal", "a.ghost.internal#16", "a-ghost-internal-16"},
		{"сarol", "сarol#17", "sarol-17"}, // a Cyrillic letter that is not spelt as it looks
		{"Οdin", "Οdin#18", "odin-18"},    // a Greek one
		{"Дима PC", "Дима PC", "dima-pc"},
	} {
		p := n.join(c.given, uint8(i+2))
		if got := ann.member(p.id); got.Name != c.name || got.Label != c.label || !members.ValidDNSName(got.Label+"."+members.Zone) {
			t.Errorf("%q is %q at %q, want %q at %q", c.given, got.Name, got.Label, c.name, c.label)
		}
		n.leave(p)
	}
}

func TestRenaming(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.leave(cat)
	n.refused(bob.Rename(n.now, "CAT"), fault.NameTaken, "cat")
	n.refused(bob.Rename(n.now, "\u200b"), fault.BadUsage, "16")
	n.refused(bob.Rename(n.now, strings.Repeat("é", 17)), fault.BadUsage, "16")
	n.must(bob.Rename(n.now, "Rob"))
	n.must(eve.Rename(n.now, "bob"))
	n.want("ann*=1 Rob=2 cat=3 bob=4", ann, bob, eve)
	cat.Name = "rob"
	n.want("ann*=1 Rob=2 rob#3=3 bob=4", n.visit(cat), ann)
}

func TestALongUnusedNameCanBeTakenWhereNobodyCanRemoveItsHolder(t *testing.T) {
	withOwner, _ := owned(t, 1)
	for _, n := range []*network{withOwner, unowned(t, 2)} {
		bob, lost := n.join("bob", 2), n.join("carol", 3)
		n.leave(lost)
		carol := n.join("carol", 4)
		n.refused(carol.Rename(n.now, "carol"), fault.NameTaken, "carol")
		n.now = n.now.Add(nameHold)
		n.refused(carol.Rename(n.now, "bob"), fault.NameTaken, "bob")
		if err := carol.Rename(n.now, "carol"); n == withOwner {
			n.refused(err, fault.NameTaken, "remove")
		} else {
			n.must(err)
			n.want("bob=2 carol#3=3 carol=4", bob, carol, n.visit(lost))
		}
	}
}

func TestAFixedAddressIsANewClaimUnlessItIsTaken(t *testing.T) {
	n, ann, bob, _, _ := four(t)
	n.leave(bob)
	bob.Address, bob.Fixed = subnet.Host(3), true
	n.want(allFour, n.visit(bob), ann)
	n.leave(bob)
	bob.Address = subnet.Host(50)
	n.want("ann*=1 cat=3 eve=4 bob=50", n.visit(bob), ann)
}

func TestStorageThatIsLostOrRolledBack(t *testing.T) {
	n, ann, bob, cat, _ := four(t)
	old := bob.Group.Stored()
	n.must(bob.Rename(n.now, "rob"))
	n.leave(bob, cat)
	bob.Config.Stored, bob.skew, bob.Name = old, -year, "robert"
	cat.Config.Stored, cat.Address = nil, subnet.Host(77)
	n.visit(bob)
	n.want("ann*=1 robert=2 cat=3 eve=4", n.visit(cat), ann, bob)
}

func TestACopiedPCBecomesANewMemberWithoutANewInvite(t *testing.T) {
	n, ann, bob, _, _ := four(t)
	n.must(ann.Retire(n.now))
	twin := n.newPC("bob", 2)
	twin.Config.Stored = bob.Group.Stored()
	n.want(n.visit(twin).list(), n.pcs...)
	if bob.host() != 2 || len(ann.Members()) != 5 || twin.Returning() {
		t.Errorf("the list is %s", ann.list())
	}
}

func TestTwoPCsWithOneKeyComeToRest(t *testing.T) {
	n, ann, bob, _, _ := four(t)
	config := bob.Config
	config.Name, config.Stored = "twin", bob.Group.Stored()
	twins := []*Group{bob.Group, Open(n.now, config)}
	for i := range 20 {
		bob.Group = twins[i%2]
		n.split(bob)
		n.split()
	}
	if twins[0].cards[bob.id].hash != twins[1].cards[bob.id].hash {
		t.Errorf("they still outbid each other: %s", ann.list())
	}
}

func TestWhoIsNewAndWhenEachWasSeen(t *testing.T) {
	n, ann, bob, cat, _ := four(t)
	n.leave(bob)
	n.run(time.Hour)
	left := n.now
	n.leave(cat)
	dan := n.newPC("dan", 5)
	dan.skew = year
	n.leave(n.visit(dan))
	n.run(time.Hour)
	n.visit(bob)
	if !bob.member(dan.id).New || bob.member(cat.id).New || bob.member(bob.id).New || !ann.member(dan.id).New {
		t.Errorf("bob holds %v", bob.Members())
	}
	if !ann.member(cat.id).Seen.Equal(left) || bob.member(dan.id).Seen.After(n.now) {
		t.Errorf("cat was seen at %v, and dan at %v", ann.member(cat.id).Seen, bob.member(dan.id).Seen)
	}
	n.leave(ann)
	if ago := left.Sub(n.open(ann).member(cat.id).Seen); ago < 0 || ago > 10*time.Minute {
		t.Errorf("the stored time is off by %v", ago)
	}
}

// crowd has that many guests visit one after another.
func (n *network) crowd(count int) {
	for i := range count {
		n.leave(n.join(fmt.Sprint("guest", i), 2))
	}
}

func TestAFullListForgetsTheLongestAbsentUnlessAllAreListed(t *testing.T) {
	n, ann := owned(t, 1)
	bob := n.join("bob", 2)
	n.leave(ann)
	n.crowd(maxCards - 2)
	oldest, late := n.pcs[2], n.join("late", 2)
	if n.want(bob.list(), late); bob.member(oldest.id).Name != "" || len(bob.Members()) != maxCards || !late.Agreed(bob.id) {
		t.Fatalf("the list is %s", bob.list())
	}
	n.visit(ann)
	n.run(5 * time.Second)
	n.want(bob.list(), ann, late)
	last := n.join("last", 2)
	n.stands(last, Full)
	n.must(ann.Remove(n.now, []roomkey.ID{late.id}))
	n.leave(last)
	last.Config.Ticket = n.ticket(ann)
	n.want(n.visit(last).list(), ann, bob)
}
