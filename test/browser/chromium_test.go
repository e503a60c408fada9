//go:build lab && linux

// Package browser_test drives `ghostlan ui` with headless Chromium, inside the lab's hosts.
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

// object is a message of the DevTools protocol. The few that are needed do not
// justify compiling its generated bindings.
type object map[string]any

type chromium struct {
	t      *testing.T
	lab    *lab.Lab
	socket *websocket.Conn
	lastID int
	// complaints are uncaught exceptions, and breaches of the content policy.
	complaints []string
}

func startChromium(t *testing.T, l *lab.Lab, host *lab.Host) *chromium {
	t.Helper()
	// Its temporary files go with the host.
	process := host.WithEnv("TMPDIR=/var/lib/home").Start("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--disable-component-update", "--no-first-run", "--hide-scrollbars",
		"--user-data-dir=chromium", "--remote-debugging-port=0", "about:blank")
	var address string
	l.Eventually("Chromium listens", func() bool {
		address = regexp.MustCompile(`ws://\S+\n`).FindString(process.Output())
		return address != ""
	})
	socket, _, err := websocket.Dial(t.Context(), strings.TrimSpace(address), &websocket.DialOptions{HTTPClient: clientIn(host)}) //nolint:bodyclose // the socket owns it
	if err != nil {
		t.Fatal(err)
	}
	socket.SetReadLimit(32 << 20)
	c := &chromium{t: t, lab: l, socket: socket}
	t.Cleanup(func() {
		_ = socket.CloseNow()
		for _, complaint := range c.complaints {
			t.Error("the page complained:", complaint)
		}
	})
	c.send("", "Browser.grantPermissions", object{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}}, nil)
	return c
}

func clientIn(host *lab.Host) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) { return host.Dial(network, address) },
	}}
}

func (c *chromium) send(session, method string, params object, result any) {
	c.t.Helper()
	if err := c.try(session, method, params, result); err != nil {
		c.t.Fatal(err)
	}
}

func (c *chromium) try(session, method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
	defer cancel()
	c.lastID++
	err := wsjson.Write(ctx, c.socket, object{"id": c.lastID, "sessionId": session, "method": method, "params": params})
	for err == nil {
		var message struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		switch err = wsjson.Read(ctx, c.socket, &message); {
		case message.Method == "Runtime.exceptionThrown", message.Method == "Log.entryAdded" && strings.Contains(string(message.Params), `"source":"security"`):
			c.complaints = append(c.complaints, string(message.Params))
		case message.ID != c.lastID:
		case message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
	return fmt.Errorf("%s: %w", method, err)
}
