package relay

import (
	"testing"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

func (r *rig) joinPrivately(client uint16, keyNumber uint8, second bool) ghost.ExtJoinReply {
	join := ghost.ExtJoin{Cookie: r.info(client).Cookie, Join: joinAs("SK8", keyNumber), MayCreate: true, SecondLine: second}
	return r.verdict(client, join.Encode(key(keyNumber), key(99)))
}

func TestASecondLineCarriesGamesAndMovesNothing(t *testing.T) {
	const alice, bob, alicesSecond, alicesThird = 1, 2, 3, 4
	r := newRig(t)
	r.expectVerdict("a second line with no first", r.joinPrivately(alicesSecond, alice, true), ghost.RefusedBadRoom)
	id := r.joinPrivately(alice, alice, false).SessionID
	r.joinPrivately(bob, bob, false)
	r.expectVerdict("a second line at another's first", r.joinPrivately(bob, alice, true), ghost.RefusedBadRoom)
	if r.joinPrivately(alicesSecond, alice, true).SessionID != id || r.info(alicesSecond).SessionID != id || r.info(alice).SessionID != id {
		t.Fatal("the two lines are not one member's")
	}
	packet := func(to, from uint8, toSecond, fromSecond bool) []byte {
		return ghost.Game{To: subnet.OnLine(to, toSecond), From: subnet.OnLine(from, fromSecond), Data: []byte("x")}.Encode(ghost.Trimmed)
	}
	r.from(alicesSecond, packet(bob, 0, false, false))
	r.expect(map[uint16][][]byte{bob: {packet(bob, alice, false, true)}})
	r.from(bob, packet(alice, 0, true, false))
	r.expect(map[uint16][][]byte{alicesSecond: {packet(alice, bob, false, false)}})
	r.from(bob, packet(alice, 0, false, false))
	r.expect(map[uint16][][]byte{alice: {packet(alice, bob, false, false)}})
	r.from(alice, packet(bob, 0, true, false))
	r.expect(nil)

	if r.joinPrivately(alicesThird, alice, true); r.info(alicesSecond).SessionID != 0 {
		t.Error("a member has two second lines")
	}
	if r.leave(alice, alice); r.info(alicesThird).SessionID != 0 || len(r.bySecond) > 0 {
		t.Error("a second line has outlived its member")
	}
}
