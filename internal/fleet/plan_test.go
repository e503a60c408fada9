package fleet

import (
	"slices"
	"testing"
	"time"
)

func TestRelaysThatAllRefuseAreNotHammered(t *testing.T) {
	const span, roundTrip = time.Minute, 20 * time.Millisecond
	p := NewPlan("ROOM", true)
	p.SetList(0, someRelays(5), nil)
	joins, tried := 0, map[*Site]bool{}
	for now := time.Duration(0); now < span; now += roundTrip {
		seated := slices.DeleteFunc(slices.Clone(p.Sites()), func(s *Site) bool { return !s.Seated })
		for _, s := range seated {
			p.SeatFailed(now, s)
		}
		p.Sweep(now)
		p.Decide(now)
		for _, s := range p.Sites() {
			if s.Seated && !slices.Contains(seated, s) {
				joins, tried[s] = joins+1, true
			}
		}
	}
	if joins > 30 || len(tried) != 5 {
		t.Errorf("%d joins in a minute, on %d relays", joins, len(tried))
	}
}
