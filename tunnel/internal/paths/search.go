package paths

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// There is room for every offered address from both lines, and some that only a NAT knows.
const maxDirectPaths = 3 * MaxEndpoints

// search is the hunt for direct paths. It goes in rounds: one side asks with its
// offer, the other answers with its own, and both ping what they were offered at
// the same time, which opens the NATs in between.
type search struct {
	remote      offer
	heardOffer  bool
	remoteRound uint32

	round uint32
	// rounds counts those since the last news.
	rounds  int
	roundAt time.Duration
	asking  bool
	askAt   time.Duration
	// stagger varies who asks first. Some routers let a punch through only if their side does.
	stagger float64

	punchUntil      time.Duration
	admits, punches pace.Meter
}

func (h *search) restart(now time.Duration) { h.rounds, h.roundAt = 0, now }

// Offer is how this PC can be reached without a relay.
type Offer struct {
	// Addresses come best first. Those after MaxEndpoints are left out.
	Addresses []netip.AddrPort
	// SymmetricNAT says that the router seems to use another port for each destination.
	SymmetricNAT bool
	// HostsRelay says that the relay runs on this PC.
	HostsRelay bool
	SecondLine SecondLine
}

// SetOffer reports whether anything has changed, and so whether each Set needs Reoffer.
func (l *Local) SetOffer(own Offer) (changed bool) {
	if !l.config.Direct {
		own = Offer{SecondLine: own.SecondLine}
	}
	next := offer{direct: l.config.Direct, symmetric: own.SymmetricNAT, hostsRelay: own.HostsRelay, secondOnRelay: own.SecondLine.OnRelay}
	for _, addr := range own.Addresses {
		if Usable(addr) && len(next.endpoints) < MaxEndpoints {
			next.endpoints = append(next.endpoints, addr)
		}
	}
	changed = !next.equal(l.offer) || l.second != own.SecondLine
	l.offer, l.second = next, own.SecondLine
	return changed
}

// Reoffer starts a round at the next Tick.
func (s *Set) Reoffer(now time.Duration) {
	s.search.restart(now)
	s.forgive()
	s.local.config.Wake()
}

// forgive ends every probation: an address has changed, which explains any failure.
func (s *Set) forgive() {
	s.spray.OpenAt, s.spray.Openings = 0, 0
	for _, p := range *s.all.Load() {
		p.failedAt, p.shuns = never, 0
	}
}

// Usable reports whether a direct path may have this address. One inside the
// room would lead through our own adapter.
func Usable(endpoint netip.AddrPort) bool {
	addr := endpoint.Addr()
	return endpoint.Port() != 0 && !subnet.Holds(addr) && (addr.IsGlobalUnicast() || addr.Is4() && addr.IsLinkLocalUnicast())
}

// worthTrying keeps a member from aiming our pings at a home's services, or at all of its devices.
func (s *Set) worthTrying(endpoint netip.AddrPort) bool {
	addr := endpoint.Addr()
	broadcast := addr.Is4() && (addr.IsPrivate() || addr.IsLinkLocalUnicast()) && addr.As4()[3] == 255
	return endpoint.Port() >= punch.FirstPort && !broadcast && !slices.Contains(s.local.offer.endpoints, endpoint)
}

func (s *Set) mayGoDirect() bool {
	return s.local.config.Direct && (s.search.remote.direct || !s.search.heardOffer)
}

// admit adds a path, or returns nil.
func (s *Set) admit(now time.Duration, to link.Endpoint) *Path {
	switch {
	case to.Kind == link.Member:
		return s.addForwarded(to)
	case to.IsRelay():
		return s.addRelayed(to)
	case !s.mayGoDirect() || !Usable(to.Addr) || !s.worthTrying(to.Addr):
		return nil
	default:
		return s.addDirect(now, to)
	}
}

func (s *Set) addDirect(now time.Duration, to link.Endpoint) *Path {
	if len(s.direct) == maxDirectPaths {
		if s.remove(&s.direct, s.isSpare); len(s.direct) == maxDirectPaths {
			return nil
		}
	}
	if !s.search.admits.Take(now, admitGap, admitBurst*admitGap) {
		return nil
	}
	s.local.config.Router.CountFlow(now)
	return s.add(&s.direct, to)
}

func (s *Set) isSpare(p *Path) bool {
	return !p.up && p != s.primary && (!slices.Contains(s.local.sockets(), p.Socket) || !slices.Contains(s.search.remote.endpoints, p.Addr))
}

