//go:build lab && linux

package browser_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// tab finds controls by their names, and works them with real input events, as a player does.
type tab struct {
	*remote
	driver
}

// driver is what each browser does in its own way.
type driver interface {
	// run returns the script's value as JSON.
	run(script string) (json.RawMessage, error)
	tap(x, y float64)
	insert(text string)
	press(key string)
	resize(width, height int)
	screenshot() []byte
}

// newTab has a Steam Deck's size.
func newTab(r *remote, d driver) *tab {
	t := &tab{r, d}
	t.resize(1280, 800)
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the page reads:\n%s", t.text())
		}
	})
	return t
}

// evaluate gives the zero value if the script fails, as it does while a page loads.
func evaluate[T any](t *tab, script string) (value T) {
	if encoded, err := t.run(script); err == nil {
		_ = json.Unmarshal(encoded, &value)
	}
	return value
}

func (t *tab) reload() {
	t.t.Helper()
	t.waitFor("window.stale = true")
	_, _ = t.run("location.reload()") // the page may go before it answers
	t.waitFor("!window.stale")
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
	t.tap(point[0], point[1])
}

// write replaces a field's text.
func (t *tab) write(label, text string) {
	t.t.Helper()
	t.click(label)
	t.waitFor("document.activeElement.select() ?? true")
	t.insert(text)
}

// seeFocus waits for the field with that label to have the focus.
func (t *tab) seeFocus(label string) {
	t.t.Helper()
	t.waitFor(fmt.Sprintf("document.activeElement.labels[0].innerText === %q", label))
}

// seeValue waits for the field with that label to hold the text.
func (t *tab) seeValue(label, text string) {
	t.t.Helper()
	t.waitFor(fmt.Sprintf("[...document.querySelectorAll('input')].some(input => input.checkVisibility() && input.labels[0]?.innerText === %q && input.value === %q)", label, text))
}

// miss waits for the text to go.
func (t *tab) miss(text string) {
	t.t.Helper()
	t.waitFor(fmt.Sprintf("!document.body.innerText.includes(%q)", text))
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

// openPage starts the page's server on the PC, and shows it in Chromium.
func openPage(t *testing.T, l *lab.Lab, pc *lab.Host) *tab {
	t.Helper()
	_, url := startUI(pc)
	return startChromium(t, l, pc).open(url)
}
