//go:build lab && linux

package e2e

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/standin"
)

// hostedInvite is what invite prints with --json.
type hostedInvite struct {
	Invite   string `json:"invite"`
	HomeOnly bool   `json:"home_only"`
	Advice   string `json:"advice"`
}

func expectOutsideInvite(t *testing.T, host member) {
	t.Helper()
	if outside := host.Network().Router().IPv4(); host.joined.HomeOnly || !strings.HasPrefix(host.joined.Invite, "ghostlan://"+outside.String()) {
		t.Fatalf("behind %v, host printed %+v", outside, host.joined)
	}
}

func expectHomeInvite(t *testing.T, host member, advice ...string) {
	t.Helper()
	got := lab.Decode[hostedInvite](t, host.Ghostlan("invite"))
	if !host.joined.HomeOnly || !got.HomeOnly || !strings.HasPrefix(got.Invite, "ghostlan://"+host.IPv4().String()) ||
		slices.ContainsFunc(advice, func(words string) bool { return !strings.Contains(got.Advice, words) }) {
		t.Errorf("got %+v; want a home invite, and advice with %q", got, advice)
	}
}

func TestHostMapsItsPort(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*lab.Network) *lab.Gateway{
		"UPnP 1":  func(home *lab.Network) *lab.Gateway { return home.StartUPnP(standin.Quirks{}) },
		"UPnP 2":  func(home *lab.Network) *lab.Gateway { return home.StartUPnP(standin.Quirks{Version2: true}) },
		"NAT-PMP": func(home *lab.Network) *lab.Gateway { return home.StartNATPMP(standin.Quirks{}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			home := l.NAT("router", lab.Symmetric)
			gateway, housemate := start(home), home.Host("housemate")
			gateway.Take(lab.RelayPort, netip.AddrPortFrom(housemate.IPv4(), 9))
			alice := hostOpenRoom(home.Host("alice"))
			expectOutsideInvite(t, alice)
			exchangePayloads(alice, joinByInvite(l.NAT("bob-router", lab.Symmetric).Host("bob"), alice.joined.Invite))
			if joined := joinByInvite(housemate, alice.joined.Invite).joined; joined.Relay.Address != relayAt(alice.IPv4()).String() {
				t.Errorf("the housemate went by %s", joined.Relay.Address)
			}

			alice.Disconnect()
			if left := gateway.Forwards(); len(left) != 1 || left[lab.RelayPort].To.Addr() != housemate.IPv4() {
				t.Errorf("the router is left with %v", left)
			}
		})
	}
}

func TestHostBehindADoubleNAT(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	modem := l.NAT("modem", lab.PortRestricted)
	home := modem.NAT("router", lab.PortRestricted)
	home.StartUPnP(standin.Quirks{})
	alice := hostOpenRoom(home.Host("alice"))
	expectHomeInvite(t, alice, "behind another NAT", "forward UDP 40001 on it to "+relayAt(home.Router().IPv4()).String(), "--advertise", "--relay")
	joinByInvite(modem.Host("lodger"), alice.joined.Invite).WaitForPeers(1)

	// The advice works.
	modem.ForwardPort(lab.RelayPort, home.Router())
	alice.Disconnect()
	alice.joined = alice.HostRoom("--open", "--advertise", modem.Router().IPv4().String())
	exchangePayloads(alice, joinByInvite(l.Host("bob"), alice.joined.Invite))
}

func TestInviteImprovesOnceUPnPIsOn(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	alice := hostOpenRoom(home.Host("alice"))
	expectHomeInvite(t, alice, "answers neither UPnP nor NAT-PMP", "allow UPnP", "forward UDP 40001")

	home.StartUPnP(standin.Quirks{})
	l.Eventually("the invite works from outside", func() bool {
		alice.joined = lab.Decode[lab.Status](t, alice.Ghostlan("invite"))
		return !alice.joined.HomeOnly
	})
	expectOutsideInvite(t, alice)
	joinByInvite(l.Host("bob"), alice.joined.Invite).WaitForPeers(1)
}

func TestPortMappingCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	gateway, pc := home.StartNATPMP(standin.Quirks{}), home.Host("alice")
	pc.StartDaemon()
	expectHomeInvite(t, member{pc, pc.HostRoom("--port-mapping=false")}, "forward UDP 40001")
	pc.Disconnect()
	if asked := gateway.Requests(); asked != 0 {
		t.Errorf("the router got %d requests", asked)
	}

	// Without direct paths, only the relay's port is mapped.
	expectOutsideInvite(t, member{pc, pc.HostRoom("--direct=false")})
	if got := gateway.Forwards(); len(got) != 1 || got[lab.RelayPort].Seconds == 0 {
		t.Errorf("the router has %v", got)
	}
}

func TestMappingOutlastsChange(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	gateway := home.StartNATPMP(standin.Quirks{})
	alice := hostOpenRoom(home.Host("alice"))
	game := startMatch(alice, joinByInvite(l.Host("bob"), alice.joined.Invite))

	gateway.Restart()
	l.Eventually("the port is mapped again", func() bool { return len(gateway.Forwards()) == 1 })
	game.waitForFlow()

	// By NAT-PMP only the old address could free the port, so there is another.
	alice.ChangeAddress()
	alice.WaitForStatus("warns of the old invite", func(s lab.Status) bool {
		return slices.ContainsFunc(s.Warnings, func(p lab.Problem) bool { return p.Code == "invite_outdated" })
	})
	joinByInvite(l.Host("carol"), lab.Decode[hostedInvite](t, alice.Ghostlan("invite")).Invite)
}

func TestPermanentMappingIsRemovedAfterACrash(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	gateway, pc := home.StartUPnP(standin.Quirks{PermanentOnly: true}), home.Host("alice")
	command := pc.Start("ghostlan", pc.WithDefaults("host", "--open", "--foreground")...)
	command.WaitForOutput("ghostlan://" + home.Router().IPv4().String())

	pc.ChangeAddress()
	l.Eventually("the same port leads to the new address", func() bool { return gateway.Forwards()[lab.RelayPort].To.Addr() == pc.IPv4() })

	command.Kill()
	if len(gateway.Forwards()) != 1 {
		t.Fatalf("the router has %v", gateway.Forwards())
	}
	pc.StartDaemon()
	l.Eventually("the mapping is gone", func() bool { return len(gateway.Forwards()) == 0 })
}

func TestAMappedPortOpensASymmetricNAT(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay, home := l.Host("relay").StartRelay(), l.NAT("alice-router", lab.Symmetric)
	gateway, alice := home.StartUPnP(standin.Quirks{}), home.Host("alice")
	alice.StartDaemon()
	bob := joinByInvite(l.NAT("bob-router", lab.Symmetric).Host("bob"), alice.HostRoom("--relay", relay.Address()).Invite)
	bob.WaitForStatus("has a direct path", func(s lab.Status) bool { return len(s.Peers) == 1 && s.Peers[0].Path != "relay" })

	alice.Disconnect()
	asked := gateway.Requests()
	alice.ChangeAddress()
	time.Sleep(lab.Silence)
	if len(gateway.Forwards()) != 0 || gateway.Requests() != asked {
		t.Errorf("after the disconnect, the router has %v and got %d requests", gateway.Forwards(), gateway.Requests()-asked)
	}
}
