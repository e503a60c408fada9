package paths

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/link/quality"
)

// The most that a Way allows.
const (
	MaxRepeats = 16
	MaxRetries = 3
)

// repeatsAt gives the repeats for each of a governor's levels.
var repeatsAt = [...]int{0, 1, 2, 4, MaxRepeats}

const (
	topLevel = len(repeatsAt) - 1
	// A level has shown its queue by the time that the next is due.
	levelFor = 500 * time.Millisecond
	// A queue this long, beyond the path's jitter, is an overload.
	overloadQueue = 25 * time.Millisecond
	// A level that has overloaded the line is barred for this long, and longer each time.
	minBar = 15 * time.Second
	maxBar = 4 * time.Minute

	// A line that drops what it cannot carry shows no queue. So one that loses this share
	// twice running is put on trial. Once is within the luck of a merely lossy line.
	strainedLoss = 0.10
	// This much needs no second look.
	chokedLoss = 0.35
	watchFor   = 3 * time.Second
	// Repeats then pause, for their last losses to be counted and for the line to be measured without them.
	drainFor = 500 * time.Millisecond
	trialFor = 1500 * time.Millisecond
	// An acquittal stands for this long.
	acquittedFor = time.Minute
)

type phase uint8

const (
	watching phase = iota
	draining
	onTrial
)

// governor finds how many repeats the line to a member can take.
type governor struct {
	level     int
	changedAt time.Duration
	// The top barred levels come back one by one from barredUntil on, after so many overloads.
	barred, overloads int
	barredUntil       time.Duration
	// queued says that the line is full now.
	queued bool

	phase          phase
	until, trialAt time.Duration
	// seen is the phase so far, and watched the last one with repeats.
	seen, watched quality.Tally
}

func (g *governor) tick(now time.Duration, wanted, queued bool) {
	g.driveTrial(now)
	g.queued = queued
	switch {
	case queued && g.level > 0:
		g.bar(now, g.level-1)
		fallthrough
	case queued || !wanted || g.phase != watching:
		g.level = 0
	case (g.level == 0 || now-g.changedAt >= levelFor) && g.level < topLevel-g.barred:
		g.level, g.changedAt = g.level+1, now
	}
	if g.barred > 0 && now >= g.barredUntil {
		g.barred, g.barredUntil = g.barred-1, now+2*watchFor
	}
}

// sparing is set while a loss may be the sign of a full line, so that more frames would only feed it.
func (g *governor) sparing() bool { return g.barred == topLevel || g.phase != watching }

func (g *governor) retries() int {
	switch {
	case g.queued:
		return 0
	case g.sparing():
		return 1
	default:
		return MaxRetries
	}
}

func (g *governor) bar(now time.Duration, ceiling int) {
	if now-g.barredUntil > maxBar {
		g.overloads = 0
	}
	g.barred, g.barredUntil, g.overloads = topLevel-ceiling, now+doubled(minBar, g.overloads, maxBar), g.overloads+1
}

func (g *governor) driveTrial(now time.Duration) {
	if now < g.until {
		return
	}
	// All members' trials keep in step, since the overloaded line may be this PC's own.
	seen := g.seen
	g.seen, g.until = quality.Tally{}, now.Truncate(watchFor)+watchFor
	switch g.phase {
	case watching:
		if g.level > 0 && (min(seen.Rate(), g.watched.Rate()) >= strainedLoss || seen.Rate() >= chokedLoss) && now >= g.trialAt {
			g.phase, g.until = draining, now+drainFor
		}
		g.watched = seen
	case draining:
		g.phase, g.until = onTrial, now+trialFor
	case onTrial:
		if seen.ClearlyBelow(g.watched) && seen.Rate() < g.watched.Rate()/2 {
			g.bar(now, 0)
		} else {
			g.trialAt = now + acquittedFor
		}
		g.phase, g.watched = watching, quality.Tally{}
	}
}
