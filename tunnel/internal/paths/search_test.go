package paths

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

func TestWhichNATsGoDirect(t *testing.T) {
	eachSeed(t, 12, func(t *testing.T, seed uint64) {
		for nats, why := range map[[2]natKind]string{
			{noNAT, noNAT}: "", {noNAT, portRestricted}: "", {noNAT, symmetric}: "", {symmetric, noNAT}: "", {portRestricted, portRestricted}: "",
			{portRestricted, counting}: "", {counting, portRestricted}: "", {symmetric, symmetric}: WhySymmetricBoth,
		} {
			s := newSim(t, seed, Auto, nats[:]...)
			s.relay = line{delay: 60 * ms, jitter: 30 * ms, loss: 0.1, duplicates: 0.05}
			s.wan = line{delay: 15 * ms, jitter: 30 * ms, loss: 0.1, duplicates: 0.05}
			if why == "" {
				s.within(15*time.Second, "they go direct", s.bothDirect)
			} else if s.run(15 * time.Second); s.alice.Report(s.now).WhyRelayed != why || len(s.alice.flows) > 1 {
				t.Errorf("%v: Alice has %+v, with %d flows", nats, s.alice.Report(s.now), len(s.alice.flows))
			}
		}
	})
}

func TestADirectPathIsInUseWithinASecondAndLosesNothingOnTheWay(t *testing.T) {
	s := newSim(t, 1, Off)
	s.alice.playing = true
	if v := s.watch(600 * ms); v.lost > 0 || !s.bothDirect() {
		t.Errorf("saw %+v with %+v", v, s.alice.Report(s.now))
	}
}

func TestHousematesPreferTheirLANEvenIfTheRouterHairpins(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.wan.delay, s.lan = ms, line{delay: 2 * ms}
	if s.run(5 * time.Second); s.alice.Report(s.now).Endpoint != s.bob.home {
		t.Errorf("Alice has %+v", s.alice.Report(s.now))
	}
}

func TestAPathThatOpensLaterIsFound(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.wan.cut = true
	if s.run(5 * time.Minute); s.alice.Report(s.now).WhyRelayed != WhyNoAnswer {
		t.Errorf("Alice has %+v", s.alice.Report(s.now))
	}
	s.wan.cut = false
	s.within(maxRoundGap+time.Second, "they go direct", s.bothDirect)
}

func TestDirectOffOffersNothingAndTriesNothing(t *testing.T) {
	s := newSim(t, 1, Auto, noNAT, noNAT)
	s.settle()
	s.bob = s.newNode(2, noNAT, Config{}) // Bob comes back with direct = false
	s.alice.other, s.bob.other = s.bob, s.alice
	s.run(time.Minute)
	if len(s.bob.flows) > 0 || len(s.alice.direct) > 0 || len(s.alice.search.remote.endpoints) > 0 {
		t.Errorf("Bob sent to %v, and Alice knows of %v", s.bob.flows, s.alice.search.remote)
	}
	if s.alice.Report(s.now).WhyRelayed != WhyOffThere || s.bob.Report(s.now).WhyRelayed != WhyOffHere {
		t.Errorf("Alice has %+v, and Bob %+v", s.alice.Report(s.now), s.bob.Report(s.now))
	}
}

func (s *sim) offerToAlice(round uint32, endpoints ...netip.AddrPort) {
	s.alice.Handle(s.now, Arrival{From: frame{from: netip.AddrPort{}}.source(), At: s.now}, message{kind: kindAsk, round: round, offer: offer{direct: true, endpoints: endpoints}}.appendTo(nil))
}

func TestNoPathLeadsThroughOurAdapterOrToAService(t *testing.T) {
	for _, bad := range []string{
		"10.80.0.3:5000", "127.0.0.1:5000", "[::1]:5000", "0.0.0.0:5000", "224.0.0.251:5353", "255.255.255.255:5000",
		"192.168.1.255:5000", "192.168.1.1:53", "[fe80::1]:5000", "[ff02::1]:5000", "198.51.100.9:0", "192.168.1.1:5000",
	} {
		s := newSim(t, 1, Auto)
		s.alice.Handle(s.now, Arrival{From: frame{from: netip.MustParseAddrPort(bad)}.source(), At: s.now}, message{kind: kindPing, token: 1}.appendTo(nil))
		if s.offerToAlice(1, netip.MustParseAddrPort(bad)); len(s.alice.direct) > 0 {
			t.Errorf("%s was tried", bad)
		}
	}
}

