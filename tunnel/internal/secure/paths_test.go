package secure

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

func directPair(t *testing.T, redundancy paths.Redundancy) (s *sim, alice, bob *node) {
	t.Helper()
	s = newSim(t, 1)
	s.direct, s.redundancy = true, redundancy
	alice, bob = s.pair()
	s.within(time.Second, "they go direct", func() bool {
		return alice.Path(alice.now(), bob.address).Endpoint.IsValid() && bob.Path(bob.now(), alice.address).Endpoint.IsValid()
	})
	s.run(time.Second)
	return s, alice, bob
}

func TestThePathsSizesFitTheirHeaders(t *testing.T) {
	const ipv4, ipv6, udp = 20, 40, 8
	for name, sizes := range map[string][2]int{
		"SafeWhole":      {ipv6 + udp + ghost.GameHeaderSize + dataOverhead + paths.SafeWhole, 1280},
		"MaxRelayWhole":  {dataOverhead + paths.MaxRelayWhole, ghost.MaxGameData},
		"MaxWhole":       {ipv4 + udp + DirectHeaderSize + dataOverhead + paths.MaxWhole, 1500},
		"MaxMemberWhole": {1 + dataOverhead + paths.MaxMemberWhole, paths.MaxWhole},
		"MinWhole":       {max(1+MaxBody/2, paths.MinWhole), paths.MinWhole},
	} {
		if sizes[0] != sizes[1] {
			t.Errorf("%s makes %d, not %d", name, sizes[0], sizes[1])
		}
	}
}

func TestEverySizeCrossesADirectPathOnce(t *testing.T) {
	s, alice, bob := directPair(t, paths.Always)
	for size := 1; size <= MaxBody; size++ {
		body := bytes.Repeat([]byte{byte(size)}, size)
		bob.received, s.flying = nil, nil
		alice.local.Tick(s.now + time.Duration(size)*time.Second) // for a full budget
		alice.send(bob, body)
		frames, flying := 1, s.flying
		if size <= paths.MaxRelayWhole || size > paths.MaxWhole {
			frames = 2 // a duplicate through the relay, or halves
		}
		for _, d := range flying {
			s.deliver(d)
		}
		if len(flying) != frames || len(bob.received) != 1 || !bytes.Equal(bob.received[0], body) {
			t.Fatalf("size %d went in %d frames and arrived %d times", size, len(flying), len(bob.received))
		}
	}
	if len(bob.drops) > 0 {
		t.Errorf("the drops are %v", bob.drops)
	}
}

func TestADirectPathRekeysAndSaysGoodbyeWithoutTheRelay(t *testing.T) {
	for _, online := range []bool{false, true} {
		s, alice, bob := directPair(t, paths.Auto)
		s.relayDown = true
		for _, n := range s.order {
			n.SetRoster(n.now(), Roster{Self: n.address, Online: online})
		}
		for range 3 * rejectAfterTime / time.Second {
			if s.run(time.Second); !s.talk(alice, bob) {
				t.Fatalf("they cannot talk after %v", s.now)
			}
		}
		bob.Leave()
		bob.poll()
		s.within(100*time.Millisecond, "Bob goes", func() bool { return len(alice.names()) == 0 })
	}
}

func TestTheRelayLearnsNoAddress(t *testing.T) {
	s := newSim(t, 1)
	s.direct = true
	tape := s.record()
	alice, bob := s.pair()
	s.within(time.Second, "they go direct", func() bool { return alice.Path(alice.now(), bob.address).Endpoint.IsValid() })
	if slices.ContainsFunc(*tape, func(d datagram) bool { return bytes.Contains(d.frame, bob.endpoint().Addr().AsSlice()) }) {
		t.Error("an address went in the clear")
	}
}

func TestAReplayFromElsewhereMovesNoPath(t *testing.T) {
	s, alice, bob := directPair(t, paths.Always)
	tape := s.record()
	s.talk(alice, bob)
	s.run(rekeyAfterTime + time.Second)
	elsewhere := netip.MustParseAddrPort("203.0.113.66:5000")
	bob.received, s.flying, s.filter = nil, nil, nil
	for _, d := range *tape {
		d.via = elsewhere
		s.deliver(d)
	}
	if len(s.flying) > 0 || len(bob.received) > 0 || bob.member(alice.address).paths.Find(link.At(elsewhere)) != nil || len(bob.attempts) > 0 {
		t.Errorf("%d frames answered, and the drops are %v", len(s.flying), bob.drops)
	}
}

func TestAFrameThatCameThroughOurOwnAdapterIsDropped(t *testing.T) {
	s, alice, bob := directPair(t, paths.Off)
	s.flying = nil
	alice.send(bob, []byte{1})
	d := s.flying[0]
	d.via = netip.AddrPortFrom(alice.address, 5000)
	if s.deliver(d); len(bob.received) > 0 || bob.drops[dropUnknownPath] != 1 {
		t.Errorf("the drops are %v", bob.drops)
	}
}

func TestAMemberWhoSleptIsMetAgainAtOnce(t *testing.T) {
	for sleeper := range 2 {
		s, alice, bob := directPair(t, paths.Auto)
		asleep, awake := s.order[sleeper], s.order[1-sleeper]
		s.order = []*node{awake}
		delete(s.nodes, asleep.address)
		s.run(15 * time.Second)
		s.list()
		s.run(75 * time.Second)
		s.order, s.nodes[asleep.address] = []*node{alice, bob}, asleep
		s.list()
		s.within(500*time.Millisecond, "they talk", func() bool { return s.talk(alice, bob) })
	}
}
