package ui

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

const testOrigin = "http://127.0.0.1:4000"

// newTestServer has no daemon, and profiles of its own.
func newTestServer(t testing.TB) *server {
	t.Setenv("GHOSTLAN_CONFIG_DIR", t.TempDir())
	return newServer(netip.MustParseAddrPort("127.0.0.1:4000"), control.NewClient(filepath.Join(t.TempDir(), "none")), Remedies{})
}

func (s *server) ask(method, url, credential, origin, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, url, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+credential)
	request.Header.Set("Origin", origin)
	answer := httptest.NewRecorder()
	s.routes().ServeHTTP(answer, request)
	return answer
}

func (s *server) post(name, body string) *httptest.ResponseRecorder {
	return s.ask(http.MethodPost, testOrigin+"/api/"+name, s.door.token, testOrigin, body)
}

func testInvite(t testing.TB, room string) string {
	invite, err := config.Invite{Relay: "relay.example.net:40001", Room: room, Secret: make([]byte, 16)}.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return invite
}

func ticketOf(page Page) string { return page.LaunchURL[strings.Index(page.LaunchURL, "=")+1:] }

func TestEveryCallNeedsTheTokenTheHostAndTheOrigin(t *testing.T) {
	s := newTestServer(t)
	token, ticket := s.door.token, ticketOf(s.door.page())
	methods := map[string]string{"events": http.MethodGet}
	for name := range s.calls() {
		methods[name] = http.MethodPost
	}
	for name, method := range methods {
		for _, c := range []struct {
			site, credential, origin string
			want                     int
		}{
			{testOrigin, "", testOrigin, http.StatusUnauthorized},
			{testOrigin, token[1:], "", http.StatusUnauthorized},
			{testOrigin, ticket, testOrigin, http.StatusUnauthorized},
			{testOrigin, token, "http://example.net", http.StatusForbidden},
			{testOrigin, token, "http://127.0.0.1:4001", http.StatusForbidden},
			{testOrigin, token, "null", http.StatusForbidden},
			{"http://example.net:4000", token, "", http.StatusForbidden},
		} {
			if got := s.ask(method, c.site+"/api/"+name, c.credential, c.origin, "{}").Code; got != c.want {
				t.Errorf("%s with %+v: %d", name, c, got)
			}
		}
	}
	if got := s.post("setup", "{}"); got.Code != http.StatusOK {
		t.Errorf("the page itself is refused: %s", got.Body)
	}
}

func TestATicketWorksOnceSoonAndForThisUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer(t)
		expect := func(what, ticket string, ours, want bool) {
			t.Helper()
			s.door.isOurs = func(_, _ netip.AddrPort) bool { return ours }
			answer := s.ask(http.MethodPost, testOrigin+"/api/token", ticket, testOrigin, "{}")
			if got := strings.Contains(answer.Body.String(), s.door.token); got != want {
				t.Errorf("%s got the token: %v", what, got)
			}
		}
		first, late := ticketOf(s.door.page()), ticketOf(s.door.page())
		expect("no ticket", "", true, false)
		expect("another user", first, false, false)
		expect("its owner", first, true, true)
		expect("a second use", first, true, false)
		time.Sleep(firstPagePatience + time.Second)
		expect("an old ticket", late, true, false)
		for range 2 * maxTickets {
			s.door.page()
		}
		if len(s.door.tickets) != maxTickets {
			t.Errorf("it keeps %d tickets", len(s.door.tickets))
		}
	})
}

func TestEveryFileHasATypeAndThePolicy(t *testing.T) {
	s := newTestServer(t)
	files, _ := fs.Glob(pageFiles, "page/*")
	for _, file := range append(files, "page/", "page/icon.svg") {
		answer := s.ask(http.MethodGet, testOrigin+strings.TrimPrefix(file, "page"), "", "", "")
		if header := answer.Header(); answer.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%s: %d, %v", file, answer.Code, header)
		}
	}
}

