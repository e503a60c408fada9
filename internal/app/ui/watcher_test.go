package ui

import (
	"context"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
)

func TestHistoryHoldsAMinuteOfMeasuredPings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var current atomic.Pointer[control.Status]
		w := newWatcher(func(context.Context) (control.Status, error) { return *current.Load(), nil }, nil)
		stay := func(seconds int, room string, peer control.Peer) (samples, pings int) {
			peer.Address = netip.MustParseAddr("10.80.0.2")
			current.Store(&control.Status{State: control.Connected, Room: room, Peers: []control.Peer{peer}})
			ctx, stop := context.WithTimeout(t.Context(), time.Duration(seconds)*time.Second-time.Millisecond)
			defer stop()
			w.run(ctx)
			time.Sleep(time.Millisecond)
			for _, sample := range w.view.History {
				pings += len(sample.Pings)
			}
			return len(w.view.History), pings
		}
		for _, c := range []struct {
			what           string
			seconds        int
			room           string
			peer           control.Peer
			samples, pings int
		}{
			{"a long stay", 100, "A", control.Peer{RTT: new(9.0)}, 62, 62},
			{"no measurement", 10, "A", control.Peer{}, 62, 52},
			{"a silent member's old ping", 10, "A", control.Peer{RTT: new(9.0), Reachable: new(false)}, 62, 42},
			{"another room", 3, "B", control.Peer{RTT: new(9.0)}, 3, 3},
		} {
			if samples, pings := stay(c.seconds, c.room, c.peer); samples != c.samples || pings != c.pings {
				t.Errorf("after %s there are %d samples with %d pings", c.what, samples, pings)
			}
		}
	})
}

func TestTheServerLastsAsLongAsAPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		lifetime := func(visit func(*pages)) time.Duration {
			start, p := time.Now(), new(pages)
			p.expect()
			visit(p)
			p.waitUntilAbandoned(t.Context())
			return time.Since(start)
		}
		if got := lifetime(func(*pages) {}); got != firstPagePatience {
			t.Errorf("with no page it lasted %v", got)
		}
		got := lifetime(func(p *pages) {
			p.arrive()
			p.arrive()
			p.leave()
			time.AfterFunc(day, p.leave)
		})
		if got != day+lingering {
			t.Errorf("with a silent page it lasted %v", got)
		}
	})
}
