// Package quality is the one measure by which paths, and links to a relay, compete.
package quality

import (
	"math"
	"time"
)

// MaxDetour is how much more delay a clearly lower loss is worth.
const MaxDetour = 100 * time.Millisecond

// Tally counts datagrams. Lost can be negative for a moment, when a late one
// makes up for one that was counted earlier.
type Tally struct{ Sent, Lost int64 }

// Add adds another.
func (t *Tally) Add(other Tally) { t.Sent, t.Lost = t.Sent+other.Sent, t.Lost+other.Lost }

// Rate is the share lost.
func (t Tally) Rate() float64 { return min(float64(max(t.Lost, 0))/float64(max(t.Sent, 1)), 1) }

// ClearlyBelow reports whether t's loss is lower than other's by more than luck,
// and by enough to matter. It is the usual test of two proportions.
func (t Tally) ClearlyBelow(other Tally) bool {
	const deviations, worthwhile = 2.5, 0.02
	if t.Sent == 0 || other.Sent == 0 {
		return false
	}
	both := t
	both.Add(other)
	spread := math.Sqrt(both.Rate() * (1 - both.Rate()) * (1/float64(t.Sent) + 1/float64(other.Sent)))
	return other.Rate()-t.Rate() > max(deviations*spread, worthwhile)
}

// Score is how well a way carries packets.
type Score struct {
	Tally
	RTT time.Duration
}

// Cleaner reports whether s loses clearly less than other, at a detour that is worth it.
func (s Score) Cleaner(other Score) bool {
	return s.ClearlyBelow(other.Tally) && s.RTT <= other.RTT+MaxDetour
}
