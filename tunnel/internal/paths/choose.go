package paths

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

const (
	// Round trips within this, or within an eighth, are as good as equal.
	rttTolerance = 10 * time.Millisecond
	// Less loss is worth this much more delay, and a duplicate this late is still of use.
	maxDetour = 100 * time.Millisecond
)

// contest is a path that has been better than the primary for a while.
type contest struct {
	challenger *Path
	since      time.Duration
	// decided is set once traffic has first moved.
	decided bool
}

// rank breaks ties. The home network outlasts the internet, a relay is someone's bandwidth, and a member's is dearer.
func (p *Path) rank() int {
	switch addr := p.Addr.Addr(); {
	case p.Kind == link.Member:
		return -1
	case p.IsRelay():
		return 0
	case !addr.IsPrivate() && !addr.IsLinkLocalUnicast():
		return 1
	case addr.Is6():
		return 2
	default:
		return 3 // a housemate is known by its IPv4 address
	}
}

// beats has a band in which neither path beats the other, so that noise moves nothing.
func (p *Path) beats(now time.Duration, other *Path) bool {
	rtt, otherRTT := p.rtt.typical(), other.rtt.typical()
	loss, otherLoss := p.loss.since(now, lossWindow, false), other.loss.since(now, lossWindow, false)
	tolerance := max(rttTolerance, min(rtt, otherRTT)/8)
	switch {
	case loss.clearlyBelow(otherLoss) && rtt <= otherRTT+maxDetour:
		return true
	case otherLoss.clearlyBelow(loss) && otherRTT <= rtt+maxDetour+tolerance:
		return false
	case p.shunned(now) || p.shuns > 0 && loss.rate() > otherLoss.rate()+lossyShare:
		return false
	case p.rank() > other.rank():
		return rtt <= otherRTT+tolerance/2
	default:
		return rtt+tolerance < otherRTT
	}
}

// shunned gives a mildly lossy path no second chance for a while: pings alone
// would soon show a clean spell.
func (p *Path) shunned(now time.Duration) bool {
	return p.shuns > 0 && now-p.shunnedAt < doubled(minShun, p.shuns-1, maxShun)
}

func (p *Path) onProbation(now time.Duration) bool {
	return now-p.failedAt < forgiveAfter && now-p.changedAt < doubled(minProbation, p.failures-1, maxProbation)
}

// best returns the best path that fits, other than the primary, or nil.
func (s *Set) best(now time.Duration, fits func(*Path) bool) (best *Path) {
	for _, p := range *s.all.Load() {
		if p != s.primary && p.up && fits(p) && (best == nil || p.beats(now, best)) {
			best = p
		}
	}
	return best
}

func (s *Set) choose(now time.Duration) {
	if s.primary.up {
		s.holdContest(now)
	} else {
		s.flee(now)
	}
	// Paths of different kinds fail apart, which two direct ones rarely do.
	if s.standby = s.best(now, func(p *Path) bool { return p.Kind != s.primary.Kind }); s.standby == nil {
		s.standby = s.best(now, func(*Path) bool { return true })
	}
}

// flee leaves a dead path for one that has answered since. If none has, the fault
// is at either end, and moving would not help.
func (s *Set) flee(now time.Duration) {
	dead := s.primary
	s.contest.challenger = nil
	refuge := s.best(now, func(p *Path) bool { return p.answeredAt > dead.waitingSince && !p.quiet(now) })
	if refuge == nil {
		if dead.changedAt == now {
			s.search.restart(now) // the member does the same, so this needs no relay
		}
		return
	}
	if now-dead.failedAt >= forgiveAfter {
		dead.failures = 0
	}
	dead.failures, dead.failedAt = dead.failures+1, now
	s.primary, s.contest.decided = refuge, true
	s.search.restart(now)
}

func (s *Set) holdContest(now time.Duration) {
	challenger := s.best(now, func(p *Path) bool {
		// A transfer makes its own delay on the path that it takes, and would on any other.
		fair := !s.inBulk(now) || p.rank() > s.primary.rank()
		return fair && p.proven() && !p.onProbation(now) && p.beats(now, s.primary)
	})
	if challenger != s.contest.challenger {
		s.contest.challenger, s.contest.since = challenger, now
	}
	if challenger != nil && !challenger.quiet(now) && (now-s.contest.since >= leadFor || !s.contest.decided && challenger.Kind == link.Direct) {
		if old := s.primary; challenger.loss.since(now, lossWindow, false).clearlyBelow(old.loss.since(now, lossWindow, false)) {
			old.shuns, old.shunnedAt = old.shuns+1, now
		}
		s.primary, s.contest = challenger, contest{decided: true}
	}
}
