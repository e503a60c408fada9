package dht

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

func TestRestSendsAndResolvesNothing(t *testing.T) {
	s := newSwarm(t, 0, 100, 0)
	p := s.join(Rest)
	p.do(p.networkChanged)
	s.run(time.Hour)
	if len(p.sent) > 0 || p.resolved > 0 {
		t.Fatalf("sent %d and resolved %d", len(p.sent), p.resolved)
	}
	other, _ := s.pair()
	other.do(func() { other.setRole(Rest) })
	sent := len(other.sent)
	s.run(time.Minute)
	if got := other.snapshot(); len(other.sent) > sent || got.State != Resting || got.Searched || got.Seen != nil || got.Sightings != nil || got.Nodes == nil {
		t.Fatalf("sent %d more, and has %+v", len(other.sent)-sent, got)
	}
}

func TestFirstLookupIsQuickWithHalfTheNodesDead(t *testing.T) {
	var times []time.Duration
	seeds(t, 20, func(t *testing.T, seed uint64) {
		s := newSwarm(t, seed, 20000, 0.5)
		p := s.join(Watch)
		s.within(5*time.Second, "the lookup ends", p.searched)
		times = append(times, s.now)
		s.run(time.Second)
		if held := count(s.holders(marked), func(n *simNode) bool { return len(n.store) > 0 }); held < marked-1 {
			t.Errorf("%d of the closest nodes have the announce", held)
		}
	})
	slices.Sort(times)
	t.Log(times)
	if median := times[len(times)/2]; median > 3*time.Second {
		t.Errorf("the median is %v", median)
	}
}

func TestWatcherSeesAnArrival(t *testing.T) {
	// These include the minutes around the turn of the hour.
	for waited, limit := range map[time.Duration]time.Duration{
		time.Minute: 3 * time.Second, 31 * time.Minute: 7 * time.Second, 49*time.Minute + 58*time.Second: 7 * time.Second, 52 * time.Minute: 7 * time.Second,
	} {
		seeds(t, 4, func(t *testing.T, seed uint64) {
			s := newSwarm(t, seed, 2000, 0.5)
			watcher := s.join(Watch)
			s.run(waited)
			seeker := s.join(Seek)
			s.within(7*time.Second, "the seeker sights the watcher", func() bool { return seeker.searchedOwn && seeker.sights(watcher) })
			s.within(limit, "the watcher sights the seeker", func() bool { return watcher.sights(seeker) })
			if a, b := watcher.sighting(seeker), seeker.sighting(watcher); a.Earlier || !b.Earlier || len(watcher.sightings) != 1 {
				t.Errorf("after %v the watcher has %+v, and the seeker %+v", waited, watcher.sightings, b)
			}
		})
	}
}

func TestWatcherOutlivesTheNodesThatItPolls(t *testing.T) {
	seeds(t, 5, func(t *testing.T, seed uint64) {
		s := newSwarm(t, seed, 500, 0.2)
		watcher := s.join(Watch)
		s.run(time.Minute)
		for _, n := range s.holders(marked) {
			n.dead = true
		}
		if s.runUntil(time.Minute, func() bool { return watcher.state() == Blocked }) {
			t.Error("it blames its own line")
		}
		seeker := s.join(Seek)
		s.within(8*time.Second, "they sight each other", func() bool { return watcher.sights(seeker) && seeker.sights(watcher) })
	})
}

func TestWrongClocksMeet(t *testing.T) {
	for skew, limit := range map[time.Duration]time.Duration{
		-20 * time.Minute: 9 * time.Second, time.Hour: 9 * time.Second, 2 * time.Hour: 2 * time.Minute, -8 * time.Hour: 15 * time.Minute, -14 * time.Hour: 6 * time.Hour,
	} {
		s := newSwarm(t, 1, 2000, 0.3)
		watcher := s.join(Watch)
		s.run(time.Minute)
		seeker := s.join(Seek, skewed(skew))
		s.within(limit, "they meet, off by "+skew.String(), func() bool { return watcher.sights(seeker) && seeker.sights(watcher) })
		t.Log(skew, s.now-time.Minute)
		s.run(5 * time.Second)
		watcher.markFor(seeker, Stable)
		seeker.markFor(watcher, Stable)
		s.within(45*time.Second, "marks cross, off by "+skew.String(), func() bool { return watcher.sighting(seeker).Marks > 0 && seeker.sighting(watcher).Marks > 0 })
	}
}

func TestSightingSpansTheHoursAndThenLapses(t *testing.T) {
	s := newSwarm(t, 0, 500, 0.3)
	a, b := s.join(Watch), s.join(Watch, skewed(4*time.Minute))
	s.run(10 * time.Second)
	if s.runUntil(2*time.Hour, func() bool { return !a.sights(b) || !b.sights(a) }) {
		t.Fatal("lost sight at", s.now)
	}
	if news := a.sighting(b).News; news != 1 {
		t.Errorf("one port was news %d times", news)
	}
	b.do(func() { b.setRole(Rest) })
	s.within(31*time.Minute, "the sighting lapses", func() bool { return len(a.sightings) == 0 })
}

