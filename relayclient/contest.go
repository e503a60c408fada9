package relayclient

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/link/quality"
)

// A provider may drop much of UDP and none of TCP. So when UDP loses many
// hellos, or QUIC does, a WebSocket is dialled, and the two compete as a member's paths do.

const (
	// UDP is challenged when it has lost suspectLosses of the last suspectAmong.
	suspectLosses, suspectAmong = 3, 12
	// Both links are then asked so many times, this far apart.
	contestProbes   = 40
	contestInterval = 100 * time.Millisecond
	// If UDP holds its own, it is left alone for this long, and twice as long each time.
	minTruce = time.Minute
	maxTruce = 16 * time.Minute
	// UDP is returned to when it loses at most this much more.
	returnMargin = 0.05

	keptOutcomes = 64
	// So many losses in a row are an outage, which says nothing of a link's quality.
	outageLosses = 10
	// A stream loses nothing, but stalls. An answer that is this late would be lost to a game.
	stalledAfter = 50 * time.Millisecond
)

// contest is UDP's trial against homing.other.
type contest struct {
	// probeAt is zero unless it is under way.
	probeAt, truceEnds time.Time
	probes             int
	truce              time.Duration
}

// record notes an answer, which has come after so many that have not.
func (r *remote) record(rtt time.Duration, missed int) {
	if r.leastRTT == 0 || missed >= outageLosses {
		r.leastRTT, r.lost, missed = max(rtt, 1), nil, 0
	}
	r.leastRTT = min(r.leastRTT, max(rtt, 1))
	for range missed {
		r.lost = append(r.lost, true)
	}
	r.lost = append(r.lost, r.stream != nil && rtt > r.leastRTT+stalledAfter)
	r.lost = r.lost[max(len(r.lost)-keptOutcomes, 0):]
}

// score is that of the last so many hellos.
func (r *remote) score(hellos int) (score quality.Score) {
	score.RTT = r.rtt
	for _, lost := range r.lost[max(len(r.lost)-hellos, 0):] {
		if score.Sent++; lost {
			score.Lost++
		}
	}
	return score
}

// suspects reports whether UDP has lost so many hellos of late, and could be challenged.
func (m *machine) suspects(now time.Time, losses int64) bool {
	access := m.finder.tls
	mayYield := m.relay.stream == nil && m.homing.other == nil ||
		m.relay.isQUIC() && !access.only && m.homing.other.stream == nil && !m.homing.moving()
	return mayYield && !now.Before(m.contest.truceEnds) &&
		m.relay.score(suspectAmong).Lost >= losses && access.expected() && access.mayDial(m.relay.addr.Addr())
}

func (m *machine) mayChallenge(now time.Time) {
	c := &m.contest
	if !m.suspects(now, suspectLosses) {
		return
	}
	c.truce = min(max(2*c.truce, minTruce), maxTruce)
	c.truceEnds, m.homing.other = now.Add(c.truce), m.finder.tls.over(m.relay)
	m.homing.other.stream.without(byQUIC)
}

// beginContest forgets the losses that have called for it, which may have been bad luck.
func (m *machine) beginContest(now time.Time) {
	m.contest.probeAt, m.contest.probes, m.relay.lost = now, 0, nil
}

func (m *machine) driveContest(now time.Time) {
	c, challenger := &m.contest, m.homing.other
	if c.probeAt = now.Add(contestInterval); c.probes < contestProbes {
		c.probes++
		m.relay.sendHello(now)
		challenger.sendHello(now)
		return
	}
	if c.probeAt = (time.Time{}); m.phase == joined && challenger.id == m.relay.id && challenger.score(contestProbes).Cleaner(m.relay.score(contestProbes)) {
		c.truce, c.truceEnds = 0, now
		m.beginMove(now)
	} else {
		m.homing.other = m.wayBack(m.relay)
	}
}

func (m *machine) endContest() {
	if m.contest.probeAt = (time.Time{}); m.homing.other != nil && m.homing.other.stream != nil {
		m.homing.other, m.homing.retryAt = m.wayBack(m.relay), time.Time{}
	}
}
