//go:build lab && linux

package browser_test

import (
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// launch runs the installed menu entry, with a clicked link if there is one, and returns the address that the desktop is asked to open.
func launch(t *testing.T, l *lab.Lab, pc *lab.Host, link ...string) (opened string) {
	t.Helper()
	entry, err := os.ReadFile("../../installers/linux/system/ghostlan.desktop")
	command := regexp.MustCompile(`(?m)^Exec=\S+/ghostlan (.*) %u$`).FindSubmatch(entry)
	if command == nil {
		t.Fatalf("the menu entry is %q, %v", entry, err)
	}
	pc.WriteFile("/run/bin/xdg-open", "#!/bin/sh\npwd >/run/folder\necho \"$1\" >/run/opened\n")
	pc.WriteFile("/run/opened", "")
	pc.MustRun("chmod", "+x", "/run/bin/xdg-open")
	pc.WithEnv("PATH=/run/bin", "GHOSTLAN_RESOLVERS=", "GHOSTLAN_STUN=none").MustRun("ghostlan", append(strings.Fields(string(command[1])), link...)...)
	l.Eventually("a browser is opened", func() bool {
		opened = pc.ReadFile("/run/opened")
		return strings.HasSuffix(opened, "\n")
	})
	return strings.TrimSpace(opened)
}

// fitsAFinger checks that the page needs no sideways scrolling, and that each control in sight is 44 pixels each way.
func (t *tab) fitsAFinger() {
	t.t.Helper()
	t.waitFor("document.documentElement.scrollWidth <= innerWidth")
	small := evaluate[[]string](t, `[...document.querySelectorAll('a, button, input, select, summary')]
		.filter(control => control.checkVisibility() && Math.min(control.offsetWidth, control.offsetHeight) < 44).map(control => control.outerHTML)`)
	if small == nil || len(small) > 0 {
		t.t.Errorf("too small for a finger: %q", small)
	}
}

// saveBugReport returns the file that the Doctor tab saves.
func (t *tab) saveBugReport(pc *lab.Host) (report string) {
	t.t.Helper()
	t.click("Save a bug report")
	t.lab.Eventually("the report is saved", func() bool {
		report = pc.Run("sh", "-c", "cat "+downloads+"/ghostlan-report-*.json").Stdout
		return strings.HasSuffix(strings.TrimSpace(report), "}")
	})
	return report
}

// Each PC has the service and the menu entry, as an installer leaves them, and no state, profile or server.
func TestFromAFreshInstallToEachOthersGames(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	dht := "GHOSTLAN_DHT=" + strings.Join(l.StartSwarm(12).Routers(), ",")
	deck, laptop := l.Player("deck"), l.Player("laptop")

	t.Log("Alice hosts on a Steam Deck, by touch")
	browser := startChromium(t, l, deck)
	browser.touch = true
	alice := browser.open(launch(t, l, deck.WithEnv(dht)))
	alice.see("Join a friend")
	alice.fitsAFinger()
	alice.write("Your name", "<b>Alice")
	alice.click("Host a room")
	alice.see("Waiting for friends", "Nobody else is here yet", "None has been seen yet")
	alice.click("Copy invite")
	alice.see("The invite is copied")

	t.Log("Bob clicks the invite, in Firefox")
	bob := openFirefox(t, l, laptop, launch(t, l, laptop.WithEnv(dht), alice.clipboard()))
	bob.see("Join this room?")
	bob.click("Join")
	bob.seePing("<b>Alice")
	bob.click("Details of root")
	bob.click("Change your name…")
	bob.write("Your name in this room", "Bob")
	bob.press("Enter")
	bob.click("Details of <b>Alice")
	bob.see("Largest packet")
	bob.waitFor("document.querySelector('.chart path[d*=L]')")
	bob.press("Escape")
	alice.seePing("Bob")

	t.Log("each starts a game, and sees the other's")
	openTTD := deck.ListenTCP(netip.AddrPortFrom(netip.IPv4Unspecified(), 3979))
	laptop.ListenTCP(netip.AddrPortFrom(netip.IPv4Unspecified(), 25565))
	bob.see("OpenTTD", "Hosted by <b>Alice")
	alice.see("Minecraft", "Hosted by Bob", "Hosted by you", "Connected")
	alice.fitsAFinger()
	alice.waitFor("document.documentElement.scrollHeight <= innerHeight")
	bob.click(fmt.Sprint("Copy ", deck.Status().At(3979)))
	bob.see("Copied")
	alice.click(fmt.Sprint("Copy ", laptop.Status().At(25565)))
	alice.see("Copied")
	if game, err := deck.Dial("tcp", alice.clipboard()); err != nil || game.Close() != nil {
		t.Errorf("the copied address leads nowhere: %v", err)
	}
	_ = openTTD.Close()
	bob.miss("OpenTTD")

	t.Log("the other screens work in both")
	for _, next := range [][2]string{{"Details of Bob", "Fingerprint"}, {"Close", "Who is here"}, {"More", "Relay token"}, {"Profiles", "New profile"}, {"Settings…", "More settings"}} {
		for _, page := range []*tab{alice, bob} {
			page.click(next[0])
			page.see(next[1])
		}
		alice.fitsAFinger()
	}
	bob.click("Cancel")
	bob.click("Doctor")
	if report := bob.saveBugReport(laptop); !strings.Contains(report, `"findings"`) || strings.Contains(report, "Alice") {
		t.Errorf("the report is\n%s", report)
	}
}
