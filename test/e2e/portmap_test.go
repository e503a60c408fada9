//go:build lab && linux

package e2e

import (
	"encoding/hex"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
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

// behindMiniupnpd makes a home whose outside address miniupnpd takes for public,
// and the network on that side of it. Like all of the lab, it has no route out.
func behindMiniupnpd(l *lab.Lab) (home, outside *lab.Network) {
	outside = l.NAT("provider", lab.PortRestricted, lab.WithSubnet("11.0.0.0/24"), lab.WithIPv6())
	return outside.NAT("router", lab.PortRestricted, lab.WithIPv6()), outside
}

func TestMiniupnpdOpensPortsByPCP(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home, outside := behindMiniupnpd(l)
	settings := []string{"enable_natpmp=yes", "enable_upnp=no"}
	router, alice, bob := home.StartMiniupnpd(settings...), home.Host("alice"), outside.Host("bob")
	// As in a real home, the IPv6 router is known by its link-local address.
	alice.MustRun("ip", "route", "replace", "::/0", "via", "fe80::ff:fe00:1", "dev", lab.Adapter)
	alice.StartDaemon()
	expectOutsideInvite(t, member{alice, alice.HostRoom(ownRelay...)})

	// The relay's port and the members', in each family.
	var ports []uint16
	waitUntilOpen := func() {
		t.Helper()
		l.Eventually("the router has two mappings and two pinholes", func() bool {
			rules := router.Rules()
			ports = nil
			for _, match := range regexp.MustCompile(`dport (\d+)`).FindAllStringSubmatch(rules, -1) {
				port, _ := strconv.ParseUint(match[1], 10, 16)
				ports = append(ports, uint16(port))
			}
			return len(ports) == 4
		})
		slices.Sort(ports)
		ports = slices.Compact(ports)
	}
	expectIn := func(want bool, ipv6 netip.Addr) {
		t.Helper()
		for _, port := range ports {
			inside := alice.ListenUDPOn(netip.AddrPortFrom(netip.IPv6Unspecified(), port))
			for _, addr := range []netip.Addr{home.Router().IPv4(), ipv6} {
				bob.ListenUDPOn(netip.AddrPortFrom(netip.IPv6Unspecified(), 0)).Send(netip.AddrPortFrom(addr, port), []byte("knock"))
				if want {
					inside.Receive()
				}
			}
			inside.ExpectSilence()
			_ = inside.Close()
		}
	}
	waitUntilOpen()
	granted := func() int { return strings.Count(router.Output(), "PCP MAP: added") }
	l.Eventually("all four were asked for by PCP", func() bool { return granted() >= 4 })

	// A restart of the router is announced, long before a renewal is due.
	router.Kill()
	router = home.StartMiniupnpd(settings...)
	waitUntilOpen()

	// A crash leaves the ports open, for the test to listen on. The next daemon has the same nonces.
	alice.Daemon().Kill()
	expectIn(true, alice.IPv6())
	before := granted()
	alice.StartDaemon()
	l.Eventually("all four are renewed", func() bool { return granted() >= before+4 })
	invite := lab.Decode[lab.Status](t, alice.Ghostlan("invite"))
	for _, friend := range []*lab.Host{outside.Host("carol", lab.IPv4Only), outside.Host("dave", lab.IPv6Only)} {
		joinByInvite(friend, invite.Invite).WaitForPeers(1)
		friend.Disconnect() // a flow under way would outlast its mapping
	}

	// The pinholes follow a new address, as privacy extensions give every day.
	_, newer := alice.AddAddresses()
	l.Eventually("the pinholes have moved", func() bool {
		rules := router.Rules()
		return strings.Count(rules, "dport") == 4 && strings.Count(rules, hex.EncodeToString(newer.AsSlice()))+strings.Count(rules, newer.String()) == 2
	})

	alice.Disconnect()
	if rules := router.Rules(); strings.Contains(rules, "dport") {
		t.Errorf("the router is left with %s", rules)
	}
	expectIn(false, newer)
}

func TestMiniupnpdOpensAPortByUPnP(t *testing.T) {
	t.Parallel()
	home, outside := behindMiniupnpd(lab.New(t))
	router := home.StartMiniupnpd("enable_natpmp=no", "enable_upnp=yes")
	alice := hostOpenRoom(home.Host("alice"))
	expectOutsideInvite(t, alice)
	exchangePayloads(alice, joinByInvite(outside.Host("bob", lab.IPv4Only), alice.joined.Invite))
	if alice.Disconnect(); strings.Contains(router.Rules(), "dport") {
		t.Errorf("the router is left with %s", router.Rules())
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
	expectHomeInvite(t, alice, "does not answer UPnP, PCP or NAT-PMP", "allow UPnP", "forward UDP 40001")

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
	pc.HostRoom("--port-mapping=false")
	pc.Disconnect()
	expectHomeInvite(t, member{pc, pc.HostRoom(append(ownRelay, "--port-mapping=false")...)}, "forward UDP 40001")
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
