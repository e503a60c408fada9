package paths

import (
	"net/netip"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

func TestACutDirectPathIsAShortGap(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, seed uint64) {
		for redundancy, limit := range map[Redundancy]time.Duration{Off: 500 * ms, Auto: 300 * ms, Always: 60 * ms} {
			s := newSim(t, seed, redundancy)
			s.wan.jitter, s.relay.jitter = 5*ms, 5*ms
			s.run(time.Duration(s.random.IntN(16000)) * ms) // an idle spell can put the pings of both paths in step
			s.settle()
			s.wan.cut = true
			if v := s.watch(3 * time.Second); v.gap > limit || (redundancy == Always && v.lost > 0) || s.alice.IsDirect() {
				t.Errorf("redundancy %d: saw %+v", redundancy, v)
			}
			s.wan.cut = false
			s.within(15*time.Second, "they go direct again", s.bothDirect)
		}
	})
}

func TestAPathThatFailsOneWayIsLeft(t *testing.T) {
	s := newSim(t, 1, Off, noNAT, portRestricted)
	s.settle()
	s.bob.public = netip.AddrPortFrom(s.bob.public.Addr(), 6000) // Bob still gets through, from a new port
	clear(s.bob.flows)
	if v := s.watch(3 * time.Second); v.gap > 500*ms {
		t.Errorf("saw %+v", v)
	}
}

func TestTheRelaysDeathIsNotFelt(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.settle()
	s.relay.cut = true
	if v := s.watch(10 * time.Minute); v.lost > 0 || s.alice.moves > 0 || s.alice.quiets > 0 {
		t.Errorf("saw %+v", v)
	}
	// A short outage of the only path ends as soon as the path is back.
	s.wan.cut = true
	if s.run(10 * time.Second); !s.alice.Report(s.now).Lost {
		t.Errorf("Alice has %+v", s.alice.Report(s.now))
	}
	s.wan.cut = false
	if v := s.watch(time.Second); v.lost > 0 || !s.bothDirect() {
		t.Errorf("saw %+v", v)
	}
}

func TestANewMappingIsPunchedAgain(t *testing.T) {
	eachSeed(t, 3, func(t *testing.T, seed uint64) {
		s := newSim(t, seed, Auto)
		s.settle()
		// The relay has lost Bob too, until he notices and tells it.
		s.bob.public, s.relay.cut = netip.MustParseAddrPort("203.0.113.9:7000"), true
		clear(s.bob.flows)
		s.within(500*ms, "Bob suspects the relay", func() bool { return s.bob.quiets > 0 })
		s.relay.cut = false
		s.bob.moveTo(s.bob.public)
		s.run(300 * ms)
		if v := s.watch(4 * time.Second); v.lost > 0 || s.alice.Report(s.now).Endpoint != s.bob.public || !s.bothDirect() {
			t.Errorf("saw %+v with %+v", v, s.alice.Report(s.now))
		}
	})
}

func TestTheFasterPathWins(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.settle()
	s.wan.delay = 60 * ms
	s.within(5*time.Second, "the relay wins", func() bool { return s.alice.Primary().IsRelay() })
	s.within(10*time.Second, "it says why", func() bool { return s.alice.Report(s.now).WhyRelayed == WhyRelayIsBetter })
	s.wan.delay = 15 * ms
	s.within(10*time.Second, "the direct path wins", s.bothDirect)
}

func TestTheCleanerPathWins(t *testing.T) {
	eachSeed(t, 2, func(t *testing.T, seed uint64) {
		for _, redundancy := range []Redundancy{Off, Auto} {
			s := newSim(t, seed, redundancy)
			s.settle()
			s.wan.loss = 0.1
			s.within(30*time.Second, "the relay wins", func() bool { return s.alice.Primary().IsRelay() })
			if v := s.watch(2 * time.Minute); v.loss() > 0.005 {
				t.Errorf("redundancy %d: saw %+v in %d moves", redundancy, v, s.alice.moves)
			}
		}
	})
}

