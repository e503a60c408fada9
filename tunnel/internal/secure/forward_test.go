package secure

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// calling has hubs whom everyone reaches, and spokes who do not reach each other. All call only the first hub.
func calling(t *testing.T, hubCount, spokeCount uint8) (s *sim, hubs, spokes []*node) {
	t.Helper()
	s = withoutRelay(t)
	for i := range hubCount + spokeCount {
		s.start(2+i, 2+i, 1, fmt.Sprint("Player", i))
	}
	hubs, spokes = slices.Clone(s.order[:hubCount]), slices.Clone(s.order[hubCount:])
	s.apart = func(a, b *node) bool { return min(subnet.Number(a.address), subnet.Number(b.address)) >= 2+hubCount }
	s.list()
	for _, n := range s.order[1:] {
		n.call(hubs[0])
	}
	return s, hubs, spokes
}

func (s *sim) allHaveMet() bool {
	return !slices.ContainsFunc(s.order, func(n *node) bool { return len(*n.present.Load()) != len(s.order)-1 })
}

// star is a calling one that has settled.
func star(t *testing.T, hubCount, spokeCount uint8) (s *sim, hubs, spokes []*node) {
	t.Helper()
	s, hubs, spokes = calling(t, hubCount, spokeCount)
	s.within(2*time.Second, "all meet", s.allHaveMet)
	s.run(3 * time.Second)
	return s, hubs, spokes
}

func TestOneMemberMetIsEnoughToReachTheRestDirectly(t *testing.T) {
	s, hubs, _ := star(t, 6, 0)
	for _, a := range hubs {
		for _, b := range hubs {
			if path := a.Path(a.now(), b.address); a != b && (path.Endpoint != b.endpoint() || path.Via != 0 || !s.talk(a, b)) {
				t.Errorf("%s to %s: %+v", a.name, b.name, path)
			}
		}
	}
}

func TestEverySizeCrossesAForwarderThatReadsNothing(t *testing.T) {
	s, hubs, spokes := star(t, 1, 2)
	alice, bob := spokes[0], spokes[1]
	if path := alice.Path(alice.now(), bob.address); path.Via != subnet.Number(hubs[0].address) || path.MTU != paths.MaxMemberWhole {
		t.Fatalf("%+v", path)
	}
	tape := s.record()
	for size := 1; size <= MaxBody; size++ {
		alice.send(bob, bytes.Repeat([]byte{byte(size)}, size))
		s.step()
	}
	s.run(2 * rejectAfterTime)
	for i, body := range bob.received {
		if !bytes.Equal(body, bytes.Repeat([]byte{byte(i + 1)}, i+1)) {
			t.Fatalf("size %d came as %d bytes", i+1, len(body))
		}
	}
	if len(bob.received) != MaxBody || len(hubs[0].received) > 0 || !s.talk(alice, bob) || slices.ContainsFunc(*tape, func(d datagram) bool { return d.size+28 > 1500 }) {
		t.Errorf("%d arrived, and the forwarder got %d", len(bob.received), len(hubs[0].received))
	}
}

func TestTheLossOfOneOfTwoForwardersCostsUnderHalfASecond(t *testing.T) {
	s, _, spokes := star(t, 2, 2)
	alice, bob := spokes[0], spokes[1]
	play := func(packets int) {
		for range packets {
			alice.send(bob, []byte{1})
			bob.send(alice, []byte{1})
			s.run(2 * simStep)
		}
	}
	play(100)
	dead := s.nodes[subnet.Host(alice.Path(alice.now(), bob.address).Via)]
	s.filter = func(d datagram) bool { return d.from != dead.address }
	play(900)
	s.run(time.Second)
	if lost := 1000 - min(len(bob.received), len(alice.received)); lost > 25 || slices.Contains(alice.names(), dead.name) {
		t.Errorf("%d were lost, and Alice sees %v", lost, alice.names())
	}
}

