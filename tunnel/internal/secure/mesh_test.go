package secure

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// count counts the greetings with one step.
func (s *sim) count(tape []datagram, step byte) (n int) {
	for _, d := range tape {
		if d.frame[1] == typeGreeting {
			if plaintext, ok := s.order[0].openGreeting(slices.Clone(d.frame)); ok && plaintext[0] == step {
				n++
			}
		}
	}
	return n
}

func TestAFullRoomStartsAtOnceWithOneHandshakeForEachPair(t *testing.T) {
	s := newSim(t, 1)
	tape := s.record()
	for host := range uint8(ghost.MaxMembers) {
		s.start(host+1, host+1, 1, fmt.Sprint("Player", host))
	}
	s.list()
	s.run(200 * time.Millisecond)
	sender := s.order[7]
	sender.sender.QueueAll(sender.now(), KindPacket, []byte("a secret payload"))
	sender.sender.QueueAll(sender.now(), KindEthernet, []byte("for TAP members only"))
	sender.sender.Flush()
	s.run(time.Second)
	for _, n := range s.order {
		if len(n.names()) != 31 || (len(n.received) == 1) == (n == sender) {
			t.Errorf("%s sees %d members and got %d messages", n.address, len(n.names()), len(n.received))
		}
	}
	if got := s.count(*tape, stepInitiation); got != 32*31/2 {
		t.Errorf("%d initiations", got)
	}
	for _, d := range *tape {
		if bytes.Contains(d.frame, []byte("Player")) || bytes.Contains(d.frame, []byte("secret")) || bytes.Contains(d.frame, sender.self.keys.Static()) {
			t.Fatalf("the relay saw %q", d.frame)
		}
	}
}

func TestEverySizeCrossesAndFitsThePath(t *testing.T) {
	for _, strict := range []bool{false, true} {
		s := newSim(t, 1)
		s.plain, s.strict = strict, strict
		alice, bob := s.pair()
		var body []byte
		for size := 1; size <= MaxBody; size++ {
			body, bob.received, s.flying = append(body, byte(s.random.Uint32())), nil, nil
			alice.send(bob, body)
			if size%2 == 0 {
				slices.Reverse(s.flying)
			}
			for _, d := range s.flying {
				if s.deliver(d); !strict && d.size+48 > 1280 {
					t.Fatalf("size %d made a datagram of %d", size, d.size)
				}
			}
			if len(bob.received) != 1 || !bytes.Equal(bob.received[0], body) || (size <= paths.SafeWhole && len(s.flying) != 1) {
				t.Fatalf("size %d went in %d frames and arrived %d times", size, len(s.flying), len(bob.received))
			}
		}
	}
}

func TestLossAndReorderingNeverMixHalves(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	s.loss, s.jitter = 0.2, 100*time.Millisecond
	for i := range 250 {
		alice.send(bob, bytes.Repeat([]byte{byte(i)}, 1500))
		s.step()
	}
	s.run(time.Second)
	seen := map[byte]bool{}
	for _, body := range bob.received {
		if seen[body[0]] || !bytes.Equal(body, bytes.Repeat(body[:1], 1500)) {
			t.Fatalf("message %d is corrupt or a duplicate", body[0])
		}
		seen[body[0]] = true
	}
	if len(seen) < 130 { // 0.8 x 0.8 x 250 is 160
		t.Errorf("only %d arrived", len(seen))
	}
}

func TestTrimmingStartsOnceTheRelayIsShownToTakeIt(t *testing.T) {
	for _, strict := range []bool{false, true} {
		s := newSim(t, 1)
		s.plain, s.strict = true, strict
		alice, bob := s.pair()
		s.run(2 * time.Second)
		tape := s.record()
		s.run(5 * time.Second)
		if !s.talk(alice, bob) || slices.ContainsFunc(*tape, func(d datagram) bool { return (d.size == ghost.FullGameSize) != strict }) {
			t.Errorf("with strict=%t the wrong form was sent", strict)
		}
	}
}

func TestANarrowPathToAPlainRelayStillMeets(t *testing.T) {
	s := newSim(t, 1)
	s.plain, s.filter = true, func(d datagram) bool { return d.size+48 <= 1280 }
	alice, bob := s.pair()
	s.within(time.Second, "they talk", func() bool { return s.talk(alice, bob) })
}

func TestSixteenHalvesCanWait(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	s.flying = nil
	var tails []datagram
	for range waitingHalves {
		alice.send(bob, make([]byte, 1500))
		s.deliver(s.flying[0])
		tails = append(tails, s.flying[1])
		for range 30 {
			alice.send(bob, []byte{1})
		}
		s.flying = nil
	}
	for _, tail := range tails {
		s.deliver(tail)
	}
	if len(bob.received) != waitingHalves {
		t.Errorf("%d arrived", len(bob.received))
	}
}

