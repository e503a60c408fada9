package control

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// stuckService never finishes a join. It has only the calls that these tests make.
type stuckService struct {
	Service
	gaveUp chan struct{}
	asked  chan QoSRequest
}

func (stuckService) Status(context.Context) (Status, error) { return Status{State: Connecting}, nil }

func (s stuckService) Connect(ctx context.Context, _ ConnectRequest, progress func(string)) (Status, error) {
	progress("looking")
	<-ctx.Done()
	close(s.gaveUp)
	return Status{}, ctx.Err()
}

func (s stuckService) QoS(_ context.Context, request QoSRequest) ([]QoSResult, error) {
	s.asked <- request
	return nil, fault.New(fault.UnknownMember, "nobody")
}

func serveStuck(t *testing.T) (string, stuckService) {
	t.Helper()
	path, service := filepath.Join(t.TempDir(), "s"), stuckService{gaveUp: make(chan struct{}), asked: make(chan QoSRequest, 1)}
	listener, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- Serve(t.Context(), listener, service) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		listener.Release()
	})
	return path, service
}

func sendRaw(t *testing.T, path, text string) net.Conn {
	t.Helper()
	conn, err := dial(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	context.AfterFunc(t.Context(), func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	_, _ = io.WriteString(conn, text) // the server may hang up first
	return conn
}

func TestBadRequestsAreRefused(t *testing.T) {
	path, _ := serveStuck(t)
	for _, c := range []struct {
		name, call, body string
		status           int
	}{
		{"cut off", "POST /v1/connect", `{"name":`, 400},
		{"wrong type", "POST /v1/connect", `{"game_port":70000}`, 400},
		{"unknown field", "POST /v1/connect", `{"teleport":true}`, 400},
		{"long body", "POST /v1/connect", `{"name":"` + strings.Repeat("a", maxRequestSize) + `"}`, 400},
		{"long query", "GET /v1/qos?member=" + strings.Repeat("a", 2*maxRequestSize), "", 431},
		{"bad query", "GET /v1/qos?probes=many", "", 400},
		{"unknown call", "GET /v9/status", "", 404},
		{"change by GET", "GET /v1/disconnect", "", 404},
	} {
		conn := sendRaw(t, path, c.call+" HTTP/1.1\r\nHost: ghostlan\r\nContent-Length: "+strconv.Itoa(len(c.body))+"\r\n\r\n"+c.body)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		if _ = response.Body.Close(); response.StatusCode != c.status {
			t.Errorf("%s: %s; want %d", c.name, response.Status, c.status)
		}
	}
}

func TestHangingUpCancelsAJoin(t *testing.T) {
	path, service := serveStuck(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := NewClient(path).Connect(ctx, ConnectRequest{}, func(string) { cancel() }); err == nil {
		t.Error("a cancelled join succeeded")
	}
	select {
	case <-service.gaveUp:
	case <-time.After(30 * time.Second):
		t.Error("the service was not told")
	}
}

func TestRequestsAndErrorsCrossUnchanged(t *testing.T) {
	path, service := serveStuck(t)
	request := QoSRequest{Members: []string{"a&b=c", "Zoë 2"}, Probes: 7, Bandwidth: true}
	if _, err := NewClient(path).QoS(t.Context(), request); !fault.Is(err, fault.UnknownMember) {
		t.Fatal(err)
	}
	if got := <-service.asked; !reflect.DeepEqual(got, request) {
		t.Errorf("the service got %+v", got)
	}
}

func TestOneDaemonHasTheSocket(t *testing.T) {
	path, _ := serveStuck(t)
	if _, err := Listen(path); !fault.Is(err, fault.DaemonRunning) {
		t.Errorf("a second Listen gave %v", err)
	}
	if _, err := NewClient(path).Status(t.Context()); err != nil {
		t.Errorf("the first daemon lost its socket: %v", err)
	}
}

func TestALockThatWasUnlinkedIsNotTheLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	stopping, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	// One daemon has opened the lock, and pauses while one stops and another starts.
	paused, err := os.Open(path + ".lock")
	if err != nil {
		t.Fatal(err)
	}
	defer paused.Close()
	stopping.Release()
	started, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	defer started.Release()
	if takeLock(paused) == nil {
		t.Error("two daemons hold the lock")
	}
}
