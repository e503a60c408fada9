package secure

import (
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// openOnly is the packet path, while the control goroutine is busy elsewhere.
func (n *node) openOnly(d datagram) {
	n.Open(n.now(), link.Through(0).WithSeat(subnet.Number(d.from)), append(make([]byte, FrameOffset, 2048), d.frame...), FrameOffset)
}

func TestJunkCannotCrowdOutAMembersWord(t *testing.T) {
	s := newSim(t, 1)
	a, b := s.pair()
	s.run(time.Second)
	s.flying = nil
	junk := a.sealGreeting(a.now(), link.Through(0), greeting{Step: stepHello}, nil)
	for range 2 * maxSignals {
		b.openOnly(datagram{from: subnet.Host(99), frame: junk})
	}
	a.Leave()
	a.poll()
	for _, d := range s.flying {
		b.openOnly(d)
	}
	if b.poll(); len(b.names()) != 0 {
		t.Errorf("after the goodbye, the members are %v", b.names())
	}
}

func TestARoundTripLeavesOutTheWaitForPoll(t *testing.T) {
	measure := func(pollEvery time.Duration) time.Duration {
		s := newSim(t, 1)
		a, b := s.pair()
		for range 6000 {
			s.now += simStep
			flying := s.flying
			s.flying = nil
			for _, d := range flying {
				switch {
				case d.due > s.now:
					s.flying = append(s.flying, d)
				case d.to == a.address:
					a.openOnly(d)
				default:
					s.deliver(d)
				}
			}
			if s.now%pollEvery == 0 {
				a.poll()
			}
			b.poll()
		}
		return a.Path(a.now(), b.address).RTT
	}
	if prompt, busy := measure(simStep), measure(5*simStep); prompt == 0 || (busy-prompt).Abs() > time.Millisecond {
		t.Errorf("the round trip is %v, but %v when Poll is late", prompt, busy)
	}
}

func TestAGamesPacketsWakeTheControlSideOnlyFromIdle(t *testing.T) {
	s := newSim(t, 1)
	a, b := s.pair()
	s.run(10 * time.Second)
	wakes := 0
	for range 100 {
		for len(a.due) > 0 {
			<-a.due
		}
		a.send(b, []byte("move"))
		wakes += len(a.due)
		s.run(20 * time.Millisecond)
	}
	if wakes > 1 {
		t.Errorf("%d of 100 packets woke it", wakes)
	}
}

func TestNobodyWithASessionCanFillTheQueues(t *testing.T) {
	for _, member := range []bool{false, true} {
		s := newSim(t, 1)
		mallory := s.start(9, 9, 1, "Mallory")
		alice, _ := s.pair()
		if !member {
			s.list(mallory)
		}
		s.run(time.Second)
		s.flying = nil
		for range 2 * maxSignals {
			mallory.SendNote(alice.id, []byte{1})
		}
		mallory.poll()
		for _, d := range s.flying {
			alice.openOnly(d)
		}
		if queued := len(alice.signals) + len(alice.handshakes); queued == 0 || queued > maxSignals/4 {
			t.Errorf("member=%t: %d are queued", member, queued)
		}
	}
}

func TestARekeyLeavesNoTimerRunningFast(t *testing.T) {
	s, alice, bob := directPair(t, paths.Auto)
	s.filter = func(d datagram) bool {
		if d.due += 100 * time.Millisecond; !d.via.IsValid() { // the relay's copy comes when all is over
			s.flying = append(s.flying, d)
		}
		return d.via.IsValid()
	}
	s.run(rekeyAfterTime + 10*time.Second)
	for _, n := range []*node{alice, bob} {
		if next := n.driveAttempts(n.now()); next != never {
			t.Errorf("%s is due in %v", n.name, next)
		}
	}
}

// The race detector is this test's main judge.
func TestThePacketPathRunsWhileTheListChanges(t *testing.T) {
	s, hubs, spokes := star(t, 1, 2)
	hub, alice, bob := hubs[0], spokes[0], spokes[1]
	tape := s.record()
	for range 300 {
		alice.send(bob, make([]byte, 1500))
		alice.send(hub, make([]byte, 1500))
		alice.SendNote(hub.id, nil)
		alice.poll()
	}
	discard := func(datagrams [][]byte, _ []link.Endpoint) int { return len(datagrams) }
	hub.sender.send, hub.answerer.send, hub.config.Dropped = discard, discard, func(string) {}
	var control sync.WaitGroup
	control.Go(func() {
		for i := range 200 {
			members := maps.Clone(hub.addresses)
			members[alice.id], members[bob.id] = subnet.Host(uint8(50+i%2)), subnet.Host(uint8(51-i%2))
			hub.SetMembers(s.now, members)
			hub.Poll(s.now + time.Duration(i)*simStep)
		}
	})
	for _, d := range *tape {
		messages := hub.Open(s.now, link.At(d.via), append(make([]byte, FrameOffset, 2048), d.frame...), FrameOffset)
		if len(messages) > 0 && !subnet.IsMember(messages[0].From) {
			t.Errorf("a packet came from %v", messages[0].From)
		}
		hub.Flush()
		hub.sender.QueueAll(hub.now(), KindPacket, nil)
	}
	control.Wait()
}
