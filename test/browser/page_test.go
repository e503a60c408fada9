//go:build lab && linux

package browser_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

const pasteLabel = "Paste the invite that your friend sent you."

func (t *tab) seePing(member string) {
	t.t.Helper()
	t.seeRow(member, " ms")
}

// outsider is a user who is not in the group. The stand-in for polkit lets them in.
func outsider(pc *lab.Host) *lab.Host {
	pc.WriteFile("/etc/passwd", pc.ReadFile("/etc/passwd")+"player:x:1000:1000::/:/bin/sh\n")
	pc.WriteFile("/etc/group", "root:x:0:\nplayer:x:1000:\nghostlan:x:900:")
	pc.WriteFile("/run/bin/pkexec", `#!/bin/sh
[ "$2 $3 $5" = "/usr/bin/gpasswd --add ghostlan" ] && echo "$4" >>/etc/group`)
	pc.MustRun("mkdir", "-p", lab.ConfigDir)
	pc.MustRun("chown", "1000", "/etc/group", lab.ConfigDir)
	pc.MustRun("chmod", "+x", "/run/bin/pkexec")
	return pc.As(1000).WithEnv("PATH=/run/bin:/usr/bin")
}

func TestTwoPlayersMeetWithoutATerminal(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	alice, bob := l.Host("alice"), home.Host("bob")
	bob.StartDaemon()
	_, aliceURL := startUI(alice)
	_, bobURL := startUI(outsider(bob))
	host := startChromium(t, l, alice).open(aliceURL)
	host.see("The Ghostlan service is not answering")
	alice.StartDaemon()

	host.write("Your name", "Alice")
	host.click("Host a room")
	host.see("Nobody else is here yet", "Private, encrypted")
	host.click("Copy invite")
	host.see("The invite is copied")
	invite := host.clipboard()

	guest := startChromium(t, l, bob).open(bobURL)
	guest.write("Your name", "<b>Bob")
	guest.write(pasteLabel, invite[:len(invite)-5])
	guest.press("Enter")
	guest.see("The invite is cut off")
	guest.write(pasteLabel, invite)
	guest.press("Enter")
	guest.click("Allow")
	guest.seePing("Alice")
	host.seePing("<b>Bob")

	address := alice.Status().Address.String()
	guest.reload()
	guest.see("The invite works on your home network only") // it comes late, and moves the list
	guest.click("Copy " + address)
	guest.see("Copied " + address)
	if copied := guest.clipboard(); copied != address {
		t.Errorf("the clipboard holds %q", copied)
	}
	bob.MustRun("ping", "-c1", "-w30", address)

	guest.tabTo("Leave room")
	guest.press("Enter")
	guest.see("Join a friend")
	host.see("Waiting for the others")
	host.click("Leave room")
	host.see("Join a friend")
	for _, pc := range []*lab.Host{alice, bob} {
		if state := pc.Status().State; state != "disconnected" {
			t.Errorf("%s is %s", pc.Name(), state)
		}
	}

	t.Log("with a relay behind a router that forwards nothing, the advice needs no terminal")
	guest.click("Host with options…")
	guest.click("More settings")
	guest.write("Listen on", ":40001")
	guest.click("Host")
	guest.see("The invite works on your home network only", "host again with “Public address” filled in")

	t.Log("those who depend on that relay are not left without a question")
	lodger := home.Host("dave")
	lodger.StartDaemon()
	lodger.ConnectInvite(lab.Decode[lab.Status](t, bob.Ghostlan("invite")).Invite)
	guest.seePing("dave")
	guest.click("Leave room")
	guest.see("the others may lose it too")
	guest.press("Escape")

	t.Log("a housemate's open room is found on the home network")
	housemate := home.Host("carol")
	housemate.StartDaemon()
	housemate.HostRoom("--open", "--room", "ATTIC", "--port-mapping=false")
	guest.click("More")
	guest.click("Search the home network")
	guest.click("Join room ATTIC")
	guest.see("You will leave room")
	guest.click("Join")
	guest.see("Room ATTIC")
	guest.seePing("carol")
}

