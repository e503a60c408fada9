package tray

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"fyne.io/systray"
	"github.com/godbus/dbus/v5"

	"github.com/ghostlan/ghostlan/internal/fault"
)

const (
	// mnemonic underlines the next letter of a label, unless it is doubled.
	mnemonic = "_"
	iconSize = 48

	// ownName is held by the one tray of a session.
	ownName       = "org.ghostlan.Tray"
	notifications = "org.freedesktop.Notifications"
	// The desktop's services and tools answer at once, unless they are still starting.
	patience = 5 * time.Second
)

var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// desktop has a connection of its own, since systray stops watching at the first signal on its that it has not asked for.
type desktop struct{ bus *dbus.Conn }

func iconFile(png []byte) []byte { return png }

// openDesktop calls ended at the end of the session.
func openDesktop(ended func()) (*desktop, error) {
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err == nil {
		if err = bus.Auth(nil); err == nil {
			err = bus.Hello()
		}
	}
	var reply dbus.RequestNameReply
	if err == nil {
		reply, err = bus.RequestName(ownName, dbus.NameFlagDoNotQueue)
	}
	switch {
	case err != nil:
		return nil, fault.Newf(fault.Unsupported, "there is no desktop session to show an icon in (%v)", err).
			Fix("run this at your desktop, without sudo, or use `ghostlan ui`")
	case reply != dbus.RequestNameReplyPrimaryOwner:
		return nil, errRunning
	}
	context.AfterFunc(bus.Context(), ended)
	return &desktop{bus}, nil
}

func (d *desktop) close() { _ = d.bus.Close() }

// appear draws first, since systray loses what is set while it starts. It registers with any tray that comes later.
func (d *desktop) appear(_ context.Context, log io.Writer, draw func()) error {
	start, _ := systray.RunWithExternalLoop(nil, nil)
	systray.SetTitle("Ghostlan")
	draw()
	start()
	var hasTray bool
	if err := d.bus.BusObject().Call("org.freedesktop.DBus.NameHasOwner", 0, "org.kde.StatusNotifierWatcher").Store(&hasTray); err == nil && !hasTray {
		fmt.Fprintln(log, "This desktop has no tray now. Notices still come, and `ghostlan ui` has all that the menu has.")
	}
	return nil
}

func (d *desktop) notify(title string, lines []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	server, body := d.bus.Object(notifications, "/org/freedesktop/Notifications"), strings.Join(lines, "\n")
	var abilities []string
	if err := server.CallWithContext(ctx, notifications+".GetCapabilities", 0).Store(&abilities); err != nil {
		return err
	}
	if slices.Contains(abilities, "body-markup") { // any other server would show the escapes
		body = markup.Replace(body)
	}
	const replacesNone, usualTime = uint32(0), int32(-1)
	hints := map[string]dbus.Variant{"desktop-entry": dbus.MakeVariant("ghostlan")}
	return server.CallWithContext(ctx, notifications+".Notify", 0, "Ghostlan", replacesNone, "ghostlan", title, body, []string{}, hints, usualTime).Err
}

// copy goes through others, since a Wayland program without a window cannot set the clipboard. KDE,
// and so the Steam Deck, needs no tool. The text may be secret, and is on no command line.
func (d *desktop) copy(ctx context.Context, text string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if d.bus.Object("org.kde.klipper", "/klipper").CallWithContext(ctx, "org.kde.klipper.klipper.setClipboardContents", dbus.FlagNoAutoStart, text).Err == nil {
		return nil
	}
	for _, way := range [][]string{{"WAYLAND_DISPLAY", "wl-copy"}, {"DISPLAY", "xclip", "-selection", "clipboard"}, {"DISPLAY", "xsel", "--clipboard", "--input"}} {
		// Each leaves a child to serve the text, which would keep any output of ours open.
		tool := exec.CommandContext(ctx, way[1], way[2:]...)
		if tool.Stdin, tool.WaitDelay = strings.NewReader(text), time.Second; os.Getenv(way[0]) != "" && tool.Run() == nil {
			return nil
		}
	}
	return fault.New(fault.Unsupported, "this desktop has no tool for the clipboard").Fix("install wl-clipboard or xclip, or copy it from the page")
}
