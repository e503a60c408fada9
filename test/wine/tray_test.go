//go:build wine && linux

package wine

import (
	"fmt"
	"strings"
	"testing"
)

const runKey = `HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\Run`

// shows goes by a window's least size, since menus and notices have no names.
func (s screen) shows(width, height int) bool {
	list, _ := s.command("xdotool", "search", "--onlyvisible", "--name", "^$", "getwindowgeometry", "%@").Output() // one may just have gone
	for line := range strings.Lines(string(list)) {
		var w, h int
		if _, err := fmt.Sscanf(line, " Geometry: %dx%d", &w, &h); err == nil && w >= width && h >= height && h < 600 { // the last is the screen's
			return true
		}
	}
	return false
}

// choose counts the items of the tray's menu from the last.
func (s screen) choose(t *testing.T, item int) {
	t.Helper()
	eventually(t, "the icon's menu opens", func() bool {
		if s.shows(0, 90) {
			return true
		}
		_ = s.command("xdotool", "search", "--onlyvisible", "--name", "^Wine System Tray$", "mousemove", "--window", "%1", "10", "10", "click", "3", "sleep", "1").Run()
		return false
	})
	must(t, s.command("xdotool", strings.Fields("key "+strings.Repeat("Up ", item)+"Return")...).Run())
	eventually(t, "the menu closes", func() bool { return !s.shows(0, 90) })
}

// useTray follows the opening of Ghostlan, and leaves the tray running.
func (s screen) useTray(t *testing.T) {
	const startAtLogin, host = 2, 3
	expect(t, 0, `"`+windowless+`" tray --if-wanted`, "reg", "query", runKey, "/v", "Ghostlan")
	s.choose(t, startAtLogin)
	eventually(t, "it no longer starts at login", func() bool {
		setting, _ := try(t, "reg", "query", `HKCU\Software\Ghostlan`, "/v", "TrayAtLogin")
		return strings.Contains(setting, "0x0")
	})
	if output := expect(t, 0, "", installed, "tray", "--if-wanted"); output != "" {
		t.Errorf("a tray that is not wanted said %s", output)
	}
	expect(t, 0, "already running", installed, "tray")

	expect(t, 0, "", installed, "profile", "set", "default", "dht=none")
	s.choose(t, host)
	eventually(t, "a long notice says that Wintun is no driver", func() bool { return s.shows(400, 40) })
}

func expectNoTray(t *testing.T) {
	t.Helper()
	expect(t, 1, "", "reg", "query", runKey, "/v", "Ghostlan")
	eventually(t, "the tray has ended", func() bool { return !isRunning(windowless, "tray") })
}
