package paths

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

// Report describes the way to a member.
type Report struct {
	// Endpoint is the member's address on the direct path in use, if one is.
	Endpoint netip.AddrPort
	// Relayed is set if the relay carries packets or their duplicates.
	Relayed bool
	// Via is the last byte of the address of the member who forwards, or 0.
	Via uint8
	// Redundant is set while small packets go twice.
	Redundant bool
	// Lost is set when no path answers.
	Lost bool
	// RTT and MTU are 0 while unknown. Loss is the share lost of the latest Samples.
	RTT     time.Duration
	MTU     int
	Loss    float64
	Samples int
	// WhyRelayed is one of the Why constants unless the main path is direct.
	WhyRelayed string
}

// Why the main path is not direct.
const (
	WhySearching      = "searching"
	WhyOffHere        = "direct_off_here"
	WhyOffThere       = "direct_off_there"
	WhyRelayIsBetter  = "relay_is_better"
	WhyHostsRelay     = "hosts_relay"
	WhySymmetricBoth  = "symmetric_nats"
	WhySymmetricHere  = "symmetric_nat_here"
	WhySymmetricThere = "symmetric_nat_there"
	WhyNoPublic       = "no_public_address"
	WhyNoAnswer       = "no_answer"
)

// Report returns the state now.
func (s *Set) Report(now time.Duration) Report {
	r, p := s.route.Load(), s.primary
	report := Report{Endpoint: p.Addr, Relayed: p.IsRelay(), Via: p.Member, Redundant: r.second != nil, Lost: !p.up && p.quiet(now)}
	if r.second != nil && r.second.up && p.IsRelay() != r.second.IsRelay() {
		report.Relayed = true
		if p.IsRelay() {
			report.Endpoint = r.second.Addr
		}
	}
	if p.up {
		loss := p.loss.since(now, lossWindow, true)
		report.RTT, report.Loss, report.Samples = max(p.rtt.typical(), 1), loss.rate(), int(loss.sent)
	}
	if p.sizing.known {
		report.MTU = p.Whole()
	}
	if p.Kind != link.Direct {
		report.WhyRelayed = s.whyRelayed(now)
	}
	return report
}

func (s *Set) whyRelayed(now time.Duration) string {
	here, there := s.local.offer, s.search.remote
	isPublic := func(endpoint netip.AddrPort) bool { return localnet.IsPublic(endpoint.Addr()) }
	promising := func(p *Path) bool {
		return p.up && (!p.proven() || p.beats(now, s.primary)) || !p.up && now < p.punchUntil && s.search.rounds <= 1
	}
	switch {
	case !here.direct:
		return WhyOffHere
	case s.search.heardOffer && !there.direct:
		return WhyOffThere
	case !s.search.heardOffer || slices.ContainsFunc(s.direct(), promising) || now < s.spray.Until:
		return WhySearching
	case slices.ContainsFunc(s.direct(), (*Path).proven):
		return WhyRelayIsBetter
	case here.hostsRelay || there.hostsRelay:
		return WhyHostsRelay
	case here.symmetric && there.symmetric:
		return WhySymmetricBoth
	case !slices.ContainsFunc(here.endpoints, isPublic) || !slices.ContainsFunc(there.endpoints, isPublic):
		return WhyNoPublic
	case here.symmetric:
		return WhySymmetricHere
	case there.symmetric:
		return WhySymmetricThere
	default:
		return WhyNoAnswer
	}
}
