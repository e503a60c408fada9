//go:build lab && linux

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	sessionBusPath = "/run/session/bus"
	// The test speaks for the desktop as root, whom a user's own bus would refuse.
	sessionBusConfig = `<busconfig><type>session</type><listen>unix:path=` + sessionBusPath + `</listen>
		<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`
)

// desktop is a player's session: a private D-Bus, with stand-ins for the desktop's services.
type desktop struct {
	*lab.Lab
	t           *testing.T
	player      *lab.Host
	bus         *dbus.Conn
	broker, app *lab.Process

	mu sync.Mutex
	// heard holds each call to a stand-in, as text.
	heard []string
}

func newDesktop(t *testing.T, l *lab.Lab, pc *lab.Host) *desktop {
	pc.WriteFile("/etc/passwd", ordinaryPasswd)
	pc.WriteFile("/etc/group", "root:x:0:\nplayer:x:1000:\nghostlan:x:900:player\n")
	pc.WriteFile("/run/session/config", sessionBusConfig)
	pc.MustRun("chown", strconv.Itoa(ordinaryUID), "/run/session", "/var/lib/home")
	d := &desktop{Lab: l, t: t, player: pc.As(ordinaryUID).WithEnv("DBUS_SESSION_BUS_ADDRESS=unix:path="+sessionBusPath, "SUDO_UID=")}
	d.broker = d.player.Start("dbus-daemon", "--config-file=/run/session/config", "--print-address")
	d.broker.WaitForOutput("unix:")
	socket, err := pc.Dial("unix", sessionBusPath)
	d.must(err)
	d.bus, err = dbus.NewConn(socket)
	d.must(err)
	t.Cleanup(func() { _ = d.bus.Close() })
	d.must(errors.Join(d.bus.Auth(nil), d.bus.Hello()))
	d.serve("org.freedesktop.Notifications", "/org/freedesktop/Notifications", "org.freedesktop.Notifications", map[string]any{
		"GetCapabilities": func() ([]string, *dbus.Error) { return []string{"body", "body-markup"}, nil },
		"Notify": func(_ string, _ uint32, _, title, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
			return 1, d.hear("notice " + title + ": " + body)
		},
	})
	return d
}

func (d *desktop) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *desktop) serve(name string, path dbus.ObjectPath, face string, methods map[string]any) {
	d.must(d.bus.ExportMethodTable(methods, path, face))
	_, err := d.bus.RequestName(name, dbus.NameFlagDoNotQueue)
	d.must(err)
}

func (d *desktop) startWatcher() {
	const watcher = "org.kde.StatusNotifierWatcher"
	d.serve(watcher, "/StatusNotifierWatcher", watcher, map[string]any{
		"RegisterStatusNotifierItem": func(item string) *dbus.Error { return d.hear("register " + item) },
	})
}

func (d *desktop) startKlipper() {
	d.serve("org.kde.klipper", "/klipper", "org.kde.klipper.klipper", map[string]any{
		"setClipboardContents": func(text string) *dbus.Error { return d.hear("clipboard " + text) },
	})
}

func (d *desktop) hear(call string) *dbus.Error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.heard = append(d.heard, call)
	return nil
}

func (d *desktop) calls(with string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.heard), func(call string) bool { return !strings.Contains(call, with) })
}

func (d *desktop) hears(text string) {
	d.t.Helper()
	d.Eventually(fmt.Sprintf("the desktop hears %q", text), func() bool { return len(d.calls(text)) > 0 })
}

func (d *desktop) icon(path dbus.ObjectPath) dbus.BusObject {
	return d.bus.Object(fmt.Sprintf("org.kde.StatusNotifierItem-%d-1", d.app.PID()), path)
}

func (d *desktop) picture() string {
	d.t.Helper()
	pixels, err := d.icon("/StatusNotifierItem").GetProperty("org.kde.StatusNotifierItem.IconPixmap")
	d.must(err)
	return pixels.String()
}

// menuItem is a node of com.canonical.dbusmenu's layout.
type menuItem struct {
	ID         int32
	Properties map[string]dbus.Variant
	Children   []dbus.Variant
}

// find returns the first visible item whose label starts so.
func (m menuItem) find(label string) *menuItem {
	if m.Properties["visible"].Value() == false {
		return nil
	}
	if own, _ := m.Properties["label"].Value().(string); strings.HasPrefix(own, label) {
		return &m
	}
	for _, encoded := range m.Children {
		var child menuItem
		if encoded.Store(&child) == nil && child.find(label) != nil {
			return child.find(label)
		}
	}
	return nil
}

func (d *desktop) item(label string) *menuItem {
	var revision uint32
	var root menuItem
	if d.icon("/StatusNotifierItem/menu").Call("com.canonical.dbusmenu.GetLayout", 0, int32(0), int32(-1), []string{}).Store(&revision, &root) != nil {
		return nil
	}
	return root.find(label)
}

func (d *desktop) shows(label string) (found *menuItem) {
	d.t.Helper()
	d.Eventually(fmt.Sprintf("the menu shows %q", label), func() bool { found = d.item(label); return found != nil })
	return found
}

func (d *desktop) click(label string) {
	d.t.Helper()
	// The icon may be gone before it can answer.
	d.icon("/StatusNotifierItem/menu").Call("com.canonical.dbusmenu.Event", 0, d.shows(label).ID, "clicked", dbus.MakeVariant(""), uint32(0))
}
