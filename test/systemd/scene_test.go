//go:build lab && linux

package systemd_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/systemd"
)

const (
	room       = "NAMES"
	bobName    = "bob.ghost.internal"
	bobAddress = "10.80.0.3"
	// The home's DNS server gives siteAddress for any name under siteZone.
	siteZone    = "example.test."
	siteAddress = "192.0.2.80"
	// It gives the scene's dhtRouter for this name.
	dhtRouterName = "router.dht.test"
)

// scene is alice, on a real systemd, and bob, who is already in the room.
type scene struct {
	t     *testing.T
	lab   *lab.Lab
	relay string
	home  *lab.Network
	alice *systemd.Machine
	bob   *lab.Host
	// hosts is alice's hosts file as it was at first.
	hosts     string
	sites     int
	dhtRouter atomic.Pointer[netip.AddrPort]

	mu       sync.Mutex
	upstream []string // the names that the home's DNS server was asked for
}

// newScene gives alice the bare program.
func newScene(t *testing.T) *scene {
	s := newEmptyScene(t)
	s.alice.CopyIn(s.lab.Program("ghostlan"), "/usr/bin/ghostlan")
	return s
}

func newEmptyScene(t *testing.T) *scene {
	t.Parallel()
	l := lab.New(t)
	s := &scene{t: t, lab: l, relay: l.Host("relay").StartRelay().Address(), bob: l.Player("bob")}
	s.bob.Connect(s.relay, room, "--address", bobAddress)

	home := l.NAT("alice-router", lab.PortRestricted)
	s.home = home
	server := &dns.Server{PacketConn: home.Router().ListenUDPOn(netip.AddrPortFrom(home.Gateway(), 53)).UDPConn, Handler: s}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { _ = server.Shutdown() })

	s.alice = systemd.Boot(t, l, home.Host("alice"))
	s.hosts = s.alice.ReadFile("/etc/hosts")
	return s
}

// ServeDNS is the home's DNS server.
func (s *scene) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	question := query.Question[0]
	s.mu.Lock()
	s.upstream = append(s.upstream, question.Name)
	s.mu.Unlock()

	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	if edns := query.IsEdns0(); edns != nil {
		reply.SetEdns0(edns.UDPSize(), false)
	}
	switch router := s.dhtRouter.Load(); {
	case router != nil && question.Name == dhtRouterName+"." && question.Qtype == dns.TypeA:
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: router.Addr().AsSlice()}}
	case question.Name == dhtRouterName+".":
	case !dns.IsSubDomain(siteZone, question.Name):
		reply.Rcode = dns.RcodeNameError
	case question.Qtype == dns.TypeA:
		record, _ := dns.NewRR(question.Name + " 0 IN A " + siteAddress)
		reply.Answer = []dns.RR{record}
	}
	_ = w.WriteMsg(reply)
}

func (s *scene) expectNoLeak() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.upstream, func(name string) bool {
		return dns.IsSubDomain("ghost.internal.", name) || dns.IsSubDomain("0.80.10.in-addr.arpa.", name)
	}) {
		s.t.Errorf("the home's DNS server was asked for %q", s.upstream)
	}
}

// startDaemon runs alice's daemon as the unit "ghostlan", with these settings.
func (s *scene) startDaemon(properties ...string) {
	s.t.Helper()
	args := []string{"--unit=ghostlan", "--collect"}
	for _, property := range properties {
		args = append(args, "--property="+property)
	}
	s.alice.MustRun("systemd-run", append(args, "ghostlan", "daemon")...)
	s.lab.Eventually("alice's daemon answers", func() bool { return s.alice.Run("ghostlan", "status").ExitCode == 0 })
}

func (s *scene) connect() {
	s.t.Helper()
	s.alice.MustRun("ghostlan", s.alice.Host().WithDefaults("connect", "--relay", s.relay, "--room", room)...)
}

type status struct {
	lab.Status
	Resolution string `json:"name_resolution"`
}

func (s *scene) status() status {
	s.t.Helper()
	return lab.Decode[status](s.t, s.alice.Run("ghostlan", "status", "--json"))
}

func (s *scene) getent(name string) string {
	address, _, _ := strings.Cut(s.alice.Run("getent", "hosts", name).Stdout, " ")
	if six, err := netip.ParseAddr(address); err == nil {
		return subnet.Four(six).String() // it asks for IPv6 first
	}
	return address
}

// expectMethod waits until bob's name resolves by that method and by no other.
func (s *scene) expectMethod(method string) {
	s.t.Helper()
	s.lab.Eventually("alice resolves bob through "+method, func() bool {
		inFile := s.alice.ReadFile("/etc/hosts") != s.hosts
		return s.status().Resolution == method && inFile == (method == "hosts") && s.getent(bobName) == bobAddress
	})
}

// expectOtherNames asks for a new name each time, which no cache can know.
func (s *scene) expectOtherNames() {
	s.t.Helper()
	s.sites++
	if got := s.getent(fmt.Sprintf("site%d.%s", s.sites, siteZone)); got != siteAddress {
		s.t.Errorf("a name outside the room gives %q", got)
	}
}
