package dht

import (
	"cmp"
	"slices"
	"time"
)

const (
	// polledNodes is how many holders are asked in turn. Even when still, each is asked within mappingLife.
	polledNodes = 3
	mostBackoff = 24 * time.Second
)

// turns is the state of the steady queries.
type turns struct {
	pollAt, spareAt    time.Duration
	polled, sidePolled *node
	// prompter has just shown something new.
	prompter *node
	// hurried says that the next poll is an extra one, and mayHurry that the last was not.
	hurried, mayHurry bool
	spares            int
}

// poll asks one node about this hour.
func (m *machine) poll() {
	if n := m.prompter; n != nil {
		m.prompter = nil
		for _, t := range m.topics {
			if holders := t.holders(); slices.Contains(holders, n) && !n.doubted() {
				for _, other := range holders {
					other.wanted = other.wanted || (other != n && !other.doubted())
				}
			}
		}
	}
	if !m.due(m.pollAt) && !m.hurried {
		return
	}
	t := m.topics[0]
	nodes := t.pollable(polledNodes)
	// After a lost poll, ask farther out, to learn whether the fault is theirs or our line's.
	if m.hurried && m.trying {
		nodes = t.pollable(width)
		if m.now-m.tryingSince >= lively.poll {
			nodes = slices.DeleteFunc(slices.Clone(t.nodes), func(n *node) bool { return n.busy || !n.holds() })
		}
	}
	n := m.ask(t, nodes, pollReserve)
	if n == nil {
		return
	}
	if !m.hurried {
		m.pollAt = m.now + m.tempo().poll
		if m.state() == Blocked {
			m.pollAt += min((m.now-m.tryingSince)/4, mostBackoff)
		}
	}
	m.polled, m.mayHurry, m.hurried = n, !m.hurried, false
	m.due(m.pollAt)
}

// hurry adds a poll, when the last was lost or needs a second opinion.
func (m *machine) hurry() {
	m.hurried, m.mayHurry = m.hurried || m.mayHurry, false
}

func (t *topic) pollable(most int) []*node {
	holders := slices.DeleteFunc(t.holders(), func(n *node) bool { return n.busy || !n.took })
	return holders[:min(len(holders), most)]
}

// ask sends get_peers to whichever of the nodes has waited longest.
func (m *machine) ask(t *topic, nodes []*node, reserve float64) *node {
	if len(nodes) == 0 {
		return nil
	}
	n := slices.MinFunc(nodes, func(a, b *node) int { return cmp.Compare(a.askedAt, b.askedAt) })
	if !m.send(query{topic: t, node: n}, reserve) {
		return nil
	}
	return n
}

// useSpare shares what the polls leave of the rate between the sweep and the other hours in use.
func (m *machine) useSpare() {
	if !m.due(m.spareAt) || m.state() == Blocked {
		return
	}
	if (m.spares%2 == 0 && m.sweepOn()) || m.pollAside() || m.sweepOn() {
		m.spares++
		m.spareAt = m.now + m.tempo().spare
		m.due(m.spareAt)
	}
}

// pollAside asks about another hour: one where somebody is, or a watcher's at the turn.
func (m *machine) pollAside() bool {
	others := slices.DeleteFunc(slices.Clone(m.topics[1:]), func(t *topic) bool { return !t.peopled && m.role == Seek })
	if len(others) == 0 {
		return false
	}
	t := slices.MinFunc(others, func(a, b *topic) int { return cmp.Compare(a.polledAt, b.polledAt) })
	t.polledAt = m.now
	m.sidePolled = m.ask(t, t.pollable(polledNodes), m.tempo().spareReserve)
	return m.sidePolled != nil
}
