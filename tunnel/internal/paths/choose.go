package paths

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/quality"
)

// Round trips within this, or within an eighth, are as good as equal.
const rttTolerance = 10 * time.Millisecond

// contest is a path that has been better than the primary for a while.
type contest struct {
	challenger *Path
	since      time.Duration
	// decided is set once traffic has first moved.
	decided bool
}

// rank breaks ties, in favour of the line that the system has chosen.
func (p *Path) rank() int {
	return 4*p.kindRank() - int(flagIf(p.onSecond(), 1)+flagIf(p.farSecond, 1))
}

func (p *Path) score(now time.Duration) quality.Score {
	return quality.Score{Tally: p.loss.since(now, lossWindow, false), RTT: p.rtt.typical()}
}

// The home network outlasts the internet, a relay is someone's bandwidth, and a member's is dearer.
func (p *Path) kindRank() int {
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
	ours, theirs := p.score(now), other.score(now)
	tolerance := max(rttTolerance, min(ours.RTT, theirs.RTT)/8)
	switch {
	case p.metered != other.metered:
		return other.metered
	case p.use != other.use:
		return p.use < other.use
	case ours.Cleaner(theirs):
		return true
	case theirs.ClearlyBelow(ours.Tally) && theirs.RTT <= ours.RTT+quality.MaxDetour+tolerance:
		return false
	case p.shunned(now) || p.shuns > 0 && ours.Rate() > theirs.Rate()+lossyShare:
		return false
	case p.rank() > other.rank():
		return ours.RTT <= theirs.RTT+tolerance/2
	default:
		return ours.RTT+tolerance < theirs.RTT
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
	// The standby shares least with the primary. Of two such, one that is quiet along with it is the worse.
	worth := func(p *Path) int { return p.apart(s.primary) + int(flagIf(!s.primary.quiet(now) || !p.quiet(now), 8)) }
	most := 0
	for _, p := range *s.all.Load() {
		if p != s.primary && p.up && !p.metered {
			most = max(most, worth(p))
		}
	}
	s.standby = s.best(now, func(p *Path) bool { return !p.metered && worth(p) == most })
}

// flee leaves a dead path for one that has answered since. If none has, the fault
// is at either end, and moving would not help.
func (s *Set) flee(now time.Duration) {
	dead := s.primary
	s.contest.challenger = nil
	refuge := s.best(now, func(p *Path) bool {
		return p.answeredAt > dead.waitingSince && !p.quiet(now) && (!p.metered || s.mayMeter(now))
	})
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
		fair := !s.inBulk(now) || p.rank() > s.primary.rank() || s.primary.metered || s.primary.use != Used
		return fair && p.proven() && (!p.onProbation(now) || s.primary.use != Used) && p.beats(now, s.primary)
	})
	if challenger != s.contest.challenger {
		s.contest.challenger, s.contest.since = challenger, now
	}
	if challenger != nil && !challenger.quiet(now) && (now-s.contest.since >= leadFor || s.primary.use != Used || !s.contest.decided && challenger.Kind == link.Direct) {
		if old := s.primary; challenger.score(now).ClearlyBelow(old.score(now).Tally) {
			old.shuns, old.shunnedAt = old.shuns+1, now
		}
		s.primary, s.contest = challenger, contest{decided: true}
	}
}
