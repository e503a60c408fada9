//go:build lab && linux

package e2e

import (
	"bytes"
	"context"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/meet/dht"
	"github.com/ghostlan/ghostlan/test/lab"
)

// These tests run the DHT client alone, with no daemon, against libtorrent.

var dhtKey = []byte("the key that only the room knows")

// dhtClient is a client on a socket behind its own NAT.
type dhtClient struct {
	*dht.Client
	home *lab.Network
}

func startDHTClient(t *testing.T, home *lab.Network, role dht.Role, config dht.Config) *dhtClient {
	t.Helper()
	socket := home.Host(home.Router().Name() + "-pc").ListenUDP(0)
	config.Key = dhtKey
	config.Send = func(datagram []byte, to netip.AddrPort) { _, _ = socket.WriteToUDPAddrPort(datagram, to) }
	// The system's resolver would be asked outside the lab.
	config.Resolve = func(context.Context, string) []netip.Addr { return nil }
	c := &dhtClient{dht.New(config), home}
	var workers sync.WaitGroup
	workers.Go(func() { c.Run(t.Context()) })
	workers.Go(func() {
		for buffer := make([]byte, 2048); ; {
			n, from, err := socket.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			c.Handle(from, buffer[:n])
		}
	})
	t.Cleanup(func() {
		_ = socket.UDPConn.Close()
		workers.Wait()
	})
	c.SetRole(role)
	return c
}

func (c *dhtClient) ip() netip.Addr { return c.home.Router().IPv4() }

func (c *dhtClient) sighting(of *dhtClient) dht.Sighting {
	for _, s := range c.Snapshot().Sightings {
		if s.Addr == of.ip() {
			return s
		}
	}
	return dht.Sighting{}
}

// sights reports whether c's first choice of port is the one that nodes see.
func (c *dhtClient) sights(other *dhtClient) bool {
	ports, seen := c.sighting(other).Ports, other.Snapshot().Seen
	return len(ports) > 0 && len(seen) > 0 && netip.AddrPortFrom(other.ip(), ports[0]) == seen[0]
}

func TestDHTClientsSightAndMarkEachOther(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*lab.Swarm){
		"healthy":   func(*lab.Swarm) {},
		"half dead": (*lab.Swarm).KillHalf,
		"liars":     func(s *lab.Swarm) { s.AddLiars(3) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			swarm := l.StartSwarm(12)
			spoil(swarm)
			capture, config := swarm.Capture(), dht.Config{Routers: swarm.Routers()}
			alice := startDHTClient(t, l.NAT("alice", lab.PortRestricted), dht.Watch, config)
			began := time.Now()
			l.Eventually("alice has announced", func() bool {
				return slices.ContainsFunc(capture.Packets(), func(p lab.SwarmPacket) bool { return bytes.Contains(p.Payload, []byte("announce_peer")) })
			})
			t.Log("first lookup:", time.Since(began))
			bob := startDHTClient(t, l.NAT("bob", lab.PortRestricted), dht.Seek, config)
			began = time.Now()
			l.Eventually("each sights the other", func() bool { return alice.sights(bob) && bob.sights(alice) })
			t.Log("both sighted:", time.Since(began))
			if !bob.sighting(alice).Earlier || alice.sighting(bob).Earlier {
				t.Errorf("alice came first, but she has %+v and bob has %+v", alice.sighting(bob), bob.sighting(alice))
			}

			began = time.Now()
			alice.Mark(bob.ip(), dht.PortsOpen)
			bob.Mark(alice.ip(), dht.Symmetric)
			l.Eventually("both marks arrive", func() bool { return alice.sighting(bob).Marks > 0 && bob.sighting(alice).Marks > 0 })
			t.Log("both marked:", time.Since(began))
			for c, stance := range map[*dhtClient]dht.Stance{alice: dht.Symmetric, bob: dht.PortsOpen} {
				got := c.Snapshot().Sightings
				if len(got) != 1 || got[0].Marks != 1 || got[0].Stance != stance || len(got[0].Ports) != 1 || got[0].Scattered {
					t.Errorf("%v has %+v, want the other alone, with one port and one mark of stance %d", c.ip(), got, stance)
				}
			}

			for _, p := range capture.Packets() {
				if p.ToNode && !bytes.Contains(p.Payload, []byte("2:roi1e")) || bytes.Contains(p.Payload, dhtKey[:8]) {
					t.Fatalf("%v sent %q", p.Client, p.Payload)
				}
				if !p.ToNode && bytes.HasSuffix(p.Payload, []byte("1:y1:ee")) {
					t.Fatalf("libtorrent refused a query: %q", p.Payload)
				}
			}
		})
	}
}

func TestDHTShowsASymmetricNAT(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	config := dht.Config{Routers: l.StartSwarm(12).Routers()}
	alice := startDHTClient(t, l.NAT("alice", lab.PortRestricted), dht.Watch, config)
	bob := startDHTClient(t, l.NAT("bob", lab.Symmetric), dht.Watch, config)
	l.Eventually("alice sees bob's ports scattered", func() bool { return alice.sighting(bob).Scattered && bob.sights(alice) })
	distinct := func(c *dhtClient) int {
		return len(slices.Compact(slices.SortedFunc(slices.Values(c.Snapshot().Seen), netip.AddrPort.Compare)))
	}
	if distinct(alice) != 1 || distinct(bob) < 3 {
		t.Errorf("alice is seen at %v, and bob at %v", alice.Snapshot().Seen, bob.Snapshot().Seen)
	}
	bob.Mark(alice.ip(), dht.Symmetric)
	l.Eventually("bob's mark arrives", func() bool { return alice.sighting(bob).Stance == dht.Symmetric })
	if got := bob.Snapshot().Sightings; len(got) != 1 || got[0].Scattered {
		t.Errorf("bob has %+v, want alice alone", got)
	}
}

func TestDHTStartsFromStoredNodesAndFollowsANewPort(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	swarm := l.StartSwarm(12)
	alice := startDHTClient(t, l.NAT("alice", lab.PortRestricted), dht.Watch, dht.Config{Routers: swarm.Routers()})
	l.Eventually("alice has nodes to store", func() bool { return len(alice.Snapshot().Nodes) >= 8 })
	bob := startDHTClient(t, l.NAT("bob", lab.PortRestricted), dht.Watch, dht.Config{Routers: []string{"gone.invalid:6881"}, Nodes: alice.Snapshot().Nodes})
	l.Eventually("each sights the other", func() bool { return alice.sights(bob) && bob.sights(alice) })

	before := bob.Snapshot().Seen[0]
	bob.home.ForgetMappings()
	l.Eventually("alice has bob's new port", func() bool { return !slices.Contains(bob.Snapshot().Seen, before) && alice.sights(bob) })
}
