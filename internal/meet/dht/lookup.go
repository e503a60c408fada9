package dht

import (
	"net/netip"
	"slices"
	"time"
)

const (
	// parallel is Kademlia's alpha, doubled since half of all nodes are dead.
	parallel = 6
	// maxAsked ends a lookup that liars lead on for ever.
	maxAsked = 96
	// keptNodes is how many a lookup leaves to the next.
	keptNodes = 32

	// Nodes keep an announce for 30 minutes or more, and honour a token for 5.
	announceEvery = 25 * time.Minute
	tokenLife     = 4 * time.Minute
	firstRetry    = 2 * time.Second
	lastRetry     = time.Minute
)

// lookAgain starts a lookup, which ends in an announce. It costs little while the closest nodes are alive.
func (m *machine) lookAgain(t *topic) {
	if len(t.holders()) == 0 {
		t.nodes = nil
	}
	kept := 0
	t.nodes = slices.DeleteFunc(t.nodes, func(n *node) bool {
		if n.holds() || n.asked {
			kept++
		}
		return kept > keptNodes || (!n.holds() && !n.asked)
	})
	for _, n := range t.nodes {
		if n.dead() {
			continue
		}
		n.asked, n.retried, n.answered, n.announced = false, false, false, false
	}
	t.asked, t.settled, t.lookedAt = 0, false, m.now
	t.seed(m.seeds(t.failures))
	m.stale = true
}

// frontier is the closest nodes that may yet answer, or have. One node's inventions
// cannot fill it before the topic has settled.
func (t *topic) frontier() []*node {
	unproven := map[*node]int{}
	for _, n := range t.nodes {
		if n.namedBy != nil && n.asked && n.peers == nil {
			unproven[n.namedBy]++
		}
	}
	hopeful := func(n *node) bool {
		return !n.dead() && (n.holds() || (!n.answered && !n.silent() && (n.asked || t.asked < maxAsked)))
	}
	vouched := t.closest(func(n *node) bool {
		if !hopeful(n) {
			return false
		}
		if t.settled || n.asked || n.holds() || n.namedBy == nil {
			return true
		}
		unproven[n.namedBy]++
		return unproven[n.namedBy] <= credit
	})
	if len(vouched) < t.width() {
		return t.closest(hopeful)
	}
	return vouched
}

// lookUp asks the frontier, and reports whether it sent anything. It goes on
// after the topic has settled, so that a holder that dies is replaced.
func (m *machine) lookUp(t *topic, atOnce int, reserve float64) (sent bool) {
	awaited := func(n *node) bool { return n.asked && !n.answered && !n.silent() }
	out, finished := count(t.nodes, awaited), true
	for _, n := range t.frontier() {
		if !n.asked && !n.busy && out < atOnce && m.send(query{topic: t, node: n}, reserve) {
			n.asked, sent = true, true
			t.asked++
			out++
		}
		finished = finished && n.asked && !awaited(n)
	}
	if finished && !t.settled && slices.ContainsFunc(t.nodes, func(n *node) bool { return n.answered && n.holds() }) {
		t.settled, t.searched, t.failures = true, true, 0
		m.stale, m.out.wait = true, 0 // marks and other hours wait for this
	}
	return sent
}

// retry gives the silent nodes a second query, once our own line is known to work. Else a few lost
// packets would leave two members at different holders, deaf to each other until the next lookup.
func (m *machine) retry(t *topic) {
	for _, n := range t.nodes {
		if n.silent() && !n.busy && !n.retried && m.heardAt >= n.askedAt+timeout && !m.isMember(n.addr) {
			n.asked, n.retried = false, true
		}
	}
}

// failed reports whether the lookup has run out of nodes, with none to announce to.
func (t *topic) failed() bool {
	return !slices.ContainsFunc(t.frontier(), func(n *node) bool { return !n.silent() }) &&
		!slices.ContainsFunc(t.nodes, func(n *node) bool { return n.busy })
}

// tend keeps a topic looked up and announced.
func (m *machine) tend(t *topic) {
	switch {
	case t.failed() && m.due(t.lookedAt+min(firstRetry<<min(t.failures, 5), lastRetry)):
		t.failures++
		m.lookAgain(t)
	case m.due(t.lookedAt + announceEvery):
		m.lookAgain(t)
	case t.settled && (t == m.topics[0] || t.peopled): // an empty hour is not worth the queries
		m.retry(t)
	}
	m.lookUp(t, parallel, lookupReserve)
	for rank, n := range t.holders() {
		q, reserve := query{topic: t, node: n}, float64(lookupReserve)
		if len(n.marks) > 0 {
			reserve = markReserve
		}
		announcing := t.settled && n.answered && !n.announced
		switch {
		case n.busy || (m.state() == Blocked && m.now-n.askedAt < lastRetry):
		case n.wanted, (announcing || len(n.marks) > 0) && m.now-n.answeredAt > tokenLife, rank < marked && n.took && !n.checked:
			n.wanted = !m.send(q, reserve)
		case announcing:
			q.kind, q.port = announce, m.forwarded
			m.send(q, reserve)
		case len(n.marks) > 0:
			if q.kind, q.port = announceMark, n.marks[0]; m.send(q, reserve) {
				n.marks = n.marks[1:]
			}
		}
	}
}

// isMember tells a member, or this PC, from a node. libtorrent names whoever announces as a node,
// read-only or not, and a query would reach the member's router before they have knocked.
func (m *machine) isMember(addr netip.AddrPort) bool {
	r := m.records[addr.Addr()]
	return slices.Contains(m.mirror.own, addr) || r != nil && r.reporters >= quorum
}

// learn takes an answer to get_peers.
func (m *machine) learn(t *topic, n *node, a answer) {
	if !n.answered { // a liar has one chance in each lookup to name nodes
		n.id = a.id
		t.add(slices.DeleteFunc(a.nodes, func(c contact) bool { return slices.Contains(a.peers, c.addr) || m.isMember(c.addr) }), n)
		m.remember(n.addr)
		m.stale = true
	}
	n.asked, n.answered, n.answeredAt, n.token = true, true, m.now, a.token
	if ip := m.mirror.ip(); n.took {
		n.checked = true
		n.forgetful = ip.IsValid() && !slices.ContainsFunc(a.peers, func(peer netip.AddrPort) bool { return peer.Addr() == ip })
	}

	peers, news := map[netip.AddrPort]time.Duration{}, false
	for _, peer := range a.peers {
		since, known := n.peers[peer]
		switch {
		case m.isOwnMark(peer) || slices.Contains(n.told, peer) || slices.Contains(m.mirror.own, peer):
			continue
		case n.peers == nil:
			since = never
		case !known:
			since, news = m.now, true
		}
		peers[peer] = since
	}
	if news || len(peers) != len(n.peers) {
		m.stale = true
		// Those that are asked in turn will differ too, and must not start it again.
		if n == m.polled || n == m.sidePolled {
			m.prompter = n
		}
	}
	n.peers = peers
}
