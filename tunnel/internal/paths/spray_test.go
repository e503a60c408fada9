package paths

import (
	"net/netip"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
)

func TestRoutersThatTrackUnaskedDatagramsKeepTheirPorts(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, seed uint64) {
		s := newSim(t, seed, Auto, tracking, tracking)
		s.relay.jitter, s.bob.depth = 80*ms, 1
		s.bob.tickAt = time.Duration(seed) * 40 * ms // either may ask first, or both at once
		s.within(2*time.Second, "they go direct", s.bothDirect)
		if got := s.alice.Report(s.now).Endpoint; got != s.bob.public {
			t.Errorf("the path leads to %v", got)
		}
	})
}

func TestAKnockThatDiesBeforeOurNATOnlyDelaysThePunch(t *testing.T) {
	s := newSim(t, 1, Auto)
	s.alice.depth, s.bob.depth = 4, 4
	s.within(time.Second+holdFor, "they go direct", s.bothDirect)
}

func TestASprayPassesASymmetricNAT(t *testing.T) {
	t.Parallel()
	const runs = 100
	passed := 0
	for seed := range uint64(runs) {
		s := newSim(t, seed, Auto, symmetric, []natKind{portRestricted, tracking}[seed%2])
		s.wan.loss = 0.02
		for s.now < 10*time.Second && !s.bothDirect() {
			s.step()
		}
		if s.bothDirect() {
			passed++
		}
	}
	if passed < 93 {
		t.Errorf("%d of %d went direct", passed, runs)
	}
}

func TestASprayLosesNoPacketAndItsPathLasts(t *testing.T) {
	s := newSim(t, 1, Off, counting, portRestricted)
	s.alice.playing = true
	if v := s.watch(5 * time.Second); v.lost > 0 || !s.bothDirect() || s.alice.Primary().Socket == 0 {
		t.Fatalf("saw %+v with %+v", v, s.alice.Report(s.now))
	}
	if flows := len(s.bob.flows); flows > 64 {
		t.Errorf("ports that are given out in order took %d probes", flows)
	}
	s.alice.playing = false
	flows := len(s.alice.flows) + len(s.bob.flows)
	if s.run(10 * time.Minute); !s.bothDirect() || len(s.alice.flows)+len(s.bob.flows) > flows+2 {
		t.Errorf("Alice has %+v, and the routers %d flows", s.alice.Report(s.now), len(s.alice.flows)+len(s.bob.flows))
	}
	s.alice.moveTo(netip.AddrPortFrom(s.alice.public.Addr(), 30000))
	s.within(2*time.Second, "they fall back", func() bool { return !s.alice.IsDirect() })
	s.within(15*time.Second, "they go direct again", s.bothDirect)
}

func TestADistantNATIsOpenedByTheSecondSpray(t *testing.T) {
	s := newSim(t, 1, Auto, counting, portRestricted)
	s.alice.depth = 7
	if s.run(time.Minute); s.alice.Report(s.now).WhyRelayed != WhySymmetricHere || s.bob.Report(s.now).WhyRelayed != WhySymmetricThere {
		t.Errorf("Alice has %+v, and Bob %+v", s.alice.Report(s.now), s.bob.Report(s.now))
	}
	s.within(5*time.Minute, "they go direct", s.bothDirect)
}

func TestSpraysThatFailStop(t *testing.T) {
	s := newSim(t, 1, Auto, symmetric, portRestricted)
	s.wan.cut = true
	s.run(40 * time.Minute)
	before := len(s.alice.ports) + len(s.bob.ports)
	if s.run(45 * time.Minute); len(s.alice.ports)+len(s.bob.ports) != before || len(s.alice.ports) > punch.MaxOpenings*punch.OpenedPorts+1 {
		t.Errorf("Alice's router has had %d flows and Bob's %d, after %d together", len(s.alice.ports), len(s.bob.ports), before)
	}
}

// probeLog is the Wire of a member who never answers a probe.
type probeLog struct {
	member int
	note   func(member int, to netip.AddrPort)
}

func (probeLog) Send(*Path, []byte) {}

func (p probeLog) SendAs(to link.Endpoint, _ []byte, manner link.Manner) {
	if manner == (link.Manner{}) {
		p.note(p.member, to.Addr)
	}
}

func TestMembersWhoKeepAskingForProbesTakeTurnsAndFillNoRouter(t *testing.T) {
	s := newSim(t, 1, Auto)
	var times []time.Duration
	var first []int
	note := func(member int, to netip.AddrPort) {
		if times = append(times, s.now); len(first) < 1000 {
			first = append(first, member)
		}
		if to.Port() < punch.FirstPort {
			t.Fatalf("probed %v", to)
		}
	}
	local, sets := s.alice.local, []*Set{}
	for member := range 8 {
		sets = append(sets, local.NewSet(probeLog{member, note}))
	}
	for ; s.now < 10*time.Minute; s.now += BusyTick {
		for member, set := range sets {
			if s.now%time.Second == 0 && s.now >= time.Duration(member/2)*time.Minute {
				seen := netip.AddrPortFrom(netip.AddrFrom4([4]byte{203, 0, 113, byte(1 + member)}), uint16(1024+member*9000))
				ask := message{kind: kindAsk, round: uint32(s.now / time.Second), portsOpen: true, offer: offer{direct: true, symmetric: true, endpoints: []netip.AddrPort{seen}}}
				set.Handle(s.now, Arrival{From: link.Through(0), At: s.now}, ask.appendTo(nil))
			}
			set.Tick(s.now)
		}
	}
	for i, member := range first {
		if member != first[0] {
			t.Fatalf("probe %d went to another member", i)
		}
	}
	const most = 1450
	if len(times) <= most {
		t.Fatalf("only %d probes", len(times))
	}
	for i, at := range times[most:] {
		if at-times[i] < 2*time.Minute {
			t.Fatalf("%d probes within %v", most, at-times[i])
		}
	}
}

func TestAMemberCannotHaveAnAddressScannedAtWill(t *testing.T) {
	for target, most := range map[string]int{"203.0.113.9:5000": (punch.MaxOpenings + 3) * punch.MaxProbes, "203.0.113.9:53": 0, "198.51.100.1:6000": 0} {
		s, probes := newSim(t, 1, Auto), 0
		set := s.alice.local.NewSet(probeLog{note: func(int, netip.AddrPort) { probes++ }})
		ask := message{kind: kindAsk, portsOpen: true, offer: offer{direct: true, symmetric: true, endpoints: []netip.AddrPort{netip.MustParseAddrPort(target)}}}
		for ; s.now < time.Hour; s.now += BusyTick {
			if s.now%time.Second == 0 {
				ask.round++
				set.Handle(s.now, Arrival{From: link.Through(0), At: s.now}, ask.appendTo(nil))
			}
			set.Tick(s.now)
		}
		if probes > most || probes < most/4 {
			t.Errorf("%s got %d probes in an hour", target, probes)
		}
	}
}

func TestChangingOffersOpenFewPorts(t *testing.T) {
	s := newSim(t, 1, Auto, symmetric, portRestricted)
	s.wan.cut = true
	for port := range uint16(20) {
		s.bob.moveTo(netip.AddrPortFrom(s.bob.public.Addr(), 6000+port))
		s.run(30 * time.Second)
	}
	if flows := len(s.alice.flows); flows > punch.MaxOpenings*punch.OpenedPorts+20 {
		t.Errorf("Alice has opened %d ports", flows)
	}
}
