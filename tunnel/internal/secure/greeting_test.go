package secure

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

func withoutRelay(t *testing.T) *sim {
	s := newSim(t, 1)
	s.direct, s.noRelay, s.redundancy = true, true, paths.Auto
	return s
}

func TestOneCallIsEnoughWhoeverMakesIt(t *testing.T) {
	for caller := range 2 {
		s := withoutRelay(t)
		alice, bob := s.start(2, 2, 1, "Alice"), s.start(3, 3, 1, "Bob")
		s.list()
		s.order[caller].call(s.order[1-caller])
		s.within(200*time.Millisecond, "they meet", func() bool { return alice.Reaches(bob.address) && bob.Reaches(alice.address) })
		if s.run(2 * rejectAfterTime); !s.talk(alice, bob) {
			t.Error("they cannot talk after rekeying")
		}
		s.loss = 1
		s.within(forgetAfter+2*paths.IdleTick, "Bob has gone", func() bool { return len(alice.names()) == 0 })
	}
}

func TestARecordedHelloCostsOneAnswerOfItsOwnSize(t *testing.T) {
	s := withoutRelay(t)
	alice, bob := s.start(2, 2, 1, "Alice"), s.start(3, 3, 1, "Bob")
	s.list()
	tape := s.record()
	alice.call(bob)
	hello := (*tape)[0]
	*tape, s.flying, s.order = nil, nil, []*node{alice, bob}
	const sent = 1000
	for range sent {
		s.deliver(hello)
	}
	if len(*tape) != greetingBurst || (*tape)[0].size != hello.size || len(bob.attempts)+len(bob.peers) > 0 || bob.drops[dropTooOften] != sent-greetingBurst {
		t.Errorf("%d answers, %d attempts, and the drops %v", len(*tape), len(bob.attempts), bob.drops)
	}
}

func TestWithoutDirectPathsOnlyThoseWhomWeCallHearOfUs(t *testing.T) {
	s := withoutRelay(t)
	alice, bob := s.start(2, 2, 1, "Alice"), s.start(3, 3, 1, "Bob")
	s.direct = false
	shy := s.start(4, 4, 1, "Shy")
	s.list()
	tape := s.record()
	alice.call(bob)
	bob.call(shy)
	shy.call(alice)
	s.run(time.Minute)
	if !s.talk(shy, alice) || !s.talk(shy, bob) || slices.ContainsFunc(*tape, func(d datagram) bool { return d.from == shy.address && d.to == bob.address }) {
		t.Errorf("Bob was sent something, or is out of reach: %+v", shy.Path(shy.now(), bob.address))
	}
}

// impersonate has someone with the secret greet the victim in another's name, with good cookies.
func (n *node) impersonate(victim *node, keys roomkey.Public) {
	own := n.self
	defer func() { n.self = own }()
	n.self = run{keys: keys, instance: random64()}
	way := link.Through(0).WithSeat(subnet.Number(n.address))
	for _, step := range []byte{stepHello, stepInitiation} {
		g := greeting{Step: step, Echo: victim.doorstep.cookie(victim.now(), way)}
		n.sim.deliver(datagram{from: n.address, to: victim.address, frame: n.sealGreeting(n.now(), way, g, bytes.Repeat([]byte{9}, initiationSize))})
	}
}

func TestGreetingsInAnothersNameStopNoMeetingAndNoRekey(t *testing.T) {
	s := newSim(t, 1)
	removed := s.start(9, 9, 1, "Mallory")
	alice, bob := s.start(2, 2, 1, "Alice"), s.start(3, 3, 1, "Bob")
	s.list(removed)
	for end := rejectAfterTime + time.Second; s.now < end; s.run(5 * simStep) {
		if s.now < 2*time.Second || (s.now-rekeyAfterTime).Abs() < 2*time.Second {
			removed.impersonate(alice, bob.self.keys)
			removed.impersonate(bob, alice.self.keys)
		}
		if s.now == time.Second && !alice.Reaches(bob.address) || len(alice.attempts) > maxAttempts {
			t.Fatalf("after %v they have not met, or there are %d attempts", s.now, len(alice.attempts))
		}
	}
	if !s.talk(alice, bob) || !slices.Equal(alice.names(), []string{"Bob"}) {
		t.Errorf("Alice sees %v", alice.names())
	}
}
