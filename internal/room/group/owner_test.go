package group

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

const withoutEve = "ann*=1 bob=2 cat=3"

func TestARemovedMemberIsToldAndNeverSeesTheNewTicket(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	var heard []byte
	eve.tap = func(note []byte) { heard = append(heard, note...) }
	n.remove(ann, eve)
	n.want(withoutEve, ann, bob, cat)
	n.stands(eve, Removed)
	n.invite = n.ticket(ann)
	if !reflect.DeepEqual(n.ticket(bob), n.invite) || n.invite.Number != 2 || !ann.Agreed(bob.id) || ann.Agreed(eve.id) {
		t.Errorf("ann holds %v and bob %v", n.invite, n.ticket(bob))
	}
	// A guest who holds no charter yet shows its card to anyone, so this one arrives elsewhere.
	n.leave(ann)
	n.split(eve)
	n.want(withoutEve+" newcomer=4", n.join("newcomer", 4), bob)
	n.split()
	if _, ok := eve.Group.Ticket(); ok || bytes.Contains(heard, n.invite.Secret) || bytes.Contains(heard, []byte("newcomer")) {
		t.Error("eve has learned the ticket or a name")
	}
}

func TestAnAbsentMemberReturnsWithTheOwnerAway(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.leave(cat)
	n.remove(ann, eve)
	n.leave(ann)
	n.want(withoutEve, n.visit(cat), bob)
	if !cat.Agreed(bob.id) || n.ticket(cat).Number != 2 {
		t.Error("cat is not back with the new ticket")
	}
}

func TestANewKeyWithTheOldTicketIsRefused(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.leave(cat)
	n.remove(ann, eve)
	n.leave(ann, eve)
	// Cat has not heard, and lets her in until bob is met.
	n.split(bob)
	n.visit(cat)
	again := n.join("eve2", 9)
	n.split()
	n.want(withoutEve, bob, cat)
	n.stands(again, Retired)
}

func TestAnOlderListFoolsNeitherAMemberNorAFreshGuest(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.leave(eve)
	n.remove(ann, eve)
	n.invite = n.ticket(ann)
	old := Open(n.now, eve.Config)
	dan := n.newPC("dan", 5)
	n.split(dan)
	n.open(dan)
	for range 2 { // and after a restart
		for _, p := range []*pc{bob, dan} {
			p.Greet(n.now, eve.id)
			for _, note := range pack(old.whole.records) {
				p.Handle(n.now, eve.id, note)
			}
		}
		n.want(withoutEve, bob)
		n.want("dan=5", dan)
		n.leave(dan)
		n.open(dan)
	}
	n.split()
	n.want(withoutEve+" dan=5", ann, cat, dan)
}

func TestAnInventedInviteDoesNotLockAMemberOut(t *testing.T) {
	n, _, bob, _, _ := four(t)
	n.leave(bob)
	bob.Config.Ticket = roomkey.NewTicket(99)
	n.want(allFour, n.visit(bob))
}

func TestTwoFreshGuestsMeetWithNobodyElse(t *testing.T) {
	n, ann := owned(t, 1)
	n.must(ann.Retire(n.now))
	n.invite = n.ticket(ann)
	n.leave(ann)
	bob, cat := n.join("bob", 2), n.join("cat", 3)
	if n.want("bob=2 cat=3", bob, cat); !bob.Agreed(cat.id) || !cat.Agreed(bob.id) || !bob.Owned() {
		t.Error("they have not agreed")
	}
	n.want(withoutEve, n.visit(ann), bob, cat)
}

func TestRetiringKeepsEveryoneWhomTheOwnerKnows(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.leave(cat)
	n.split(eve)
	unknown := n.newPC("dan", 5)
	unknown.side = 1
	n.visit(unknown)
	n.must(ann.Retire(n.now))
	n.split()
	n.want(allFour, n.visit(cat), ann, bob, eve)
	n.stands(unknown, Retired)
	n.leave(unknown)
	unknown.Config.Ticket = n.ticket(bob)
	n.want(allFour+" dan=5", n.visit(unknown), ann)
}

func TestARemovedMemberWithTheNewInviteIsToldThatItIsGood(t *testing.T) {
	n, ann, _, _, eve := four(t)
	n.remove(ann, eve)
	n.leave(eve)
	eve.Config.Ticket = n.ticket(ann)
	n.stands(n.visit(eve), Removed)
	n.ticket(eve)
}

func TestConcurrentRemovalsBothHoldAndSpoilBothTickets(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	dan := n.join("dan", 5)
	n.must(ann.Promote(n.now, bob.id))
	n.split(bob, eve)
	n.remove(ann, eve)
	n.remove(bob, cat)
	seen := []roomkey.Ticket{n.ticket(cat), n.ticket(eve)}
	n.split()
	n.want("ann*=1 bob*=2 dan=5", ann, bob, dan)
	for _, n.invite = range seen {
		n.stands(n.join("again", 9), Retired)
	}
	n.invite = n.ticket(dan)
	n.want("ann*=1 bob*=2 dan=5 fay=6", n.join("fay", 6), ann)
}

