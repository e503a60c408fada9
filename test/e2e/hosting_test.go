//go:build lab && linux

package e2e

import (
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

// ownRelay has the daemon run a relay for a private room, which needs none.
var ownRelay = []string{"--listen", ":40001"}

func hostOpenRoom(pc *lab.Host, flags ...string) member {
	pc.StartDaemon()
	return member{pc, pc.HostRoom(append([]string{"--open"}, flags...)...)}
}

func joinByInvite(pc *lab.Host, invite string) member {
	pc.StartDaemon()
	return member{pc, pc.ConnectInvite(invite)}
}

func TestHostOnAPublicAddress(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice := hostOpenRoom(l.Host("alice", lab.IPv4Only))
	invite := alice.joined.Invite
	if !strings.HasPrefix(invite, "ghostlan://"+alice.IPv4().String()) || alice.joined.HomeOnly || alice.joined.Private {
		t.Errorf("host printed %+v", alice.joined)
	}
	if again := lab.Decode[lab.Status](t, alice.Ghostlan("invite")); again.Invite != invite || again.HomeOnly {
		t.Errorf("invite printed %+v, and host %q", again, invite)
	}
	bob := joinByInvite(l.NAT("router", lab.PortRestricted).Host("bob"), invite)
	game := startMatch(alice, bob)

	// The embedded relay comes back with the daemon, and the invite stays good.
	alice.Daemon().Kill()
	alice.StartDaemon()
	game.waitForFlow()
	expectSameAddresses(t, alice, bob)
	if carol := joinByInvite(l.Host("carol"), invite); carol.joined.Room != alice.joined.Room {
		t.Errorf("carol is in %s, alice in %s", carol.joined.Room, alice.joined.Room)
	}
}

func TestHostAtHome(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	alice, housemate := hostOpenRoom(home.Host("alice")), home.Host("housemate")
	if !alice.joined.HomeOnly || !strings.HasPrefix(alice.joined.Invite, "ghostlan://"+alice.IPv4().String()) {
		t.Errorf("host printed %+v", alice.joined)
	}
	if text := alice.Run("ghostlan", "invite"); !strings.Contains(strings.ToLower(text.Stdout+text.Stderr), "home network only") {
		t.Errorf("no label in %v", text)
	}
	expectOneRoom(t, housemate.Ghostlan("rooms", "--lan"), alice.joined.Room, relayAt(alice.IPv4()), "alice")
	exchangePayloads(alice, joinByInvite(housemate, alice.joined.Invite))
}

func TestHostBehindAForwardedPort(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("alice-router", lab.PortRestricted)
	pc := home.Host("alice")
	home.ForwardPort(lab.RelayPort, pc)
	alice := hostOpenRoom(pc, "--advertise", home.Router().IPv4().String())
	if alice.joined.HomeOnly {
		t.Errorf("host printed %+v", alice.joined)
	}
	exchangePayloads(alice, joinByInvite(l.NAT("bob-router", lab.PortRestricted).Host("bob"), alice.joined.Invite))
}

func TestHostOnANamedRelay(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(_ *testing.T, l *lab.Lab, relay *lab.Relay) {
		alice := hostOpenRoom(l.NAT("alice-router", lab.PortRestricted).Host("alice"), "--relay", relay.Address())
		exchangePayloads(alice, joinByInvite(l.NAT("bob-router", lab.PortRestricted).Host("bob"), alice.joined.Invite))
	})
}

func TestConnectInTheForeground(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	bob := joinFrom(l.NAT("bob-router", lab.PortRestricted).Host("bob"), relay.Address())
	pc := l.NAT("alice-router", lab.PortRestricted).Host("alice")
	game := pc.ListenUDP(lab.GamePort)
	before := networkState(pc)

	command := pc.StartConnect(relay.Address(), testRoom, "--foreground")
	command.WaitForOutput(`"connected"`)
	bob.ListenUDP(0).StreamTo(game, pc.Status().At(lab.GamePort)).WaitForFlow()

	command.Signal(syscall.SIGINT)
	if result := command.Wait(); result.ExitCode != 0 {
		t.Error(result)
	}
	expectNetworkState(t, pc, before)
	bob.WaitForPeers(0)
}