func TestNoiseMovesNothing(t *testing.T) {
	eachSeed(t, 2, func(t *testing.T, seed uint64) {
		for _, redundancy := range []Redundancy{Off, Auto} {
			s := newSim(t, seed, redundancy)
			s.wan = line{delay: 30 * ms, jitter: 25 * ms, duplicates: 0.02}
			s.relay, s.alice.ownLoss = s.wan, 0.03
			s.alice.playing = true
			if s.run(3 * time.Minute); s.alice.moves > 3 {
				t.Errorf("redundancy %d: %d moves", redundancy, s.alice.moves)
			}
		}
	})
}

func TestAFlappingPathIsTrustedLessEachTime(t *testing.T) {
	s := newSim(t, 1, Off)
	s.settle()
	for range 30 {
		s.wan.cut = true
		s.run(time.Second)
		s.wan.cut = false
		s.run(7 * time.Second)
	}
	if s.alice.moves > 8 {
		t.Errorf("30 cuts made %d moves", s.alice.moves)
	}
}

func TestAStallAtEitherEndMovesNothing(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.settle()
	s.bob.ownLoss = 1
	s.run(time.Second)
	s.bob.ownLoss = 0
	if s.run(10 * time.Second); !s.bothDirect() {
		t.Errorf("Alice has %+v", s.alice.Report(s.now))
	}
}

func TestATransferDoesNotDriveItselfOntoTheRelay(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.settle()
	s.alice.playing, s.alice.size = false, SafeWhole
	s.wan.delay, s.wan.loss = 50*ms, 0.05
	for range 2000 {
		s.alice.play(Bulk)
		s.run(5 * ms)
	}
	s.wan.delay, s.wan.loss = 15*ms, 0
	if s.run(30 * time.Second); s.alice.moves > 0 || s.alice.duplicates > 0 {
		t.Errorf("%d moves and %d duplicates", s.alice.moves, s.alice.duplicates)
	}
}

func TestMildLossDoesNotFlap(t *testing.T) {
	for _, loss := range []float64{0.02, 0.03} {
		s := newSim(t, 1, Auto)
		s.settle()
		s.wan.loss = loss
		if s.run(10 * time.Minute); s.alice.moves > 7 {
			t.Errorf("a loss of %v made %d moves", loss, s.alice.moves)
		}
		s.wan.loss = 0
		s.within(maxShun+lossWindow, "they go direct again", s.bothDirect)
	}
}

func TestTheBestPathReturnsAfterABlipThoughAWorseOneIsUp(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.lan, s.wan.delay = line{delay: ms}, 80*ms
	s.settle()
	s.lan.cut = true
	s.run(5 * time.Second)
	s.lan.cut = false
	s.within(12*time.Second, "the LAN is back", func() bool { return s.alice.Primary().Addr == s.bob.home })
}

func TestTheRelaysDeathRestartsTheSearch(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.wan.cut, s.alice.playing = true, true
	s.run(2 * time.Minute)
	s.wan.cut, s.relay.cut = false, true
	if v := s.watch(5 * time.Second); v.gap > time.Second {
		t.Errorf("saw %+v", v)
	}
}

func TestOneWhoOnlyReceivesNoticesSilence(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, seed uint64) {
		s := newSim(t, seed, Auto)
		s.wan.delay = 2 * ms
		s.settle()
		s.wan.cut, s.relay.cut = true, true
		clear(s.flying[:])
		s.within(600*ms, "Bob suspects the relay", func() bool { return s.bob.quiets > 0 })
	})
}

func TestDropoutsShowAsLoss(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.settle()
	lost := s.lossDuring(func() {
		for range 10 {
			s.alice.ownLoss = 1
			s.run(400 * ms)
			s.alice.ownLoss = 0
			s.run(2600 * ms)
		}
	})
	if r := s.alice.Report(s.now); r.Out.Rate() < lost/2 || r.Out.Rate() > lost*3/2 {
		t.Errorf("the game lost %.3f, and Alice has %+v", lost, r)
	}
}

func TestPingsFollowUse(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.settle()
	perSecond := func() float64 {
		s.run(10 * time.Second)
		before := s.alice.messages
		s.run(time.Minute)
		return float64(s.alice.messages-before) / 60
	}
	// Each side pings and answers: 10 times a second on the path, and twice on the standby.
	if got := perSecond(); got < 22 || got > 25 {
		t.Errorf("%.1f messages a second in a match", got)
	}
	s.alice.playing = false
	if got := perSecond(); got < 1 || got > 1.5 {
		t.Errorf("%.1f messages a second when idle", got)
	}
	s.wan.cut, s.relay.cut = true, true
	s.within(4*time.Second, "an idle outage shows", func() bool { return s.alice.Report(s.now).Lost })
}