func TestAnotherOwnerRunsTheRoomWhenTheFounderIsLost(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.must(ann.Promote(n.now, bob.id))
	n.leave(ann)
	n.must(bob.Promote(n.now, cat.id))
	n.leave(bob)
	n.remove(cat, eve)
	n.invite = n.ticket(cat)
	n.want("ann*=1 bob*=2 cat*=3 dan=5", n.join("dan", 5), cat)
}

func TestARemovedOwnerCannotActThroughAnOwnerWhoHasNotHeard(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.must(ann.Promote(n.now, bob.id))
	n.must(ann.Promote(n.now, eve.id))
	n.split(bob, eve)
	n.remove(ann, eve)
	n.must(eve.Retire(n.now))
	n.must(eve.Retire(n.now))
	puppet := n.newPC("puppet", 9)
	puppet.side, puppet.Config.Ticket = 1, n.ticket(eve)
	n.must(eve.Promote(n.now, n.visit(puppet).id))
	n.must(bob.Retire(n.now)) // signs all that eve has said
	n.split()
	n.want("ann*=1 bob*=2 cat=3", ann, bob, cat)
	n.stands(eve, Removed)
	n.remove(bob, cat)
	n.want("ann*=1 bob*=2", ann, bob)
}

func TestAnOwnerWhoSignsTheHighestNumberCanStillBeRemoved(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.must(ann.Promote(n.now, eve.id))
	next := eve.draft()
	next.number, next.removed[ann.id] = math.MaxUint32, math.MaxUint32
	eve.signWithTicket(next, roomkey.NewTicket(next.number))
	eve.refresh(n.now)
	n.must(nil)
	n.remove(ann, eve)
	n.want(withoutEve, ann, bob, cat)
}

func TestARemovedOwnerLeavesNoUnseenKeyOnTheList(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.must(ann.Promote(n.now, eve.id))
	guest, owner := n.newPC("guest", 8), n.newPC("owner", 9)
	next := eve.draft()
	next.listed, next.owners = map[roomkey.ID][]entry{guest.id: nil}, append(next.owners, owner.id)
	eve.resign(next)
	eve.refresh(n.now)
	n.must(nil)
	n.remove(ann, eve)
	n.stands(n.visit(guest), Retired)
	n.stands(n.visit(owner), Retired)
	n.want(withoutEve, ann, bob, cat)
}

func TestAMemberCannotSignACharter(t *testing.T) {
	n, ann, bob, _, eve := four(t)
	head := charterHead{Kind: kindCharter, Public: eve.Self.Public, Number: 9, Entries: 1}
	for _, head.Public = range []roomkey.Public{eve.Self.Public, ann.Self.Public} {
		bob.Handle(n.now, eve.id, pack([]record{{raw: eve.seal(head, entry{ID: eve.id, Owner: true})}})[0])
	}
	n.want(allFour, bob)
}

func TestAForgottenRemovalLetsNobodyBack(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.leave(eve)
	n.remove(ann, eve)
	next := ann.draft()
	for i := range maxTombstones {
		next.removed[roomkey.ID{byte(i)}] = 3
	}
	next.number = 3
	ann.signWithTicket(next, roomkey.NewTicket(3))
	ann.refresh(n.now)
	n.stands(n.visit(eve), Retired)
	n.want(withoutEve, ann, bob, cat)
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	n, ann, bob, cat, eve := four(t)
	n.must(ann.Promote(n.now, bob.id))
	n.must(ann.Promote(n.now, cat.id))
	n.refused(eve.Remove(n.now, []roomkey.ID{bob.id}), fault.NotOwner, "ask ann or ")
	n.refused(eve.Retire(n.now), fault.NotOwner, "retire the invite")
	n.refused(eve.Promote(n.now, eve.id), fault.NotOwner, "ask ann")
	n.refused(bob.Remove(n.now, []roomkey.ID{ann.id}), fault.NotOwner, "made the room")
	n.refused(bob.Remove(n.now, []roomkey.ID{eve.id, cat.id}), fault.NotOwner, "ask ann")
	n.refused(ann.Remove(n.now, []roomkey.ID{ann.id}), fault.BadUsage, "yourself")
	n.refused(ann.Remove(n.now, []roomkey.ID{{1}}), fault.UnknownMember, "0100")
	n.must(nil)
	n.want("ann*=1 bob*=2 cat*=3 eve=4", n.pcs...)
	for range maxOwners - 3 {
		n.must(ann.Promote(n.now, n.join("", 9).id))
	}
	n.refused(ann.Promote(n.now, eve.id), fault.BadUsage, "8 owners")

	n = unowned(t, 1)
	bob, eve = n.join("bob", 2), n.join("eve", 4)
	n.refused(bob.Remove(n.now, []roomkey.ID{eve.id}), fault.Unsupported, "ghostlan host")
	if bob.Owned() || n.ticket(bob).Number != 0 {
		t.Error("a password has made an owner")
	}
}
