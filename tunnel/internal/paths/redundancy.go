package paths

import (
	"sync/atomic"
	"time"
)

// Redundancy says when small packets go twice.
type Redundancy uint8

// The settings.
const (
	Auto Redundancy = iota
	Always
	Off
)

const (
	// Auto duplicates while this many frames, and this share, were lost in lossMemory,
	// and for that long again. Reordering can look like one or two.
	lossMemory  = 5 * time.Second
	lossyFrames = 3
	lossyShare  = 0.005
	// It duplicates for this long after a path has been quiet.
	quietMemory = time.Second

	// Bytes a second for the duplicates to all members: 1 and 8 Mbit/s.
	autoBudget   = 125_000
	alwaysBudget = 1_000_000
	budgetBurst  = 250 * time.Millisecond
	// What a duplicate costs besides its body: the IP, UDP, Game and frame headers.
	duplicateOverhead = 72
)

// pathForDuplicates returns nil when there are to be none.
func (s *Set) pathForDuplicates(now time.Duration) *Path {
	mode, quiet := s.local.config.Redundancy, s.primary.quiet(now)
	if loss := s.primary.loss.since(now, lossMemory, true); loss.lost >= lossyFrames && loss.rate() >= lossyShare {
		s.duplicateUntil = now + lossMemory
	} else if quiet {
		s.duplicateUntil = max(s.duplicateUntil, now+quietMemory)
	}
	switch {
	case mode == Off:
		return nil
	case s.standby != nil && (quiet || mode == Always):
		return s.standby
	case quiet && !s.primary.IsRelay() && s.local.config.Relays > 0:
		return s.bestRelay(now) // even unproven, it is the better bet
	case mode == Auto && (now >= s.duplicateUntil || !s.primary.up || !s.governor.allows()):
		return nil
	case s.standby != nil && s.standby.rtt.typical() <= s.primary.rtt.typical()+maxDetour &&
		!s.primary.loss.since(now, lossWindow, true).clearlyBelow(s.standby.loss.since(now, lossWindow, true)):
		return s.standby
	default:
		return s.primary
	}
}

// budget bounds the duplicates to all members together.
type budget struct {
	credit     atomic.Int64 // bytes
	refused    atomic.Uint64
	rate       int64
	refilledAt time.Duration
}

func (b *budget) init(mode Redundancy) {
	if b.rate, b.refilledAt = autoBudget, -budgetBurst; mode == Always {
		b.rate = alwaysBudget
	}
}

func (b *budget) refill(now time.Duration) {
	earned := func(d time.Duration) int64 { return b.rate * int64(min(d, budgetBurst)) / int64(time.Second) }
	b.credit.Add(min(earned(now-b.refilledAt), earned(budgetBurst)-b.credit.Load()))
	b.refilledAt = now
}

func (b *budget) spend(bytes int) bool {
	if b.credit.Load() <= 0 {
		b.refused.Add(1)
		return false
	}
	b.credit.Add(-int64(bytes))
	return true
}

func (l *Local) costOfDuplicate(path *Path, size int) int {
	if path.IsRelay() && l.RelayPads.Load() {
		size = MaxRelayWhole
	}
	return size + duplicateOverhead
}

// TakeOverBudget counts the duplicates that were left out since the last call. Any goroutine may call it.
func (l *Local) TakeOverBudget() uint64 { return l.budget.refused.Swap(0) }
