package wss

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func echo(c *Conn) {
	buf := make([]byte, ghost.MaxDatagram)
	for n, err := c.Read(buf); err == nil; n, err = c.Read(buf) {
		c.Send(buf[:n])
	}
}

func serve(tb testing.TB, certificate *Certificate, limits carrier.Limits, handle func(*Conn)) (*Listener, Target) {
	if certificate == nil {
		certificate = must(OwnCertificate(filepath.Join(tb.TempDir(), "tls.pem")))
	}
	l := must(Listen("127.0.0.1:0", certificate, carrier.NewGate(limits)))
	go func() { _ = l.Serve(handle) }()
	tb.Cleanup(func() { _ = l.Close() })
	return l, Target{Addr: l.Addr(), Name: relayName, Pin: certificate.Pin()}
}

func dial(tb testing.TB, target Target) (*Conn, error) {
	c, err := Dial(tb.Context(), target)
	if err == nil {
		tb.Cleanup(func() { c.Close(); c.Wait() })
	}
	return c, err
}

// datagram makes one of a type and size, with a number in it.
func datagram(t ghost.Type, size int, number uint32) []byte {
	b := append(ghost.Empty(t), make([]byte, size-ghost.HeaderSize)...)
	binary.LittleEndian.PutUint16(b[ghost.HeaderSize-2:], uint16(size-ghost.HeaderSize))
	binary.BigEndian.PutUint32(b[ghost.HeaderSize:], number)
	return b
}

func numberOf(datagram []byte) uint32 { return binary.BigEndian.Uint32(datagram[ghost.HeaderSize:]) }

// spinUntil waits for another goroutine's bookkeeping.
func spinUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); !holds(); runtime.Gosched() {
		if time.Now().After(end) {
			t.Fatal("waited in vain until", what)
		}
	}
}

func TestDatagramsOfEverySizeCrossWhole(t *testing.T) {
	_, target := serve(t, nil, carrier.Limits{}, echo)
	c, buf := must(dial(t, target)), make([]byte, ghost.MaxDatagram)
	for _, size := range []int{11, 125, 126, 1500, ghost.MaxDatagram} {
		sent := datagram(ghost.TypeHello, size, 7)
		if c.Send(sent); !bytes.Equal(buf[:must(c.Read(buf))], sent) {
			t.Errorf("%d bytes came back changed", size)
		}
	}
	if c.Send(make([]byte, ghost.MaxDatagram+1)) {
		t.Error("an oversized datagram was taken")
	}
}

