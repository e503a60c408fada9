//go:build lab && linux

package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/godbus/dbus/v5/prop"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestAMatchLeavesThrottledUDPForTLS(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartRelay("--tls-listen", ":443"))
	game := startMatch(alice, bob)
	uplink(bob.Host).Block(throttledUDP)
	waitForLink(bob.Host, "tls")
	game.waitForFlow()
	first := game.there.Mark()
	game.waitForFlow()
	expectNoLoss(t, game.there, first)
}

func TestLinkForcesTheWayToTheRelay(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay, alice, bob := l.Host("relay").StartRelay("--tls-listen", ":443"), l.Player("alice"), l.Player("bob")
	_, logged, _ := strings.Cut(relay.Process.Output(), "pin=")
	host := alice.HostRoom("--relay", relay.Address(), "--link", "tls", "--tls-pin", logged[:64])
	if host.Relay.Link != "tls" {
		t.Errorf("Alice has %+v", host.Relay)
	}
	uplink(bob).Block(anyUDP)
	expectFailure(t, bob.Ghostlan(bob.WithDefaults("connect", host.Invite, "--link", "udp", "--json")...), "no_answer", 1)
}

// tether gives a player a phone as a second way out.
func tether(l *lab.Lab, pc *lab.Host, kind lab.NATKind) *lab.Line {
	phone := l.NAT(pc.Name()+"-phone", kind, lab.WithSubnet("172.20.10.0/24"))
	phone.Tether(pc)
	return phone.Router().Line()
}

func hasSecondLine(peer lab.Peer) bool { return peer.SecondLine != "" }

// expectToOutliveEitherLine fails each of Alice's lines in turn, during a match.
func expectToOutliveEitherLine(t *testing.T, alice, bob member, phone *lab.Line, fail func()) {
	game := startMatch(alice, bob)
	alice.waitForPeer("has a second line", hasSecondLine)
	game.waitForFlow()
	there, back := game.there.Mark(), game.back.Mark()
	phone.Cut()
	alice.waitForPeer("has lost it", func(peer lab.Peer) bool { return !hasSecondLine(peer) })
	phone.Repair()
	alice.waitForPeer("has it again", hasSecondLine)
	game.waitForFlow()
	fail()
	for range 6 {
		game.waitForFlow()
	}
	expectNoLoss(t, game.there, there)
	expectNoLoss(t, game.back, back)
}

func TestAMatchOutlivesEitherOfTwoLines(t *testing.T) {
	t.Parallel()
	always := []string{"--redundancy", "always"}
	t.Run("a symmetric phone, and the provider fails", func(t *testing.T) {
		t.Parallel()
		l := lab.New(t)
		p := pairOf(l, l.Host("relay").StartRelay(), l.Player("alice"), l.Player("bob"), always...)
		expectToOutliveEitherLine(t, p.alice, p.bob, tether(l, p.alice.Host, lab.Symmetric), p.alice.homeLine().Cut)
	})
	t.Run("no relay", func(t *testing.T) {
		t.Parallel()
		w := newServerless(t)
		alice := member{Host: w.Player("alice")}
		phone := tether(w.Lab, alice.Host, lab.PortRestricted)
		alice.joined = alice.HostRoom(append(w.swarm.Flag(), always...)...)
		bob := member{Host: w.Player("bob")}
		bob.joined = bob.ConnectInvite(alice.joined.Invite, append(w.swarm.Flag(), always...)...)
		expectToOutliveEitherLine(t, alice, bob, phone, alice.homeLine().Cut)
	})
	t.Run("no direct paths, and the cable is pulled", func(t *testing.T) {
		t.Parallel()
		l := lab.New(t)
		p := pairOf(l, l.Host("relay").StartRelay(), l.Player("alice"), l.Player("bob"), append(always, "--direct=false")...)
		expectToOutliveEitherLine(t, p.alice, p.bob, tether(l, p.alice.Host, lab.PortRestricted), func() { p.alice.MustRun("ip", "link", "set", lab.Adapter, "down") })
	})
}

// networkManager stands in for the real one, and marks the second adapter as metered.
type networkManager struct{}

func (networkManager) GetDeviceByIpIface(name string) (dbus.ObjectPath, *dbus.Error) { //nolint:revive // the name is D-Bus's
	return dbus.ObjectPath("/devices/" + name), nil
}

func startNetworkManager(t *testing.T, pc *lab.Host) {
	pc.MustRun("mkdir", "-p", "/run/dbus")
	pc.Start("dbus-daemon", "--session", "--nofork", "--print-address", "--address=unix:path=/run/dbus/system_bus_socket").WaitForOutput("unix:")
	socket, err := pc.Dial("unix", "/run/dbus/system_bus_socket")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	const service, guessedMetered = "org.freedesktop.NetworkManager", uint32(3)
	bus, _ := dbus.NewConn(socket)
	if err = cmp.Or(bus.Auth(nil), bus.Hello(), bus.Export(networkManager{}, "/org/freedesktop/NetworkManager", service)); err == nil {
		_, err = prop.Export(bus, "/devices/"+lab.SecondAdapter, prop.Map{service + ".Device": {"Metered": {Value: guessedMetered}}})
	}
	if _, nameErr := bus.RequestName(service, 0); err != nil || nameErr != nil {
		t.Fatal(err, nameErr)
	}
}

func TestAMeteredLineCarriesOnlyProbesUntilTheFirstFails(t *testing.T) {
	t.Parallel()
	p := newPair(t, "--redundancy", "always")
	startNetworkManager(t, p.alice.Host)
	tether(p.lab, p.alice.Host, lab.PortRestricted)
	game := startMatch(p.alice, p.bob)
	p.alice.waitForPeer("has a second line", hasSecondLine)
	// No probe and no hello is as large as a game's frame, and no size is probed on a line that is not used.
	p.alice.WithStdin(fmt.Sprintf(`table ip spy {
		counter large {}
		chain in { type filter hook input priority 0; iifname %[1]q ip length 280-350 counter name large; }
		chain out { type filter hook output priority 0; oifname %[1]q ip length 280-350 counter name large; }
	}`, lab.SecondAdapter)).MustRun("nft", "-f", "-")
	unused := func() bool {
		return strings.Contains(p.alice.MustRun("nft", "list", "counter", "ip", "spy", "large"), "packets 0 ")
	}
	p.lab.Consistently("the phone carries no game", 2*time.Second, unused)
	p.alice.homeLine().Cut()
	p.alice.waitForPeer("uses it", func(peer lab.Peer) bool { return peer.SecondLine == "in_use" })
	if game.waitForFlow(); unused() {
		t.Error("the counter counts nothing")
	}
	p.alice.homeLine().Repair()
	p.alice.waitForPeer("leaves it", func(peer lab.Peer) bool { return peer.SecondLine == "standby" })
}

func TestNoSecondLineGoesRoundAVPN(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	tether(p.lab, p.alice.Host, lab.PortRestricted)
	p.alice.waitForPeer("has a second line", hasSecondLine)
	hasItsSocket := func() bool { return strings.Contains(p.alice.MustRun("ss", "-Huln"), "172.20.10.") }
	if !hasItsSocket() {
		t.Fatal("the socket is not listed")
	}
	p.alice.WithStdin("tuntap add vpn0 mode tun\naddress add 10.9.0.2/24 dev vpn0\nlink set vpn0 up\nroute add 0.0.0.0/1 dev vpn0\nroute add 128.0.0.0/1 dev vpn0").MustRun("ip", "-batch", "-")
	p.lab.Eventually("the second line is closed", func() bool { return !hasItsSocket() })
}
