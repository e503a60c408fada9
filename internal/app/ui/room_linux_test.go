package ui

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/control"
)

// standInDaemon takes the place of the server's daemon.
func (s *server) standInDaemon(t *testing.T, handle http.HandlerFunc) {
	path := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	web := &http.Server{Handler: handle, ReadTimeout: requestTimeout}
	go web.Serve(listener) //nolint:errcheck // it ends when closed
	t.Cleanup(func() { _ = web.Close() })
	s.daemon = control.NewClient(path)
}

func TestAClickedInviteIsNotPassedOnBeforeAgreement(t *testing.T) {
	s := newTestServer(t)
	s.standInDaemon(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.RawQuery != "" {
			t.Errorf("the daemon was asked to %s %s", r.Method, r.URL)
		}
		fmt.Fprint(w, "{}")
	})
	s.launch(t.Context(), testInvite(t, "CLICKED"))
	s.post("decline", `{"offer": "`+s.watcher.view.Offer.ID+`"}`)
}

func TestCancellingAChangeOfRoomsLetsTheDaemonGoBack(t *testing.T) {
	s := newTestServer(t)
	s.standInDaemon(t, func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); r.URL.Path {
		case "/v1/connect":
			if !strings.Contains(string(body), `"rejoin":true`) {
				t.Errorf("the daemon was asked for %s", body)
			}
			s.post("leave", "{}")
			<-r.Context().Done()
		case "/v1/disconnect":
			t.Error("the daemon was told to be in no room")
		}
		fmt.Fprint(w, "{}")
	})
	if answer := s.post("enter", `{"leave": true, "saved": "NEXT"}`).Body.String(); !strings.Contains(answer, `"cancelled"`) {
		t.Errorf("the answer is %s", answer)
	}
}
