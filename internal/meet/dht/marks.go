package dht

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// A mark is an announce with a port that only the room's members can work out.
// It tells one address that another is alive, and what its NAT is like.

const (
	stances  = 3
	counters = 16
	// marked is how many holders get a mark: the polled ones and the next. The rest keep
	// the real port even if they store one entry for each IP.
	marked = polledNodes + 1
	// markFresh is how long a mark may wait for its quorum.
	markFresh = time.Minute
	// markEcho is how long the same mark may keep turning up under other hours' hashes.
	markEcho = 3 * time.Minute
	// markLife is the longest that a node stores one.
	markLife = 50 * time.Minute
	// markMuddle is how far apart two marks must be for their order of arrival to be trusted.
	markMuddle = 10 * time.Second

	maxQueuedMarks = 8
	maxOwnMarks    = 4096
)

// marks is the exchange with one address.
type marks struct {
	// taken tells until when a mark is only an echo.
	taken               [stances][counters]time.Duration
	lastSent, lastTaken uint8
	takenAt             time.Duration
}

func markPort(key []byte, hash id, from, to netip.Addr, stance Stance, counter uint8) uint16 {
	mac := hmac.New(sha256.New, key)
	mac.Write(slices.Concat([]byte("mark"), hash[:], from.AsSlice(), to.AsSlice(), []byte{byte(stance), counter}))
	return uint16(lowestPort + binary.BigEndian.Uint32(mac.Sum(nil))%(1<<16-lowestPort))
}

func (m *machine) mark(to netip.Addr, stance Stance) {
	r, ip := m.records[to.Unmap()], m.mirror.ip()
	maps.DeleteFunc(m.ownMarks, func(_ netip.AddrPort, at time.Duration) bool { return m.now-at > markLife })
	if r == nil || !ip.IsValid() || stance >= stances || len(m.ownMarks) >= maxOwnMarks {
		return
	}
	topics := slices.DeleteFunc(slices.Clone(m.topics), func(t *topic) bool { return len(t.entries(r.Addr)) == 0 })
	for i := range uint8(counters) {
		counter := (r.marks.lastSent + 1 + i) % counters
		port := func(t *topic) uint16 { return markPort(m.key, t.hash, ip, r.Addr, stance, counter) }
		// One that is still stored, from this run or an earlier one, would not show as new.
		if slices.ContainsFunc(topics, func(t *topic) bool {
			return m.isOwnMark(netip.AddrPortFrom(ip, port(t))) || t.entries(ip)[port(t)] != nil
		}) {
			continue
		}
		r.marks.lastSent = counter
		for _, t := range topics {
			m.ownMarks[netip.AddrPortFrom(ip, port(t))] = m.now
			for _, n := range t.sharedWith(r) {
				n.marks = append(n.marks[max(len(n.marks)+1-maxQueuedMarks, 0):], port(t))
			}
		}
		return
	}
}

// sharedWith returns the nodes to mark. Their lookup may have ended at other nodes
// than ours, so those that are known to lack their entry go last.
func (t *topic) sharedWith(r *record) []*node {
	var shared, others []*node
	for _, n := range t.holders() {
		lists := slices.ContainsFunc(slices.Collect(maps.Keys(n.peers)), func(peer netip.AddrPort) bool { return peer.Addr() == r.Addr })
		if lists || n.answeredAt < r.firstSeen {
			shared = append(shared, n)
		} else {
			others = append(others, n)
		}
	}
	shared = append(shared, others...)
	return shared[:min(len(shared), marked)]
}

func (m *machine) isOwnMark(peer netip.AddrPort) bool {
	_, ours := m.ownMarks[peer]
	return ours
}

// takeMarks removes the marks for us from an address's entries, and counts the new ones.
// That takes a quorum, since a node that guesses hits one with every 1,344th port.
func (m *machine) takeMarks(r *record, t *topic, entries map[uint16]*entry) {
	for _, ip := range m.mirror.ips() {
		for i := range uint8(stances * counters) {
			stance, counter := Stance(i%stances), i/stances
			port := markPort(m.key, t.hash, r.Addr, ip, stance, counter)
			e := entries[port]
			// One real port in 1,344 is also a mark's, but marks reach only a few nodes.
			if e == nil || len(e.nodes) > marked+1 {
				continue
			}
			delete(entries, port)
			if len(e.nodes) < quorum || m.now-e.since > markFresh || m.now < r.marks.taken[stance][counter] {
				continue
			}
			if r.Marks == 0 || m.now-r.marks.takenAt > markMuddle || (counter-r.marks.lastTaken)%counters < counters/2 {
				r.Stance, r.marks.lastTaken, r.marks.takenAt = stance, counter, m.now
			}
			r.Marks++
			r.marks.taken[stance][counter] = m.now + markEcho
		}
	}
}
