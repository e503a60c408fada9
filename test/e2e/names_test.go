//go:build lab && linux

package e2e

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/test/lab"
)

// namesLag is how soon a join or a leave must show.
const namesLag = 3 * time.Second

type namesStatus struct {
	DNS        netip.AddrPort `json:"dns"`
	DNSName    string         `json:"dns_name"`
	Resolution string         `json:"name_resolution"`
}

func namesStatusOf(t *testing.T, pc *lab.Host) namesStatus {
	t.Helper()
	return lab.Decode[namesStatus](t, pc.Ghostlan("status"))
}

func dig(pc *lab.Host, server netip.AddrPort, query ...string) lab.Result {
	args := []string{"@" + server.Addr().String(), "-p", strconv.Itoa(int(server.Port())), "+tries=1"}
	return pc.Run("dig", append(args, query...)...)
}

// getent returns the address that an ordinary program gets for a name, or "".
func getent(pc *lab.Host, name string) string {
	address, _, _ := strings.Cut(pc.Run("getent", "hosts", name).Stdout, " ")
	if six, err := netip.ParseAddr(address); err == nil {
		return subnet.Four(six).String() // it asks for IPv6 first
	}
	return address
}

func waitForName(l *lab.Lab, pc *lab.Host, name, address string) {
	l.Eventually(fmt.Sprintf("%s resolves %s to %q", pc.Name(), name, address), func() bool { return getent(pc, name) == address })
}

func TestNamesRecords(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		alice, bob := playerWithDNS(t, l, "alice"), l.Player("bob")
		alice.Connect(relay.Address(), testRoom, "--address", "10.80.0.2")
		bob.Connect(relay.Address(), testRoom, "--address", "10.80.0.3", "--name", "Big Bob")
		waitForName(l, alice, "big-bob.ghost.internal", "10.80.0.3")
		status, peer := namesStatusOf(t, alice), alice.WaitForPeers(1).Peers[0]
		if status.DNSName != "alice.ghost.internal" || status.Resolution != "hosts" || peer.DNSName != "big-bob.ghost.internal" {
			t.Errorf("status has %+v and the peer %+v", status, peer)
		}

		for query, want := range map[string]string{
			"+short alice.ghost.internal":                     `^10\.80\.0\.2\n$`,
			"+short BIG-bob.ghost.internal":                   `^10\.80\.0\.3\n$`,
			"+short -x 10.80.0.3":                             `^big-bob\.ghost\.internal\.\n$`,
			"+short PTR _session._udp.ghost.internal":         `^alice\._session\S+\nbig-bob\._session\._udp\.ghost\.internal\.\n$`,
			"+short SRV big-bob._session._udp.ghost.internal": `^0 0 27015 big-bob\.ghost\.internal\.\n$`,
			"+short TXT big-bob._session._udp.ghost.internal": `"name=Big Bob" "session_id=[1-9]\d*"\n$`,
			"+short TXT alice._session._udp.ghost.internal":   `"name=alice" "session_id=[1-9]\d*"\n$`,
			"AAAA big-bob.ghost.internal":                     `(?s)status: NOERROR.*ANSWER: 0, AUTHORITY: 1`,
			"carl.ghost.internal":                             `status: NXDOMAIN`,
			"-x 10.80.0.4":                                    `status: NXDOMAIN`,
			"example.test":                                    `status: REFUSED`,
		} {
			for _, transport := range []string{"+notcp", "+tcp"} {
				if got := dig(alice, status.DNS, append(strings.Fields(query), transport)...); !regexp.MustCompile(want).MatchString(got.Stdout) {
					t.Errorf("want %s from %v", want, got)
				}
			}
		}
		if got := alice.MustRun("getent", "hosts", "10.80.0.3"); !strings.HasSuffix(got, " big-bob.ghost.internal\n") {
			t.Errorf("the reverse lookup gives %q", got)
		}
	})
}

func TestNamesFollowJoinsAndLeaves(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		alice, bob := playerWithDNS(t, l, "alice"), l.Player("bob")
		alice.Connect(relay.Address(), testRoom)
		server := namesStatusOf(t, alice).DNS
		expectSoon := func(address string) {
			t.Helper()
			began := time.Now()
			waitForName(l, alice, "bob.ghost.internal", address)
			took := time.Since(began)
			t.Logf("%q showed after %v", address, took)
			if took > namesLag {
				t.Errorf("that is more than %v", namesLag)
			}
			if got := dig(alice, server, "+short", "bob.ghost.internal"); strings.TrimSpace(got.Stdout) != address {
				t.Errorf("want %q from %v", address, got)
			}
		}
		expectSoon(bob.Connect(relay.Address(), testRoom).Address.String())
		bob.Disconnect()
		expectSoon(nowhere)
	})
}

func TestNamesOfNamesakesSurviveARelayRestart(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		older, newer := playerWithDNS(t, l, "older"), playerWithDNS(t, l, "newer")
		older.Connect(relay.Address(), testRoom, "--name", "Bob", "--address", "10.80.0.9")
		newer.Connect(relay.Address(), testRoom, "--name", "BOB", "--address", "10.80.0.3")
		expectLabels := func() {
			t.Helper()
			for _, pc := range []*lab.Host{older, newer} {
				pc.WaitForPeers(1)
				waitForName(l, pc, "bob.ghost.internal", "10.80.0.9")
				waitForName(l, pc, "bob-3.ghost.internal", "10.80.0.3")
			}
		}
		expectLabels()

		// The newer member comes back first, and so heads the roster.
		relay.Kill()
		older.Line().Cut()
		older.WaitForState("reconnecting")
		newer.WaitForState("reconnecting")
		relay.Start()
		newer.WaitForState("connected")
		older.Line().Repair()
		expectLabels()
	})
}

func TestNamesAreNotServedToOthers(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartRelay())
	port := namesStatusOf(t, alice.Host).DNS.Port()
	// From the game port, a query is carried to the other member like any game packet.
	socket := bob.ListenUDP(lab.GamePort)
	query, err := new(dns.Msg).SetQuestion("alice.ghost.internal.", dns.TypeA).Pack()
	if err != nil {
		t.Fatal(err)
	}
	socket.Send(alice.at(port), query)
	socket.Send(alice.at(53), query)
	socket.ExpectSilence()

	// The second is a device in alice's home.
	for pc, address := range map[*lab.Host]netip.Addr{bob.Host: alice.joined.Address, alice.Network().Host("tv"): alice.IPv4()} {
		for _, transport := range []string{"+notcp", "+tcp"} {
			const noReply = 9
			if got := dig(pc, netip.AddrPortFrom(address, port), "+timeout=1", transport, "alice.ghost.internal"); got.ExitCode != noReply {
				t.Errorf("answered: %v", got)
			}
		}
	}
}

func TestNamesWorkBesideAnotherDNSServer(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Player("alice")
	everywhere := netip.AddrPortFrom(netip.IPv6Unspecified(), 53)
	pc.ListenUDPOn(everywhere)
	pc.ListenTCP(everywhere)
	address := pc.Connect(l.Host("relay").StartRelay().Address(), testRoom).Address.String()
	l.Eventually("the hosts file has alice", func() bool { return strings.Contains(pc.ReadFile("/etc/hosts"), "alice.ghost.internal") })
	if got := dig(pc, namesStatusOf(t, pc).DNS, "+short", "alice.ghost.internal"); got.Stdout != address+"\n" {
		t.Errorf("want %s from %v", address, got)
	}
}
