package daemon

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestDisconnectLeavesNothing(t *testing.T) {
	d, request := startDaemon(t, t.TempDir()), openRequest(startRelay(t))
	first := d.connect(request)
	d.disconnect()
	idle := goleak.IgnoreCurrent() // by now the relay has started all of its own
	if again := d.connect(request); again.Address != first.Address {
		t.Errorf("had %v in this room, and now has %v", first.Address, again.Address)
	}
	d.disconnect()
	if d.status().State != control.Disconnected || d.adapters.Load() != 0 {
		t.Errorf("%d adapters and %+v", d.adapters.Load(), d.status())
	}
	goleak.VerifyNone(t, idle)
}

func TestConnectingTwice(t *testing.T) {
	d, request := startDaemon(t, t.TempDir()), openRequest(startRelay(t))
	request.Room = "" // the relay assigns one
	first := d.connect(request)
	for name, change := range map[string]func(*control.ConnectRequest){
		"room":      func(r *control.ConnectRequest) { r.Room = "OTHER" },
		"name":      func(r *control.ConnectRequest) { r.Name = "bob" },
		"game_port": func(r *control.ConnectRequest) { r.GamePort++ },
	} {
		other := request
		change(&other)
		_, err := d.tryConnect(other)
		if !fault.Is(err, fault.AlreadyConnected) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "disconnect") {
			t.Errorf("another %s: %v", name, err)
		}
	}
	if again := d.connect(request); again.Room != first.Room || again.Address != first.Address || again.DNS != first.DNS {
		t.Errorf("was %+v, and is %+v", first, again)
	}
}

func TestAJoinCanBeCancelled(t *testing.T) {
	for _, by := range []string{"caller", "disconnect"} {
		t.Run(by, func(t *testing.T) {
			state := t.TempDir()
			d := startDaemon(t, state)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if by == "disconnect" {
				cancel = d.disconnect
			}
			_, err := d.Connect(ctx, openRequest(silentSocket(t).LocalAddr().String()), func(string) { cancel() })
			expectCode(t, err, fault.Cancelled)
			if status := d.status(); status.State != control.Disconnected || d.adapters.Load() != 0 {
				t.Errorf("%d adapters and %+v", d.adapters.Load(), status)
			}
			d.stop()
			if status := startDaemon(t, state).status(); status.State != control.Disconnected {
				t.Errorf("a cancelled join came back: %+v", status)
			}
		})
	}
}

func TestConnectAndDisconnectAtOnce(t *testing.T) {
	d, request := startDaemon(t, t.TempDir()), openRequest(startRelay(t))
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 10 {
				if _, err := d.tryConnect(request); err != nil {
					expectCode(t, err, fault.Cancelled)
				}
				if open := d.adapters.Load(); open > 1 {
					t.Errorf("%d adapters at once", open)
				}
				d.disconnect()
			}
		})
	}
	callers.Wait()
	d.connect(request)
}

func TestBadRequestsStartNothing(t *testing.T) {
	d, good := startDaemon(t, t.TempDir()), openRequest(startRelay(t))
	for name, spoil := range map[string]func(*control.ConnectRequest){
		"no game port":       func(r *control.ConnectRequest) { r.GamePort = 0 },
		"no relay":           func(r *control.ConnectRequest) { r.Relay = "" },
		"no relay or owner":  func(r *control.ConnectRequest) { r.Relay, r.Secret = "", make([]byte, 16) },
		"short ticket":       func(r *control.ConnectRequest) { r.Secret, r.Ticket.Number = make([]byte, 16), 1 },
		"empty member":       func(r *control.ConnectRequest) { r.Members = make([]netip.AddrPort, 1) },
		"two relays":         func(r *control.ConnectRequest) { r.Listen = r.Relay },
		"room":               func(r *control.ConnectRequest) { r.Room = "TOOLONGACODE" },
		"escape in name":     func(r *control.ConnectRequest) { r.Name = "a\x1b[2J" },
		"address":            func(r *control.ConnectRequest) { r.Address = netip.MustParseAddr("10.80.0.255") },
		"advertise loopback": func(r *control.ConnectRequest) { r.Advertise = "localhost" },
	} {
		request := good
		spoil(&request)
		if _, err := d.tryConnect(request); !fault.Is(err, fault.BadUsage) || d.adapters.Load() != 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARefusedJoinIsReportedAndUndone(t *testing.T) {
	request := openRequest(startRelay(t))
	request.Address = startDaemon(t, t.TempDir()).connect(request).Address
	d := startDaemon(t, t.TempDir())
	_, err := d.tryConnect(request)
	expectCode(t, err, fault.AddressTaken)
	if status := d.status(); status.State != control.Disconnected || status.Error == nil || d.adapters.Load() != 0 {
		t.Errorf("%d adapters and %+v", d.adapters.Load(), status)
	}
}

func TestQoSFindsMembersByAnyName(t *testing.T) {
	request := openRequest(startRelay(t))
	request.Name = "Big Bob"
	bob := startDaemon(t, t.TempDir()).connect(request)
	d := startDaemon(t, t.TempDir())
	_, err := d.QoS(t.Context(), control.QoSRequest{})
	expectCode(t, err, fault.NotConnected)
	d.connect(openRequest(request.Relay))

	results, err := d.QoS(t.Context(), control.QoSRequest{Members: []string{"big bob", bob.DNSName, bob.Address.String()}, Probes: 1})
	if err != nil || len(results) != 1 || results[0].Address != bob.Address || *results[0].ProbesSent != 1 {
		t.Errorf("%+v, %v", results, err)
	}
	for _, name := range []string{"alice", "carol"} {
		_, err = d.QoS(t.Context(), control.QoSRequest{Members: []string{name}})
		expectCode(t, err, fault.UnknownMember)
	}
}
