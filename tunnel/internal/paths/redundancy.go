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
	// Auto copies while this many frames, and this share, were lost in lossMemory,
	// and for that long again. Reordering can look like one or two.
	lossMemory  = 5 * time.Second
	lossyFrames = 3
	lossyShare  = 0.005
	// It copies for this long after a path has been quiet.
	quietMemory = time.Second

	// Bytes a second for the copies to all members: 1 and 8 Mbit/s.
	autoBudget   = 125_000
	alwaysBudget = 1_000_000
	budgetBurst  = 250 * time.Millisecond
	// What a copy costs besides its body: the IP, UDP, Game and frame headers.
	copyOverhead = 72

	// A line is strained when most answers are queueDelay late, or it loses this
	// share twice running. Once is within the luck of a merely lossy line.
	strainedLoss = 0.10
	queueDelay   = 50 * time.Millisecond
	watchFor     = 3 * time.Second
	// Copies then pause, for queues to drain and for the line to be measured without them.
	drainFor = 500 * time.Millisecond
	trialFor = 1500 * time.Millisecond
	// The verdict stands for this long, and longer each time that it is repeated.
	minVerdict = 30 * time.Second
	maxVerdict = 4 * time.Minute
)

// pathForCopies returns nil when there are to be none.
func (s *Set) pathForCopies(now time.Duration) *Path {
	mode, quiet := s.local.config.Redundancy, s.primary.quiet(now)
	if loss := s.primary.loss.since(now, lossMemory, true); loss.lost >= lossyFrames && loss.rate() >= lossyShare {
		s.copyUntil = now + lossMemory
	} else if quiet {
		s.copyUntil = max(s.copyUntil, now+quietMemory)
	}
	switch {
	case mode == Off:
		return nil
	case s.standby != nil && (quiet || mode == Always):
		return s.standby
	case quiet && s.primary != s.relay:
		return s.relay // even unproven, it is the better bet
	case mode == Auto && (now >= s.copyUntil || !s.primary.up || !s.local.governor.allows()):
		return nil
	case s.standby != nil && s.standby.rtt.typical() <= s.primary.rtt.typical()+maxDetour &&
		!s.primary.loss.since(now, lossWindow, true).clearlyBelow(s.standby.loss.since(now, lossWindow, true)):
		return s.standby
	default:
		return s.primary
	}
}

type phase uint8

const (
	watching phase = iota
	draining
	onTrial
	resting
)

// governor keeps the copies to all members within a budget, and finds out by
// experiment whether they overload this PC's line, which they all share.
type governor struct {
	credit     atomic.Int64 // bytes
	overBudget atomic.Uint64
	rate       int64
	refilledAt time.Duration

	phase phase
	until time.Duration
	// seen is the phase so far, and watched the last one with copies.
	seen, watched strain
	// guilty is the last verdict, given so many times in a row.
	guilty    bool
	verdicts  int
	verdictAt time.Duration
}

type strain struct {
	tally
	answers, late int
}

func (s strain) queued() bool { return s.late*2 > s.answers }

func (g *governor) init(mode Redundancy) {
	if g.rate = autoBudget; mode == Always {
		g.rate = alwaysBudget
	}
	g.verdictAt, g.refilledAt = never, -budgetBurst
}

func (g *governor) spend(size int) bool {
	if g.credit.Load() <= 0 {
		g.overBudget.Add(1)
		return false
	}
	g.credit.Add(-int64(size + copyOverhead))
	return true
}

// TakeOverBudget counts the copies that were left out since the last call. Any goroutine may call it.
func (l *Local) TakeOverBudget() uint64 { return l.governor.overBudget.Swap(0) }

func (g *governor) allows() bool { return g.phase == watching }

// observe takes an answer from a path that wants copies.
func (g *governor) observe(counted tally, late bool) {
	g.seen.add(counted)
	if g.seen.answers++; late {
		g.seen.late++
	}
}

func (g *governor) tick(now time.Duration) {
	earned := func(d time.Duration) int64 { return g.rate * int64(min(d, budgetBurst)) / int64(time.Second) }
	g.credit.Add(min(earned(now-g.refilledAt), earned(budgetBurst)-g.credit.Load()))
	if g.refilledAt = now; now < g.until {
		return
	}
	seen := g.seen
	g.seen = strain{}
	switch g.phase {
	case watching:
		g.watch(now, seen)
	case draining:
		g.phase, g.until = onTrial, now+trialFor
	case onTrial:
		g.decide(now, seen)
	case resting:
		g.phase, g.until, g.watched = watching, now+watchFor, strain{}
	}
}

func (g *governor) watch(now time.Duration, seen strain) {
	const leastAnswers = 10
	strained := seen.queued() || min(seen.rate(), g.watched.rate()) >= strainedLoss
	g.watched, g.until = seen, now+watchFor
	if strained && seen.answers >= leastAnswers && now-g.verdictAt >= g.verdictLasts() {
		g.phase, g.until = draining, now+drainFor
	}
}

func (g *governor) verdictLasts() time.Duration {
	return doubled(minVerdict, max(g.verdicts-1, 0), maxVerdict)
}

func (g *governor) decide(now time.Duration, without strain) {
	lessLoss := without.clearlyBelow(g.watched.tally) && without.rate() < g.watched.rate()/2
	guilty := lessLoss || g.watched.queued() && without.late*4 < without.answers
	if guilty != g.guilty || now-g.verdictAt > 2*maxVerdict {
		g.verdicts = 0
	}
	g.guilty, g.verdicts, g.verdictAt = guilty, g.verdicts+1, now
	if g.phase, g.until = watching, now+watchFor; guilty {
		g.phase, g.until = resting, now+g.verdictLasts()
	}
}
