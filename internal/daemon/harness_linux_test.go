package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/meet/portmap"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/vnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

// idleSystem changes nothing, and counts the adapters that are open.
type idleSystem struct{ adapters *atomic.Int32 }

func (s idleSystem) OpenTAP(mtu int) (vnet.Adapter, error)       { return s.OpenTUN(mtu) }
func (idleSystem) CheckDriver(bool) error                        { return nil }
func (idleSystem) CheckOverlap(vnet.Adapter) (string, error)     { return "", nil }
func (idleSystem) Watch(ctx context.Context, _ func(bool)) error { <-ctx.Done(); return nil }
func (idleSystem) StartCapture(vnet.Adapter, func([]byte), func(netip.Addr) func()) (vnet.Capture, error) {
	return nil, nil
}
func (idleSystem) PublishNames(vnet.NameConfig) vnet.Names { return noNames{} }
func (idleSystem) CleanUp() error                          { return nil }

func (s idleSystem) OpenTUN(int) (vnet.Adapter, error) {
	s.adapters.Add(1)
	return idleAdapter{make(chan struct{}), s.adapters}, nil
}

// idleAdapter never has a packet.
type idleAdapter struct {
	closed chan struct{}
	open   *atomic.Int32
}

func (idleAdapter) Name() string                               { return "test0" }
func (idleAdapter) Index() int                                 { return 0 }
func (idleAdapter) HardwareAddr() net.HardwareAddr             { return nil }
func (idleAdapter) Problem() error                             { return nil }
func (idleAdapter) Firewall() (vnet.Firewall, error)           { return vnet.Firewall{}, errors.ErrUnsupported }
func (idleAdapter) Unblock(string) error                       { return errors.ErrUnsupported }
func (idleAdapter) BatchSize() int                             { return 1 }
func (idleAdapter) Include(netip.Addr) func()                  { return nil }
func (idleAdapter) SetAddress(netip.Addr, bool) error          { return nil }
func (idleAdapter) Write(buffers [][]byte, _ int) (int, error) { return len(buffers), nil }

func (a idleAdapter) Read([][]byte, []int, int) (int, error) {
	<-a.closed
	return 0, os.ErrClosed
}

func (a idleAdapter) Close() error {
	a.open.Add(-1)
	close(a.closed)
	return nil
}

type noNames struct{}

func (noNames) Update(map[string]netip.Addr) {}
func (noNames) Status() (string, error)      { return "none", nil }
func (noNames) Close() error                 { return nil }

// testDaemon is a running daemon on a make-believe machine.
type testDaemon struct {
	*Daemon
	t        *testing.T
	adapters atomic.Int32 // now open
	stop     func()
}

func testOptions(t *testing.T, state string) Options {
	return Options{Socket: filepath.Join(t.TempDir(), "s"), StateDir: statedir.Dir(state), Log: quiet}
}

// startDaemon returns once any stored connection is being restored.
func startDaemon(t *testing.T, state string, ownAddresses ...string) *testDaemon {
	t.Helper()
	options := testOptions(t, state)
	inner, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	d := &testDaemon{Daemon: inner, t: t}
	d.system = system{
		router:      portmap.New(portmap.Config{Route: func() localnet.Route { return localnet.Route{} }}),
		serveRelay:  realSystem.serveRelay,
		fingerprint: func() string { return "" },
		outlook:     func() localnet.Outlook { return localnet.Routed },
		System:      idleSystem{&d.adapters},
		resolve: func(_ context.Context, host string) []netip.Addr {
			return map[string][]netip.Addr{"resolves.example.net": {netip.MustParseAddr("203.0.113.9")}}[host]
		},
		addresses: func() (addrs []netip.Addr) {
			for _, text := range ownAddresses {
				addrs = append(addrs, netip.MustParseAddr(text))
			}
			return addrs
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- d.Run(ctx) }()
	d.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil || d.adapters.Load() != 0 {
			t.Errorf("the daemon stopped with %v and %d adapters", err, d.adapters.Load())
		}
	})
	t.Cleanup(d.stop)
	if _, err := control.NewClient(options.Socket).Status(ctx); err != nil {
		t.Fatal(err)
	}
	return d
}

func (d *testDaemon) tryConnect(request control.ConnectRequest) (control.Status, error) {
	return d.Connect(d.t.Context(), request, func(string) {})
}

func (d *testDaemon) connect(request control.ConnectRequest) control.Status {
	d.t.Helper()
	status, err := d.tryConnect(request)
	if err != nil || status.State != control.Connected {
		d.t.Fatalf("connect: %+v, %v", status, err)
	}
	return status
}

func (d *testDaemon) disconnect() {
	d.t.Helper()
	if _, err := d.Disconnect(d.t.Context()); err != nil {
		d.t.Error(err)
	}
}

func (d *testDaemon) status() control.Status {
	status, _ := d.Status(d.t.Context()) // it never fails
	return status
}

func (d *testDaemon) waitFor(state control.State) control.Status {
	d.t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for now := range time.Tick(time.Millisecond) {
		if d.status().State == state || now.After(deadline) {
			break
		}
	}
	status := d.status()
	if status.State != state {
		d.t.Fatalf("never %s: %+v", state, status)
	}
	return status
}

func startRelay(t *testing.T) string {
	t.Helper()
	server, err := relay.Listen("127.0.0.1:0", ghost.RelayID{1}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve() })
	t.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
	})
	return server.Addr().String()
}

// silentSocket holds a loopback port and answers nothing.
func silentSocket(t *testing.T) net.PacketConn {
	t.Helper()
	conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func openRequest(relayAddress string) control.ConnectRequest {
	return control.ConnectRequest{Relay: relayAddress, Room: "SK8", Name: "alice", GamePort: 2342}
}

func expectCode(t *testing.T, err error, code fault.Code) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Errorf("got %v; want %s", err, code)
	}
}