func TestProfilesTheLobbyAndAClickedInvite(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	alice, bob := l.Player("alice"), l.Player("bob")
	bob.Connect(relay.Address(), "DOOM")
	invite := lab.Decode[lab.Status](t, bob.Ghostlan("invite")).Invite

	t.Log("a click leaves its invite on no command line, and its ticket is no good to another user")
	clickLink := func(words ...string) string { return launch(t, l, alice, words...) }
	opened := clickLink(invite)
	if folder := alice.ReadFile("/run/folder"); folder != alice.MustRun("sh", "-c", "cd && pwd") {
		t.Errorf("the browser runs in %s", folder)
	}
	origin, ticket, _ := strings.Cut(opened, "/#ticket=")
	if lines := alice.Run("sh", "-c", "cat /proc/[0-9]*/cmdline").Stdout; strings.Contains(lines, invite) || !strings.Contains(lines, "ui\x00-\x00") {
		t.Errorf("the command lines are %q", lines)
	}
	// dd makes it one write. A body that came after the refusal would reset the connection.
	request := fmt.Sprintf(`exec 3<>/dev/tcp/%s; printf 'POST /api/token HTTP/1.0\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: 2\r\n\r\n{}' | dd status=none obs=4k >&3; cat <&3`,
		strings.ReplaceAll(origin[len("http://"):], ":", "/"), origin[len("http://"):], ticket)
	if answer := alice.As(1001).MustRun("bash", "-c", request); !strings.Contains(answer, "401 Unauthorized") {
		t.Fatalf("another user was told:\n%s", answer)
	}
	browser := startChromium(t, l, alice)
	page := browser.open(opened)
	page.see("Join this room?", "DOOM", relay.Address())
	page.press("Enter") // the focus starts on Cancel
	page.waitFor("!document.querySelector('dialog')")
	if state := alice.Status().State; state != "disconnected" {
		t.Errorf("a refused invite left alice %s", state)
	}

	t.Log("a link's words are no flags, and a second launch finds the first server")
	if again := clickLink(invite[:len(invite)-5], "--no-browser"); !strings.HasPrefix(again, origin+"/") {
		t.Errorf("opened %s after %s", again, opened)
	}
	page.see("This invite cannot be used")
	page.click("Close")

	t.Log("a profile is made, corrected and used, and its password never comes back")
	page.click("More")
	page.click("Profiles")
	page.click("New profile")
	for _, field := range [][2]string{{"Profile name", "friday"}, {"Relay", relay.Address()}, {"Password", password}, {"Game port", "70000"}} {
		page.write(field[0], field[1])
	}
	page.click("Save")
	page.see(`Game port: "70000" is not a port`)
	page.waitFor("document.activeElement.name === 'game_port'")
	page.write("Game port", "2342")
	page.click("Save")
	page.click("Edit friday")
	page.waitFor("document.querySelector('[name=password]').value === ''")
	page.write("Room code", "friday")
	page.click("Save")
	page.see("Room FRIDAY")
	if stored := alice.ReadFile(lab.ConfigDir + "/friday.toml"); !strings.Contains(stored, password) {
		t.Errorf("the profile is\n%s", stored)
	}
	page.click("Host friday")
	page.see("Private, encrypted")

	t.Log("an accepted invite replaces the room, at the second try")
	clickLink(invite)
	page.see("You will leave room FRIDAY")
	alice.WriteFile(lab.ConfigDir+"/default.toml", fmt.Sprintf("address = '%s'\n", bob.Status().Address))
	page.click("Join")
	page.see("The room could not be joined", "You are still in room FRIDAY")
	alice.MustRun("ghostlan", "profile", "remove", "default")
	page.click("Try again")
	page.see("Room DOOM", "bob")
	clickLink(invite)
	page.see("You are in room DOOM already")
	page.click("Close")

	t.Log("the lobby leads to the same room, where the doctor sees the wrong port")
	page.click("Leave room")
	page.see("Join a friend")
	page.click("More")
	page.write("Relay", relay.Address())
	page.click("List rooms")
	page.click("Join room DOOM")
	page.click("Join")
	page.seePing("bob")
	game, server := alice.ListenUDP(0), bob.Status().At(2342)
	for range 20 {
		game.Send(server, []byte("hello"))
	}
	page.click("Doctor")
	page.see("Leave the room, and reconnect with “Game port” set to 2342")
	page.click("Set “Game port” to 2342")
	page.see("Open, not encrypted · UDP 2342")
	page.click("More about this room")
	page.click("Room settings…")
	page.write("Your name", "Alice")
	page.click("Reconnect")
	page.seeRow("Alice", "You")
	page.see("Room DOOM", "Open, not encrypted · UDP 2342")

	t.Log("a profile is deleted only after a question")
	page.click("More")
	page.click("Profiles")
	page.click("Delete friday")
	page.click("Cancel")
	alice.MustRun("ghostlan", "profile", "show", "friday")
	page.click("Delete friday")
	page.click("Delete")
	page.see("No profiles yet")
}

