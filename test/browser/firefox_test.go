//go:build lab && linux

package browser_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// firefoxPreferences turn off whatever it would ask the internet by itself. The lab has no way there either.
var firefoxPreferences = object{
	"app.normandy.enabled": false, "app.update.enabled": false, "browser.newtabpage.enabled": false, "browser.region.update.enabled": false,
	"browser.region.network.url": "", "browser.safebrowsing.downloads.enabled": false, "browser.safebrowsing.malware.enabled": false,
	"browser.safebrowsing.phishing.enabled": false, "browser.search.update": false, "browser.topsites.contile.enabled": false,
	"datareporting.policy.dataSubmissionEnabled": false, "dom.push.connection.enabled": false, "extensions.update.enabled": false,
	"media.gmp-manager.updateEnabled": false, "network.captive-portal-service.enabled": false, "network.connectivity-service.enabled": false,
	"network.dns.disabled": true, "network.trr.mode": 5, "toolkit.telemetry.enabled": false,

	"browser.download.dir": downloads, "browser.download.folderList": 2, "browser.download.alwaysOpenPanel": false, "dom.ipc.processPrelaunch.enabled": false,
}

// firefoxTab is driven by WebDriver BiDi.
type firefoxTab struct {
	*remote
	context string
}

func openFirefox(t *testing.T, l *lab.Lab, host *lab.Host, url string) *tab {
	t.Helper()
	var preferences []byte
	for name, value := range firefoxPreferences {
		preferences = fmt.Appendf(preferences, "user_pref(%q, %#v);\n", name, value)
	}
	const profile = browserHome + "/firefox"
	host.MustRun("mkdir", "-p", profile, downloads)
	host.WriteFile(profile+"/user.js", string(preferences))
	process := host.WithEnv("TMPDIR="+browserHome, "MOZ_CRASHREPORTER_DISABLE=1").
		Start("firefox-esr", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0", "about:blank")
	r := attach(t, l, host, process, "/session")
	r.send("", "session.new", object{"capabilities": object{}}, nil)
	var made struct{ Context string }
	r.send("", "browsingContext.create", object{"type": "tab"}, &made)
	r.send("", "session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{made.Context}}, nil)
	driver := firefoxTab{r, made.Context}
	page := newTab(r, driver)
	driver.do("browsingContext.navigate", object{"url": url, "wait": "interactive"}, nil)
	return page
}

func (f firefoxTab) do(method string, params object, result any) {
	f.t.Helper()
	params["context"] = f.context
	f.send("", method, params, result)
}

func (f firefoxTab) resize(width, height int) {
	f.do("browsingContext.setViewport", object{"viewport": object{"width": width, "height": height}}, nil)
}

func (f firefoxTab) run(script string) (json.RawMessage, error) {
	var answer struct {
		Result struct{ Value string }
	}
	expression := fmt.Sprintf("(async () => JSON.stringify(await (%s)))()", script)
	err := f.try("", "script.evaluate", object{"expression": expression, "target": object{"context": f.context}, "awaitPromise": true}, &answer)
	return json.RawMessage(answer.Result.Value), err
}

func (f firefoxTab) act(device string, actions ...object) {
	f.do("input.performActions", object{"actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (f firefoxTab) tap(x, y float64) {
	f.act("pointer", object{"type": "pointerMove", "x": int(x), "y": int(y)}, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

func (f firefoxTab) insert(text string) {
	var strokes []object
	for _, key := range text {
		strokes = append(strokes, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	f.act("key", strokes...)
}

func (f firefoxTab) press(key string) {
	f.insert(map[string]string{"Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c"}[key])
}

func (f firefoxTab) screenshot() []byte {
	var shot struct{ Data []byte }
	f.do("browsingContext.captureScreenshot", object{}, &shot)
	return shot.Data
}