func TestAForwarderThatIsRemovedIsLeftAtOnce(t *testing.T) {
	s, _, spokes := star(t, 2, 2)
	alice, bob := spokes[0], spokes[1]
	if s.list(s.nodes[subnet.Host(alice.Path(s.now, bob.address).Via)]); !s.talk(alice, bob) {
		t.Errorf("the way is still %+v", alice.Path(s.now, bob.address))
	}
}

func TestAForwarderGivesNoMoreThanItsCapAndKeepsRoomForGames(t *testing.T) {
	s, hubs, spokes := star(t, 1, 4)
	const seconds = 4
	for range seconds * time.Second / simStep {
		for _, sender := range spokes[1:] {
			for range 5 {
				sender.sender.Queue(sender.now(), spokes[0].address, KindPacket, paths.Bulk, make([]byte, 1400))
			}
			sender.sender.Flush()
		}
		spokes[1].send(spokes[2], []byte("a move"))
		s.step()
	}
	s.run(time.Second)
	rate := len(spokes[0].received) * 1400 / seconds
	if rate > forwardRate || rate < forwardRate*3/4 || len(spokes[2].received) != int(seconds*time.Second/simStep) || hubs[0].drops[dropNoForwarding] == 0 {
		t.Errorf("%d bytes a second, and %d of the game's packets", rate, len(spokes[2].received))
	}
}

func TestAnIdleRoomDoesNotKeepItselfBusy(t *testing.T) {
	s, _, _ := star(t, 3, 2)
	s.run(5 * time.Minute)
	tape := s.record()
	if s.run(time.Minute); len(*tape)/60/len(s.order) > 25 {
		t.Errorf("each member sends %d datagrams a second", len(*tape)/60/len(s.order))
	}
}

func TestAFullRoomMeetsThroughOneForwarder(t *testing.T) {
	s, _, _ := calling(t, 1, ghost.MaxMembers-1)
	s.within(10*time.Second, "all meet", s.allHaveMet)
}

func TestAGoodbyeGetsThroughTheForwarder(t *testing.T) {
	s, hubs, spokes := star(t, 1, 2)
	spokes[0].Leave()
	if s.run(100 * time.Millisecond); len(hubs[0].names()) != 1 || len(spokes[1].names()) != 1 {
		t.Errorf("the forwarder sees %v, and the other %v", hubs[0].names(), spokes[1].names())
	}
}