func TestWhichCertificatesAreGood(t *testing.T) {
	authority := newAuthority()
	certificate := must(LoadCertificate(authority.issue(t, t.TempDir(), time.Hour)))
	_, good := serve(t, certificate, carrier.Limits{}, echo)
	_, expired := serve(t, must(LoadCertificate(authority.issue(t, t.TempDir(), -time.Minute))), carrier.Limits{}, echo)
	for name, test := range map[string]struct {
		target Target
		want   error
	}{
		"pin":                          {Target{Pin: good.Pin}, nil},
		"pin of the whole certificate": {Target{Pin: sha256.Sum256(certificate.current().Leaf.Raw)}, nil},
		"authority":                    {Target{roots: authority.roots}, nil},
		"announced pin":                {Target{Announced: good.Pin}, nil},
		"authority, stale announced":   {Target{Announced: Pin{1}, roots: authority.roots}, nil},
		"nothing":                      {Target{}, ErrUntrusted},
		"wrong announced pin":          {Target{Announced: Pin{1}}, ErrUntrusted},
		"another name":                 {Target{Name: "other.example.net", roots: authority.roots}, ErrUntrusted},
		"expired":                      {Target{Addr: expired.Addr, roots: authority.roots}, ErrUntrusted},
		"wrong pin outranks the rest":  {Target{Pin: Pin{1}, Announced: good.Pin, roots: authority.roots}, ErrWrongPin},
	} {
		if !test.target.Addr.IsValid() {
			test.target.Addr = good.Addr
		}
		if test.target.Name == "" {
			test.target.Name = relayName
		}
		if _, err := dial(t, test.target); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestAWebServerIsNotTakenForARelay(t *testing.T) {
	for _, handler := range []http.Handler{http.NotFoundHandler(), http.RedirectHandler("/login", http.StatusFound)} {
		server := httptest.NewTLSServer(handler)
		target := Target{Addr: addrPort(server.Listener.Addr()), Name: relayName, Pin: keyHash(server.Certificate())}
		if _, err := dial(t, target); !errors.Is(err, ErrNotRelay) {
			t.Errorf("got %v", err)
		}
		server.Close()
	}
}

func TestWhatIsNotADatagramEndsTheConnection(t *testing.T) {
	l, target := serve(t, nil, carrier.Limits{}, echo)
	for kind, size := range map[websocket.MessageType]int{websocket.MessageText: 10, websocket.MessageBinary: ghost.MaxDatagram + 1} {
		c := must(dial(t, target))
		if err := c.socket.Write(t.Context(), kind, make([]byte, size)); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Read(make([]byte, ghost.MaxDatagram)); err == nil {
			t.Errorf("%d bytes of %v were echoed", size, kind)
		}
	}
	spinUntil(t, "both are counted", func() bool { return l.tcp.gate.Stats().Malformed == 2 })
}

func TestSilenceEndsAConnection(t *testing.T) {
	l, target := serve(t, nil, carrier.Limits{}, func(c *Conn) {
		set := c.readLimit.set
		c.readLimit.set = func(at time.Time) error { return set(at.Add(-carrier.IdleTimeout)) }
		echo(c)
	})
	if _, err := must(dial(t, target)).Read(make([]byte, ghost.MaxDatagram)); err == nil || l.tcp.gate.Stats().TimedOut != 1 {
		t.Errorf("got %v, with %+v", err, l.tcp.gate.Stats())
	}
}

func TestAStalledHandshakeIsCutOff(t *testing.T) {
	l := must(Listen("127.0.0.1:0", must(OwnCertificate(filepath.Join(t.TempDir(), "tls.pem"))), carrier.NewGate(carrier.Limits{})))
	defer l.Close()
	l.server.ReadTimeout /= 100
	go func() { _ = l.Serve(echo) }()
	mute := must(net.Dial("tcp", l.Addr().String()))
	defer mute.Close()
	_ = mute.SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(mute); err != nil {
		t.Error(err)
	}
}

func TestAnotherSitesScriptIsRefused(t *testing.T) {
	_, target := serve(t, nil, carrier.Limits{}, echo)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	//nolint:bodyclose // the library closes it
	_, response, err := websocket.Dial(context.Background(), "wss://"+target.Addr.String()+path, &websocket.DialOptions{
		HTTPClient: client, Subprotocols: []string{subprotocol}, HTTPHeader: http.Header{"Origin": {"https://example.org"}},
	})
	if err == nil || response == nil || response.StatusCode != http.StatusForbidden {
		t.Errorf("got %v", err)
	}
}

func TestTheLastWordGetsOutBeforeAClose(t *testing.T) {
	_, target := serve(t, nil, carrier.Limits{}, func(c *Conn) { c.Send(datagram(ghost.TypeExtShutdown, 16, 7)) })
	c, buf := must(dial(t, target)), make([]byte, ghost.MaxDatagram)
	if numberOf(buf[:must(c.Read(buf))]) != 7 {
		t.Error("got something else")
	}
	if _, err := c.Read(buf); err == nil || c.Send(buf[:16]) {
		t.Error("the connection is still open")
	}
}

func TestAStalledReaderGetsTheNewestDatagrams(t *testing.T) {
	const last = 20_000
	sent := make(chan struct{})
	l, target := serve(t, nil, carrier.Limits{}, func(c *Conn) {
		for number := range uint32(last) {
			c.Send(datagram(ghost.TypeGame, 1000, number))
			runtime.Gosched()
		}
		c.Send(datagram(ghost.TypeHello, 16, last))
		close(sent)
		echo(c)
	})
	c, buf := must(dial(t, target)), make([]byte, ghost.MaxDatagram)
	<-sent
	received := uint64(0)
	for numberOf(buf[:must(c.Read(buf))]) != last {
		received++
	}
	// Our own receive buffer holds about 128 more. An unbounded send buffer would hold thousands.
	if dropped := l.tcp.gate.Stats().Dropped; received > 600 || received+dropped != last {
		t.Errorf("%d were received and %d dropped", received, dropped)
	}
}

func roundTrip(tb testing.TB) func() {
	_, target := serve(tb, nil, carrier.Limits{}, echo)
	c, buf, sent := must(dial(tb, target)), make([]byte, ghost.MaxDatagram), datagram(ghost.TypeHello, 200, 0)
	return func() {
		c.Send(sent)
		must(c.Read(buf))
	}
}

// crypto/tls allocates a small reader each time that it reads from the socket.
func TestADatagramCostsNoAllocationOfOurs(t *testing.T) {
	limit := 2.0
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit = 6 // the detector empties its pools at random
	}
	if allocs := testing.AllocsPerRun(1000, roundTrip(t)); allocs > limit {
		t.Errorf("%v allocations in a round trip", allocs)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	trip := roundTrip(b)
	b.ReportAllocs()
	for b.Loop() {
		trip()
	}
}
