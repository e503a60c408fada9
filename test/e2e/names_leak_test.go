//go:build lab && linux

package e2e

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/test/lab"
)

// nowhere is the address of a member who has left.
const nowhere = "10.80.0.0"

// catchAllHome is a PC in a home with IPv6, whose DNS server has an answer for every name.
type catchAllHome struct {
	*lab.Host
	t      *testing.T
	lab    *lab.Lab
	server *lab.DNS
}

func newCatchAllHome(t *testing.T, l *lab.Lab) catchAllHome {
	home := l.NAT("router", lab.PortRestricted, lab.WithIPv6())
	h := catchAllHome{Host: home.Host("alice"), t: t, lab: l, server: home.StartDNS()}
	h.server.Answer(netip.MustParseAddr("192.0.2.80"), netip.MustParseAddr("2001:db8::80"))
	h.WriteFile("/etc/resolv.conf", "search home.example\nnameserver "+home.Gateway().String()+"\n")
	if got := getent(h.Host, "anything.example"); got != "2001:db8::80" {
		t.Fatalf("the catch-all gives %q", got)
	}
	h.StartDaemon()
	return h
}

// expectName waits on the file, since a lookup that came too early would leak.
func (h catchAllHome) expectName(label, address string) {
	h.t.Helper()
	name := label + ".ghost.internal"
	h.lab.Eventually(name+" is "+address, func() bool { return strings.Contains(h.ReadFile("/etc/hosts"), "\n"+address+" "+name) })
	six := subnet.Six(netip.MustParseAddr(address)).String()
	// IPv4 must come first, since many games take the first address and listen only to IPv4.
	for database, first := range map[string]string{"ahosts": address, "ahostsv4": address, "ahostsv6": six, "hosts": six} {
		got := h.MustRun("getent", database, name)
		if !strings.HasPrefix(got, first+" ") || strings.Count(got, address+" ")+strings.Count(got, six+" ") != strings.Count(got, "\n") {
			h.t.Errorf("getent %s %s gives\n%s", database, name, got)
		}
	}
	self, err := os.Executable()
	if err != nil {
		h.t.Fatal(err)
	}
	if got := h.WithEnv(lookUpVariable + "=" + name).MustRun(self); got != "ip ["+address+" "+six+"]\nip4 ["+address+"]\nip6 ["+six+"]\n" {
		h.t.Errorf("Go's resolver gives\n%s", got)
	}
	if asked := h.server.Questions(); slices.ContainsFunc(asked, func(q string) bool { return strings.Contains(q, "ghost") }) {
		h.t.Fatalf("the home's server was asked for %v", asked)
	}
}

func TestNamesOfKnownMembersNeverLeaveThePC(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	alice, bob, carl := newCatchAllHome(t, l), l.Player("bob"), l.Player("carl")
	alice.Connect(relay.Address(), testRoom, "--address", "10.80.0.2")
	bob.Connect(relay.Address(), testRoom, "--address", "10.80.0.3")
	alice.expectName("alice", "10.80.0.2")
	alice.expectName("bob", "10.80.0.3")

	bob.Disconnect()
	alice.expectName("bob", nowhere)
	carl.Connect(relay.Address(), testRoom, "--address", "10.80.0.3")
	alice.expectName("carl", "10.80.0.3")
	alice.expectName("bob", nowhere)

	t.Log("another program overwrites the file, in place and by a rename")
	for _, script := range []string{"echo 127.0.0.1 localhost >/etc/hosts", "echo 127.0.0.1 localhost >/etc/new && mv /etc/new /etc/hosts"} {
		alice.MustRun("sh", "-c", script)
		alice.expectName("carl", "10.80.0.3")
	}

	t.Log("the daemon restarts, at first without its relay")
	alice.Daemon().Stop()
	relay.Kill()
	alice.StartDaemon()
	alice.expectName("bob", nowhere)
	alice.expectName("carl", nowhere)
	relay.Start()
	alice.expectName("carl", "10.80.0.3")
	alice.expectName("bob", nowhere)
	bob.Connect(relay.Address(), testRoom, "--address", "10.80.0.4")
	alice.expectName("bob", "10.80.0.4")
}

func TestNamesOfThoseWhoLeftReachNobody(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartRelay())
	// Linux before 5.14 adds this route by itself.
	alice.MustRun("ip", "route", "add", "broadcast", nowhere, "dev", "ghost0", "table", "local")
	l.Eventually("that address is no broadcast", func() bool { return !strings.Contains(alice.MustRun("ip", "route", "get", nowhere), "broadcast") })
	if route := alice.MustRun("ip", "route", "get", nowhere); !strings.HasPrefix(route, nowhere+" dev ghost0 ") {
		t.Errorf("the route is %s", route)
	}
	own, others := alice.ListenUDP(lab.GamePort), bob.ListenUDP(lab.GamePort)
	alice.ListenUDP(0).Send(netip.AddrPortFrom(netip.MustParseAddr(nowhere), lab.GamePort), []byte("anyone?"))
	own.ExpectSilence()
	others.ExpectSilence()
}
