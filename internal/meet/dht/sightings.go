package dht

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"
)

const (
	maxSightings = 16
	maxPorts     = 4
	// A node is not believed if it has more than maxRare addresses that most others
	// lack, or more than maxAlone entries that all others lack.
	maxRare  = 4
	maxAlone = 24
	// scatter is how many nodes must each have a port of their own.
	scatter = 3
)

// record is what we remember of a sighted address.
type record struct {
	Sighting
	firstSeen time.Duration
	reporters int
	ports     map[uint16]time.Duration // when each appeared
	marks     marks
}

// nodeSet holds nodes by IP, so that none has two voices.
type nodeSet = map[netip.Addr]bool

func add[K comparable](sets map[K]nodeSet, key K, n *node) {
	if sets[key] == nil {
		sets[key] = nodeSet{}
	}
	sets[key][n.addr.Addr()] = true
}

// sift notes which holders invent peers, and adds what the others report.
func (t *topic) sift(reporters map[netip.Addr]nodeSet) {
	holders, byAddr, byPeer := t.holders(), map[netip.Addr]nodeSet{}, map[netip.AddrPort]int{}
	for _, n := range holders {
		for peer := range n.peers {
			add(byAddr, peer.Addr(), n)
			byPeer[peer]++
		}
	}
	t.peopled = false
	for _, n := range holders {
		rare, alone := map[netip.Addr]bool{}, 0
		for peer := range n.peers {
			if len(byAddr[peer.Addr()]) < max(len(holders), t.width())/2 {
				rare[peer.Addr()] = true
			}
			if byPeer[peer] == 1 {
				alone++
			}
		}
		if n.inventive = len(rare) > maxRare || alone > maxAlone; n.inventive {
			continue
		}
		for peer := range n.peers {
			add(reporters, peer.Addr(), n)
			t.peopled = true
		}
	}
}

// gather makes the sightings from what the holders last said.
func (m *machine) gather() {
	if !m.stale {
		return
	}
	m.stale = false
	reporters := map[netip.Addr]nodeSet{}
	for _, t := range m.topics {
		t.sift(reporters)
	}
	var records []*record
	for addr, nodes := range reporters {
		r := m.records[addr]
		if r == nil {
			r = &record{Sighting: Sighting{Addr: addr}, firstSeen: m.now}
			r.marks.lastSent = uint8(m.rand.Uint64()) // unlike that of our last run
		}
		r.reporters = len(nodes)
		records = append(records, r)
	}
	slices.SortFunc(records, func(a, b *record) int {
		return cmp.Or(cmp.Compare(min(b.Marks, 1), min(a.Marks, 1)), cmp.Compare(b.reporters, a.reporters),
			cmp.Compare(b.firstSeen, a.firstSeen), a.Addr.Compare(b.Addr))
	})
	m.records, m.sightings = map[netip.Addr]*record{}, nil
	for _, r := range records[:min(len(records), maxSightings)] {
		m.examine(r)
		m.records[r.Addr], m.sightings = r, append(m.sightings, r.Sighting)
	}
}

// examine sorts an address's entries into marks for us, and ports.
func (m *machine) examine(r *record) {
	reporters := map[uint16]nodeSet{}
	r.Early = true
	for _, t := range m.topics {
		entries := t.entries(r.Addr)
		if len(entries) == 0 {
			continue
		}
		if r.Early = r.Early && !t.searched; r.ports == nil && (!m.searched() || len(m.sweep.found) > 0) {
			r.Earlier = r.Earlier || slices.ContainsFunc(slices.Collect(maps.Values(entries)), func(e *entry) bool { return e.since == never })
		}
		m.takeMarks(r, t, entries)
		for port, e := range entries {
			for _, n := range e.nodes {
				add(reporters, port, n)
			}
		}
	}

	ports, loners := map[uint16]time.Duration{}, nodeSet{}
	for port, nodes := range reporters {
		since, known := r.ports[port]
		if !known {
			since = m.now
			r.News++
		}
		ports[port] = since
		if len(nodes) == 1 {
			maps.Copy(loners, nodes)
		}
	}
	// Beyond what a mark can have, more votes must not keep an old port ahead of its successor.
	votes := func(port uint16) int { return min(len(reporters[port]), marked+1) }
	ranked := slices.SortedFunc(maps.Keys(ports), func(a, b uint16) int {
		return cmp.Or(cmp.Compare(votes(b), votes(a)), cmp.Compare(ports[b], ports[a]), cmp.Compare(a, b))
	})
	r.ports, r.Ports = ports, ranked[:min(len(ranked), maxPorts)]
	r.Scattered = len(loners) >= scatter && 2*len(loners) >= r.reporters
}

// entry is one port of an address under one hash.
type entry struct {
	nodes []*node
	since time.Duration // the earliest
}

func (t *topic) entries(addr netip.Addr) map[uint16]*entry {
	entries := map[uint16]*entry{}
	for _, n := range t.holders() {
		for peer, since := range n.peers {
			if peer.Addr() == addr && !n.inventive {
				e := cmp.Or(entries[peer.Port()], &entry{since: since})
				e.nodes, e.since = append(e.nodes, n), min(e.since, since)
				entries[peer.Port()] = e
			}
		}
	}
	return entries
}
