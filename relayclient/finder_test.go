package relayclient

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

const relayName = "relay.example.net"

var (
	elsewhere = netip.MustParseAddrPort("198.51.100.2:40001")
	resolvers = []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:53"), netip.MustParseAddrPort("192.0.2.2:53")}
)

type dnsFunc = func(netip.AddrPort) ([]netip.Addr, bool)

func says(addrs ...netip.Addr) dnsFunc {
	return func(netip.AddrPort) ([]netip.Addr, bool) { return addrs, true }
}

func silent(netip.AddrPort) ([]netip.Addr, bool) { return nil, false }

var brokenDNS = map[string]dnsFunc{
	"silent": silent, "no such name": says(), "dead host": says(elsewhere.Addr()), "blocked": says(netip.IPv4Unspecified()),
}

func TestAStandInIsFoundWithinASecondWhenDNSIsBroken(t *testing.T) {
	for name, dns := range brokenDNS {
		for source, config := range map[string]Config{
			"fallback": {Relay: Relay{Address: relayName, Fallback: []netip.AddrPort{relayAt}}},
			"cache":    {Relay: Relay{Address: relayName}, Memory: Memory{RelayAddress: relayAt}},
		} {
			for _, start := range []relayKind{ours(ourID), plain(plainrelay.Quirks{})} {
				t.Run(name+"/"+source, func(t *testing.T) {
					s := newSim(t, 1)
					s.dns = dns
					start(s, relayAt)
					alice := s.join(config)
					s.within(time.Second, "Alice joins", together(alice))
					if got := alice.status().RelaySource; got != source {
						t.Errorf("the source is %s", got)
					}
				})
			}
		}
	}
}

func TestOtherResolversAreAskedOnlyOnceTheSystemsHasFailed(t *testing.T) {
	try := func(t *testing.T, system dnsFunc, wantSource string, wantAsked ...netip.AddrPort) {
		s := newSim(t, 1)
		ours(ourID)(s, relayAt)
		var asked []netip.AddrPort
		s.dns = func(resolver netip.AddrPort) ([]netip.Addr, bool) {
			if !resolver.IsValid() {
				return system(resolver)
			}
			asked = append(asked, resolver)
			return []netip.Addr{relayAt.Addr()}, true
		}
		alice := s.join(Config{Relay: Relay{Address: relayName, Resolvers: resolvers}})
		s.within(2*time.Second, "Alice joins", together(alice))
		if s.run(10 * time.Second); alice.status().RelaySource != wantSource || !slices.Equal(asked, wantAsked) {
			t.Errorf("asked %v, and used %s", asked, alice.status().RelaySource)
		}
	}
	t.Run("working", func(t *testing.T) { try(t, says(relayAt.Addr()), "system_dns") })
	for name, dns := range brokenDNS {
		t.Run(name, func(t *testing.T) { try(t, dns, "resolver", resolvers[0]) })
	}
}

func TestANumericAddressNeverTouchesAResolver(t *testing.T) {
	for _, address := range []string{"198.51.100.9", "198.51.100.9:7", "2001:db8::7", "[2001:db8::7]:7"} {
		s := newSim(t, 1)
		s.dns = func(netip.AddrPort) ([]netip.Addr, bool) {
			t.Errorf("%s was looked up", address)
			return nil, false
		}
		s.fails(s.join(Config{Relay: Relay{Address: address, Resolvers: resolvers}}), fault.NoAnswer)
	}
}

func TestAWrongAddressLearnsNothingAndIsNotKept(t *testing.T) {
	for name, start := range map[string]relayKind{
		"another relay": ours(ghost.RelayID{2}),
		"a plain relay": plain(plainrelay.Quirks{PongsStrangers: true}),
		"an echo": func(s *sim, at netip.AddrPort) {
			s.hosts[at] = func(from netip.AddrPort, datagram []byte) { s.send(at, from, datagram) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, 1)
			s.dns = silent
			start(s, elsewhere)
			s.filter = func(_, _ netip.AddrPort, datagram []byte) bool {
				if bytes.Contains(datagram, []byte("SECRET")) || bytes.Contains(datagram, []byte("Alice")) {
					t.Fatalf("sent %q", datagram)
				}
				return true
			}
			alice := s.join(Config{Room: "SECRET", Name: "Alice", Relay: Relay{Address: relayName, ID: ourID.String(), Fallback: []netip.AddrPort{elsewhere}}})
			if s.fails(alice, fault.NoAnswer); alice.memory.RelayAddress.IsValid() {
				t.Errorf("kept %s", alice.memory.RelayAddress)
			}
		})
	}
}

