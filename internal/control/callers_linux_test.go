package control

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var root, stranger, otherStranger = caller{"0"}, caller{"2000000001"}, caller{"2000000002"}

// pipes is a control socket in memory, so that its timeouts pass in virtual time.
type pipes struct {
	net.Listener
	t        *testing.T
	incoming chan net.Conn
	closed   chan struct{}
	close    func()
}

type pipeEnd struct {
	net.Conn
	from caller
}

func servePipes(t *testing.T, service Service) *pipes {
	p := &pipes{t: t, incoming: make(chan net.Conn), closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() { close(p.closed) })
	listener := newListener(p, func(conn net.Conn) (caller, error) { return conn.(pipeEnd).from, nil }, nil)
	var serving sync.WaitGroup
	serving.Go(func() { _ = Serve(t.Context(), listener, service) })
	t.Cleanup(serving.Wait)
	return p
}

func (p *pipes) Close() error {
	p.close()
	return nil
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.incoming:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) send(from caller, text string) net.Conn {
	ours, theirs := net.Pipe()
	p.incoming <- pipeEnd{theirs, from}
	go func() { _, _ = io.WriteString(ours, text) }()
	context.AfterFunc(p.t.Context(), func() { _ = ours.Close() })
	return ours
}

// call returns the answer's status, or 0 for none.
func (p *pipes) call(from caller, text string) int {
	conn := p.send(from, text)
	defer conn.Close()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func requestOf(call string, length int, body string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: ghostlan\r\nContent-Length: %d\r\n\r\n%s", call, length, body)
}

var statusRequest = requestOf("GET /v1/status", 0, "")

func TestStalledCallersBlockNobodyElseAndAreDropped(t *testing.T) {
	for stall, text := range map[string]string{
		"says nothing":          "",
		"stops in the header":   statusRequest[:11],
		"stops in the body":     requestOf("POST /v1/connect", 100, "{"),
		"never reads an answer": statusRequest,
		"never reads progress":  requestOf("POST /v1/connect", 2, "{}"),
	} {
		t.Run(stall, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, start := servePipes(t, new(recorder)), time.Now()
				for range maxConnsPerUser {
					p.send(root, text)
				}
				if p.call(root, statusRequest) != 0 {
					t.Error("a call beyond the bound was served")
				}
				if p.call(stranger, statusRequest) != http.StatusOK || time.Since(start) > 0 {
					t.Error("another user was held up")
				}
				time.Sleep(2*stallTimeout + time.Second) // once for the request, and once for the answer
				for range maxConnsPerUser - 1 {
					p.send(root, "")
				}
				if p.call(root, statusRequest) != http.StatusOK {
					t.Error("the places were not freed")
				}
			})
		})
	}
}

func TestRefusalsDoNotWaitForTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := servePipes(t, new(recorder)), time.Now()
		endless := "POST /v1/connect HTTP/1.1\r\nHost: ghostlan\r\nTransfer-Encoding: chunked\r\n\r\nffffff\r\n" + strings.Repeat(" ", 2*maxRequestSize)
		for _, c := range []struct {
			from   caller
			text   string
			status int
		}{
			{root, requestOf("POST /v1/connect", maxRequestSize+1, "{"), http.StatusBadRequest},
			{root, endless, http.StatusBadRequest},
			{stranger, requestOf("POST /v1/connect", 100, "{"), http.StatusForbidden},
		} {
			if got := p.call(c.from, c.text); got != c.status || time.Since(start) > 0 {
				t.Fatalf("%.80q got %d after %v", c.text, got, time.Since(start))
			}
		}
	})
}

func TestStrangersShareOneQoSTestInEachInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := servePipes(t, new(recorder)), time.Now()
		for i, c := range []struct {
			from      caller
			intervals int
		}{{stranger, 0}, {root, 0}, {root, 0}, {otherStranger, 1}, {stranger, 2}, {root, 2}} {
			if got := p.call(c.from, requestOf("GET /v1/qos", 0, "")); got != http.StatusOK || time.Since(start) != time.Duration(c.intervals)*strangerQoSInterval {
				t.Errorf("call %d got %d after %v", i, got, time.Since(start))
			}
		}
	})
}

func TestASlowAnswerIsNotAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t, new(recorder))
		for range 3 {
			p.send(otherStranger, requestOf("GET /v1/qos", 0, ""))
		}
		synctest.Wait()
		if got := p.call(stranger, requestOf("GET /v1/qos", 0, "")); got != http.StatusOK {
			t.Errorf("a call that waited its turn got %d", got)
		}
	})
}
