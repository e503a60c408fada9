package dht

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/anacrolix/torrent/bencode"
)

var (
	testKey = []byte("the key that only the room knows")
	// epoch is ten minutes past an hour.
	epoch = time.Date(2030, 1, 1, 12, 10, 0, 0, time.UTC)
)

// swarm is a seeded DHT in virtual time.
type swarm struct {
	t      *testing.T
	rand   *rand.Rand
	now    time.Duration
	events []event
	nodes  []*simNode
	at     map[netip.AddrPort]*simNode
	homes  byte
}

type event struct {
	at time.Duration
	do func()
}

type simNode struct {
	contact
	known []*simNode
	dead  bool
	// onePerIP makes an announce replace any other from its IP.
	onePerIP bool
	store    map[id]map[netip.AddrPort]time.Duration
	// lie may change an answer to get_peers.
	lie func(hash id, message, response map[string]any)
}

type simQuery struct {
	T  string `bencode:"t"`
	Q  string `bencode:"q"`
	RO int    `bencode:"ro"`
	A  struct {
		Hash    id     `bencode:"info_hash"`
		Token   string `bencode:"token"`
		Port    uint16 `bencode:"port"`
		Implied bool   `bencode:"implied_port"`
	} `bencode:"a"`
}

// newSwarm makes nodes with Kademlia's tables. The first two, the routers, are alive.
func newSwarm(t *testing.T, seed uint64, size int, dead float64) *swarm {
	s := &swarm{t: t, rand: rand.New(rand.NewPCG(seed, 0)), at: map[netip.AddrPort]*simNode{}}
	for i := range size {
		n := &simNode{dead: i >= 2 && s.rand.Float64() < dead, store: map[id]map[netip.AddrPort]time.Duration{}}
		n.addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{11, byte(i >> 16), byte(i >> 8), byte(i)}), 6881)
		binary.BigEndian.PutUint64(n.id[:], s.rand.Uint64())
		s.nodes, s.at[n.addr] = append(s.nodes, n), n
	}
	return s
}

func seeds(t *testing.T, n uint64, test func(t *testing.T, seed uint64)) {
	for seed := range n {
		if test(t, seed); t.Failed() {
			t.Fatal("with seed", seed)
		}
	}
}

func distance(a, b id) uint64 { return binary.BigEndian.Uint64(a[:]) ^ binary.BigEndian.Uint64(b[:]) }

func nearest(nodes []*simNode, hash id, n int) []*simNode {
	nodes = slices.Clone(nodes)
	slices.SortFunc(nodes, func(a, b *simNode) int { return cmp.Compare(distance(a.id, hash), distance(b.id, hash)) })
	return nodes[:min(n, len(nodes))]
}

func (s *swarm) table(n *simNode) []*simNode {
	if n.known == nil {
		var buckets [65]int
		start := s.rand.IntN(len(s.nodes))
		for i := range s.nodes {
			other := s.nodes[(start+i)%len(s.nodes)]
			if bucket := &buckets[bits.Len64(distance(n.id, other.id))]; other != n && *bucket < width {
				*bucket++
				n.known = append(n.known, other)
			}
		}
	}
	return n.known
}

// holders are the living nodes closest to this hour's hash.
func (s *swarm) holders(n int) []*simNode {
	alive := slices.DeleteFunc(slices.Clone(s.nodes), func(n *simNode) bool { return n.dead })
	return nearest(alive, infohash(testKey, hourOf(epoch.Add(s.now))), n)
}

func compact(addr netip.AddrPort) string {
	return string(binary.BigEndian.AppendUint16(addr.Addr().AsSlice(), addr.Port()))
}

func (s *swarm) invent() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{66, byte(s.rand.Uint32()), byte(s.rand.Uint32()), 1}), uint16(lowestPort+s.rand.IntN(60000)))
}

func (s *swarm) answer(n *simNode, from netip.AddrPort, payload []byte) []byte {
	var q simQuery
	if err := bencode.Unmarshal(payload, &q); err != nil || q.RO != 1 || bytes.Contains(payload, testKey[:8]) {
		s.t.Fatalf("sent %q: %v", payload, err)
	}
	response := map[string]any{"id": n.id[:]}
	message := map[string]any{"t": q.T, "y": "r", "ip": compact(from), "r": response}
	token := func(age time.Duration) string {
		return fmt.Sprint(from.Addr(), int((s.now-age+time.Hour)/(5*time.Minute)))
	}
	peers := n.store[q.A.Hash]
	maps.DeleteFunc(peers, func(_ netip.AddrPort, at time.Duration) bool { return s.now-at > 30*time.Minute })
	switch {
	case q.Q == "get_peers":
		var nodes []byte
		for _, other := range nearest(s.table(n), q.A.Hash, width) {
			nodes = append(append(nodes, other.id[:]...), compact(other.addr)...)
		}
		values := []string{}
		for _, peer := range slices.SortedFunc(maps.Keys(peers), netip.AddrPort.Compare) {
			values = append(values, compact(peer))
		}
		response["token"], response["nodes"], response["values"] = token(0), nodes, values
		if n.lie != nil {
			n.lie(q.A.Hash, message, response)
		}
	case q.A.Token != token(0) && q.A.Token != token(5*time.Minute):
		message = map[string]any{"t": q.T, "y": "e", "e": []any{203, "invalid token"}}
	default:
		if peers == nil {
			peers = map[netip.AddrPort]time.Duration{}
			n.store[q.A.Hash] = peers
		}
		maps.DeleteFunc(peers, func(peer netip.AddrPort, _ time.Duration) bool { return n.onePerIP && peer.Addr() == from.Addr() })
		if !q.A.Implied {
			from = netip.AddrPortFrom(from.Addr(), q.A.Port)
		}
		peers[from] = s.now
	}
	return bencode.MustMarshal(message)
}

