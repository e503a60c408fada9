package paths

import (
	"math"
	"slices"
	"time"
)

// rttMeter keeps a path's round trips.
type rttMeter struct {
	recent [7]time.Duration
	count  int
	// smoothed and variation are those of RFC 6298.
	smoothed, variation, least time.Duration
}

func (m *rttMeter) add(sample time.Duration) {
	if m.count == 0 {
		m.smoothed, m.variation, m.least = sample, sample/2, sample
	}
	// One answer that sat out a stall must not blunt the next failover.
	bounded := min(sample, 2*m.patience())
	m.variation += ((m.smoothed - bounded).Abs() - m.variation) / 4
	m.smoothed += (bounded - m.smoothed) / 8
	m.least = min(m.least, sample)
	m.recent[m.count%len(m.recent)] = sample
	m.count++
}

// typical is the median of the latest samples, which a spike does not move.
func (m *rttMeter) typical() time.Duration {
	sorted := m.recent
	n := min(m.count, len(sorted))
	slices.Sort(sorted[:n])
	return sorted[max(n-1, 0)/2]
}

// patience is how long an answer may take.
func (m *rttMeter) patience() time.Duration {
	if m.count == 0 {
		return maxPatience
	}
	return min(m.smoothed+4*m.variation+patienceMargin, maxPatience)
}

// lossWindow holds enough of a game's packets to tell 5% from nothing with pings alone.
const lossWindow = 20 * time.Second

// tally counts frames. lost can be negative for a moment, when a late frame
// makes up for one that was counted earlier.
type tally struct{ sent, lost int64 }

func (t *tally) add(other tally) { t.sent, t.lost = t.sent+other.sent, t.lost+other.lost }

func (t tally) rate() float64 { return min(float64(max(t.lost, 0))/float64(max(t.sent, 1)), 1) }

// clearlyBelow reports whether t's loss is lower than other's by more than luck,
// and by enough to matter. It is the usual test of two proportions.
func (t tally) clearlyBelow(other tally) bool {
	const deviations, worthwhile = 2.5, 0.02
	if t.sent == 0 || other.sent == 0 {
		return false
	}
	both := t
	both.add(other)
	spread := math.Sqrt(both.rate() * (1 - both.rate()) * (1/float64(t.sent) + 1/float64(other.sent)))
	return other.rate()-t.rate() > max(deviations*spread, worthwhile)
}

// lossMeter compares, at each answered ping, the frames sent on a path with those
// that the member has counted. So every game packet is a sample.
type lossMeter struct {
	counting       bool
	sent, received uint32
	// missing is the running difference, and settled the part that two answers agree on.
	missing, settled int64
	seconds          [lossWindow / time.Second]lossSecond
}

type lossSecond struct {
	tally
	start time.Duration
	// excused marks loss that says little of the path: a transfer's own, or an outage's.
	excused bool
}

func (m *lossMeter) forgetCounts() { m.counting = false }

// add takes the two counts, and returns what they add.
func (m *lossMeter) add(now time.Duration, sent, received uint32, excused bool) (added tally) {
	// No more frames than this overtake a ping. Beyond it, the member has begun to count anew.
	const maxOvertaking = 256
	newlySent, newlyReceived := int64(sent-m.sent), int64(received-m.received)
	counting := m.counting && newlyReceived <= newlySent+maxOvertaking
	m.counting, m.sent, m.received = true, sent, received
	if !counting {
		m.missing, m.settled = 0, 0
		return tally{}
	}
	// A frame that the ping overtook is missing from one answer only.
	missing := m.missing + newlySent - newlyReceived
	settled := min(missing, m.missing)
	added = tally{sent: newlySent, lost: settled - m.settled}
	m.missing, m.settled = missing, settled

	second := &m.seconds[int(now/time.Second)%len(m.seconds)]
	if start := now.Truncate(time.Second); second.start != start {
		*second = lossSecond{start: start}
	}
	second.add(added)
	second.excused = second.excused || excused
	return added
}

func (m *lossMeter) since(now, window time.Duration, withExcused bool) (total tally) {
	for i := range m.seconds {
		if second := &m.seconds[i]; now-second.start < window && (withExcused || !second.excused) {
			total.add(second.tally)
		}
	}
	return total
}
