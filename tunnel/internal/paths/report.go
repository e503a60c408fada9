package paths

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/quality"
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
	// Redundant is set while packets go more than once.
	Redundant bool
	// OnSecondLine says that traffic takes this PC's second line, and SecondStandsBy that a path on it answers.
	OnSecondLine, SecondStandsBy bool
	// Lost is set when no path answers.
	Lost bool
	// RTT and MTU are 0 while unknown.
	RTT time.Duration
	MTU int
	// Out and In are the line's latest loss. GameOut and GameIn are what is left of it after repairs.
	Out, In, GameOut, GameIn quality.Tally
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
	r, p := s.Way(), s.primary
	report := Report{Endpoint: p.Addr, Relayed: p.IsRelay(), Via: p.Member, Redundant: r.Second != nil || r.Repeats > 0, Lost: !p.up && p.quiet(now)}
	report.OnSecondLine = p.onSecond()
	report.SecondStandsBy = s.best(now, (*Path).onSecond) != nil
	if r.Second != nil && r.Second.up && p.IsRelay() != r.Second.IsRelay() {
		report.Relayed = true
		if p.IsRelay() {
			report.Endpoint = r.Second.Addr
		}
	}
	if p.up {
		report.RTT, report.Out, report.In = max(p.rtt.typical(), 1), p.loss.since(now, lossWindow, true), s.lossIn.since(now, lossWindow, true)
		report.GameOut, report.GameIn = s.gameLoss.since(now, lossWindow, true), s.gameLossIn.since(now, lossWindow, true)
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
	case !s.search.heardOffer || slices.ContainsFunc(s.direct, promising) || now < s.spray.Until:
		return WhySearching
	case slices.ContainsFunc(s.direct, (*Path).proven):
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