func (s *swarm) after(delay time.Duration, do func()) {
	i, _ := slices.BinarySearchFunc(s.events, s.now+delay+1, func(e event, at time.Duration) int { return cmp.Compare(e.at, at) })
	s.events = slices.Insert(s.events, i, event{s.now + delay, do})
}

// runUntil reports whether the condition came to hold in time.
func (s *swarm) runUntil(limit time.Duration, holds func() bool) bool {
	end := s.now + limit
	for !holds() {
		if len(s.events) == 0 || s.events[0].at > end {
			s.now = end
			return false
		}
		e := s.events[0]
		s.now, s.events = e.at, s.events[1:]
		e.do()
	}
	return true
}

func (s *swarm) run(period time.Duration) { s.runUntil(period, func() bool { return false }) }

func (s *swarm) within(limit time.Duration, what string, holds func() bool) {
	s.t.Helper()
	if began := s.now; !s.runUntil(limit, holds) {
		s.runUntil(time.Minute, holds)
		s.t.Errorf("%s: not in %v; after %v it is %v", what, limit, s.now-began, holds())
	}
}

// member is a machine behind a NAT.
type member struct {
	*machine
	swarm     *swarm
	addr      netip.AddrPort
	symmetric bool
	skew      time.Duration
	cut       bool
	noDNS     bool
	wakeUp    int
	resolved  int
	// sent has each query, and packets the time of each datagram in either direction.
	sent    []sending
	packets []time.Duration
}

func (s *swarm) join(role Role, options ...func(*member)) *member {
	s.homes++
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], s.rand.Uint64())
	p := &member{machine: newMachine(testKey, nil, seed), swarm: s, addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{99, 0, 0, s.homes}), 40000)}
	for _, option := range options {
		option(p)
	}
	p.do(func() { p.setRole(role) })
	return p
}

func symmetric(p *member) { p.symmetric = true }

func skewed(by time.Duration) func(*member) { return func(p *member) { p.skew = by } }

// do is what Client does around each input.
func (p *member) do(input func()) {
	s := p.swarm
	p.setTime(s.now, epoch.Add(s.now+p.skew))
	input()
	out := p.step()
	p.wakeUp++
	mine := p.wakeUp
	s.after(out.wait, func() {
		if p.wakeUp == mine {
			p.do(func() {})
		}
	})
	if out.resolve {
		p.resolved++
		for i, router := range s.nodes[:2] {
			s.after(20*time.Millisecond, func() {
				if !p.noDNS {
					p.do(func() { p.setRouter(i, []netip.Addr{router.addr.Addr()}, router.addr.Port()) })
				}
			})
		}
	}
	for _, d := range out.datagrams {
		p.transmit(d)
	}
}

func (p *member) transmit(d datagram) {
	s, n, from := p.swarm, p.swarm.at[d.addr], p.addr
	p.sent, p.packets = append(p.sent, sending{d.addr.Addr(), s.now}), append(p.packets, s.now)
	if !usable(d.addr) {
		s.t.Fatal("sent to", d.addr)
	}
	if n == nil || n.dead || p.cut {
		return
	}
	if p.symmetric {
		from = netip.AddrPortFrom(from.Addr(), from.Port()+binary.BigEndian.Uint16(n.id[6:])%20000)
	}
	oneWay := time.Duration(10+int(n.id[7])%90) * time.Millisecond
	s.after(oneWay, func() {
		reply := s.answer(n, from, d.payload)
		s.after(oneWay, func() {
			p.packets = append(p.packets, s.now)
			p.do(func() { p.handle(n.addr, reply) })
		})
	})
}

func (p *member) sighting(of *member) Sighting {
	if r := p.records[of.addr.Addr()]; r != nil {
		return r.Sighting
	}
	return Sighting{}
}

func (p *member) sights(other *member) bool {
	ports := p.sighting(other).Ports
	return len(ports) > 0 && ports[0] == other.addr.Port()
}

func (p *member) markFor(other *member, stance Stance) {
	p.do(func() { p.mark(other.addr.Addr(), stance) })
}

// rate is in packets a second, both ways.
func (p *member) rate(from, to time.Duration) float64 {
	return float64(count(p.packets, func(at time.Duration) bool { return at >= from && at < to })) / (to - from).Seconds()
}

// pair is a watcher and a seeker who have sighted each other.
func (s *swarm) pair(options ...func(*member)) (watcher, seeker *member) {
	s.t.Helper()
	watcher = s.join(Watch)
	s.run(10 * time.Second)
	seeker = s.join(Seek, options...)
	s.within(10*time.Second, "they sight each other", func() bool { return watcher.sighting(seeker).News > 0 && seeker.sights(watcher) })
	s.run(10 * time.Second)
	return watcher, seeker
}
