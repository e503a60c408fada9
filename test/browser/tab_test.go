//go:build lab && linux

package browser_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/ghostlan/ghostlan/test/lab"
)

// tab finds controls by their names, and works them with real input events, as a player does.
type tab struct {
	*chromium
	session string
}

// open makes a tab of a Steam Deck's size.
func (c *chromium) open(url string) *tab {
	c.t.Helper()
	var made struct{ TargetID, SessionID string }
	c.send("", "Target.createTarget", object{"url": "about:blank"}, &made)
	c.send("", "Target.attachToTarget", object{"targetId": made.TargetID, "flatten": true}, &made)
	t := &tab{c, made.SessionID}
	t.do("Runtime.enable", nil)
	t.do("Log.enable", nil)
	t.do("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	t.resize(1280, 800)
	t.do("Page.navigate", object{"url": url})
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("the page reads:\n%s", t.text())
		}
	})
	return t
}

func (t *tab) do(method string, params object) {
	t.t.Helper()
	t.send(t.session, method, params, nil)
}

func (t *tab) resize(width, height int) {
	t.t.Helper()
	t.do("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// evaluate gives the zero value if the script fails, as it does while a page loads.
func evaluate[T any](t *tab, script string) (value T) {
	var answer struct {
		Result struct{ Value json.RawMessage }
	}
	if t.try(t.session, "Runtime.evaluate", object{"expression": script, "returnByValue": true, "awaitPromise": true}, &answer) == nil {
		_ = json.Unmarshal(answer.Result.Value, &value)
	}
	return value
}

func (t *tab) text() string { return evaluate[string](t, "document.body.innerText") }

func (t *tab) waitFor(script string) {
	t.t.Helper()
	t.lab.Eventually(script, func() bool { return evaluate[bool](t, "Boolean("+script+")") })
}

func (t *tab) see(texts ...string) {
	t.t.Helper()
	for _, text := range texts {
		t.lab.Eventually(fmt.Sprintf("the page shows %q", text), func() bool { return strings.Contains(t.text(), text) })
	}
}

const findControl = `(name => {
	const controls = (document.querySelector('dialog[open]') ?? document).querySelectorAll('a, button, input, select, summary');
	const control = [...controls].find(c => c.checkVisibility() && c.ariaDisabled !== 'true' &&
		(c.ariaLabel ?? c.labels?.[0]?.innerText ?? c.innerText) === name);
	control.scrollIntoView({block: 'nearest'});
	const box = control.getBoundingClientRect();
	return [box.x + box.width / 2, box.y + box.height / 2];
})`

func (t *tab) click(name string) {
	t.t.Helper()
	var point []float64
	t.lab.Eventually(fmt.Sprintf("the page has the control %q", name), func() bool {
		point = evaluate[[]float64](t, fmt.Sprintf("%s(%q)", findControl, name))
		return point != nil
	})
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		t.do("Input.dispatchMouseEvent", object{"type": event, "x": point[0], "y": point[1], "button": "left", "clickCount": 1})
	}
}

// write replaces a field's text.
func (t *tab) write(label, text string) {
	t.t.Helper()
	t.click(label)
	t.waitFor("document.activeElement.select() ?? true")
	t.do("Input.insertText", object{"text": text})
}

func (t *tab) press(key string) {
	t.t.Helper()
	event := object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}[key]}
	if key == "Enter" {
		event["text"] = "\r"
	}
	t.do("Input.dispatchKeyEvent", event)
	event["type"] = "keyUp"
	t.do("Input.dispatchKeyEvent", event)
}

// tabTo reaches a button by keyboard.
func (t *tab) tabTo(name string) {
	t.t.Helper()
	for range 40 {
		if evaluate[string](t, "document.activeElement.innerText") == name {
			return
		}
		t.press("Tab")
	}
	t.t.Fatalf("the Tab key does not reach %q", name)
}

func (t *tab) clipboard() string { return evaluate[string](t, "navigator.clipboard.readText()") }

// startUI returns the address that `ghostlan ui` prints.
func startUI(host *lab.Host, args ...string) (*lab.Process, string) {
	// Naming no servers keeps the defaults from being asked.
	process := host.WithEnv("GHOSTLAN_RESOLVERS=", "GHOSTLAN_STUN=none").Start("ghostlan", append([]string{"ui", "--no-browser"}, args...)...)
	process.WaitForOutput("#token=")
	return process, strings.Fields(process.Output())[0]
}
