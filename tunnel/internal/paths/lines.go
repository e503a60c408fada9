package paths

import (
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

// SecondLine is another way out of this PC than the system's choice. Its endpoints have the Socket link.SecondLine.
type SecondLine struct {
	// Present says that there is one, and OnRelay that the relays take it too.
	Present, OnRelay bool
	// Metered says that its bytes cost money.
	Metered bool
}

// sockets returns those that try a member's address.
func (l *Local) sockets() []uint8 {
	if l.second.Present {
		return []uint8{0, link.SecondLine}
	}
	return []uint8{0}
}

func (p *Path) onSecond() bool { return p.Socket == link.SecondLine }

// onSpare reports a socket that was opened for this member alone.
func (p *Path) onSpare() bool { return p.Socket != 0 && !p.onSecond() }

// lineFlags describe our end of a path.
func (s *Set) lineFlags(p *Path) byte {
	return flagIf(p.onSecond(), flagSecondLine) | flagIf(p.onSecond() && s.local.second.Metered, flagMetered)
}

// noteLines takes the flags of the member's end.
func (s *Set) noteLines(p *Path, theirs byte) {
	p.farSecond, p.metered = theirs&flagSecondLine != 0, (theirs|s.lineFlags(p))&flagMetered != 0
}

// apart scores how unlikely two paths are to fail together. Paths of different kinds fail apart, which two direct ones rarely do.
func (p *Path) apart(other *Path) int {
	return int(flagIf(p.onSecond() != other.onSecond(), 2) + flagIf(p.farSecond != other.farSecond, 2) + flagIf(p.Kind != other.Kind, 1))
}

// driveLines keeps a path through each relay for each pair of lines that it takes.
func (s *Set) driveLines(now time.Duration) {
	if !s.local.second.OnRelay && !s.search.remote.secondOnRelay && len(s.relayed) == len(s.Relays()) {
		return
	}
	for _, first := range s.Relays() {
		for _, to := range [...]link.Endpoint{{Socket: link.SecondLine}, {ToSecond: true}, {Socket: link.SecondLine, ToSecond: true}} {
			to.Kind, to.Relay = link.Relayed, first.Relay
			wanted := first.use != Unused && (to.Socket == 0 || s.local.second.OnRelay) && (!to.ToSecond || s.search.remote.secondOnRelay)
			p := s.Find(to)
			if p == nil && wanted {
				p = s.addRelayed(to)
			}
			if p != nil {
				s.watch(now, p, wanted)
			}
		}
	}
}

func (s *Set) addRelayed(to link.Endpoint) *Path {
	if int(to.Relay) >= s.local.config.Relays {
		return nil
	}
	return s.add(&s.relayed, to)
}

// mayMeter reports whether every path that costs nothing has failed.
func (s *Set) mayMeter(now time.Duration) bool {
	return !slices.ContainsFunc(*s.all.Load(), func(p *Path) bool { return p.up && !p.metered && !p.quiet(now) })
}
