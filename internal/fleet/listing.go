package fleet

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/relayclient"
)

const (
	// A name that nothing else is known of is taken for a single relay's if DNS has not said otherwise in this time.
	recordsWait = 500 * time.Millisecond
	// A fleet's list is asked for this often, and sooner if there is a sign that it is stale.
	listInterval = 5 * time.Minute
	leastListGap = 10 * time.Second
	// Other resolvers are asked when the system's has led to no relay in this time.
	systemPatience = 1500 * time.Millisecond
	// So many are stored, the best ranked, for when DNS fails.
	keptRelays = 8

	farOff = 1000 * time.Hour
)

// listing is the search for what the relay's name stands for.
type listing struct {
	list []Relay
	// singleAt is when the name is joined as a single relay's, and othersAt when the other resolvers are asked.
	askedAt, askAt, singleAt, othersAt time.Duration
	// gap is the least between two questions. It grows while their answers are the same.
	gap time.Duration
}

func (f *Fleet) beginListing() {
	l, relay := &f.listing, f.config.Relay
	l.askAt, l.singleAt, l.othersAt = 0, recordsWait, systemPatience
	switch {
	case len(l.list)+len(f.hints) > 0:
		f.setList(l.list)
	case len(f.names) > 1:
		l.singleAt = farOff
	// A key, given or remembered, names one relay. Forged records would lead round it.
	case !mayHaveRecords(f.names[0]), relay.Key != relayclient.AnyKey && relay.Key+f.config.Memory.RelayKey != "":
		l.askAt, l.singleAt, l.othersAt = farOff, 0, farOff
	case relay.ID != "" || len(relay.Fallback) > 0 || f.config.Memory.RelayAddress.IsValid():
		l.singleAt = 0
	}
}

func (f *Fleet) listAgain() { f.listing.askAt = min(f.listing.askAt, f.listing.askedAt+f.listing.gap) }

func (f *Fleet) pollListing() (due time.Duration) {
	l, now := &f.listing, f.now()
	if now >= l.askAt {
		l.askedAt, l.askAt, l.gap = now, farOff, min(max(2*l.gap, leastListGap), listInterval)
		f.ask([]netip.AddrPort{{}})
	}
	if now >= l.othersAt {
		if l.othersAt = farOff; !slices.ContainsFunc(f.seats[:], func(s *seat) bool { return s != nil && s.client.Status().RelayAddress.IsValid() }) {
			f.ask(f.config.Relay.Resolvers)
		}
	}
	if now >= l.singleAt {
		l.singleAt = farOff
		f.occupy(0, nil)
	}
	return min(l.askAt, l.singleAt, l.othersAt)
}

// ask tries resolvers in turn, until one is sure of its answer.
func (f *Fleet) ask(resolvers []netip.AddrPort) {
	go func() { // Stop does not wait for a resolver that hangs
		for _, resolver := range resolvers {
			list, sure := lookUp(f.ctx, resolver, f.names)
			select {
			case f.events <- func() { f.takeList(list, sure, !resolver.IsValid()) }:
			case <-f.ctx.Done():
				return
			}
			if sure {
				return
			}
		}
	}()
}

func (f *Fleet) takeList(list []Relay, sure, fromSystem bool) {
	l, now := &f.listing, f.now()
	switch {
	case list != nil && (sure || len(l.list) == 0):
		f.setList(list)
	case f.plan == nil && l.singleAt != farOff:
		l.singleAt = now
	case f.plan != nil && sure: // the fleet has become a single relay, or its name is filtered
		f.plan.SetList(now, []Relay{{Name: f.names[0].String()}}, slices.Concat(l.list, f.hints))
	}
	// A resolver that has failed may have hidden a fleet.
	if fromSystem && (f.plan != nil || !sure && !f.Status().Connected) {
		if l.askAt = now + listInterval; !sure {
			f.listAgain()
		}
	}
}

func (f *Fleet) setList(list []Relay) {
	if f.plan == nil {
		f.becomeFleet()
	}
	if !slices.EqualFunc(list, f.listing.list, func(a, b Relay) bool { return a.Name == b.Name }) {
		f.listing.gap = leastListGap
	}
	f.listing.list, f.listing.singleAt, f.changed = list, farOff, true
	f.plan.SetList(f.now(), list, f.hints)
}
