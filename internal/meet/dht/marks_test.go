package dht

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"testing"
	"time"
)

// Versions must agree on these. They were worked out with Python's hmac.
func TestHashAndMarkAreFixed(t *testing.T) {
	hash := infohash(testKey, 500000)
	port := markPort(testKey, hash, netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("198.51.100.2"), PortsOpen, 5)
	if got := hex.EncodeToString(hash[:]); got != "f871a981ade6c88d126a6f4ed02e5e6d61fe881e" || port != 59856 {
		t.Errorf("got %s and %d", got, port)
	}
}

func TestEachMarkCountsOnceAtTheNextPoll(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		s := newSwarm(t, seed, 500, 0.5)
		for _, n := range s.nodes {
			n.onePerIP = seed%2 == 1
		}
		a, b := s.pair()
		b.do(func() { b.setRole(Watch) })
		for i := range 20 {
			stance := Stance(i % stances)
			a.markFor(b, stance)
			b.markFor(a, Stable)
			s.within(3*time.Second, "the marks arrive", func() bool { return i >= counters || a.sighting(b).Marks > i })
			s.within(3*time.Second, "the marks arrive", func() bool { return b.sighting(a).Marks > i })
			s.run(20 * time.Second)
			if got := b.sightings; len(got) != 1 || got[0].Marks != i+1 || got[0].Stance != stance || got[0].News != 1 || !slices.Equal(got[0].Ports, []uint16{a.addr.Port()}) {
				t.Fatalf("after mark %d of seed %d: %+v", i, seed, got)
			}
		}
	})
}

func TestMarkUnderSeveralHoursCountsOnce(t *testing.T) {
	s := newSwarm(t, 0, 500, 0)
	a, b := s.join(Seek), s.join(Seek)
	s.run(time.Minute)
	a.markFor(b, Symmetric)
	a.markFor(b, PortsOpen)
	s.run(time.Minute)
	if got := b.sighting(a); got.Marks != 2 || got.Stance != PortsOpen {
		t.Errorf("got %+v", got)
	}
}

func TestMarksFromBeforeARestartDoNotCount(t *testing.T) {
	s := newSwarm(t, 0, 500, 0.3)
	a, b := s.pair()
	a.markFor(b, Stable)
	s.run(10 * time.Second)
	for _, p := range []*member{a, b} {
		p.do(func() { p.setRole(Rest) })
		p.do(func() { p.setRole(Seek) })
	}
	s.run(time.Minute)
	if got := b.sighting(a); got.Marks != 0 || len(got.Ports) != 1 {
		t.Errorf("got %+v", got)
	}
	if len(a.sightings) != 1 {
		t.Errorf("it sights its own mark: %+v", a.sightings)
	}
	a.markFor(b, Stable)
	s.within(3*time.Second, "a new mark counts", func() bool { return b.sighting(a).Marks == 1 })
}

func TestMarkForAnotherIsOnlyALesserPort(t *testing.T) {
	s := newSwarm(t, 0, 500, 0)
	a, b := s.pair()
	c := s.join(Watch)
	s.run(10 * time.Second)
	for range 5 {
		a.markFor(b, Stable)
	}
	s.run(10 * time.Second)
	if got := c.sighting(a); got.Marks != 0 || got.Scattered || !c.sights(a) {
		t.Errorf("got %+v", got)
	}
}

// Two lookups need not end at the same nodes.
func TestAMarkGoesToTheNodesThatBothUse(t *testing.T) {
	s := newSwarm(t, 0, 500, 0)
	unseen := s.holders(marked)[1:]
	for _, n := range unseen {
		n.dead = true
	}
	a := s.join(Watch)
	s.run(20 * time.Second)
	for _, n := range unseen {
		n.dead = false
	}
	b := s.join(Watch)
	s.run(20 * time.Second)
	b.markFor(a, PortsOpen)
	s.within(7*time.Second, "the mark arrives", func() bool { return a.sighting(b).Marks == 1 })
}

func TestALookupThatLostPacketsStillEndsWhereTheOthersDo(t *testing.T) {
	seeds(t, 8, func(t *testing.T, seed uint64) {
		s := newSwarm(t, seed, 500, 0)
		silence := func(dead bool, nodes []*simNode) {
			for _, n := range nodes {
				n.dead = dead
			}
		}
		closest := s.holders(width - 1)
		silence(true, closest)
		a := s.join(Watch, symmetric)
		s.within(10*time.Second, "the lookup ends", a.searched)
		silence(false, closest)
		b := s.join(Seek, symmetric)
		s.within(10*time.Second, "they sight each other", func() bool { return a.sighting(b).Scattered && b.sighting(a).Scattered })
		a.markFor(b, Symmetric)
		b.markFor(a, Symmetric)
		s.within(5*time.Second, "the marks arrive", func() bool { return a.sighting(b).Marks == 1 && b.sighting(a).Marks == 1 })
	})
}

func TestASightingIsEarlyUntilItsLookupEnds(t *testing.T) {
	s := newSwarm(t, 0, 12, 0)
	a := s.join(Watch)
	s.run(10 * time.Second)
	b := s.join(Watch)
	s.within(time.Second, "it is sighted early", func() bool { return b.sighting(a).Early })
	s.within(time.Second, "the lookup ends", func() bool { return b.searched() && !b.sighting(a).Early })
}
