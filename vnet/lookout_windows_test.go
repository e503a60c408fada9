package vnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

// line is a home adapter in virtual time. It is also the socket that is open on it.
type line struct {
	showsOwn atomic.Bool
	// perSecond is the rate of other traffic.
	perSecond, reads, probes atomic.Int64
	own                      chan bool
	closed                   chan struct{}

	mu      sync.Mutex
	reports []string
}

func (l *line) next() (packet []byte, proves bool, err error) {
	select {
	case <-l.closed:
		return nil, false, net.ErrClosed
	case proves = <-l.own:
	case <-time.After(time.Second / time.Duration(max(l.perSecond.Load(), 1))):
	}
	l.reads.Add(1)
	return nil, proves, nil
}

func (l *line) probe() {
	if l.probes.Add(1); l.showsOwn.Load() {
		l.own <- true
	}
}

func (l *line) Close() error { close(l.closed); return nil }

// expect lets time pass, and checks the changes between being relied on (true) and not.
func (l *line) expect(t *testing.T, wait time.Duration, want string) {
	t.Helper()
	time.Sleep(wait)
	l.mu.Lock()
	defer l.mu.Unlock()
	if got := fmt.Sprint(slices.Compact(slices.Clone(l.reports))); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func onALine(t *testing.T, showsOwn bool, test func(*testing.T, *line)) {
	synctest.Test(t, func(t *testing.T) {
		l := &line{own: make(chan bool, proofTries)}
		l.showsOwn.Store(showsOwn)
		watcher := lookout{
			open: func() (source, error) { l.closed = make(chan struct{}); return l, nil },
			report: func(blind string) {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.reports = append(l.reports, fmt.Sprint(blind == ""))
			},
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		first, _ := watcher.open()
		go watcher.run(ctx, first)
		test(t, l)
	})
}

func TestASocketThatMissesItsOwnBroadcastIsNotReliedOn(t *testing.T) {
	onALine(t, false, func(t *testing.T, l *line) {
		if l.expect(t, time.Minute, "[false]"); l.probes.Load() != proofTries {
			t.Errorf("%d probes", l.probes.Load())
		}
		l.own <- true
		l.expect(t, time.Second, "[false true]")
	})
}

func TestADownloadIsNotReadButAGameIs(t *testing.T) {
	onALine(t, true, func(t *testing.T, l *line) {
		l.perSecond.Store(4000)
		l.expect(t, 4*time.Second, "[true]")
		l.perSecond.Store(100_000)
		l.reads.Store(0)
		if l.expect(t, 2*time.Minute, "[true false]"); l.reads.Load() > 6*floodRate {
			t.Errorf("%d of 12 million packets were read", l.reads.Load())
		}
		l.perSecond.Store(0)
		l.expect(t, restTime+calmTime+time.Second, "[true false true]")
	})
}

// homeWire records what is sent again at home.
type homeWire struct {
	net.PacketConn
	sent   []string
	closed bool
}

func (w *homeWire) WriteTo(datagram []byte, to net.Addr) (int, error) {
	w.sent = append(w.sent, fmt.Sprintf("%x to %v", datagram, to))
	return len(datagram), nil
}

func (w *homeWire) Close() error { w.closed = true; return nil }

func TestTheDetourFollowsTheMainAdapter(t *testing.T) {
	cable, wifi, refusing := homeAddress{adapter: 1}, homeAddress{adapter: 2}, homeAddress{adapter: 3}
	homes, wires, attracting := []homeAddress{cable, wifi, refusing}, map[homeAddress]*homeWire{cable: {}, wifi: {}}, false
	d := detour{attract: func(on bool) { attracting = on }, open: func(home homeAddress) (net.PacketConn, error) {
		if home == refusing {
			return nil, errors.ErrUnsupported
		}
		return wires[home], nil
	}}
	for i, step := range []struct {
		do   func()
		want bool
	}{
		{func() { d.follow(cable, homes) }, false},
		{func() { d.report(wifi, "busy"); d.report(refusing, "busy") }, false},
		{func() { d.report(cable, "busy") }, true},
		{func() { d.report(cable, "") }, false},
		{func() { d.follow(wifi, homes) }, true},
		{func() { d.follow(refusing, homes) }, false},
		{func() { d.follow(wifi, homes) }, true},
		{func() { d.follow(homeAddress{}, nil); d.report(wifi, "late") }, false},
	} {
		if step.do(); attracting != step.want || (d.taken.Load() != nil) != step.want {
			t.Fatalf("step %d: attracting is %v", i, attracting)
		}
	}
	if !wires[cable].closed || !wires[wifi].closed {
		t.Error("a socket is left open")
	}
}

func TestOnlySearchesThatTheHomeWouldMissAreSentThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home, wire := homeAddress{adapter: 1}, &homeWire{}
		d := detour{attract: func(bool) {}, open: func(homeAddress) (net.PacketConn, error) { return wire, nil }}
		d.follow(home, []homeAddress{home})
		d.report(home, "busy")
		send := func(from, to, payload string) {
			packet := append(make([]byte, ipv4.UDPOverhead), payload...)
			ipv4.PutUDP(packet, 0, netip.MustParseAddrPort(from), netip.MustParseAddrPort(to))
			before := bytes.Clone(packet)
			if d.pass(packet); !bytes.Equal(packet, before) {
				t.Error("the room's packet was changed")
			}
		}
		d.pass(nil)
		for _, to := range []string{"255.255.255.255:2", "224.0.2.60:2", "10.80.0.255:2", "10.80.0.3:2", "224.0.0.251:5353", "239.255.255.250:1900"} {
			send("10.80.0.2:1", to, "NOTIFY")
			send("192.168.1.5:1", to, "an echo that has come back")
		}
		if want := []string{"00010002000e00004e4f54494659 to 255.255.255.255", "00010002000e00004e4f54494659 to 224.0.2.60"}; !slices.Equal(wire.sent, want) {
			t.Errorf("sent %q", wire.sent)
		}
		for range 1000 {
			send("10.80.0.2:1", "255.255.255.255:2", "")
		}
		if len(wire.sent) != echoBurst {
			t.Errorf("sent %d at once", len(wire.sent))
		}
	})
}