func TestForwardingAllocatesNothing(t *testing.T) {
	s, hubs, spokes := star(t, 1, 2)
	alice, hub, bob := spokes[0], hubs[0], spokes[1]
	buffer, body := make([]byte, ghost.MaxDatagram), make([]byte, 100)
	var frame []byte
	pass := func(datagrams [][]byte, _ []link.Endpoint) int {
		frame = buffer[:FrameOffset+copy(buffer[FrameOffset:], datagrams[0][DirectHeaderSize:])]
		return 1
	}
	alice.sender.send, hub.answerer.send = pass, pass
	allocations := testing.AllocsPerRun(100, func() {
		alice.send(bob, body)
		hub.Open(s.now, link.At(alice.endpoint()), frame, FrameOffset)
		hub.Flush()
		if len(bob.Open(s.now, link.At(hub.endpoint()), frame, FrameOffset)) != 1 {
			t.Fatal("it did not arrive")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each packet", allocations)
	}
}

func TestSizingAPathThroughAMemberIsNoLossOnItsHops(t *testing.T) {
	s, hubs, spokes := calling(t, 1, 2)
	alice, hub, bob := spokes[0], hubs[0], spokes[1]
	const pppoe = 1492
	s.filter = func(d datagram) bool { return d.size+28 <= pppoe || d.from != bob.address && d.to != bob.address }
	s.run(8 * time.Second)
	for _, pair := range [][2]*node{{bob, hub}, {hub, bob}, {alice, bob}, {bob, alice}} {
		if path := pair[0].Path(s.now, pair[1].address); path.Out.Rate() > 0 || path.Via != 0 && path.MTU != paths.MaxMemberWhole-(1500-pppoe) {
			t.Errorf("%s to %s: %+v", pair[0].name, pair[1].name, path)
		}
	}
}

func TestAMatchOnDirectPathsCostsItsStandbyForwardersLittle(t *testing.T) {
	s, _, _ := star(t, 6, 0)
	forwarded := 0
	for _, n := range s.order {
		n.answerer.send = func(datagrams [][]byte, to []link.Endpoint) int {
			forwarded += len(datagrams)
			return n.Send(datagrams, to)
		}
	}
	const seconds, pairs = 6, 15
	for range seconds * 20 {
		for _, n := range s.order {
			n.sender.QueueAll(n.now(), KindPacket, []byte{1})
			n.sender.Flush()
		}
		s.run(5 * simStep)
	}
	if forwarded > seconds*pairs {
		t.Errorf("%d frames a second are forwarded for each pair", forwarded/seconds/pairs)
	}
}

func TestAMemberForwardsThoughItsOwnTrafficTakesADetour(t *testing.T) {
	s, _, spokes := calling(t, 2, 2)
	hub, detour, alice, bob := s.order[0], s.order[1], spokes[0], spokes[1]
	s.apart = func(a, b *node) bool { return a == bob && b != hub }
	s.filter = func(d datagram) bool {
		slow := d.from == alice.address && d.to == hub.address
		if d.due += 100 * time.Millisecond; slow {
			s.flying = append(s.flying, d)
		}
		return !slow
	}
	s.run(20 * time.Second)
	alice.send(bob, []byte{1})
	bob.send(alice, []byte{1})
	s.run(time.Second)
	if path := alice.Path(s.now, hub.address); path.Via != subnet.Number(detour.address) || len(alice.received) != 1 || len(bob.received) != 1 {
		t.Errorf("%d and %d arrived, and the way to the forwarder is %+v", len(alice.received), len(bob.received), path)
	}
}

func TestEveryPairRecoversFromOutagesFreezesRestartsAndNewAddresses(t *testing.T) {
	for seed := range uint64(4) {
		s, hubs, _ := star(t, 2, 2)
		s.random = rand.New(rand.NewPCG(seed, 2))
		// Whoever lacks the first hub calls it, as package call would.
		run := func(seconds int) {
			for range seconds {
				for _, n := range s.order {
					if hub := s.nodes[hubs[0].address]; hub != nil && n != hub && (n.peer(hub.id) == nil || !n.peer(hub.id).answers(n.now())) {
						n.call(hub)
					}
				}
				s.run(time.Second)
			}
		}
		run(100) // so that a rekey falls among the troubles
		for range 6 {
			n, other, seconds := s.order[s.random.IntN(4)], s.order[s.random.IntN(4)], 1+s.random.IntN(14)
			switch all := s.order; s.random.IntN(5) {
			case 0:
				s.filter = func(d datagram) bool { return d.from != n.address }
			case 1:
				s.filter = func(d datagram) bool { return d.from != n.address || d.to != other.address }
			case 2:
				s.order, s.nodes[n.address] = slices.DeleteFunc(slices.Clone(all), func(m *node) bool { return m == n }), nil
				run(seconds)
				s.order, s.nodes[n.address] = all, n
			case 3:
				n.listedAs = subnet.Host(subnet.Number(cmp.Or(n.listedAs, n.address)) + 10)
				s.list()
			default:
				s.start(subnet.Number(n.address), subnet.Number(n.address), 1, n.name)
				s.list()
			}
			run(seconds)
			s.filter = nil
		}
		run(15)
		for i, a := range s.order {
			for _, b := range s.order[:i] {
				if !s.talk(a, b) {
					t.Errorf("seed %d: %s has %+v to %s", seed, a.name, a.Path(a.now(), cmp.Or(b.listedAs, b.address)), b.name)
				}
			}
		}
	}
}
