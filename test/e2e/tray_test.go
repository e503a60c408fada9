//go:build lab && linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestTrayHostsCopiesTheInviteAllowsAPortAndLeaves(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob, program := l.Host("alice"), l.Player("bob"), l.CompileC("testdata/lan_program.c")
	alice.StartDaemon()
	d := newDesktop(t, l, alice)
	d.startWatcher()
	screen := alice.Start("Xvfb", "-displayfd", "1", "-nolock", "-nolisten", "unix", "-noreset")
	l.Eventually("the screen is up", func() bool { return strings.HasPrefix(screen.Output(), "0\n") })
	player := d.player.WithEnv("DISPLAY=:0", "GHOSTLAN_NAME=alice", "GHOSTLAN_PORT_MAPPING=false")
	d.app = player.Start("ghostlan", "tray")
	d.hears("register /StatusNotifierItem")
	d.shows("Not in a room")
	outside := d.picture()
	if second := player.Run("ghostlan", "tray"); second.ExitCode != 0 || !strings.Contains(second.Stderr, "already running") {
		t.Errorf("a second tray: %v", second)
	}

	d.click("Host a room")
	d.hears("notice You are in room")
	hosted := alice.Status()
	d.click("Copy invite")
	d.hears("notice Invite copied")
	invite, inside := player.MustRun("xclip", "-selection", "clipboard", "-out"), d.picture()

	t.Log("a friend arrives and hosts, and their name stays text")
	friend := bob.ConnectInvite(invite, "--name", "<b>&_bob", "--port-mapping=false")
	d.hears("&lt;b&gt;&amp;_bob has arrived.")
	d.shows(fmt.Sprintf("<b>&__bob (%s)", friend.Address))
	bob.Start(program, "tcp", "3979", "udp", "3979")
	d.hears("_bob is hosting OpenTTD.")
	d.startKlipper()
	d.click("<b>&__bob is hosting OpenTTD")
	d.hears("clipboard " + friend.At(3979).String())

	t.Log("and waits for a port")
	player.Start(program, "tcp", "12345").WaitForOutput("ready")
	dialling := bob.Start("bash", "-c", fmt.Sprintf("cat </dev/tcp/%s/12345", hosted.Address))
	d.hears("_bob is waiting at TCP 12345.")
	if waiting := d.picture(); outside == inside || waiting == inside || waiting == outside {
		t.Error("the icon does not show the state")
	}
	d.click("Allow TCP 12345")
	if got := dialling.Wait(); got.Stdout != "welcome" {
		t.Fatal(got)
	}

	d.click("Leave room")
	alice.WaitForState("disconnected")
	d.click(hosted.Room + " with <b>&__bob")
	d.shows(fmt.Sprintf("In room %s at %s", hosted.Room, hosted.Address))
	d.click("Close this icon")
	if ended := d.app.Wait(); ended.ExitCode != 0 || alice.Status().State != "connected" {
		t.Errorf("after %v the state is %s", ended, alice.Status().State)
	}
	if arrivals := d.calls("has arrived"); len(arrivals) != 1 || len(d.calls(invite)) > 0 || strings.Contains(d.app.Output(), invite) {
		t.Errorf("the desktop heard %q, and the tray said %s", d.calls(""), d.app.Output())
	}
}

func TestTrayOutlastsTheServiceAndWaitsForATray(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Host("alice")
	if got := pc.Run("ghostlan", "tray"); got.ExitCode != 1 || !strings.Contains(got.Stderr, "no desktop session") {
		t.Errorf("without a desktop: %v", got)
	}
	d := newDesktop(t, l, pc)
	// These stand in for a browser, and for the installer.
	pc.WriteFile("/run/session/xdg-open", "#!/bin/sh\necho \"$1\" >$HOME/opened\n")
	pc.MustRun("chmod", "+x", "/run/session/xdg-open")
	pc.WriteFile("/etc/xdg/autostart/ghostlan-tray.desktop", "[Desktop Entry]\n")
	player := d.player.WithEnv("PATH=/run/session", "GHOSTLAN_NAME=alice", "GHOSTLAN_PORT_MAPPING=false")
	d.app = player.Start("ghostlan", "tray", "--if-wanted")
	d.app.WaitForOutput("no tray")
	d.shows("The service does not answer")
	pc.StartDaemon()
	d.click("Host a room")
	d.hears("notice You are in room") // with no tray to show the icon
	d.startWatcher()
	d.hears("register /StatusNotifierItem")

	pc.Daemon().Kill()
	d.shows("The service does not answer")
	pc.StartDaemon()
	d.click("Copy invite")
	d.hears("notice The invite was not copied: This desktop has no tool for the clipboard")
	l.Eventually("the page opens instead", func() bool {
		return strings.HasPrefix(pc.Run("cat", "/var/lib/home/opened").Stdout, "http://127.0.0.1:")
	})
	for child := range strings.FieldsSeq(pc.MustRun("sh", "-c", fmt.Sprintf("cat /proc/%d/task/*/children", d.app.PID()))) {
		pc.Run("sh", "-c", "kill "+child) // the page's server has left the tray's session
	}

	ticked := func(want int32) {
		l.Eventually("the tick follows", func() bool { return d.shows("Start at login").Properties["toggle-state"].Value() == want })
	}
	ticked(1)
	d.click("Start at login")
	ticked(0)
	if own := pc.ReadFile("/var/lib/home/.config/autostart/ghostlan-tray.desktop"); !slices.Contains(strings.Fields(own), "Hidden=true") {
		t.Errorf("the player's entry is %s", own)
	}
	if unwanted := player.Run("ghostlan", "tray", "--if-wanted"); unwanted.ExitCode != 0 || unwanted.Stderr != "" {
		t.Error(unwanted)
	}
	player.MustRun("ghostlan", "tray", "--at-login")
	ticked(1)

	d.broker.Kill() // the player logs out
	if ended := d.app.Wait(); ended.ExitCode != 0 {
		t.Error(ended)
	}
}
