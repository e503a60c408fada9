package paths

import (
	"math"
	"time"

	"github.com/ghostlan/ghostlan/internal/meet/punch"
)

// How often Tick must be called.
const (
	BusyTick = punch.Tick
	IdleTick = time.Second
)

const (
	never = time.Duration(math.MinInt64 / 2)
	// A timer that is due this soon runs now, and not a whole tick late.
	tickSlack = BusyTick / 4

	// A path in use is pinged this often, but only twice after a lone packet.
	pingInUse = 100 * time.Millisecond
	// With more than crowd members in use, a path on which the member's traffic keeps coming needs fewer.
	crowd       = 4
	pingInCrowd = time.Second
	// The standby is kept fresh enough to be trusted with duplicates.
	pingStandby = 500 * time.Millisecond
	// Idle paths are pinged for the status, and to hold their NAT mappings, which
	// last 20 s at the least.
	pingIdle      = 2 * time.Second
	pingIdleSpare = 6 * time.Second
	// A candidate is pinged this often for punchFor: ten tries, in case the other
	// side starts late.
	pingPunch = 200 * time.Millisecond
	punchFor  = 2 * time.Second
	// After a knock, the member has this long to open its own NAT.
	holdFor = 500 * time.Millisecond
	// A path that has failed is pinged as if in use for this long, and then as a spare.
	hopeFor = 3 * time.Second

	// A ping is overdue after the round trip, its variation, and this much for busy PCs.
	patienceMargin = 30 * time.Millisecond
	maxPatience    = 1500 * time.Millisecond

	// Traffic that pauses for less than this is still in progress.
	usedFor = 500 * time.Millisecond
	// A transfer's queues have drained after this time.
	bulkFor = 2 * time.Second

	// A path must stay the better one for this long to be chosen.
	leadFor = 2 * time.Second
	// A path that traffic had to flee must stay up for this long before it gets
	// any back. It doubles with each failure, and failures are forgiven in time.
	minProbation = time.Second
	maxProbation = 30 * time.Second
	forgiveAfter = 2 * time.Minute
	// A path that was left for its loss is shunned for this long, and twice as long each time.
	minShun = 30 * time.Second
	maxShun = 8 * time.Minute
	// An outage up to this long is part of a path's loss.
	maxDropout = 2 * time.Second

	// An offer is repeated this often while its round is punching.
	askInterval = 250 * time.Millisecond
	// Without a direct path, rounds are this far apart at first, and at most.
	minRoundGap = 3 * time.Second
	maxRoundGap = time.Minute
	// With one, a better may yet appear.
	settledRoundGap = 5 * time.Minute
	// An address that the member no longer offers or uses is forgotten after this time.
	forgetAfter = 15 * time.Second
	// A member can have us try one new address in each admitGap, after a burst of admitBurst.
	admitGap   = 2 * time.Second
	admitBurst = 32
	// The same goes for punching.
	punchGap   = 15 * time.Second
	punchBurst = 8

	// A path that carries big packets has its size checked this often, and sooner after a loss.
	resizeInterval  = 10 * time.Second
	resizeAfterLoss = 300 * time.Millisecond
)

// doubled returns first doubled n times, up to limit.
func doubled(first time.Duration, n int, limit time.Duration) time.Duration {
	return min(first<<min(n, 16), limit)
}
