package paths

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	// In bytes a second: 1 Mbit/s to begin with, and never under 128 kbit/s.
	firstBulkRate = 125_000
	leastBulkRate = 16_000
	// A game sends at least every gameGap, for longer than it takes to start a transfer. One that has paused for playingFor is over.
	gameGap, gameProof = 400 * time.Millisecond, time.Second
	playingFor         = 3 * time.Second
	// A queue this long, beyond the path's jitter, means that the line is full.
	fullQueue = 5 * time.Millisecond
	// A cut is deep enough to empty the queue in about this time.
	emptyWithin       = 300 * time.Millisecond
	leastCut, mostCut = 0.04, 0.5
	// The rate then grows by leastGain in each round trip. That doubles with each calm
	// second, so a known limit is neared slowly and a new one found quickly.
	leastGain, mostGain = 0.008, 0.15
	// It grows only while transfers take this much of it.
	inUseShare = 0.6
	// What a frame costs besides its body: the IP, UDP, Game and frame headers.
	frameOverhead = 72
)

// uplink sets one rate for the bulk transfers to all members, at which they make no queue before
// a game's packets. Like cake-autorate, it raises a rate that is in use until the delay grows.
type uplink struct {
	sent  atomic.Int64 // bytes
	limit atomic.Int64 // the rate, or 0 while no game is played

	rate float64
	// marks are the counts at the last ticks, the oldest first.
	marks     [5]mark
	changedAt time.Duration
	// Packets that may be a game's have come from steadyFrom to seenAt. playedAt is when that was last long enough.
	steadyFrom, seenAt, playedAt time.Duration
	// queuedAt is when an answer last showed a queue.
	queuedAt time.Duration
}

type mark struct {
	at   time.Duration
	sent int64
}

// BulkRate returns the bytes a second that bulk transfers may take together, or 0 for any. The packet path calls it.
func (l *Local) BulkRate() int { return int(l.uplink.limit.Load()) }

func (u *uplink) noteGame(now time.Duration) {
	if now-u.seenAt > gameGap {
		u.steadyFrom = now
	}
	if u.seenAt = now; now-u.steadyFrom >= gameProof {
		u.playedAt = now
	}
}

func (u *uplink) paces() bool { return u.limit.Load() != 0 }

func (u *uplink) achieved() float64 {
	first, last := u.marks[0], u.marks[len(u.marks)-1]
	return float64(last.sent-first.sent) / max(last.at-first.at, BusyTick).Seconds()
}

func (u *uplink) tick(now time.Duration) {
	if now-u.marks[len(u.marks)-1].at < BusyTick-tickSlack {
		return
	}
	copy(u.marks[:], u.marks[1:])
	u.marks[len(u.marks)-1] = mark{now, u.sent.Load()}
	if now-u.playedAt < playingFor {
		u.limit.Store(int64(u.rate))
	} else {
		u.rate, u.queuedAt = max(u.achieved(), firstBulkRate), never // where a game that starts will find it
		u.limit.Store(0)
	}
}

// observe takes the answer to a ping that left at a time, on a path with a transfer.
func (u *uplink) observe(now, leftAt time.Duration, delay *delayMeter) {
	// A ping shows what has come of a change only if it left well after it.
	fresh, full := leftAt-u.changedAt >= BusyTick-tickSlack, fullQueue+delay.noise()
	switch gain := min(leastGain*math.Exp2((now-u.queuedAt).Seconds()), mostGain); {
	case !u.paces():
	case delay.queue() > full || delay.latest() > 2*full && gain == mostGain:
		if u.queuedAt = now; fresh && !delay.falling() || gain == mostGain {
			cut := min(leastCut+float64(delay.latest()-delay.noise())/float64(emptyWithin), mostCut)
			u.change(now, max(min(u.rate, u.achieved())*(1-cut), leastBulkRate))
		}
	case fresh && delay.latest() <= full && now-u.queuedAt > BusyTick && u.achieved() >= inUseShare*u.rate:
		u.change(now, u.rate*(1+gain))
	}
}

func (u *uplink) change(now time.Duration, rate float64) {
	u.rate, u.changedAt = rate, now
	u.limit.Store(int64(rate))
}