func TestAMemberCannotMakeUsOpenThousandsOfFlows(t *testing.T) {
	s := newSim(t, 1, Auto)
	for round := range uint32(600) {
		var endpoints []netip.AddrPort
		for i := range 3 * MaxEndpoints {
			endpoints = append(endpoints, netip.AddrPortFrom(netip.MustParseAddr("203.0.113.1"), uint16(2000+int(round)*32+i)))
		}
		s.offerToAlice(round, endpoints...)
		if s.run(100 * ms); len(s.alice.direct) > maxDirectPaths {
			t.Fatalf("there are %d paths", len(s.alice.direct))
		}
	}
	if flows := len(s.alice.flows); flows < MaxEndpoints || flows > 64 {
		t.Errorf("a minute of offers opened %d flows", flows)
	}
}

func TestAMemberCannotKeepUsPingingAStranger(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.relay.cut = true
	stranger := netip.MustParseAddrPort("203.0.113.1:2000")
	for round := range uint32(300) {
		s.offerToAlice(round, stranger)
		s.run(time.Second)
	}
	if sent := s.alice.Find(link.At(stranger)).sent.Load(); sent > 300 {
		t.Errorf("five minutes of asking made %d pings", sent)
	}
}

func TestAnAddressThatDoesNotAnswerItselfGetsNoTraffic(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.wan.cut = true
	victim := netip.MustParseAddrPort("203.0.113.1:5000")
	s.offerToAlice(1, victim)
	for token := range uint64(2000) {
		s.alice.Handle(s.now, Arrival{From: frame{from: victim}.source(), At: s.now}, message{kind: kindPong, token: token}.appendTo(nil))
		if s.step(); s.alice.Find(link.At(victim)).up {
			t.Fatalf("token %d proved the path", token)
		}
	}
}

func TestMessagesAreAsDocumented(t *testing.T) {
	endpoints := []netip.AddrPort{netip.MustParseAddrPort("192.168.1.20:5000")}
	for raw, want := range map[string]message{
		"\x01\x07\x00\x00\x00\x00\x00\x00\x01\x0c\x02\x01\x00\x00\x05\x00\x00\x00": {
			kind: kindPing, token: 1<<56 | 7, flags: flagPrimary | flagUnheard, frames: 258, packets: 5,
		},
		"\x02\x07\x00\x00\x00\x00\x00\x00\x00\x03\x02\x01\x00\x00\x05\x00\x00\x00\x06\x00\x00\x00": {
			kind: kindPong, token: 7, flags: flagSecondLine | flagMetered, frames: 258, packets: 5, arrived: 6,
		},
		"\x04\x09\x00\x00\x00\x10\x00": {kind: kindAnswer, round: 9, offer: offer{secondOnRelay: true}},
		"\x04\x09\x00\x00\x00\x04\x00": {kind: kindAnswer, round: 9, offer: offer{hostsRelay: true}},
		"\x03\x09\x00\x00\x00\x03\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\xc0\xa8\x01\x14\x88\x13": {
			kind: kindAsk, round: 9, offer: offer{direct: true, symmetric: true, endpoints: endpoints},
		},
	} {
		got, ok := decode([]byte(raw + "later fields"))
		if !ok || string(want.appendTo(nil)) != raw || !slices.Equal(got.appendTo(nil), []byte(raw)) {
			t.Errorf("%x decoded as %+v, and %+v encoded as %x", raw, got, want, want.appendTo(nil))
		}
		for size := range len(raw) {
			if _, ok := decode([]byte(raw[:size])); ok {
				t.Errorf("%x was taken", raw[:size])
			}
		}
	}
}
