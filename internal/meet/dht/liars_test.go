package dht

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

// corrupt makes nodes claim to be the closest, name closer ones, and lie about our address.
func (s *swarm) corrupt(nodes []*simNode, peers func(stored []string) []string) {
	for _, n := range nodes {
		n.lie = func(hash id, message, response map[string]any) {
			near := func() string { return string(hash[:19]) + string([]byte{byte(s.rand.Uint32())}) }
			nodes := near() + compact(netip.MustParseAddrPort("192.168.1.1:6881"))
			for range 16 {
				nodes += near() + compact(s.invent())
			}
			message["ip"] = compact(s.invent())
			response["id"], response["nodes"], response["values"] = near(), nodes, peers(response["values"].([]string))
		}
	}
}

func TestLiarsHideAndForgeNothing(t *testing.T) {
	fill := func(n int, invent func() netip.AddrPort) (values []string) {
		for range n {
			values = append(values, compact(invent()))
		}
		return values
	}
	for name, peers := range map[string]func(s *swarm, stored []string) []string{
		"a flood":           func(s *swarm, _ []string) []string { return fill(100, s.invent) },
		"a flood and truth": func(s *swarm, stored []string) []string { return append(stored, fill(100, s.invent)...) },
		"nothing":           func(*swarm, []string) []string { return []string{} },
		"more ports": func(s *swarm, stored []string) []string {
			return append(stored, fill(100, func() netip.AddrPort { return netip.AddrPortFrom(netip.MustParseAddr("99.0.0.1"), s.invent().Port()) })...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			seeds(t, 4, func(t *testing.T, seed uint64) {
				s := newSwarm(t, seed, 500, 0.3)
				s.corrupt(append(s.holders(2), s.nodes[0]), func(stored []string) []string { return peers(s, stored) })
				a, b := s.pair()
				s.run(time.Minute)
				for p, other := range map[*member]*member{a: b, b: a} {
					got := p.snapshot()
					if first := got.Sightings[0]; !p.sights(other) || first.Addr != other.addr.Addr() || first.Scattered || first.Marks > 0 || len(got.Sightings) > 1 {
						t.Errorf("%v has %+v", p.addr, got.Sightings)
					}
					if !slices.Equal(slices.Compact(got.Seen), []netip.AddrPort{p.addr}) {
						t.Errorf("%v is seen at %v", p.addr, got.Seen)
					}
				}
				a.markFor(b, Stable)
				b.markFor(a, Stable)
				s.within(5*time.Second, "the marks arrive", func() bool { return a.sighting(b).Marks == 1 && b.sighting(a).Marks == 1 })
			})
		})
	}
}

func TestLookupEndsThoughLiarsLeadItOn(t *testing.T) {
	s := newSwarm(t, 0, 2000, 0)
	named := 2
	for i, n := range s.nodes {
		closeness := func(hash id, i int) string {
			hash[18], hash[19] = hash[18]^byte((5000-i)>>8), hash[19]^byte(5000-i)
			return string(hash[:])
		}
		n.lie = func(hash id, _, response map[string]any) {
			nodes := ""
			for range width {
				named++
				nodes += closeness(hash, named) + compact(s.nodes[named%len(s.nodes)].addr)
			}
			response["id"], response["nodes"] = closeness(hash, i), nodes
		}
	}
	p := s.join(Watch)
	s.within(10*time.Second, "the lookup ends", p.searched)
	if len(p.sent) > maxAsked+width || len(p.topics[0].nodes) > (maxAsked+1)*width {
		t.Errorf("sent %d queries, and keeps %d nodes", len(p.sent), len(p.topics[0].nodes))
	}
}