func TestAMemberWhoMovesIsListedOnce(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	bob.address = subnet.Host(9)
	s.nodes[bob.address] = bob
	delete(s.nodes, subnet.Host(3))
	s.list()
	if s.within(time.Second, "they talk", func() bool { return s.talk(alice, bob) }); len(alice.names()) != 1 {
		t.Errorf("Alice sees %v", alice.names())
	}
}

func TestRekeyingLosesNoPacketWhateverHandshakeFramesAreLost(t *testing.T) {
	for seed := range uint64(2) {
		s := newSim(t, seed)
		s.jitter = 300 * time.Millisecond
		alice, bob := s.pair()
		nonces, indexes := map[string]bool{}, map[string]bool{}
		s.filter = func(d datagram) bool {
			if d.frame[1] == typeData {
				if nonces[string(d.frame[:dataHeaderSize])] {
					t.Fatal("a nonce was used twice")
				}
				nonces[string(d.frame[:dataHeaderSize])], indexes[string(d.frame[2:6])] = true, true
			}
			traffic := d.frame[1] == typeData && len(d.frame) > dataOverhead
			return traffic || s.random.Float64() > 0.8
		}
		const sent = 5000
		for range sent {
			alice.send(bob, []byte{1})
			bob.send(alice, []byte{1})
			s.run(100 * time.Millisecond)
		}
		s.run(time.Second)
		if len(alice.received) != sent || len(bob.received) != sent || len(indexes) < 2*4 {
			t.Errorf("%d and %d of %d arrived, under %d keys", len(alice.received), len(bob.received), sent, len(indexes))
		}
	}
}

func TestReplayedAlteredAndMisdirectedFramesDoNoHarm(t *testing.T) {
	s := newSim(t, 1)
	tape := s.record()
	carol := s.start(4, 4, 1, "Carol")
	alice, bob := s.pair()
	alice.send(bob, make([]byte, 1500))
	s.talk(alice, bob)
	s.run(rekeyAfterTime + time.Second)
	s.talk(alice, bob)
	alice.received, bob.received, s.filter = nil, nil, nil
	for _, d := range *tape {
		s.deliver(d)
		s.deliver(datagram{from: d.to, to: d.from, frame: d.frame})
		s.deliver(datagram{from: subnet.Host(1), to: d.to, frame: d.frame})
		s.deliver(datagram{from: d.from, to: d.to, frame: d.frame[:len(d.frame)-1]})
		s.step()
	}
	// Frames that have not arrived yet, so that the replay window cannot be what stops them.
	s.flying = nil
	alice.send(bob, []byte("ollie"))
	fresh := s.flying[0]
	s.flying = nil
	s.deliver(datagram{from: alice.address, to: carol.address, frame: fresh.frame})
	for bit := range 8 * len(fresh.frame) {
		altered := slices.Clone(fresh.frame)
		altered[bit/8] ^= 1 << (bit % 8)
		s.deliver(datagram{from: fresh.from, to: fresh.to, frame: altered})
	}
	if got := len(alice.received) + len(bob.received) + len(carol.received); got != 0 {
		t.Errorf("%d messages got through", got)
	}
	if s.deliver(fresh); len(bob.received) != 1 || !s.talk(alice, bob) || !slices.Equal(bob.names(), []string{"Alice", "Carol"}) {
		t.Errorf("afterwards Bob sees %v", bob.names())
	}
}

func TestAlteredHandshakesCostNothing(t *testing.T) {
	s := newSim(t, 1)
	s.filter = func(d datagram) bool {
		for i := 2; d.frame[1] != typeData && i < len(d.frame); i++ {
			altered := slices.Clone(d.frame)
			altered[i] ^= 1
			s.flying = append(s.flying, datagram{from: d.from, to: d.to, frame: altered})
		}
		return true
	}
	alice, bob := s.pair()
	// A Diffie-Hellman spent on a forgery would have held up the real frame behind it.
	if s.now > 200*time.Millisecond || !s.talk(alice, bob) || bob.drops[dropNotAuthentic] < initiationSize {
		t.Errorf("met after %v, with drops %v", s.now, bob.drops)
	}
}

func TestARecordingCannotBringAMemberBack(t *testing.T) {
	for _, victim := range []uint8{2, 3} {
		s := newSim(t, 1)
		tape := s.record()
		s.talk(s.pair())
		recording := *tape
		s = newSim(t, 1)
		alone := s.start(victim, victim, 1, "")
		s.list()
		for _, d := range recording {
			s.deliver(d)
			s.run(100 * time.Millisecond)
		}
		if len(alone.names()) != 0 || len(alone.received) != 0 {
			t.Errorf("sees %v", alone.names())
		}
	}
}

