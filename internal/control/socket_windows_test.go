package control

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/winacl"
)

func TestNoPathNamesAnotherMachine(t *testing.T) {
	for _, path := range []string{`\\server\pipe\x`, `\\.\pipe\..\UNC\server\pipe\x`, `C:\run\ghostlan.sock`} {
		if name := pipeName(path); !strings.HasPrefix(name, `\\.\pipe\ghostlan-`) {
			t.Errorf("%s became %s", path, name)
		}
	}
	if name := pipeName(defaultSocketPath); name != defaultSocketPath {
		t.Errorf("the default became %s", name)
	}
}

func TestThePipeKnowsItsCallerAndAdmitsOneDaemon(t *testing.T) {
	path := pipePrefix + rand.Text()
	listener, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	accepted := make(chan caller, 1)
	go func() {
		defer close(accepted)
		if conn, err := listener.Accept(); err == nil {
			who, _ := conn.(*callerConn)
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
			accepted <- who.caller
		}
	}()
	conn, err := dial(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = conn.Write([]byte{0})
	who := <-accepted
	if self, _ := winacl.Self(); who.user != self.String() || !who.trusted() {
		t.Errorf("the caller was taken for %q", who.user)
	}
	_, _ = conn.Close(), listener.Close()
	if _, err := Listen(path); !fault.Is(err, fault.DaemonRunning) {
		t.Errorf("before Release: %v", err)
	}
	listener.Release()
	if listener, err = Listen(path); err != nil {
		t.Fatalf("after Release: %v", err)
	}
	listener.Release()
}

func TestOtherUsersMayLookButNotDrive(t *testing.T) {
	user, err := windows.StringToSid("S-1-5-21-1-2-3-1002")
	if err != nil {
		t.Fatal(err)
	}
	sibling := caller{user: user.String(), identity: winacl.Identity{User: user}}
	for advice, who := range map[string]caller{"net localgroup ghostlan-users": sibling, "who runs it": {}} {
		ctx := context.WithValue(t.Context(), callerKey{}, &callerConn{caller: who})
		for call, open := range map[string]bool{"GET /v1/runtime": true, "GET /v1/invite": false, "POST /v1/connect": false, "POST /v1/disconnect": false} {
			method, path, _ := strings.Cut(call, " ")
			answer := httptest.NewRecorder()
			newHandler(struct{ Service }{}).ServeHTTP(answer, httptest.NewRequestWithContext(ctx, method, path, nil))
			refused := answer.Code == http.StatusForbidden && strings.Contains(answer.Body.String(), advice)
			if open && answer.Code != http.StatusOK || !open && !refused {
				t.Errorf("%s by %q: %d %s", call, who.user, answer.Code, answer.Body)
			}
		}
	}
	if sibling.identity.Administrator = true; !sibling.trusted() {
		t.Error("an administrator is refused")
	}
}