func TestRatesHoldForHours(t *testing.T) {
	for _, role := range []Role{Watch, Seek} {
		for _, dead := range []float64{0, 0.5} {
			s := newSwarm(t, 2, 5000, dead)
			p := s.join(role)
			s.run(stillAfter + 3*time.Hour)
			rates := []float64{p.rate(15*time.Second, stillAfter)}
			for from := stillAfter; from < s.now; from += time.Hour {
				rates = append(rates, p.rate(from, from+time.Hour))
			}
			t.Logf("role %d, %v dead: %.0f packets in 15 s, then %.2f", role, dead, 15*p.rate(0, 15*time.Second), rates)
			if rates[0] >= 2 || slices.Max(rates[1:]) >= 0.5 {
				t.Errorf("role %d: the rates are %.2f", role, rates)
			}
		}
	}
}

func TestMeterBoundsARestlessCaller(t *testing.T) {
	s := newSwarm(t, 0, 3, 0)
	other, p := s.pair()
	for i := range 1200 {
		p.do(p.networkChanged)
		s.run(250 * time.Millisecond)
		p.markFor(other, Stance(i%stances))
		p.do(func() { p.setRole(Role(i % 3)) })
	}
	if most := burst + int(s.now/lively.cost); len(p.sent) > most {
		t.Errorf("sent %d queries, want at most %d", len(p.sent), most)
	}
	for i, first := range p.sent {
		if n := count(p.sent[i:], func(q sending) bool { return q.to == first.to && q.at-first.at <= 10*time.Second }); n > perNode {
			t.Fatalf("sent %d queries to one node in 10 s", n)
		}
	}
}

func TestBlockedBacksOffAndRecovers(t *testing.T) {
	for _, workedFor := range []time.Duration{0, time.Minute} {
		s := newSwarm(t, 0, 500, 0.3)
		p := s.join(Watch, func(p *member) { p.cut = workedFor == 0 })
		s.run(workedFor)
		p.cut = true
		if s.runUntil(7*time.Second, func() bool { return p.state() == Blocked }) {
			t.Error("blocked too soon")
		}
		s.within(4*time.Second, "it is blocked", func() bool { return p.state() == Blocked })
		s.run(time.Hour)
		if rate := p.rate(s.now-30*time.Minute, s.now); rate > 0.25 || rate == 0 {
			t.Errorf("tries %.2f times a second", rate)
		}
		p.cut = false
		s.within(lastRetry+5*time.Second, "it works again", func() bool { return p.state() == Working })
		s.run(10 * time.Second)
		seeker := s.join(Seek)
		s.within(10*time.Second, "they sight each other", func() bool { return p.sights(seeker) && seeker.sights(p) })
	}
}

func TestStoredNodesAreEnough(t *testing.T) {
	s := newSwarm(t, 0, 2000, 0)
	watcher, earlier := s.pair()
	stored := earlier.snapshot().Nodes
	for _, addr := range stored[2:] {
		s.at[addr].dead = !slices.Contains(s.holders(width), s.at[addr])
	}
	s.nodes[0].dead, s.nodes[1].dead = true, true
	p := s.join(Seek, func(p *member) {
		p.machine, p.noDNS = newMachine(testKey, append(stored, netip.MustParseAddrPort("192.168.1.1:6881")), [32]byte{}), true
	})
	s.within(8*time.Second, "it sights the watcher", func() bool { return p.sights(watcher) })
}

func TestSeenFollowsTheAddress(t *testing.T) {
	for name, move := range map[string]func(*member){
		"a new IP":   func(p *member) { p.addr = netip.MustParseAddrPort("99.1.1.1:40000") },
		"a new port": func(p *member) { p.addr = netip.AddrPortFrom(p.addr.Addr(), 50000) },
		"a new network": func(p *member) {
			p.addr = netip.MustParseAddrPort("99.1.1.1:50000")
			if p.do(p.networkChanged); p.snapshot().Seen != nil {
				t.Error("Seen outlasts the network")
			}
		},
	} {
		s := newSwarm(t, 0, 500, 0.3)
		p, other := s.pair()
		s.run(stillAfter)
		move(p)
		s.within(8*time.Second, name, func() bool { return slices.Equal(slices.Compact(p.snapshot().Seen), []netip.AddrPort{p.addr}) })
		s.within(10*time.Second, name+" is announced", func() bool { return other.sights(p) })
		if len(p.sightings) != 1 {
			t.Errorf("%s: it sights itself: %+v", name, p.sightings)
		}
	}
}

func TestSymmetricNATIsScattered(t *testing.T) {
	seeds(t, 5, func(t *testing.T, seed uint64) {
		s := newSwarm(t, seed, 500, 0.5)
		watcher, seeker := s.pair(symmetric)
		if got := watcher.sighting(seeker); !got.Scattered || len(got.Ports) != maxPorts {
			t.Errorf("the watcher has %+v", got)
		}
		if got := seeker.snapshot(); len(got.Sightings) != 1 || got.Sightings[0].Scattered || len(slices.Compact(got.Seen)) != maxWitnesses {
			t.Errorf("the seeker has %+v", got)
		}
	})
}