func TestARestartAtAnyPointOfAHandshakeRecovers(t *testing.T) {
	for _, host := range []uint8{2, 3} {
		for _, newKey := range []uint8{0, 100} {
			for when := time.Duration(0); when < 200*time.Millisecond; when += simStep {
				s := newSim(t, 1)
				s.start(2, 2, 1, "Alice")
				s.start(3, 3, 1, "Bob")
				s.list()
				s.run(when)
				s.start(host, host+newKey, 1, "Again")
				s.list()
				const limit = 1500 * time.Millisecond
				s.within(limit, fmt.Sprint("host ", host, " with key +", newKey, " after ", when), func() bool { return s.talk(s.order[0], s.order[1]) })
			}
		}
	}
}

func TestMeetingOnATerribleLine(t *testing.T) {
	for seed := range uint64(20) {
		s := newSim(t, seed)
		s.loss, s.delay, s.jitter = 0.3, 300*time.Millisecond, 300*time.Millisecond
		alice, bob := s.pair()
		if s.loss = 0; !s.talk(alice, bob) {
			t.Errorf("seed %d: they cannot talk", seed)
		}
	}
}

func TestALateGoodbyeDoesNotEndTheNextVisit(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	s.run(time.Second)
	s.flying = nil
	bob.Leave()
	bob.poll()
	goodbye := s.flying[0]
	s.flying = nil
	bob = s.start(3, 3, 1, "Bob")
	s.list()
	s.within(time.Second, "Bob is back", func() bool { return s.talk(alice, bob) })
	if s.deliver(goodbye); len(alice.names()) != 1 {
		t.Error("Bob has gone")
	}
}

func TestAnotherSecretIsAStranger(t *testing.T) {
	s := newSim(t, 1)
	stranger := s.start(9, 9, 2, "Mallory")
	alice, _ := s.pair()
	s.run(strangerAfter)
	for n, want := range map[*node]int{alice: 1, stranger: 2} {
		if got := n.Presence(n.now()); len(got.Peers) != 2-want || got.Awaited != 0 || got.Failed != want {
			t.Errorf("%v sees %+v", n.address, got)
		}
	}
}

func TestNothingIsSentToAnAddressThatAGameHasTaken(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	alice.SetRoster(alice.now(), Roster{Self: alice.address, Strangers: []netip.Addr{bob.address, subnet.Host(9)}, Online: true})
	tape := s.record()
	alice.sender.QueueAll(alice.now(), KindPacket, []byte{1})
	alice.send(bob, []byte{1})
	if s.run(time.Minute); slices.ContainsFunc(*tape, func(d datagram) bool { return d.from == alice.address }) {
		t.Error("a frame was sent")
	}
}

func TestWhoIsPresent(t *testing.T) {
	unlisted := func(n *node, online bool) { n.SetRoster(n.sim.now, Roster{Self: n.address, Online: online}) }
	for name, test := range map[string]struct {
		event func(s *sim, alice, bob *node)
		// goneWithin is 0 if Bob must stay.
		goneWithin time.Duration
	}{
		"he says goodbye":           {func(_ *sim, _, bob *node) { bob.Leave() }, 50 * time.Millisecond},
		"he is unlisted but heard":  {func(_ *sim, alice, _ *node) { unlisted(alice, true) }, 0},
		"he is unlisted and silent": {func(s *sim, alice, _ *node) { s.loss = 1; unlisted(alice, true) }, goneAfterSilent + paths.IdleTick},
		"he is listed but silent":   {func(s *sim, _, _ *node) { s.loss = 1 }, 2*forgetAfter + paths.IdleTick},
		"the relay is lost":         {func(s *sim, alice, _ *node) { s.loss = 1; unlisted(alice, false) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, 1)
			alice, bob := s.pair()
			test.event(s, alice, bob)
			if test.goneWithin > 0 {
				s.within(test.goneWithin, "Bob goes", func() bool { return len(alice.names()) == 0 })
			} else if s.run(time.Minute); len(alice.names()) == 0 {
				t.Error("Bob has gone")
			}
		})
	}
}

func TestKeysExpireInALongOutageAndReturnAfterIt(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	s.loss = 1
	for _, n := range s.order {
		n.SetRoster(n.now(), Roster{Self: n.address})
	}
	if s.run(rejectAfterTime + time.Second); alice.Reaches(bob.address) || len(bob.member(alice.address).sessions) > 0 {
		t.Error("old keys are still held")
	}
	s.loss = 0
	s.list()
	s.within(time.Second, "they talk again", func() bool { return s.talk(alice, bob) })
}

func TestACounterNeverWraps(t *testing.T) {
	s := newSim(t, 1)
	alice, bob := s.pair()
	bob.member(alice.address).current.Load().counter.Store(rejectAfterMessages)
	s.flying = nil
	if bob.send(alice, []byte{1}); len(s.flying) > 0 {
		t.Error("a frame was sent with a spent counter")
	}
}