func TestAFailureListsWhatEachSourceSaid(t *testing.T) {
	s := newSim(t, 1)
	ours(ghost.RelayID{2})(s, relayAt)
	s.dns = func(resolver netip.AddrPort) ([]netip.Addr, bool) {
		if !resolver.IsValid() {
			return []netip.Addr{netip.MustParseAddr("192.168.1.1"), netip.IPv6Unspecified()}, true
		}
		return nil, resolver == resolvers[0]
	}
	got := s.fails(s.join(Config{
		Relay:  Relay{Address: relayName, Fallback: []netip.AddrPort{elsewhere}, Resolvers: resolvers},
		Memory: Memory{RelayAddress: relayAt, RelayID: ourID.String()},
	}), fault.NoAnswer)
	const want = `no answer from relay relay.example.net:40001 in 5 s, and another relay is at its old address: ask for a fresh invite, or name that address with --relay
  system resolver: 192.168.1.1:40001 did not answer, :: cannot be a relay
  resolver 192.0.2.1:53: no such name
  resolver 192.0.2.2:53: no answer
  fallback: 198.51.100.2:40001 did not answer
  last address that worked: 198.51.100.1:40001 is another relay`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	s.dns = says()
	s.fails(s.join(Config{Relay: Relay{Address: relayName}}), fault.RelayNotFound)
}

func TestTheClientFollowsARelayThatMoves(t *testing.T) {
	// The last has lost its state folder, and with it its id. Only one that never had a key may.
	for i, moved := range []relayKind{ours(ourID), ours(ghost.RelayID{2})} {
		s := newSim(t, 1)
		s.keyless = i == 1
		s.dns = says(relayAt.Addr())
		ours(ourID)(s, relayAt)
		alice := s.join(Config{Relay: Relay{Address: relayName}})
		s.within(time.Second, "Alice joins", together(alice))
		before := alice.status()
		delete(s.hosts, relayAt)
		moved(s, elsewhere)
		s.run(20 * time.Second) // DNS lags behind
		s.dns = says(elsewhere.Addr())
		s.within(5*time.Second, "Alice follows", together(alice))
		if after := alice.status(); after.RelayAddress != elsewhere || after.Address != before.Address || after.Room != before.Room || after.SessionID != before.SessionID {
			t.Errorf("was %+v, is %+v", before, after)
		}
	}
}

func TestARelayReplacedByAPlainOneIsJoinedOnTheNextVisit(t *testing.T) {
	s := newSim(t, 1)
	plain(plainrelay.Quirks{})(s, relayAt)
	alice := s.join(Config{Memory: Memory{RelayAddress: relayAt, RelayID: ourID.String()}})
	if s.within(2*time.Second, "Alice joins", together(alice)); alice.memory.RelayID != "" {
		t.Errorf("still remembers %s", alice.memory.RelayID)
	}
}

func TestBothFamiliesOfAnAnswerAreKeptForInvites(t *testing.T) {
	s := newSim(t, 1)
	v6 := netip.MustParseAddrPort("[2001:db8::1]:40001")
	s.dns = says(v6.Addr(), relayAt.Addr())
	ours(ourID)(s, relayAt)
	alice := s.join(Config{Relay: Relay{Address: relayName}})
	s.within(time.Second, "Alice joins over IPv4", together(alice))
	if got := alice.status().RelayAliases; !slices.Equal(got, []netip.AddrPort{v6}) {
		t.Errorf("the aliases are %v", got)
	}
}

func TestAliasesOutlastBrokenDNS(t *testing.T) {
	s := newSim(t, 1)
	s.dns = silent
	ours(ourID)(s, relayAt)
	alice := s.join(Config{Relay: Relay{Address: relayName}, Memory: Memory{RelayAddress: relayAt, RelayAliases: []netip.AddrPort{elsewhere}}})
	if s.within(time.Second, "Alice joins", together(alice)); !slices.Equal(alice.status().RelayAliases, []netip.AddrPort{elsewhere}) {
		t.Errorf("the aliases are %v", alice.status().RelayAliases)
	}
}

func TestHomeNamesStayAtHome(t *testing.T) {
	router := netip.MustParseAddrPort("192.168.1.1:53")
	for _, name := range []string{"localhost", "bobs-pc", "bobs-pc.lan", "bobs-pc.local", "pc.home.arpa"} {
		s := newSim(t, 1)
		var asked []netip.AddrPort
		s.dns = func(resolver netip.AddrPort) ([]netip.Addr, bool) {
			asked = append(asked, resolver)
			return nil, true
		}
		s.fails(s.join(Config{Relay: Relay{Address: name, Resolvers: []netip.AddrPort{resolvers[0], router}}}), fault.RelayNotFound)
		if !slices.Equal(asked, []netip.AddrPort{{}, router}) {
			t.Errorf("%s went to %v", name, asked)
		}
	}
}
