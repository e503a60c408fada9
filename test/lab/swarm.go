//go:build lab && linux

package lab

import (
	_ "embed" // the script
	"net/netip"
	"slices"
	"strings"
)

const (
	swarmPort    = 6881
	swarmRouters = 2
)

//go:embed swarm.py
var swarmScript string

// Swarm is a private BitTorrent DHT of real libtorrent nodes, all on one host of the internet.
type Swarm struct {
	host         *Host
	nodes, liars []netip.AddrPort
}

// StartSwarm returns once n nodes know each other. Twelve are enough for a lookup to have a choice.
func (l *Lab) StartSwarm(n int) *Swarm {
	l.t.Helper()
	s := &Swarm{host: l.Host("swarm", IPv4Only)}
	s.nodes = []netip.AddrPort{netip.AddrPortFrom(s.host.ipv4, swarmPort)}
	for len(s.nodes) < n {
		s.nodes = append(s.nodes, s.addAddress())
	}
	args := []string{"-"}
	for _, node := range s.nodes {
		args = append(args, node.Addr().String())
	}
	// Another Python on the path would not have the system's modules.
	s.host.WithStdin(swarmScript).Start("/usr/bin/python3", args...).WaitForOutput("ready")
	return s
}

func (s *Swarm) addAddress() netip.AddrPort {
	s.host.lab.t.Helper()
	addr, _ := s.host.AddAddresses()
	return netip.AddrPortFrom(addr, swarmPort)
}

// Host is where the nodes run. Its Line is the whole swarm's.
func (s *Swarm) Host() *Host { return s.host }

// Addresses lists the libtorrent nodes, dead or alive.
func (s *Swarm) Addresses() []netip.AddrPort { return slices.Clone(s.nodes) }

// Routers lists the nodes to start from: the first two, and any liars.
func (s *Swarm) Routers() (routers []string) {
	for _, node := range slices.Concat(s.nodes[:min(len(s.nodes), swarmRouters)], s.liars) {
		routers = append(routers, node.String())
	}
	return routers
}

// Flag makes a command use this swarm.
func (s *Swarm) Flag() []string { return []string{"--dht", strings.Join(s.Routers(), ",")} }

// KillHalf silences half of the nodes, but no router. The others still name them.
func (s *Swarm) KillHalf() {
	s.host.lab.t.Helper()
	var dead []string
	for _, node := range s.nodes[max(len(s.nodes)-len(s.nodes)/2, swarmRouters):] {
		dead = append(dead, node.Addr().String())
	}
	// A closed port would answer with ICMP, which a PC that is off does not.
	s.host.WithStdin(`table ip dead {
		set nodes { type ipv4_addr; elements = { `+strings.Join(dead, ", ")+` }; }
		chain input { type filter hook input priority 0; ip daddr @nodes drop; }
		chain output { type filter hook output priority 0; ip saddr @nodes drop; }
	}
	`).MustRun("nft", "-f", "-")
}
