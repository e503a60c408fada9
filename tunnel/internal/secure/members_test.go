package secure

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

func TestSomeoneWhoIsNotOnTheListGetsOnlyNotes(t *testing.T) {
	s := newSim(t, 1)
	s.direct = true
	outsider := s.start(9, 9, 1, "Mallory")
	alice := s.start(2, 2, 1, "Alice")
	s.list(outsider)
	tape := s.record()
	s.run(2 * time.Second)
	outsider.send(alice, []byte("let me in"))
	alice.sender.QueueAll(alice.now(), KindPacket, []byte("lobby"))
	alice.SendNote(outsider.id, []byte("list"))
	outsider.SendNote(alice.id, []byte("card"))
	s.run(time.Second)
	if len(alice.received)+len(outsider.received) > 0 || alice.drops[dropNotMember] == 0 || len(alice.news.Notes) != 1 || len(outsider.news.Notes) != 1 {
		t.Errorf("packets %q and %q, notes %v and %v", alice.received, outsider.received, alice.news.Notes, outsider.news.Notes)
	}
	if len(outsider.member(alice.address).paths.Addresses()) > 0 || slices.ContainsFunc(*tape, func(d datagram) bool { return d.via.IsValid() }) {
		t.Error("the outsider learned Alice's address")
	}
}

func TestARemovalTakesEffectAtOnceOnEveryPath(t *testing.T) {
	s, hub, spokes := star(t, 1, 2)
	bob, mallory := spokes[0], spokes[1]
	s.list(mallory)
	for _, n := range []*node{hub[0], bob} {
		mallory.send(n, []byte("still here"))
		n.send(mallory, []byte("secret"))
	}
	hub[0].SendNote(mallory.id, []byte("removed"))
	s.run(200 * time.Millisecond)
	if got := len(hub[0].received) + len(bob.received) + len(mallory.received); got > 0 || len(mallory.news.Notes) != 1 || !s.talk(hub[0], bob) {
		t.Errorf("%d packets passed, and the notes were %v", got, mallory.news.Notes)
	}
}

func TestAnAddressIsTheListsAndNotTheRelays(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	bob.listedAs = subnet.Host(77)
	if s.list(); !s.talk(alice, bob) || alice.Reaches(bob.address) {
		t.Errorf("Alice has %+v", alice.Presence(alice.now()))
	}
}

func TestTheThirtyThirdIsToldAndTakesTheNextFreePlace(t *testing.T) {
	s := newSim(t, 1)
	for host := range uint8(ghost.MaxMembers) {
		s.start(host+1, host+1, 1, fmt.Sprint("Player", host))
	}
	s.list()
	s.run(300 * time.Millisecond)
	late, first := s.start(99, 99, 1, "Late"), s.order[0]
	s.list()
	if s.run(500 * time.Millisecond); !late.news.Full || first.Reaches(late.address) || len(first.names()) != 31 {
		t.Fatalf("told: %v; the first sees %d", late.news.Full, len(first.names()))
	}
	s.order[1].Leave()
	s.within(time.Second, "the place is taken", func() bool { return first.Reaches(late.address) })
}

func TestOutsidersCannotCrowdOutMembers(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	for host := range uint8(2 * maxPeers) {
		n := s.start(100+host, 100+host, 1, "Outsider")
		n.SetRoster(n.now(), Roster{Self: n.address, Marked: []netip.Addr{alice.address}, Online: true})
		s.run(2 * simStep)
	}
	if s.run(200 * time.Millisecond); len(alice.peers) != maxPeers || !s.talk(alice, bob) {
		t.Errorf("Alice has %d peers, and sees %v", len(alice.peers), alice.names())
	}
}
