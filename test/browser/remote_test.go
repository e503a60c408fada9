//go:build lab && linux

// Package browser_test drives `ghostlan ui` with headless Chromium and Firefox, inside the lab's hosts.
package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A browser's files go with its host.
const (
	browserHome = "/var/lib/home"
	downloads   = browserHome + "/downloads"
)

// object is a message of the DevTools protocol or of WebDriver BiDi, which are framed alike.
// The few that are needed do not justify compiling generated bindings.
type object map[string]any

// remote is the connection to a browser.
type remote struct {
	t      *testing.T
	lab    *lab.Lab
	socket *websocket.Conn
	lastID int
	// complaints are uncaught exceptions, and breaches of the content policy.
	complaints []string
}

// attach connects to the address that the browser prints, at the path.
func attach(t *testing.T, l *lab.Lab, host *lab.Host, browser *lab.Process, path string) *remote {
	t.Helper()
	var address string
	l.Eventually("the browser listens", func() bool {
		address = regexp.MustCompile(`ws://\S+\n`).FindString(browser.Output())
		return address != ""
	})
	client := &http.Client{Transport: &http.Transport{
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) { return host.Dial(network, address) },
	}}
	socket, _, err := websocket.Dial(t.Context(), strings.TrimSpace(address)+path, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // the socket owns it
	if err != nil {
		t.Fatal(err)
	}
	socket.SetReadLimit(32 << 20)
	r := &remote{t: t, lab: l, socket: socket}
	t.Cleanup(func() {
		_ = socket.CloseNow()
		for _, complaint := range r.complaints {
			t.Error("the page complained:", complaint)
		}
	})
	return r
}

func (r *remote) send(session, method string, params object, result any) {
	r.t.Helper()
	if err := r.try(session, method, params, result); err != nil {
		r.t.Fatal(err)
	}
}

func (r *remote) try(session, method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
	defer cancel()
	r.lastID++
	err := wsjson.Write(ctx, r.socket, object{"id": r.lastID, "sessionId": session, "method": method, "params": params})
	for err == nil {
		var message struct {
			ID                    int
			Method, Message       string
			Params, Result, Error json.RawMessage
		}
		switch err = wsjson.Read(ctx, r.socket, &message); {
		case isComplaint(message.Method, string(message.Params)):
			r.complaints = append(r.complaints, string(message.Params))
		case message.ID != r.lastID:
		case message.Error != nil:
			return fmt.Errorf("%s: %s %s", method, message.Error, message.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
	return fmt.Errorf("%s: %w", method, err)
}

func isComplaint(event, params string) bool {
	return event == "Runtime.exceptionThrown" || event == "Log.entryAdded" && strings.Contains(params, `"source":"security"`) ||
		event == "log.entryAdded" && strings.Contains(params, `"type":"javascript"`) && strings.Contains(params, `"level":"error"`)
}
