package paths

import (
	"cmp"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

const (
	// We watch two forwarders at most, and so does the member. Each may also be leaving one.
	maxForwarded = 6
	// A forwarder that has been silent for this long makes way for the next.
	forwarderTrial = 5 * time.Second
)

// SetForwarders names the members who say that they reach this one, the most promising first.
func (s *Set) SetForwarders(now time.Duration, numbers []uint8) {
	if slices.Equal(numbers, s.offered) {
		return
	}
	// Traffic need not wait for lost pings to leave one who has gone.
	gone := func(p *Path) bool { return slices.Contains(s.offered, p.Member) && !slices.Contains(numbers, p.Member) }
	if gone(s.primary) {
		s.primary = cmp.Or(s.best(now, func(p *Path) bool { return !gone(p) && !p.quiet(now) }), s.primary)
	}
	s.offered, s.forwarders = numbers, slices.Clone(numbers)
	s.local.config.Wake()
}

// driveForwarders keeps a path through one member in reserve, and through two if there is no direct one.
func (s *Set) driveForwarders(now time.Duration) {
	watched := 2
	if s.IsDirect() {
		watched = 1
	}
	wanted := s.forwarders[:min(watched, len(s.forwarders))]
	for _, number := range wanted {
		if to := link.ThroughMember(number); s.Find(to) == nil {
			s.addForwarded(to)
		}
	}
	for _, p := range s.forwarded {
		place := slices.Index(wanted, p.Member)
		if s.watch(now, p, place >= 0); place >= 0 && !p.up && now-max(p.changedAt, p.punchUntil) >= forwarderTrial && len(s.forwarders) > watched {
			s.forwarders = append(slices.Delete(slices.Clone(s.forwarders), place, place+1), p.Member)
		}
	}
	s.remove(&s.forwarded, func(p *Path) bool { return !p.watched && now-p.askedAt >= forgetAfter })
}

// watch keeps up a path that is wanted or in use, and lets any other be.
func (s *Set) watch(now time.Duration, p *Path, wanted bool) {
	switch {
	case !wanted && p != s.primary:
		p.watched, p.up = false, false
	case !p.watched:
		p.watched, p.punchUntil = true, now+punchFor
	}
}

// addForwarded returns nil if there are too many.
func (s *Set) addForwarded(to link.Endpoint) *Path {
	if len(s.forwarded) == maxForwarded {
		return nil
	}
	return s.add(&s.forwarded, to)
}

// isIdle reports a forwarder, or a second line on the relay, that at most the member uses. If we pinged it too, neither side would ever drop it.
func (p *Path) isIdle() bool {
	return p.use == Unused || !p.watched && (p.Kind == link.Member || p.IsRelay() && (p.onSecond() || p.ToSecond))
}
