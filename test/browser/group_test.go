//go:build lab && linux

package browser_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// publicPlayer can be reached at its invite's address, with no relay and no DHT.
func publicPlayer(l *lab.Lab, name string) *lab.Host {
	pc := l.Host(name)
	pc.StartDaemon()
	return pc
}

// seeRow waits for a member's row to hold the texts.
func (t *tab) seeRow(member string, texts ...string) {
	t.t.Helper()
	for _, text := range texts {
		t.waitFor(fmt.Sprintf(`[...document.querySelectorAll('.member')].some(row => row.querySelector('bdi').textContent === %q && row.innerText.includes(%q))`, member, text))
	}
}

// shownInvite copies the invite from the dialog that follows a change.
func (t *tab) shownInvite() string {
	t.t.Helper()
	t.see("The old one admits nobody new")
	shown := evaluate[string](t, "document.querySelector('dialog[open] input').value")
	t.click("Copy invite")
	t.lab.Eventually("the clipboard holds the new invite", func() bool { return t.clipboard() == shown })
	return shown
}

func TestAnOwnerLooksAfterAGroup(t *testing.T) {
	t.Parallel()
	const hebrew = "שרה 2"
	l := lab.New(t)
	alice, bob, carol := publicPlayer(l, "alice"), publicPlayer(l, "bob"), publicPlayer(l, "carol")
	first := alice.HostRoom("--room", "FRIDAY").Invite
	alice.Disconnect() // on a first visit, nobody is marked as new
	alice.MustRun("ghostlan", "connect", "FRIDAY")
	_, aliceURL := startUI(alice)
	_, bobURL := startUI(bob)
	owner, guest := startChromium(t, l, alice).open(aliceURL), startChromium(t, l, bob).open(bobURL)
	guest.write("Your name", "Zoë")
	guest.write(pasteLabel, "[20:14] Alice: join me! ghostlan connect "+first+" :)")
	guest.press("Enter")
	guest.seeRow("alice", "Owner")
	guest.click("More about this room")
	guest.click("Details of alice")
	guest.see("Fingerprint")
	if text := guest.text(); strings.Contains(text, "Remove") || strings.Contains(text, "New invite") {
		t.Errorf("a guest is offered an owner's buttons:\n%s", text)
	}
	guest.click("Close")
	fingerprint := lab.Decode[struct {
		Peers []struct{ Fingerprint string }
	}](t, alice.Ghostlan("status")).Peers[0].Fingerprint
	owner.seeRow("Zoë", "New")
	owner.click("More about this room")
	owner.click("Details of Zoë")
	owner.see(fingerprint)
	owner.click("Close")

	t.Log("a name is changed, unless it is taken")
	guest.click("Details of Zoë")
	guest.click("Change your name…")
	guest.write("Your name in this room", "alice")
	guest.press("Enter")
	guest.waitFor("document.querySelector('dialog [role=alert]')")
	guest.write("Your name in this room", hebrew)
	guest.press("Enter")
	owner.see("\u2068Zoë\u2069 is now \u2068" + hebrew + "\u2069.")

	t.Log("one who is away stays listed, and can be made an owner")
	carol.ConnectInvite(first)
	owner.seeRow("carol", "Direct")
	carol.Disconnect()
	owner.seeRow("carol", "Away, last seen just now")
	owner.see("2 here, 1 away", "carol\u2069 left.")
	owner.click("Details of carol")
	owner.click("Make an owner…")
	owner.click("Make an owner")
	guest.seeRow("carol", "Owner")

	t.Log("a removal is confirmed, and gives a new invite")
	owner.click("Details of " + hebrew)
	owner.click("Remove…")
	owner.click("Cancel")
	alice.WaitForPeers(1)
	owner.click("Details of " + hebrew)
	owner.click("Remove…")
	owner.click("Remove")
	second := owner.shownInvite()
	guest.see("You are no longer a member", "An owner has removed you from room FRIDAY")
	owner.see("1 here, 1 away", "Waiting for the others")

	t.Log("only the latest invite lets anyone in")
	owner.click("New invite…")
	owner.click("Make a new invite")
	third := owner.shownInvite()
	guest.write(pasteLabel, second)
	guest.press("Enter")
	guest.see("This invite no longer works")
	guest.write(pasteLabel, third)
	guest.press("Enter")
	guest.seePing("alice")
}

func TestSavedRoomsAreOneClickAway(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := publicPlayer(l, "alice"), publicPlayer(l, "bob")
	address := alice.ConnectInvite(bob.HostRoom("--room", "FRIDAY").Invite, "--name", "Алиса").Address
	alice.HostRoom("--room", "ATTIC")
	alice.Disconnect()
	_, url := startUI(alice)
	page := startChromium(t, l, alice).open(url)
	page.see("Your rooms", "As Алиса, with bob")
	page.click("Return to FRIDAY")
	page.seeRow("Алиса", "You", address.String())
	page.seePing("bob")

	t.Log("changing rooms asks nothing, and hosting again makes another room")
	page.click("Return to ATTIC")
	page.see("Room ATTIC")
	page.click("Host or join another room")
	page.click("Host a room")
	made := alice.WaitForStatus("is in a new room", func(s lab.Status) bool { return s.State == "connected" && s.Room != "ATTIC" })
	page.see("Room " + made.Room)

	t.Log("a change that fails leads back")
	relay := l.Host("relay").StartRelay()
	nowhere := bob.HostRoom("--relay", relay.Address(), "--room", "GONE").Invite
	bob.Line().Cut()
	relay.Kill()
	page.click("Host or join another room")
	page.write(pasteLabel, nowhere)
	page.press("Enter")
	page.see("The room could not be joined", "You are still in room "+made.Room)
	page.click("Host or join another room")
	page.seeValue(pasteLabel, nowhere)
	page.click("Back to room " + made.Room)

	t.Log("a room is forgotten only after a question, and can be returned to with other settings")
	page.click("Leave room")
	page.click("Forget ATTIC")
	page.see("You will no longer be an owner")
	page.click("Cancel")
	page.click("Forget FRIDAY")
	page.click("Forget")
	page.waitFor("!document.querySelector('#saved').innerText.includes('FRIDAY')")
	page.click("Options for ATTIC")
	page.write("Your name", "Alice")
	page.click("Return")
	page.seeRow("Alice", "You", "Owner")
}

func TestARoomOnTheDHT(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	swarm := l.StartSwarm(12)
	alice, bob := l.NAT("alices", lab.Symmetric).Host("alice"), l.NAT("bobs", lab.Symmetric).Host("bob")
	alice.StartDaemon()
	bob.StartDaemon()
	invite := alice.HostRoom(swarm.Flag()...).Invite
	_, url := startUI(bob.WithEnv("GHOSTLAN_DHT="+strings.Join(swarm.Routers(), ",")), invite)
	page := startChromium(t, l, bob).open(url)
	page.see("Join this room?", alice.IPv4().String(), "Your home network and the public BitTorrent DHT")
	if text := page.text(); strings.Contains(text, "Relay") || bob.Status().State != "disconnected" {
		t.Errorf("bob is %s, and reads:\n%s", bob.Status().State, text)
	}
	page.click("Join")
	bob.WaitForState("connected")
	page.see("Members meet on the public BitTorrent DHT", "A member cannot get through to you", "UPnP")
	publicPlayer(l, "carol").ConnectInvite(invite, swarm.Flag()...)
	page.seeRow("alice", "Through \u2068carol")
}