// The build step is left out: the lab has built the program already.
func TestMakeRunHostsARoom(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	pc := home.Host("alice")
	makefile, err := os.ReadFile("../../Makefile")
	if err != nil {
		t.Fatal(err)
	}
	pc.WriteFile("/run/Makefile", string(makefile))
	run := pc.WithEnv("GHOSTLAN_RESOLVERS=").Start("make", "-f", "/run/Makefile", "--assume-old=build", "run",
		"BIN="+filepath.Dir(l.Program("ghostlan")))
	run.WaitForOutput("ghostlan://")

	guest := joinByInvite(home.Host("guest"), regexp.MustCompile(`ghostlan://\S+`).FindString(run.Output()))
	guest.WaitForPeers(1)

	run.Signal(syscall.SIGINT)
	run.Wait()
	if pc.Interface(guest.joined.Interface) != nil {
		t.Error("Ctrl-C left the adapter")
	}
}

func TestAHostsRelayServesNoOtherRoom(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string]struct {
		host     func(pc *lab.Host) lab.Status
		sameCode string // the refusal of the room's code with another password
	}{
		"private":  {func(pc *lab.Host) lab.Status { return pc.HostRoom(ownRelay...) }, "wrong_password"},
		"password": {func(pc *lab.Host) lab.Status { return withPassword(pc, goodPassword).HostRoom() }, "wrong_password"},
		"open":     {func(pc *lab.Host) lab.Status { return pc.HostRoom("--open") }, "wrong_room"},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			alice, bob := l.Host("alice", lab.IPv4Only), l.Player("bob")
			alice.StartDaemon()
			hosted, relay := c.host(alice), relayAt(alice.IPv4()).String()
			for range 2 {
				expectFailure(t, bob.TryConnect(relay, "OTHER"), "wrong_room", 1)
				expectFailure(t, withPassword(bob, "guess").Ghostlan(bob.WithDefaults("host", "--relay", relay)...), "wrong_room", 1)
				expectFailure(t, withPassword(bob, "guess").Ghostlan(bob.WithDefaults("host", "--relay", relay, "--room", hosted.Room)...), c.sameCode, 1)
				bob.ConnectInvite(hosted.Invite)
				bob.WaitForPeers(1)
				bob.Disconnect()
				alice.Daemon().Kill()
				alice.StartDaemon()
				alice.WaitForState("connected")
			}
		})
	}
}

func TestAGameOnTheLANFindsAndJoinsAHostsOpenRoom(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	alice, console := hostOpenRoom(home.Host("alice")), home.Host("console")
	game := nativeGame{l, console.ListenUDP(0), relayAt(alice.IPv4())}
	game.socket.Send(relayAt(netip.MustParseAddr("192.168.1.255")), plainrelay.PingDatagram(""))
	if answer := game.socket.Receive(); answer.From != game.relay || !plainrelay.IsPong(answer.Payload) {
		t.Fatalf("got %x from %v", answer.Payload, answer.From)
	}
	isAlice := func(m plainrelay.Member) bool { return m.Name == "alice" }
	for _, room := range []string{"OTHER", "", alice.joined.Room} {
		game.socket = console.ListenUDP(0)
		var id uint32
		game.ask(plainrelay.JoinDatagram(room, "skater", netip.Addr{}), func(answer []byte) (ok bool) {
			id, ok = plainrelay.ParseHello(answer)
			return ok
		})
		if (id == 0) != (room == "OTHER") || (id != 0 && !slices.ContainsFunc(game.roster(), isAlice)) {
			t.Errorf("asking for room %q gave session %d", room, id)
		}
	}
}
