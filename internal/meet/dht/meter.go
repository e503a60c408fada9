package dht

import (
	"net/netip"
	"slices"
	"time"
)

// tempo sets the rates. A query and its answer are two packets.
type tempo struct {
	// cost is the time in which the meter earns a query.
	cost time.Duration
	poll time.Duration
	// spare is the gap between queries about other hours, which leave spareReserve in the meter.
	spare        time.Duration
	spareReserve float64
}

var (
	lively = tempo{cost: 1100 * time.Millisecond, poll: 2 * time.Second, spare: 2500 * time.Millisecond, spareReserve: lookupReserve}
	still  = tempo{cost: 4250 * time.Millisecond, poll: 6 * time.Second, spare: 20 * time.Second, spareReserve: burst - 16}
)

const (
	stillAfter = 10 * time.Minute
	// burst pays for a seeker's first three lookups, in a DHT of millions with half its nodes dead.
	burst = 200

	// Each kind of query leaves this many in the meter for the more urgent kinds.
	pollReserve   = 0
	markReserve   = 2
	lookupReserve = 16

	// libtorrent bans an address for 50 packets in 10 s, and two members may share one.
	perNode       = 20
	perNodeWindow = 10 * time.Second
)

// meter is a token bucket that every query passes. It counts queries, not
// time as pace.Meter does, so that a change of tempo gives no new burst.
type meter struct {
	spent  float64
	recent []sending
}

type sending struct {
	to netip.Addr
	at time.Duration
}

func (m *meter) earn(elapsed, cost time.Duration) {
	m.spent = max(m.spent-float64(elapsed)/float64(cost), 0)
}

func (m *meter) take(now time.Duration, to netip.Addr, reserve float64) bool {
	m.recent = slices.DeleteFunc(m.recent, func(s sending) bool { return now-s.at > perNodeWindow })
	if m.spent+1+reserve > burst || count(m.recent, func(s sending) bool { return s.to == to }) >= perNode {
		return false
	}
	m.spent++
	m.recent = append(m.recent, sending{to, now})
	return true
}

func count[T any](all []T, matches func(T) bool) (n int) {
	for _, each := range all {
		if matches(each) {
			n++
		}
	}
	return n
}