// punch pings what the member has offered. Until the member's NAT is known to be
// open, a new path gets only a knock that opens ours.
func (s *Set) punch(now time.Duration, theirsIsOpen bool) {
	h := &s.search
	if now >= h.punchUntil-punchFor/2 {
		if !h.punches.Take(now, punchGap, punchBurst*punchGap) {
			return
		}
		h.punchUntil = now + punchFor
	}
	for _, socket := range s.local.sockets() {
		for _, addr := range h.remote.endpoints {
			if socket == 0 || addr.Addr().Is4() {
				s.punchAt(now, link.Endpoint{Kind: link.Direct, Addr: addr, Socket: socket}, theirsIsOpen)
			}
		}
	}
	s.local.config.Wake()
}

func (s *Set) punchAt(now time.Duration, to link.Endpoint, theirsIsOpen bool) {
	p := s.Find(to)
	if p == nil {
		if p = s.admit(now, to); p == nil {
			return
		}
	}
	if theirsIsOpen {
		p.heldUntil = 0
	} else if p.changedAt == never && now >= p.punchUntil && punch.BehindNAT(to.Addr) {
		s.knock(to, punch.Knock)
		p.heldUntil = now + holdFor
	}
	p.punchUntil = s.search.punchUntil
	s.drivePings(now, p)
}

// driveSearch reports whether it needs busy ticks.
func (s *Set) driveSearch(now time.Duration) (busy bool) {
	h := &s.search
	s.remove(&s.direct, func(p *Path) bool {
		return s.isSpare(p) && now-max(p.askedAt, p.changedAt, p.punchUntil) >= forgetAfter
	})
	if now >= s.nextRound() {
		h.round, h.rounds, h.roundAt = uint32(s.local.token()), h.rounds+1, now
		h.asking, h.askAt = true, now
		for _, relay := range s.Relays() {
			relay.punchUntil = now + punchFor
		}
		s.punch(now, false)
	}
	h.asking = h.asking && now < h.roundAt+punchFor
	if h.asking && now >= h.askAt {
		h.askAt = now + askInterval
		s.sendOffer(now, kindAsk, h.round)
	}
	return h.asking
}

func (s *Set) nextRound() time.Duration {
	switch h := &s.search; {
	case h.rounds == 0:
		return h.roundAt
	case h.asking || !h.heardOffer:
	case !s.mayGoDirect(), slices.ContainsFunc(s.direct, (*Path).proven):
		return h.roundAt + settledRoundGap
	}
	gap := doubled(minRoundGap, s.search.rounds-1, maxRoundGap)
	return s.search.roundAt + gap - time.Duration(s.search.stagger*float64(gap)/4)
}

func (s *Set) sendOffer(now time.Duration, kind byte, round uint32) {
	m := message{kind: kind, round: round, offer: s.local.offer, portsOpen: s.local.offer.symmetric && now < s.spray.Until}
	for _, relay := range s.Relays() {
		if relay.use != Unused {
			s.send(relay, m)
		}
	}
	if !slices.Contains(s.Relays(), s.primary) {
		s.send(s.primary, m)
	}
}

func (s *Set) handleOffer(now time.Duration, m message) {
	h := &s.search
	if m.kind == kindAsk {
		s.sendOffer(now, kindAnswer, m.round)
		if h.heardOffer && m.round == h.remoteRound {
			return
		}
		h.remoteRound = m.round
	} else {
		if !h.asking || m.round != h.round {
			return
		}
		h.asking = false
	}
	if h.heardOffer && !m.offer.equal(h.remote) {
		h.rounds = min(h.rounds, 1)
		s.forgive()
	}
	if h.remote, h.heardOffer = m.offer, true; h.rounds > 0 {
		h.roundAt, h.stagger = now, s.local.config.Random.Float64() // one round serves both sides
	}
	if m.portsOpen {
		s.heardOfPorts(now)
	}
	if s.mayGoDirect() {
		s.punch(now, m.kind == kindAnswer)
		return
	}
	unwanted := func(p *Path) bool { return p.Kind == link.Direct && !p.met }
	if s.standby, s.contest = nil, (contest{}); unwanted(s.primary) {
		s.primary = s.bestRelay(now)
	}
	s.remove(&s.direct, unwanted)
	s.publish(now)
}
