package ui

import (
	"context"
	"embed"
	"encoding/json"
	"net/http"
	"net/netip"
	"path"

	"github.com/coder/websocket"

	"github.com/ghostlan/ghostlan/installers/icon"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

const maxRequestSize = 64 << 10

//go:embed page
var pageFiles embed.FS

// Package mime would ask Windows' registry, where other programs leave wrong answers.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
}

type server struct {
	daemon   *control.Client
	remedies Remedies
	door     *door
	pages    pages
	watcher  *watcher
	// lifetime bounds a join, which goes on when its page is reloaded.
	lifetime context.Context
}

func newServer(address netip.AddrPort, daemon *control.Client, remedies Remedies) *server {
	watcher := newWatcher(daemon.Status, daemon.Members)
	watcher.remedies = remedies
	return &server{daemon: daemon, remedies: remedies, door: newDoor(address), watcher: watcher, lifetime: context.Background()}
}

// nothing is the body of a request or an answer that needs none.
type nothing struct{}

type launchRequest struct {
	Invite string `json:"invite"`
}

// calls are what the token allows. They are private to the page of the same build.
func (s *server) calls() map[string]http.Handler {
	return map[string]http.Handler{
		"launch": call(func(ctx context.Context, r launchRequest) (Page, error) { return s.launch(ctx, r.Invite), nil }),

		"setup":   call(s.setup),
		"enter":   call(s.enter),
		"decline": call(s.decline),
		"dismiss": call(s.dismiss),
		"leave":   call(s.leave),
		"invite":  call(s.invite),
		"allow":   call(s.allow),
		"rooms":   call(s.listRooms),
		"doctor":  call(s.diagnose),
		"start":   s.consented(s.remedies.Start),
		"admit":   s.consented(s.remedies.Admit),

		"new-invite": change(s, s.newInvite),
		"unblock":    change(s, s.daemon.Unblock),
		"promote":    change(s, s.daemon.Promote),
		"rename":     change(s, s.daemon.Rename),
		"forget":     change(s, s.daemon.Forget),

		"profiles":       call(listProfiles),
		"save-profile":   mending(s, saveProfile),
		"rename-profile": mending(s, renameProfile),
		"remove-profile": mending(s, removeProfile),
	}
}

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	for name, handler := range s.calls() {
		mux.Handle("POST /api/"+name, admit(s.door.hasToken, handler))
	}
	mux.Handle("POST /api/token", admit(s.door.redeem, call(s.token)))
	mux.Handle("GET /api/events", admit(s.door.hasToken, http.HandlerFunc(s.streamViews)))
	mux.HandleFunc("GET /icon.svg", func(w http.ResponseWriter, _ *http.Request) { writeFile(w, "image/svg+xml", icon.SVG) })
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { servePageFile(w, r, "index.html") })
	mux.HandleFunc("GET /{file}", func(w http.ResponseWriter, r *http.Request) { servePageFile(w, r, r.PathValue("file")) })
	return s.door.guard(mux)
}

func (s *server) token(context.Context, nothing) (string, error) { return s.door.token, nil }

func (s *server) launch(ctx context.Context, invite string) Page {
	s.pages.expect()
	if invite != "" {
		made := s.newOffer(ctx, invite)
		s.watcher.change(func(v *view) { v.Offer = made })
	}
	return s.door.page()
}

func servePageFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := pageFiles.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	writeFile(w, contentTypes[path.Ext(name)], content)
}

func writeFile(w http.ResponseWriter, contentType string, content []byte) {
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(content)
}

// streamViews sends every new view until the page closes. A frozen tab stops
// reading, and is still open, so a write has no deadline.
func (s *server) streamViews(w http.ResponseWriter, r *http.Request) {
	if !s.pages.arrive() {
		http.Error(w, "too many pages are open", http.StatusTooManyRequests)
		return
	}
	defer s.pages.leave()
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{socketProtocol}})
	if err != nil {
		return
	}
	defer socket.CloseNow() //nolint:errcheck // the page has gone
	for ctx := socket.CloseRead(r.Context()); ctx.Err() == nil; {
		encoded, changed := s.watcher.latest()
		if socket.Write(ctx, websocket.MessageText, encoded) != nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// handler is a function from JSON to JSON. The page's types are made from its signature.
type handler[Request, Answer any] func(context.Context, Request) (Answer, error)

//go:generate go test -run TestThePagesTypesAreTheServers . -update

func call[Request, Answer any](handle handler[Request, Answer]) http.Handler { return handle }

func (handle handler[Request, Answer]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request Request
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestSize)).Decode(&request) != nil {
		writeProblem(w, http.StatusBadRequest, fault.New(fault.BadUsage, "what was entered is too long, or damaged").Fix("check what was pasted"))
	} else if answer, err := handle(r.Context(), request); err != nil {
		writeProblem(w, http.StatusUnprocessableEntity, err)
	} else {
		writeJSON(w, http.StatusOK, answer)
	}
}

func writeProblem(w http.ResponseWriter, status int, err error) {
	writeJSON(w, status, worded(err))
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}
