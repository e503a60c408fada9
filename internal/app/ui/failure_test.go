package ui

import (
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestAFailureLastsWhileItIsTrue(t *testing.T) {
	in := func(room string) control.Status { return control.Status{State: control.Connected, Room: room} }
	out := func(code fault.Code) control.Status {
		return control.Status{State: control.Disconnected, Error: fault.New(code, string(code))}
	}
	var v view
	expect := func(status control.Status, want fault.Code) {
		t.Helper()
		if v.setStatus(status, nil); v.Failure == nil && want != "" || v.Failure != nil && v.Failure.Code != want {
			t.Errorf("at %+v the failure is %+v, want %q", status, v.Failure, want)
		}
	}
	expect(in("OLD"), "")
	v.fail(enterRequest{Profile: "club"}, Remedies{}.advise(fault.New(fault.NoAnswer, "")))
	expect(in("OLD"), fault.NoAnswer)
	expect(in("NEW"), "")
	expect(out(fault.Removed), fault.Removed)
	v.Failure = nil // dismissed
	expect(out(fault.Removed), "")
	expect(out(fault.RoomFull), fault.RoomFull)
	expect(in("NEW"), "")
	expect(out(fault.Cancelled), "")
}

func TestAFailedRequestsSecretsStayInTheServer(t *testing.T) {
	s := newTestServer(t)
	s.post("enter", `{"settings": {"relay": "club.example", "room": "A", "password": "a-secret-one", "token": "a-secret-two"}}`)
	if view, _ := s.watcher.latest(); !strings.Contains(string(view), "club.example") || strings.Contains(string(view), "a-secret") {
		t.Errorf("the page is told %s", view)
	}
	if again, _ := s.complete(enterRequest{Again: true}); again.Settings["password"] != "a-secret-one" {
		t.Errorf("a second try has %v", again.Settings)
	}
}