func TestAFullRoomOfHostileNames(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Host("pc")
	daemon := standInDaemon(t, pc, fullRoom())
	server, url := startUI(pc)
	browser := startChromium(t, l, pc)
	page := browser.open(url)
	page.see("32 here", "(no name)", "No answer")
	names := evaluate[[]string](page, "[...document.querySelectorAll('.member bdi')].map(cell => cell.textContent)")
	for _, name := range hostileNames {
		if name != " " && !slices.Contains(names, name) {
			t.Errorf("%q is not among %q", name, names)
		}
	}
	page.click("More about this room")
	page.see("\u2068"+hostileNames[len(hostileNames)-1]+"\u2069 joined.", "`x` runs an older Ghostlan")
	for _, width := range []int{360, 800, 1024, 1280} {
		page.resize(width, 800)
		page.waitFor("document.documentElement.scrollWidth <= innerWidth")
		// Each name is whole, and only the widest there can be takes a second line.
		page.waitFor("[...document.querySelectorAll('.member bdi')].every(name => name.scrollWidth <= name.clientWidth && name.clientHeight < (name.innerText.length < 16 ? 30 : 50))")
	}

	t.Log("the plot breaks where nothing was measured")
	page.seeRow(hostileNames[0], "Direct · 2.0% loss")
	page.click("Details of " + hostileNames[0])
	page.see("20% out, 8.0% in", "0% out, 2.0% in", "Standing by")
	const line = "document.querySelector('.ping').getAttribute('d')"
	page.waitFor(line + ".includes('L')")
	outage := fullRoom()
	outage.Peers[0].RTT = nil
	daemon.Store(&outage)
	page.waitFor("document.querySelectorAll('.member .figure')[1].innerText === '–'")
	breaks := evaluate[int](page, line+".split('M').length")
	daemon.Store(new(fullRoom()))
	page.waitFor(fmt.Sprintf("%s.split('M').length > %d", line, breaks))

	t.Log("a join that is cancelled gives its form back")
	page.press("Escape")
	page.click("Host or join another room")
	page.click(joinByCode)
	page.write("Relay", "club.example")
	page.write("Room code", "SLOW")
	page.click("Join")
	page.waitFor("!document.querySelector('dialog')")
	page.click("Cancel")
	page.seeValue("Room code", "SLOW")

	t.Log("a rule of Windows Firewall is repaired by a button")
	pc.ListenUDP(blockedPort)
	page.click("Cancel")
	page.click("Doctor")
	page.click("Unblock 2342/udp")
	page.waitFor("/Found[^]*Passed/.test(document.body.innerText) && !document.body.innerText.includes('Windows Firewall has a rule')")

	t.Log("a page without the token shows nothing of the room")
	bare, _, _ := strings.Cut(url, "#")
	stranger := browser.open(bare)
	stranger.see("This page is not connected")
	if strings.Contains(stranger.text(), "Player") {
		t.Error("it shows the members")
	}
	if result := server.Stop(); result.ExitCode != 0 {
		t.Error(result)
	}
	page.see("This page is not connected")
}
