package portmap

import (
	"context"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

// home is a network and its router, without sockets.
type home struct {
	mu sync.Mutex
	homeState
}

type homeState struct {
	route                   localnet.Route
	silent                  bool
	lease                   time.Duration
	expires                 time.Time
	searches, adds, removes int
}

func routeVia(gateway, local string) localnet.Route {
	via, _ := netip.ParseAddr(gateway)
	return localnet.Route{Gateway: via, Local: netip.MustParseAddr(local)}
}

func newHome() *home {
	return &home{homeState: homeState{route: routeVia("192.168.1.1", "192.168.1.2"), lease: leaseTime}}
}

func (h *home) change(change func()) homeState {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	return h.homeState
}

// after lets time pass.
func (h *home) after(d time.Duration) homeState {
	time.Sleep(d)
	synctest.Wait()
	return h.change(func() {})
}

func (h *home) answer(ctx context.Context) error {
	if !h.change(func() {}).silent {
		return nil
	}
	select {
	case <-ctx.Done():
	case <-time.After(searchTime):
	}
	return errSilent
}

func (*home) name() string                                      { return "UPnP" }
func (h *home) outside(ctx context.Context) (netip.Addr, error) { return public, h.answer(ctx) }

func (h *home) add(_ context.Context, _, wanted uint16) (uint16, time.Duration, error) {
	return wanted, h.change(func() { h.adds, h.expires = h.adds+1, time.Now().Add(h.lease) }).lease, nil
}

func (h *home) remove(ctx context.Context) error {
	if h.change(func() { h.removes++ }).silent {
		<-ctx.Done()
	}
	return h.answer(ctx)
}

func (h *home) router() *Router {
	r := New(Config{Route: func() localnet.Route { return h.change(func() {}).route }})
	r.finders = []finder{func(ctx context.Context, _ localnet.Route) (protocol, error) {
		h.change(func() { h.searches++ })
		if err := h.answer(ctx); err != nil {
			return nil, err
		}
		return h, nil
	}}
	return r
}

func TestALeaseNeverRunsOut(t *testing.T) {
	for lease, most := range map[time.Duration]int{leaseTime: 31, time.Minute: 121} {
		synctest.Test(t, func(t *testing.T) {
			h := newHome()
			h.lease = lease
			_, stop := run(t, h.router())
			for range 360 {
				if now := h.after(10 * time.Second); !now.expires.After(time.Now()) {
					t.Fatalf("a lease of %v ran out", lease)
				}
			}
			stop()
			if now := h.after(time.Hour); now.adds > most || now.searches != 1 || now.removes != 1 {
				t.Errorf("in an hour: %+v", now)
			}
		})
	}
}

func TestASilentRouterIsAskedSeldomUntilSomeoneWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, start := newHome(), time.Now()
		h.silent = true
		m, _ := run(t, h.router())
		if status := m.Settle(t.Context()); status.State != NoAnswer || m.Settle(t.Context()) != status || time.Since(start) != searchTime {
			t.Errorf("after %v: %v", time.Since(start), status)
		}
		if now := h.after(time.Hour); now.searches > 18 {
			t.Errorf("%d searches in an hour", now.searches)
		}
		h.change(func() { h.silent = false })
		if status := m.Settle(t.Context()); status.State != Mapped {
			t.Error(status)
		}
	})
}

func TestARouterThatRestartsIsAskedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHome()
		m, _ := run(t, h.router())
		h.after(time.Minute)
		h.change(func() { h.silent = true })
		m.NetworkChanged()
		if h.after(3 * searchTime); m.Status().State != NoAnswer {
			t.Errorf("while it is down: %v", m.Status())
		}
		h.change(func() { h.silent = false })
		if h.after(minRetry); m.Status().Outside != netip.AddrPortFrom(public, relayPort) {
			t.Errorf("once it is back: %v", m.Status())
		}
	})
}

func TestChangesOfNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHome()
		m, _ := run(t, h.router())
		for range 600 {
			m.NetworkChanged()
			h.after(time.Second)
		}
		if now := h.after(0); now.adds < 20 || now.adds > 26 {
			t.Errorf("%d requests in 10 minutes of changes", now.adds)
		}
		for _, step := range []struct {
			route   localnet.Route
			want    State
			removes int
		}{
			{routeVia("192.168.1.1", "192.168.1.3"), Mapped, 1},
			{localnet.Route{}, NoGateway, 1},
			{routeVia("192.168.1.1", "192.168.1.3"), Mapped, 1},
			{localnet.Route{}, NoGateway, 1},
			{routeVia("192.168.1.1", "192.168.1.4"), Mapped, 2}, // back with another address
			{routeVia("10.0.0.1", "10.0.0.2"), Mapped, 2},       // the old router is out of reach
			{routeVia("", "10.8.0.2"), NoGateway, 2},
			{routeVia("198.51.100.1", "198.51.100.2"), NotNeeded, 2},
		} {
			h.change(func() { h.route = step.route })
			m.NetworkChanged()
			if now := h.after(0); m.Status().State != step.want || now.removes != step.removes {
				t.Errorf("%+v: %v", now, m.Status())
			}
		}
		if before := h.after(0); h.after(time.Hour) != before {
			t.Error("a PC with a public address asked its router")
		}
	})
}

func TestStoppingWaitsOnlyToRemove(t *testing.T) {
	for mapped, want := range map[bool]time.Duration{false: 0, true: removeTime} {
		synctest.Test(t, func(t *testing.T) {
			h := newHome()
			h.silent = !mapped
			_, stop := run(t, h.router())
			h.after(time.Millisecond)
			h.change(func() { h.silent = true })
			start := time.Now()
			if stop(); time.Since(start) != want {
				t.Errorf("mapped %v: it took %v", mapped, time.Since(start))
			}
		})
	}
}
