package paths

import (
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/quality"
)

// rttMeter keeps a path's round trips.
type rttMeter struct {
	recent [7]time.Duration
	count  int
	// smoothed and variation are those of RFC 6298.
	smoothed, variation time.Duration
}

func (m *rttMeter) add(sample time.Duration) {
	if m.count == 0 {
		m.smoothed, m.variation = sample, sample/2
	}
	// One answer that sat out a stall must not blunt the next failover.
	bounded := min(sample, 2*m.patience())
	m.variation += ((m.smoothed - bounded).Abs() - m.variation) / 4
	m.smoothed += (bounded - m.smoothed) / 8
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

// The least delay is that of the last one or two such spans, which follows a new route and the clocks' drift.
const leastDelayFor = 5 * time.Second

// delayMeter finds the queue on the way to a member. The two clocks differ, so only changes in the delay mean anything.
type delayMeter struct {
	started bool
	offset  uint32
	// least holds this span's, and the one before's.
	least                [2]time.Duration
	spanFrom             time.Duration
	last, before, jitter time.Duration
}

func microseconds(t time.Duration) uint32 { return uint32(t.Microseconds()) }

// add takes when a ping left, and when it came by the member's clock. While the queue may never be empty, the least delay is kept.
func (m *delayMeter) add(leftAt time.Duration, arrived uint32, mayNeverEmpty bool) {
	const mostJitter = 30 * time.Millisecond
	if !m.started {
		*m = delayMeter{started: true, offset: arrived - microseconds(leftAt), spanFrom: leftAt}
	}
	// A queue that grows steadily is no jitter.
	expected := 2*m.last - m.before
	m.before, m.last = m.last, time.Duration(int32(arrived-microseconds(leftAt)-m.offset))*time.Microsecond
	m.jitter += (min((m.last-expected).Abs()/2, mostJitter) - m.jitter) / 32
	if mayNeverEmpty {
		m.spanFrom = leftAt
	} else if leftAt-m.spanFrom >= leastDelayFor {
		m.least, m.spanFrom = [2]time.Duration{m.last, m.least[0]}, leftAt
	}
	m.least[0] = min(m.least[0], m.last)
}

// queue is what the last two pings have both waited, and latest the last alone.
func (m *delayMeter) queue() time.Duration  { return min(m.last, m.before) - slices.Min(m.least[:]) }
func (m *delayMeter) latest() time.Duration { return m.last - slices.Min(m.least[:]) }

// noise is how much of a queue may be mere jitter.
func (m *delayMeter) noise() time.Duration { return 5 * m.jitter / 2 }

func (m *delayMeter) falling() bool { return m.last < m.before-m.queue()/8 }

// lossWindow holds enough of a game's packets to tell 5% from nothing with pings alone.
const lossWindow = 20 * time.Second

// lossMeter compares, at each ping, what one side has sent with what the other
// has counted. So every game packet is a sample.
type lossMeter struct {
	counting       bool
	sent, received uint32
	// missing is the running difference, and settled the part that two answers agree on.
	missing, settled int64
	seconds          [lossWindow / time.Second]lossSecond
}

type lossSecond struct {
	quality.Tally
	start time.Duration
	// excused marks loss that says little of the path: a transfer's own, or an outage's.
	excused bool
}

func (m *lossMeter) forgetCounts() { m.counting = false }

// add takes the two counts, and returns what they add.
func (m *lossMeter) add(now time.Duration, sent, received uint32, excused bool) (added quality.Tally) {
	// No more frames than this overtake a ping. Beyond it, the member has begun to count anew.
	const maxOvertaking = 256
	newlySent, newlyReceived := int64(int32(sent-m.sent)), int64(received-m.received)
	if m.counting && newlySent < 0 && newlySent > -maxOvertaking {
		return added // a later ping has overtaken this one
	}
	counting := m.counting && newlySent >= 0 && newlyReceived <= newlySent+maxOvertaking+max(m.missing, 0)
	m.counting, m.sent, m.received = true, sent, received
	if !counting {
		m.missing, m.settled = 0, 0
		return added
	}
	// A frame that the ping overtook is missing from one answer only.
	missing := m.missing + newlySent - newlyReceived
	settled := min(missing, m.missing)
	added = quality.Tally{Sent: newlySent, Lost: settled - m.settled}
	m.missing, m.settled = missing, settled

	second := &m.seconds[int(now/time.Second)%len(m.seconds)]
	if start := now.Truncate(time.Second); second.start != start {
		*second = lossSecond{start: start}
	}
	second.Add(added)
	second.excused = second.excused || excused
	return added
}

func (m *lossMeter) since(now, window time.Duration, withExcused bool) (total quality.Tally) {
	for i := range m.seconds {
		if second := &m.seconds[i]; now-second.start < window && (withExcused || !second.excused) {
			total.Add(second.Tally)
		}
	}
	return total
}