func TestTheReportIsWhatTheLineDoes(t *testing.T) {
	s := newSim(t, 1, Off)
	if r := s.alice.Report(s.now); r.RTT != 0 || r.Out.Sent != 0 || r.MTU != 0 || r.WhyRelayed != WhySearching {
		t.Errorf("before any answer: %+v", r)
	}
	s.wan.jitter, s.wan.duplicates, s.alice.ownLoss = 20*ms, 0.1, 0.05
	s.relay.delay = 80 * ms
	s.settle()
	s.run(lossWindow)
	if r := s.alice.Report(s.now); r.RTT < 40*ms || r.RTT > 65*ms || r.Out.Rate() < 0.035 || r.Out.Rate() > 0.065 || r.Relayed || r.Endpoint != s.bob.public {
		t.Errorf("Alice has %+v", r)
	}
}

func TestEachPathsSizeIsFoundExactly(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, seed uint64) {
		s := newSim(t, seed, Auto)
		s.wan.whole, s.alice.ownLoss = MinWhole+s.random.IntN(MaxWhole-MinWhole), 0.02
		s.settle()
		s.run(10 * time.Second)
		if got := s.alice.Report(s.now).MTU; got != s.wan.whole || s.alice.Relays()[0].Whole() != MaxRelayWhole {
			t.Errorf("found %d of %d, and %d on the relay", got, s.wan.whole, s.alice.Relays()[0].Whole())
		}
		s.alice.size, s.alice.ownLoss = MinWhole+1, 0
		for _, whole := range []int{MinWhole + 10, MaxWhole} {
			s.wan.whole = whole
			s.within(resizeInterval+8*time.Second, "the size follows the path", func() bool { return s.alice.Primary().Whole() == whole })
		}
	})
}

func TestAPathThatShrinksSilentlyCostsUnderASecond(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, seed uint64) {
		s := newSim(t, seed, Off)
		s.alice.size, s.bob.playing, s.alice.others = 1378, true, int(seed%2)*crowd
		s.settle()
		s.wan.whole = 1223
		s.within(700*ms, "packets go in halves", func() bool { return s.alice.Primary().Whole() <= s.wan.whole })
	})
}

func TestACrowdIsPingedLessAndStillFailsOver(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, seed uint64) {
		s := newSim(t, seed, Auto)
		s.bob.playing, s.alice.others, s.bob.others = true, crowd, crowd
		s.settle()
		before := s.alice.messages
		if s.run(20 * time.Second); s.alice.messages-before > 20*3+2 {
			t.Errorf("%d messages in 20 s", s.alice.messages-before)
		}
		longest := 250 * ms
		if s.wan.cut = seed%2 == 0; !s.wan.cut {
			s.bob.deafToWAN, longest = true, 400*ms
		}
		if v := s.watch(3 * time.Second); v.gap > longest {
			t.Errorf("saw %+v", v)
		}
	})
}

func TestAnOutageDoesNotShrinkAPath(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.settle()
	s.alice.size = SafeWhole
	s.within(2*resizeInterval, "a probe leaves", func() bool { return s.alice.Primary().sizing.token != 0 })
	s.bob.ownLoss = 1
	clear(s.flying[:])
	s.run(5 * time.Second)
	s.bob.ownLoss = 0
	for range 5 * time.Second / simStep {
		if s.step(); s.alice.Find(link.At(s.bob.public)).Whole() != MaxWhole {
			t.Fatalf("the path shrank to %d", s.alice.Find(link.At(s.bob.public)).Whole())
		}
	}
}

func TestAHomesIPv4BeatsItsIPv6(t *testing.T) {
	four := newPath(link.Endpoint{Kind: link.Direct, Addr: netip.MustParseAddrPort("192.168.1.2:5000")})
	six := newPath(link.Endpoint{Kind: link.Direct, Addr: netip.MustParseAddrPort("[fd00::2]:5000")})
	if !four.beats(0, six) || six.beats(0, four) {
		t.Error("a housemate may be reached by IPv6, and so hear each lobby twice")
	}
}
