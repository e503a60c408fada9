package paths

import (
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

// Redundancy says when a game's packets are protected.
type Redundancy uint8

// The settings.
const (
	Auto Redundancy = iota
	Always
	Off
)

const (
	// A path is lossy while this many frames, and this share, were lost in lossMemory,
	// and for that long again. Reordering can look like one or two.
	lossMemory  = 5 * time.Second
	lossyFrames = 3
	lossyShare  = 0.005
	// Repair on request costs little, so it outlasts the loss by this time, and a quiet spell by quietMemory.
	repairMemory = 30 * time.Second
	quietMemory  = time.Second

	// Bytes a second for the repeats and duplicates to all members: 1 and 8 Mbit/s.
	autoBudget   = 125_000
	alwaysBudget = 1_000_000
	budgetBurst  = 500 * time.Millisecond
	// One packet may take this part of what is left, so that a tight budget thins out evenly.
	budgetShares = 8
)

// Way says how packets go to a member now.
type Way struct {
	// First carries them, and Second, if not nil, their duplicates.
	First, Second *Path
	// Repair is set while a game's packets are kept until they are acknowledged. Repeats
	// of them may then go along with a new one, and each may be sent again Retries times on request.
	Repair           bool
	Repeats, Retries int

	hop *Path
}

// Way is for the packet path. The result must not be changed.
func (s *Set) Way() *Way { return s.way.Load() }

func (s *Set) publish(now time.Duration) {
	next := Way{First: s.primary, hop: s.primary}
	if s.primary.Kind != link.Direct {
		next.hop = s.best(now, func(p *Path) bool { return p.Kind == link.Direct && !p.metered })
	}
	if mode := s.local.config.Redundancy; mode != Off {
		next.Repair, next.Repeats, next.Retries = mode == Always || now < s.repairUntil, repeatsAt[s.governor.level], s.governor.retries()
		if mode == Always || !s.governor.sparing() {
			next.Second = s.pathForDuplicates(now)
		}
	}
	if next != *s.way.Load() {
		s.way.Store(new(next))
	}
}

// overloaded leaves out a stall, whose queue is falling by the time that it is seen.
func (s *Set) overloaded() bool {
	delay := &s.primary.delay
	return delay.queue() > overloadQueue+delay.noise() && (!delay.falling() || s.governor.queued)
}

func (s *Set) driveRepair(now time.Duration) {
	if loss := s.primary.loss.since(now, lossMemory, true); loss.Lost >= lossyFrames && loss.Rate() >= lossyShare {
		s.lossyUntil, s.repairUntil = now+lossMemory, now+repairMemory
	} else if s.primary.quiet(now) {
		s.repairUntil = max(s.repairUntil, now+quietMemory)
	}
	wanted := now < s.lossyUntil || s.local.config.Redundancy == Always && s.standby == nil
	s.governor.tick(now, wanted, s.overloaded())
}

// pathForDuplicates never returns the primary, where one fault would take both.
func (s *Set) pathForDuplicates(now time.Duration) *Path {
	switch quiet := s.primary.quiet(now); {
	case s.standby != nil && (quiet || s.local.config.Redundancy == Always):
		return s.standby
	case quiet && !s.primary.IsRelay() && s.local.config.Relays > 0:
		return s.bestRelay(now) // even unproven, it is the better bet
	default:
		return nil
	}
}

// budget bounds the repeats and duplicates to all members together.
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

// Allowance returns how many bytes of repeats may go with one packet. The packet path calls it, Spend and MayDuplicate.
func (l *Local) Allowance() int { return int(l.budget.credit.Load() / budgetShares) }

// Spend charges bytes of repeats.
func (l *Local) Spend(bytes int) { l.budget.credit.Add(-int64(bytes)) }

// MayDuplicate charges the duplicate of a body, unless the budget has run out.
func (l *Local) MayDuplicate(path *Path, size int) bool {
	if l.budget.credit.Load() <= 0 {
		l.budget.refused.Add(1)
		return false
	}
	if path.IsRelay() && l.RelayPads.Load() {
		size = MaxRelayWhole
	}
	l.Spend(Cost(size))
	return true
}

// TakeOverBudget counts the duplicates that were left out since the last call. Any goroutine may call it.
func (l *Local) TakeOverBudget() uint64 { return l.budget.refused.Swap(0) }
