//go:build lab && linux

package browser_test

import (
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	password   = "plaid oboe tundra sleet"
	joinByCode = "Join by room code, or with options…"
)

func (t *tab) seeState(label, tone string) {
	t.t.Helper()
	t.waitFor(`document.querySelector('#state` + tone + `')?.innerText === '` + label + `'`)
}

func TestAPasswordRoomAtHomeFromStartToEnd(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := publicPlayer(l, "alice"), l.Player("bob")
	host, guest := openPage(t, l, alice), openPage(t, l, bob)

	t.Log("an empty form makes no room")
	guest.click("Join")
	guest.see("Paste an invite first")
	guest.click(joinByCode)
	guest.click("Join")
	guest.see("Nothing says which room to join")
	guest.seeFocus("Invite")

	t.Log("the host is shown all that a friend must type")
	host.click("Host with options…")
	host.write("Room code", "FRIDAY")
	host.write("Password", password)
	host.click("Host")
	host.see("need all of this")
	host.seeState("Waiting for friends", ":not(.good)")
	relay := alice.IPv4().String() + ":40001"
	host.click("Copy " + relay)

	t.Log("the form outlasts Cancel, and a wrong password takes the focus")
	guest.write("Room code", "FRIDAY")
	guest.write("Password", "a guess")
	guest.click("Join")
	guest.see("needs its relay")
	guest.seeFocus("Relay")
	guest.write("Relay", relay)
	guest.click("Cancel")
	guest.click(joinByCode)
	guest.seeValue("Password", "a guess")
	guest.click("Join")
	guest.seeFocus("Password")
	guest.insert(password)
	guest.press("Enter")
	guest.seeState("Connected", ".good")

	t.Log("the host's line goes silent, and then its cable is out")
	host.seeState("Connected", ".good")
	alice.Line().Cut()
	host.waitFor("!document.querySelector('#state.good')")
	alice.Line().SetPlugged(false)
	host.seeState("Offline", ".bad")
	alice.Line().Repair()
	alice.Line().SetPlugged(true)
	host.seeState("Connected", ".good")
	guest.seeState("Connected", ".good")

	host.click("Leave room")
	host.see("Close the room?")
	host.click("Leave room")
	guest.see("The host closed the room")
	guest.seeState("Room closed", ".bad")
}

func TestOneProfileWithoutAPasswordLeadsBothToOneRoom(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay().Address()
	alice, bob := l.Player("alice"), l.Player("bob")
	for _, pc := range []*lab.Host{alice, bob} {
		pc.MustRun("ghostlan", "profile", "set", "doom", "relay="+relay, "room=DOOM", "resolvers=")
	}
	page := openPage(t, l, alice)
	hostAs := func(kind string) {
		page.click("More")
		page.click("Profiles")
		page.click("Host doom")
		page.click(kind)
	}
	hostAs("Make a private room")
	page.see("the room’s code alone lets nobody in")
	if said := bob.MustRun("ghostlan", "connect", "doom"); !strings.Contains(said, "a private room has this code too") || !strings.Contains(said, "ask them for the invite") {
		t.Errorf("the guest is told:\n%s", said)
	}
	hostAs("Meet them in the open room")
	page.seeState("Connected", ".good")
	bob.WaitForPeers(1)
}

func TestTheLobbyLeadsToTheListedRoom(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	const token = "the-token-of-the-club"
	server := l.Host("relay")
	server.WriteFile("/run/token", token)
	relay := server.StartRelay("--token-file", "/run/token").Address()
	alice, bob := l.Player("alice"), publicPlayer(l, "bob")
	alice.MustRun("ghostlan", "profile", "set", "default", "invite="+bob.HostRoom().Invite)
	bob.WithStdin(token).Connect(relay, "DOOM", "--token-file", "-")
	page := openPage(t, l, alice)
	page.click("More")
	page.write("Relay", relay)
	page.press("Enter")
	page.seeFocus("Relay token")
	page.insert(token)
	page.press("Enter")
	page.click("Join room DOOM")
	page.click("Join")
	page.seePing("bob")

	t.Log("the list is fresh on return, and marks this PC's room")
	bob.WithStdin(token).Connect(relay, "QUAKE", "--token-file", "-")
	page.click("More")
	page.see("QUAKE", "You are here")
	alice.MustRun("ghostlan", "profile", "set", "default", "invite=", "password="+password)
	page.click("Join room QUAKE")
	page.click("Join")
	page.see("Room QUAKE")
	page.seePing("bob")

	t.Log("so does the home network's, for a room that this PC hosts")
	alice.MustRun("ghostlan", "profile", "remove", "default")
	alice.HostRoom("--open", "--room", "ATTIC", "--port-mapping=false")
	page.click("More")
	page.click("Search the home network")
	page.waitFor("/ATTIC[^]*You are here/.test(document.body.innerText)")
}

func TestAFailureIsTheSameInEveryTabUntilItIsOver(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	pc := l.Player("alice")
	pc.MustRun("ghostlan", "profile", "set", "club", "relay="+relay.Address(), "room=CLUB", "password="+password)
	relay.Kill()
	_, url := startUI(pc)
	browser := startChromium(t, l, pc)
	first := browser.open(url)
	first.click("Doctor")
	first.see("no game was checked", "Room, names, firewall, game: This PC is not in a room.")
	if text := first.text(); strings.Count(text, "This PC is not in a room.") != 1 {
		t.Errorf("a reason is repeated:\n%s", text)
	}

	first.click("More")
	first.click("Profiles")
	first.click("Join club")
	first.waitFor("/Connecting|could not be joined/.test(document.body.innerText)")
	first.reload()
	first.see("The room could not be joined", "No answer from relay")

	t.Log("the doctor checks the relay of the profile that failed")
	relay.Start()
	first.click("Doctor")
	first.see("(profile club)", relay.Address()+" answers")
	first.click("Play")
	first.see("The room could not be joined")

	second := browser.open(url)
	second.click("Try again")
	first.see("Room CLUB")
	first.miss("could not be joined")

	t.Log("a failure that only one tab knows of goes too")
	first.click("Host or join another room")
	first.write(pasteLabel, "ghostlan://room/CUT")
	first.press("Enter")
	first.see("is cut off")
	pc.HostRoom("--room", "ATTIC")
	first.miss("is cut off")
}

func TestAFailedJoinsOptionsKeepThePastedInvite(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	invite := l.Player("alice").HostRoom("--relay", relay.Address()).Invite
	relay.Kill()
	pc := l.Player("bob")
	pc.MustRun("ghostlan", "profile", "set", "default", "direct=false")
	_, url := startUI(pc)
	page := startChromium(t, l, pc).open(url)
	page.write(pasteLabel, invite)
	page.press("Enter")
	page.see("The room could not be joined")
	page.click("Options…")
	page.seeValue("Invite", invite)
}
