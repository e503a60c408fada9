//go:build lab && linux

package browser_test

import (
	"encoding/json"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// chromium is driven by the DevTools protocol.
type chromium struct {
	*remote
	// touch has its tabs worked by a finger.
	touch bool
}

func startChromium(t *testing.T, l *lab.Lab, host *lab.Host) *chromium {
	t.Helper()
	process := host.WithEnv("TMPDIR="+browserHome).Start("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--disable-component-update", "--no-first-run", "--hide-scrollbars",
		"--user-data-dir=chromium", "--remote-debugging-port=0", "about:blank")
	c := &chromium{remote: attach(t, l, host, process, "")}
	c.send("", "Browser.grantPermissions", object{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}}, nil)
	c.send("", "Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": downloads}, nil)
	return c
}

type chromiumTab struct {
	*chromium
	session string
}

func (c *chromium) open(url string) *tab {
	c.t.Helper()
	var made struct{ TargetID, SessionID string }
	c.send("", "Target.createTarget", object{"url": "about:blank"}, &made)
	c.send("", "Target.attachToTarget", object{"targetId": made.TargetID, "flatten": true}, &made)
	driver := chromiumTab{c, made.SessionID}
	driver.do("Runtime.enable", nil)
	driver.do("Log.enable", nil)
	driver.do("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	driver.do("Emulation.setTouchEmulationEnabled", object{"enabled": c.touch})
	t := newTab(c.remote, driver)
	driver.do("Page.navigate", object{"url": url})
	return t
}

func (c chromiumTab) do(method string, params object) {
	c.t.Helper()
	c.send(c.session, method, params, nil)
}

func (c chromiumTab) resize(width, height int) {
	c.do("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

func (c chromiumTab) run(script string) (json.RawMessage, error) {
	var answer struct {
		Result struct{ Value json.RawMessage }
	}
	err := c.try(c.session, "Runtime.evaluate", object{"expression": script, "returnByValue": true, "awaitPromise": true}, &answer)
	return answer.Result.Value, err
}

func (c chromiumTab) tap(x, y float64) {
	if c.touch {
		c.do("Input.dispatchTouchEvent", object{"type": "touchStart", "touchPoints": []object{{"x": x, "y": y}}})
		c.do("Input.dispatchTouchEvent", object{"type": "touchEnd", "touchPoints": []object{}})
		return
	}
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		c.do("Input.dispatchMouseEvent", object{"type": event, "x": x, "y": y, "button": "left", "clickCount": 1})
	}
}

func (c chromiumTab) insert(text string) { c.do("Input.insertText", object{"text": text}) }

func (c chromiumTab) press(key string) {
	event := object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}[key]}
	if key == "Enter" {
		event["text"] = "\r"
	}
	c.do("Input.dispatchKeyEvent", event)
	event["type"] = "keyUp"
	c.do("Input.dispatchKeyEvent", event)
}

func (c chromiumTab) screenshot() []byte {
	var shot struct{ Data []byte }
	c.send(c.session, "Page.captureScreenshot", nil, &shot)
	return shot.Data
}
