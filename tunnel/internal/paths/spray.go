package paths

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
)

// However its offers change, a member gets one spray in each sprayGap, after a burst of punch.MaxOpenings.
const sprayGap = 20 * time.Minute

// driveSpray reports whether it needs busy ticks.
func (s *Set) driveSpray(now time.Duration) (busy bool) {
	here, there := s.local.offer, s.search.remote
	i := slices.IndexFunc(there.endpoints, punch.BehindNAT)
	needless := here.hostsRelay || there.hostsRelay || slices.ContainsFunc(s.direct, func(p *Path) bool { return p.up })
	switch {
	case i < 0 || needless || here.symmetric == there.symmetric || !s.maySpray(there.endpoints[i]):
		s.spray = punch.Spray{}
		return false
	case here.symmetric:
		return s.openPorts(now, there.endpoints[i])
	default:
		return s.spray.Probe(now, s.local.config.Router, there.endpoints[i], func(to netip.AddrPort) { s.knock(link.At(to), link.Manner{}) })
	}
}

// maySpray refuses our own router, which may pass probes on to the home's forwarded ports.
func (s *Set) maySpray(target netip.AddrPort) bool {
	isOurs := func(own netip.AddrPort) bool { return own.Addr() == target.Addr() }
	return s.mayGoDirect() && s.worthTrying(target) && !slices.ContainsFunc(s.local.offer.endpoints, isOurs)
}

func (s *Set) openPorts(now time.Duration, target netip.AddrPort) (busy bool) {
	y, config := &s.spray, s.local.config
	switch {
	case now < y.Until:
		return y.Hold(now, config.Router)
	case y.OpenAt == 0 || !s.primary.up:
		y.OpenAt = max(y.OpenAt, now+punchFor) // an ordinary punch goes first
		return false
	case s.sprays.Debt(now) > (punch.MaxOpenings-1)*sprayGap:
		return false
	}
	manner, allowed := y.Open(now, config.Router, config.Random)
	if allowed {
		s.knock(link.At(target), manner)
		s.sprays.Charge(now, sprayGap)
		s.search.restart(now) // its ask tells the member
	}
	return allowed
}

// heardOfPorts follows the member's word that it has opened some.
func (s *Set) heardOfPorts(now time.Duration) {
	if now >= s.spray.Until && !s.local.offer.symmetric && s.sprays.Take(now, sprayGap, punch.MaxOpenings*sprayGap) {
		s.spray.Aim(now, s.local.config.Random)
		s.local.config.Wake()
	}
}

// knock sends a ping that is not waited for. If it arrives, the member pings back.
func (s *Set) knock(to link.Endpoint, manner link.Manner) {
	s.wire.SendAs(to, message{kind: kindPing}.appendTo(s.local.scratch[:0]), manner)
}

// Knock tries an address from which someone has greeted us in the member's name.
func (s *Set) Knock(to link.Endpoint) { s.knock(to, link.Manner{}) }
