package paths

import (
	"net/netip"
	"testing"
	"time"
)

// What comes of the repeats is tested in package secure, which sends them.

func (n *node) repeats() int { return n.Way().Repeats }

func TestRepeatsStartWithLossAndStopAfterIt(t *testing.T) {
	eachSeed(t, 3, func(t *testing.T, seed uint64) {
		for _, onlyRelay := range []bool{false, true} {
			s := newSim(t, seed, Auto)
			s.wan = line{delay: 15 * ms, jitter: 10 * ms, cut: onlyRelay}
			s.alice.playing = true
			if s.run(5 * time.Second); s.watch(10*time.Second).duplicates > 0 || s.alice.Way().Repair {
				t.Error("a clean line is being repaired")
			}
			s.alice.ownLoss = 0.05
			s.run(5 * time.Second)
			if r := s.alice.Report(s.now); s.alice.repeats() != MaxRepeats || !r.Redundant || r.Endpoint.IsValid() == onlyRelay {
				t.Errorf("%d repeats with %+v", s.alice.repeats(), r)
			}
			s.alice.ownLoss = 0
			s.within(2*lossMemory+time.Second, "the repeats stop", func() bool { return !s.alice.Report(s.now).Redundant })
			s.within(repairMemory, "packets are not kept", func() bool { return !s.alice.Way().Repair })
		}
	})
}

// Now and then a line that loses 5% loses next to nothing for three seconds.
func TestRepeatsNearlyAlwaysStartWithinThreeSeconds(t *testing.T) {
	late := 0
	for seed := range uint64(50) {
		s := newSim(t, seed, Auto)
		s.settle()
		s.alice.ownLoss = 0.05
		if s.run(3 * time.Second); s.alice.repeats() == 0 {
			late++
		}
	}
	if late > 1 {
		t.Errorf("%d of 50 were late", late)
	}
}

func TestOffMeansOff(t *testing.T) {
	s := newSim(t, 1, Off)
	s.alice.ownLoss, s.alice.playing = 0.2, true
	if v := s.watch(30 * time.Second); v.duplicates > 0 || s.alice.Way().Repair {
		t.Errorf("saw %+v", v)
	}
}

func TestAlwaysRepeatsOnALonePathAndNeverDuplicatesThere(t *testing.T) {
	s := newSim(t, 1, Always)
	s.wan.cut, s.alice.playing = true, true
	if v := s.watch(5 * time.Second); v.duplicates > 0 || s.alice.repeats() != MaxRepeats {
		t.Errorf("saw %+v, with %d repeats", v, s.alice.repeats())
	}
}

func TestDuplicatesKeepToTheBudget(t *testing.T) {
	s := newSim(t, 1, Always)
	s.settle()
	s.alice.duplicates = 0
	const seconds, budget = 20, 8_000_000 / 8
	for range seconds * time.Second / simStep {
		for range 5 {
			s.alice.play(Game)
		}
		s.step()
	}
	if spent := s.alice.duplicates * Cost(gameSize) / seconds; spent < budget*9/10 || spent > budget*21/20 || s.alice.local.TakeOverBudget() == 0 {
		t.Errorf("duplicates took %d bytes a second of %d", spent, budget)
	}
}

func TestAnotherMembersQueueCostsNoRepeats(t *testing.T) {
	s, carol := newSim(t, 1, Auto), newSim(t, 99, Auto)
	carol.alice.Set = s.alice.local.NewSet(carol.alice)
	s.alice.playing, carol.alice.playing, s.bob.ownLoss, carol.bob.ownLoss = true, true, 0.05, 0.05
	for step := range 7 * time.Second / simStep {
		if step == 5000 {
			carol.alice.rate, carol.alice.queue = 15_000, 300*ms
		}
		s.step()
		carol.step()
	}
	if s.alice.repeats() != MaxRepeats || carol.alice.repeats() != 0 || carol.alice.Way().Retries != 0 {
		t.Errorf("Bob gets %+v, and Carol %+v", s.alice.Way(), carol.alice.Way())
	}
}

func TestASecondAddressHidesNoLoss(t *testing.T) {
	eachSeed(t, 3, func(t *testing.T, seed uint64) {
		s := newSim(t, seed, Auto)
		s.lan, s.wan.cut, s.bob.alias = line{delay: 10 * ms}, true, netip.MustParseAddrPort("192.168.1.77:5000")
		s.bob.local.SetOffer(Offer{Addresses: []netip.AddrPort{s.bob.alias, s.bob.home}})
		s.settle()
		s.alice.ownLoss = 0.05
		if s.run(lossWindow); s.alice.Report(s.now).Out.Rate() < 0.03 || s.alice.repeats() == 0 {
			t.Errorf("Alice has %+v", s.alice.Report(s.now))
		}
	})
}

func TestALongerRouteIsNotTakenForAQueueForLong(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.wan.cut, s.alice.playing = true, true
	s.run(5 * time.Second)
	s.relay.delay, s.alice.ownLoss = 70*ms, 0.05
	s.run(time.Second)
	s.within(2*leastDelayFor+minBar+8*watchFor, "the repeats are back", func() bool { return s.alice.repeats() == MaxRepeats })
}

func TestADuplicateThatIsPaddedCostsItsFullSize(t *testing.T) {
	s := newSim(t, 1, Always)
	s.alice.local.RelayPads.Store(true)
	s.settle()
	before := s.alice.local.budget.credit.Load()
	if s.alice.play(Game); before-s.alice.local.budget.credit.Load() != 1445 {
		t.Errorf("it cost %d bytes", before-s.alice.local.budget.credit.Load())
	}
}
