package dht

import (
	"net/netip"
	"slices"
	"time"
)

const (
	// A lookup goes on without a node after three round trips, within these bounds.
	leastPatience = 400 * time.Millisecond
	mostPatience  = 2 * time.Second
	// timeout is when an answer is no longer taken.
	timeout = 3 * time.Second
)

type kind uint8

const (
	getPeers kind = iota
	announce
	announceMark
)

// query awaits an answer. A node has one at a time for each topic.
type query struct {
	kind        kind
	topic       *topic
	node        *node
	port        uint16 // of a mark, or the forwarded one
	transaction string
	sentAt      time.Duration
	// outdated says that it was sent from what may be an earlier address.
	outdated bool
}

// send is the only way out, and may be refused by the meter.
func (m *machine) send(q query, reserve float64) bool {
	if !m.meter.take(m.now, q.node.addr.Addr(), reserve) {
		m.due(m.now + lively.cost)
		return false
	}
	var transaction [4]byte
	_, _ = m.rand.Read(transaction[:])
	q.transaction, q.sentAt = string(transaction[:]), m.now
	q.node.busy, q.node.askedAt = true, m.now
	m.queries = append(m.queries, &q)
	m.out.datagrams = append(m.out.datagrams, datagram{q.node.addr, q.encode(m.id)})
	if !m.trying {
		m.trying, m.tryingSince = true, m.now
	}
	m.due(m.now + m.patience())
	return true
}

func (m *machine) patience() time.Duration {
	return min(max(3*m.roundTrip, leastPatience), mostPatience)
}

func (m *machine) expire() {
	m.queries = slices.DeleteFunc(m.queries, func(q *query) bool {
		n := q.node
		if !n.late && m.due(q.sentAt+m.patience()) {
			n.late = true
			if n == m.polled {
				m.hurry()
			}
		}
		if !m.due(q.sentAt + timeout) {
			return false
		}
		n.busy, n.late = false, false
		// When everyone is silent, the fault is our own line's.
		if m.heardAt > q.sentAt {
			n.misses++
			if n.token != "" {
				n.wanted, m.stale = true, true
			}
		}
		return true
	})
}

// handle reports whether the datagram answered a query.
func (m *machine) handle(from netip.AddrPort, payload []byte) bool {
	if !slices.ContainsFunc(m.queries, func(q *query) bool { return q.node.addr == from }) {
		return false
	}
	a, ok := parseAnswer(payload)
	i := slices.IndexFunc(m.queries, func(q *query) bool { return q.node.addr == from && q.transaction == a.transaction })
	if !ok || i < 0 {
		return false
	}
	q := m.queries[i]
	m.queries = slices.Delete(m.queries, i, i+1)
	if m.state() == Blocked {
		m.renewWanted = true // what we announced may have lapsed
	}
	m.heard, m.heardAt, m.trying = true, m.now, false
	m.roundTrip += (m.now - q.sentAt - m.roundTrip) / 4

	n := q.node
	n.busy, n.late, n.misses = false, false, 0
	if a.seen.IsValid() {
		n.told = pushed(n.told, a.seen)
		if !q.outdated {
			m.observe(from.Addr(), a.seen)
		}
	}
	switch {
	case a.refused:
		n.refusals, n.answeredAt = n.refusals+1, never
		m.stale = true
	case q.kind == getPeers:
		m.learn(q.topic, n, a)
	case q.kind == announce:
		n.announced, n.took, n.refusals = !q.outdated, true, 0
	}
	return true
}