func TestNoStoredSecretReachesThePage(t *testing.T) {
	s := newTestServer(t)
	invite := testInvite(t, "ROOM")
	for _, key := range config.Keys() {
		if !key.Secret {
			continue
		}
		secret := "a-secret-of-some-length"
		if key.Name == "invite" {
			secret = invite
		}
		if _, err := config.SetProfile("default", map[string]string{key.Name: secret}); err != nil {
			t.Fatal(err)
		}
		s.launch(t.Context(), invite)
		view, _ := s.watcher.latest()
		told := s.post("profiles", "{}").Body.String() + s.post("setup", "{}").Body.String() + string(view)
		if !strings.Contains(told, `"`+key.Name+`":""`) || strings.Contains(told, secret) || strings.Contains(told, invite[len(invite)-16:]) {
			t.Errorf("of the %s, the page is told %s", key.Name, told)
		}
		s.post("remove-profile", `{"file": "default.toml"}`)
	}
}

func TestSavingAProfile(t *testing.T) {
	s := newTestServer(t)
	for _, step := range [][2]string{
		{`{"name": "doom", "new": true, "values": {"resolvers": "none", "room": "A"}}`, `{}`},
		{`{"name": "DOOM", "new": true, "values": {"room": "B"}}`, "has that name already"},
		{`{"name": "../doom", "values": {"room": "B"}}`, "no path"},
		{`{"name": "doom", "values": {"game_port": "x"}}`, `"field":"game_port"`},
		{`{"name": "doom", "values": {"resolvers": ""}}`, `{}`},
	} {
		if got := s.post("save-profile", step[0]).Body.String(); !strings.Contains(got, step[1]) {
			t.Errorf("%s gave %s", step[0], got)
		}
	}
	if got := s.post("profiles", "{}").Body.String(); got != `[{"name":"doom","file":"doom.toml","values":{"room":"A"},"problem":null,"misnamed":false}]`+"\n" {
		t.Errorf("the profiles are %s", got)
	}
}

func TestOnlyTheOfferThatWasShownIsJoined(t *testing.T) {
	s := newTestServer(t)
	s.launch(t.Context(), testInvite(t, "REPLACED"))
	replaced := s.watcher.view.Offer.ID
	s.launch(t.Context(), testInvite(t, "DECLINED"))
	declined := s.watcher.view.Offer.ID
	s.post("decline", `{"offer": "`+declined+`"}`)
	expect := func(id, want string) {
		t.Helper()
		if got := s.post("enter", `{"offer": "`+id+`"}`).Body.String(); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect(declined, "bad_invite")
	s.launch(t.Context(), testInvite(t, "AGREED"))
	agreed := s.watcher.view.Offer.ID
	expect(replaced, "bad_invite")
	expect(agreed, "daemon_not_running")
	if got := s.post("enter", `{"again": true}`).Body.String(); !strings.Contains(got, "daemon_not_running") {
		t.Errorf("a second try gave %s", got)
	}
	if s.watcher.view.Steps != nil {
		t.Error("a failed join is still under way")
	}
}

func TestAnOfferShowsEveryAddressThatItLeadsTo(t *testing.T) {
	const elsewhere = "203.0.113.9:40001"
	invite, err := config.Invite{Relay: "trusted.example.net", Room: "A", Fallback: []netip.AddrPort{netip.MustParseAddrPort(elsewhere)}}.Encode()
	s := newTestServer(t)
	s.launch(t.Context(), invite)
	if view, _ := s.watcher.latest(); !strings.Contains(string(view), elsewhere) {
		t.Errorf("the page is shown %s, %v", view, err)
	}
}

// FuzzText covers all the text that the package reads: a link, a request's body and a message.
func FuzzText(f *testing.F) {
	for _, seed := range []string{testInvite(f, "ROOM"), `{"invite": "ghostlan://x/\" --no-browser"}`, "use `--game-port 1`, --direct=false or `x --relay`", "--", "the "} {
		f.Add(seed)
	}
	s := newTestServer(f)
	f.Fuzz(func(t *testing.T, text string) {
		if offer := s.newOffer(t.Context(), text); (offer.Problem == nil) == (offer.Room == "") {
			t.Errorf("%q makes the offer %+v", text, offer)
		}
		if answer := s.post("launch", text); !json.Valid(answer.Body.Bytes()) {
			t.Errorf("%q is answered with %s", text, answer.Body)
		}
		if got := worded(fault.New(fault.Refused, text)).Message; !strings.ContainsAny(text, "⟦⟧") && got != text {
			t.Errorf("%q became %q", text, got)
		}
	})
}
