package dht

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

const (
	// width is Kademlia's K: how many of the closest nodes hold an announce.
	width = 8
	// quorum is how many nodes it takes to be believed.
	quorum = 2
	// strikes is how many misses in a row, or refusals, end our use of a node.
	strikes = 2
	// credit is how many nodes may fail that only one node has named, before its others go last.
	credit = 3
	// maxDoubted is how many doubted nodes a topic makes up for.
	maxDoubted = 4
)

// topic is one hour's hash, and the nodes around it.
type topic struct {
	hour int64
	hash id
	// probe says that we only look whether anybody is there.
	probe bool
	// nodes is sorted, closest first. It grows by at most width for each query of a lookup.
	nodes []*node

	asked              int // in this lookup
	failures           int // lookups in a row that found no node
	lookedAt, polledAt time.Duration
	// settled says that this lookup has finished, and searched that any has.
	settled, searched bool

	// peopled says that somebody else is there.
	peopled bool
}

// node is a DHT node, as one topic knows it.
type node struct {
	contact
	// namedBy is set while only that node vouches for this one.
	namedBy *node

	// These are about this lookup.
	asked, retried, answered, announced bool
	// busy says that a query is out, and late that we have stopped waiting for it.
	busy, late          bool
	misses, refusals    int
	askedAt, answeredAt time.Duration

	token string
	// peers tells when each appeared there: never, if it was in the node's first answer.
	peers map[netip.AddrPort]time.Duration
	told  []netip.AddrPort // as our address

	// took says that it has accepted an announce, and checked that we have looked for it since.
	took, checked bool
	// A forgetful node hides our announce. An inventive one has many peers that no other has.
	forgetful, inventive bool
	wanted               bool     // has a get_peers coming
	marks                []uint16 // to be sent
}

func (n *node) dead() bool    { return n.misses >= strikes || n.refusals >= strikes }
func (n *node) holds() bool   { return n.token != "" && !n.dead() }
func (n *node) doubted() bool { return n.forgetful || n.inventive }
func (n *node) silent() bool  { return n.asked && !n.answered && (n.late || !n.busy) }

// seed adds nodes whose ids are unknown, as the farthest. A later one is asked sooner.
func (t *topic) seed(addrs []netip.AddrPort) {
	var farthest id
	for i := range farthest {
		farthest[i] = ^t.hash[i]
	}
	for _, addr := range addrs {
		if t.find(addr) == nil {
			t.nodes = slices.Insert(t.nodes, 0, &node{contact: contact{farthest, addr}})
		}
	}
	t.sort()
}

func (t *topic) find(addr netip.AddrPort) *node {
	if i := slices.IndexFunc(t.nodes, func(n *node) bool { return n.addr == addr }); i >= 0 {
		return t.nodes[i]
	}
	return nil
}

func (t *topic) add(contacts []contact, namedBy *node) {
	for _, c := range contacts {
		n := t.find(c.addr)
		if n == nil {
			t.nodes = append(t.nodes, &node{contact: c, namedBy: namedBy})
			continue
		}
		n.namedBy = nil
		// A liar must not hide a node by giving it a distant id.
		if n.peers == nil && t.compare(c.id, n.id) < 0 {
			n.id = c.id
		}
	}
	t.sort()
}

func (t *topic) compare(a, b id) int {
	for i := range a {
		if a[i] != b[i] {
			return cmp.Compare(a[i]^t.hash[i], b[i]^t.hash[i])
		}
	}
	return 0
}

func (t *topic) sort() {
	slices.SortStableFunc(t.nodes, func(a, b *node) int { return t.compare(a.id, b.id) })
}

// closest returns the nearest nodes that fit, one for each IP, with the doubted ones last.
func (t *topic) closest(fits func(*node) bool) []*node {
	var trusted, doubted []*node
	for _, n := range t.nodes {
		same := func(other *node) bool { return other.addr.Addr() == n.addr.Addr() }
		switch {
		case len(trusted)+max(len(doubted)-maxDoubted, 0) == t.width():
			return append(trusted, doubted...)
		case !fits(n) || slices.ContainsFunc(trusted, same) || slices.ContainsFunc(doubted, same):
		case n.doubted():
			doubted = append(doubted, n)
		default:
			trusted = append(trusted, n)
		}
	}
	return append(trusted, doubted...)
}

func (t *topic) width() int {
	if t.probe {
		return width / 2
	}
	return width
}

// holders are the nodes that we announce to, and listen to.
func (t *topic) holders() []*node { return t.closest((*node).holds) }
