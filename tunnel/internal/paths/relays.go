package paths

import (
	"cmp"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

// RelayUse says what one of this PC's relays is good for, towards a member.
type RelayUse uint8

// The uses.
const (
	Used RelayUse = iota
	// Retiring carries traffic only while nothing else does.
	Retiring
	// Unused is not even pinged.
	Unused
)

// SetRelay takes effect at the next Tick.
func (s *Set) SetRelay(now time.Duration, relay int, use RelayUse) {
	for _, p := range s.relayed {
		if int(p.Relay) == relay && p.use != use {
			p.use, p.up, p.punchUntil = use, p.up && use != Unused, now+punchFor
		}
	}
}

// ReplaceRelay forgets all that is known of a relay, whose place another takes.
func (s *Set) ReplaceRelay(now time.Duration, relay int) {
	for i, old := range s.relayed {
		if int(old.Relay) == relay {
			s.relayed[i] = newPath(old.Endpoint)
			if s.primary == old {
				s.primary = cmp.Or(s.best(now, func(p *Path) bool { return p.Kind != link.Relayed || p.Relay != old.Relay }), s.relayed[i])
			}
		}
	}
	s.standby, s.contest.challenger = nil, nil
	s.list()
	s.publish(now)
}

// Relays returns the paths through relays, between the two first lines.
func (s *Set) Relays() []*Path { return s.relayed[:s.local.config.Relays] }

// bestRelay returns the first in use if none answers.
func (s *Set) bestRelay(now time.Duration) *Path {
	if s.local.config.Relays == 0 {
		return s.nowhere
	}
	best := s.Relays()[0]
	for _, p := range s.Relays()[1:] {
		if p.up && (!best.up || p.beats(now, best)) || !best.up && p.use < best.use {
			best = p
		}
	}
	return best
}
