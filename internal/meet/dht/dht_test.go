package dht

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestClientDrivesTheMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSwarm(t, 0, 50, 0)
		outside := netip.MustParseAddrPort("99.0.0.1:40000")
		var resolved, changes atomic.Int64
		var c *Client
		c = New(Config{
			Key: testKey, Routers: []string{"no port", "router.test:6881"},
			Send: func(datagram []byte, to netip.AddrPort) {
				reply := s.answer(s.at[to], outside, datagram)
				c.Handle(netip.AddrPortFrom(netip.AddrFrom16(to.Addr().As16()), to.Port()), reply)
				clear(reply)
			},
			Resolve: func(context.Context, string) []netip.Addr {
				resolved.Add(1)
				return []netip.Addr{netip.MustParseAddr("2001:db8::1"), s.nodes[0].addr.Addr()}
			},
			Changed: func() { changes.Add(1) },
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { c.Run(ctx) })
		defer running.Wait()
		defer stop()

		time.Sleep(time.Minute) // the bubble's time is virtual
		if resolved.Load() > 0 || changes.Load() > 0 {
			t.Fatal("it does not rest")
		}
		c.SetRole(Seek)
		time.Sleep(3 * time.Second)
		if got := c.Snapshot(); got.State.String() != "working" || !got.Searched || got.Seen[0] != outside || len(got.Nodes) < width || c.Strays() > 0 {
			t.Fatalf("got %+v, and %d strays", got, c.Strays())
		}
		before := changes.Load()
		time.Sleep(time.Minute)
		if before == 0 || changes.Load() != before || resolved.Load() != 1 {
			t.Errorf("%d changes, then %d; resolved %d times", before, changes.Load(), resolved.Load())
		}
	})
}

func TestHandleCountsWhatItDrops(t *testing.T) {
	c := New(Config{Key: testKey})
	from := netip.MustParseAddrPort("198.51.100.1:6881")
	c.Handle(from, make([]byte, maxDatagram+1))
	for range queueLength + 2 {
		c.Handle(from, []byte("de"))
	}
	if got := c.Strays(); got != 3 {
		t.Errorf("got %d", got)
	}
}
