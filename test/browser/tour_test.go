//go:build lab && linux && screenshots

package browser_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

// shoot saves the page in the folder that SCREENSHOTS names: light, dark, and narrow.
// The README's picture is the room-light.png of:
//
//	sudo env "PATH=$PATH" SCREENSHOTS="$PWD" go test -tags lab,screenshots ./test/browser -run 'Tour|Picture'
func (t *tab) shoot(name string) {
	t.t.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int
	}{{"narrow", "light", 360}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		t.resize(look.width, 800)
		t.driver.(chromiumTab).do("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": look.scheme}}})
		t.waitFor("new Promise(requestAnimationFrame)")
		t.save(name + "-" + look.name)
	}
}

func (t *tab) save(name string) {
	t.t.Helper()
	if err := os.WriteFile(filepath.Join(os.Getenv("SCREENSHOTS"), name+".png"), t.screenshot(), 0o644); err != nil {
		t.t.Fatal(err)
	}
}

// The README's picture: real daemons, with delay on their lines.
func TestPictureOfARoom(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	dht := l.StartSwarm(12).Flag()
	player := func(name string, kind lab.NATKind, milliseconds int) *lab.Host {
		pc := l.NAT(name+"-router", kind).Host(name)
		pc.StartDaemon()
		pc.Line().SetDelay(time.Duration(milliseconds) * time.Millisecond)
		return pc
	}
	alice := player("Alice", lab.Symmetric, 3)
	bob := publicPlayer(l, "Bob")
	bob.Line().SetDelay(5 * time.Millisecond)
	alice.HostRoom("--room", "LANPARTY")
	invite := alice.HostRoom(append(dht, "--room", "FRIDAY")...).Invite
	eve := player("Eve", lab.PortRestricted, 9)
	for _, pc := range []*lab.Host{bob, eve, player("Carol", lab.PortRestricted, 12), player("Dmitri", lab.Symmetric, 21)} {
		pc.ConnectInvite(invite, dht...)
	}
	alice.MustRun("ghostlan", "connect", "LANPARTY") // and back, so that nobody is marked as new
	alice.MustRun("ghostlan", append([]string{"connect", "FRIDAY"}, dht...)...)
	alice.WaitForPeers(4)
	eve.Disconnect()
	_, url := startUI(alice)
	page := startChromium(t, l, alice).open(url)
	bob.ListenTCP(netip.AddrPortFrom(netip.IPv4Unspecified(), 25565))
	alice.ListenTCP(netip.AddrPortFrom(netip.IPv4Unspecified(), 3979))
	page.see("Hosted by Bob", "Hosted by you")
	time.Sleep(15 * time.Second)
	page.shoot("room")
	page.click("Details of Dmitri")
	page.shoot("details")
	deck := startChromium(t, l, bob)
	deck.touch = true
	_, url = startUI(bob)
	for name, other := range map[string]*tab{"touch": deck.open(url), "firefox": openFirefox(t, l, bob, url)} {
		other.see("Hosted by Alice")
		other.save(name)
	}
}

func TestTourOfEveryScreen(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	alice, bob := l.NAT("router", lab.PortRestricted).Host("alice"), publicPlayer(l, "bob")
	bob.Connect(relay.Address(), "DOOM")
	process, url := startUI(alice)
	page := startChromium(t, l, alice).open(url)
	shootAt := func(text, name string) {
		page.see(text)
		page.shoot(name)
	}
	shootAt("is not answering", "down")
	alice.StartDaemon()
	shootAt("Join a friend", "home")
	page.write(pasteLabel, "ghostlan://relay.example.net/ROOM")
	page.press("Enter")
	shootAt("cut off", "home-failure")
	page.click("Dismiss")
	page.click("Host with options…")
	page.write("Game port", "70000")
	page.press("Enter")
	shootAt("is not a port", "host-form")
	page.press("Escape")

	page.click("More")
	page.click("Profiles")
	shootAt("No profiles yet", "profiles-empty")
	alice.MustRun("ghostlan", "profile", "set", "Friday night", "relay=198.51.100.99", "room=FRIDAY", "password=correct horse", "allow=445/tcp")
	alice.WriteFile(lab.ConfigDir+"/broken.toml", "rom = DOOM\npassword = 'cut\nhello\n")
	page.reload()
	shootAt("Friday night", "profiles")
	page.click("Repair broken")
	shootAt("seems to mean", "repair")
	page.press("Escape")
	page.click("Edit Friday night")
	shootAt("More settings", "profile-editor")
	page.press("Escape")
	page.click("Join Friday night")
	shootAt("Cancel", "joining")
	shootAt("could not be joined", "no-answer")

	page.click("More")
	page.write("Relay", relay.Address())
	page.press("Enter")
	shootAt("DOOM", "lobby")
	page.click("Join room DOOM")
	shootAt("This room is open", "join-form")
	page.click("Join")
	shootAt("Connected", "open-room")
	alice.Run("ping", "-c1", "-W1", bob.Status().Address.String())
	alice.ListenUDP(0).Send(bob.Status().At(2342), []byte("hello"))
	page.click("Doctor")
	shootAt("Found", "doctor")
	page.click("Play")
	alice.Line().Cut()
	shootAt("Reconnecting", "reconnecting")
	alice.Line().Repair()
	page.click("Leave room")
	page.click("Host with options…")
	page.write("Game port", "2342")
	page.write("Password", password)
	page.click("Host")
	shootAt("need all of this", "directions")
	page.click("Leave room")
	page.click("Host a room")
	shootAt("home network only", "alone")
	startUI(alice, bob.HostRoom("--room", "FRIDAY").Invite)
	shootAt("Join this room?", "offer")
	page.click("Join")
	page.see("Room FRIDAY")
	page.click("Host or join another room")
	shootAt("Your rooms", "saved")
	bob.MustRun("ghostlan", "promote", alice.Status().Address.String())
	page.click("Play")
	page.click("Details of bob")
	shootAt("Fingerprint", "manage")
	page.press("Escape")
	page.click("More about this room")
	shootAt("Room settings", "about")
	page.click("New invite…")
	page.click("Make a new invite")
	shootAt("Send this invite", "new-invite")
	process.Stop()
	shootAt("not connected to Ghostlan", "ended")
}

func TestPictureOfAFullRoom(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	crowded := l.Host("crowded")
	standInDaemon(t, crowded, fullRoom())
	_, url := startUI(crowded)
	page := startChromium(t, l, crowded).open(url)
	page.see("32 here")
	page.shoot("full")
	page.waitFor("scrollTo(0, 9999) ?? true")
	page.shoot("full-end")
}
