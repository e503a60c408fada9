package secure

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

const simStep = 10 * time.Millisecond

// sim is a relay and a seeded network, in virtual time.
type sim struct {
	t      testing.TB
	random *rand.Rand
	now    time.Duration
	nodes  map[netip.Addr]*node
	order  []*node
	names  map[roomkey.ID]string

	grain, delay, jitter time.Duration
	loss                 float64
	// plain relays are not known to take trimmed datagrams, and strict ones drop them.
	plain, strict bool
	// direct lets members reach each other at node.endpoint, and relayDown only there.
	direct, relayDown bool
	// noRelay is for a room that has none. apart says which two have no direct way.
	noRelay    bool
	apart      func(a, b *node) bool
	redundancy paths.Redundancy
	// filter sees each datagram sent, and returns false to drop it.
	filter func(d datagram) bool
	flying []datagram
}

type datagram struct {
	from, to netip.Addr
	via      netip.AddrPort // where a direct one came from
	frame    []byte
	size     int
	due      time.Duration
}

type node struct {
	*Mesh
	sim  *sim
	name string
	born time.Duration
	// address is both its seat and its address in the room, unless listedAs is set.
	address, listedAs netip.Addr
	news              News     // all so far
	told              Presence // at the last news of a change
	sender            *Sender
	received          [][]byte
	drops             map[string]int
	// rate, if not 0, is its uplink's in bytes a second.
	rate          int
	queue, busyTo time.Duration
}

func (n *node) endpoint() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 51, 100, subnet.Number(n.address)}), 5000)
}

func newSim(t testing.TB, seed uint64) *sim {
	return &sim{t: t, random: rand.New(rand.NewPCG(seed, 1)), nodes: map[netip.Addr]*node{}, names: map[roomkey.ID]string{}, grain: simStep, delay: 2 * simStep, redundancy: paths.Off}
}

// start puts a member at 10.80.0.host, in place of any that was there.
func (s *sim) start(host, key, secret uint8, name string) *node {
	n := &node{sim: s, name: name, born: s.now, address: subnet.Host(host), drops: map[string]int{}}
	var err error
	n.Mesh, err = New(Config{
		Keys: roomkey.Derive([]byte{secret}, "SK8"), Self: roomkey.IdentityOf([32]byte{1: key}), Router: new(punch.Router),
		Direct: s.direct, Redundancy: s.redundancy,
		Transport: n, Dropped: func(reason string) { n.drops[reason]++ },
	})
	if err != nil {
		s.t.Fatal(err)
	}
	n.SetOffer(n.now(), paths.Offer{Addresses: []netip.AddrPort{n.endpoint()}})
	n.sender, s.nodes[n.address], s.names[n.id] = n.NewSender(), n, name
	s.order = append(slices.DeleteFunc(s.order, func(old *node) bool { return old.address == n.address }), n)
	return n
}

// now counts from the node's own start.
func (n *node) now() time.Duration { return n.sim.now - n.born }

// list tells everyone that the relay has all of them, and that all but the outsiders are members.
func (s *sim) list(outsiders ...*node) {
	var marked []netip.Addr
	members := map[roomkey.ID]netip.Addr{}
	for _, n := range s.order {
		if marked = append(marked, n.address); !slices.Contains(outsiders, n) {
			members[n.id] = cmp.Or(n.listedAs, n.address)
		}
	}
	for _, n := range s.order {
		if !s.noRelay {
			n.SetRoster(n.now(), Roster{Self: n.address, Marked: marked, Online: true})
		}
		if !slices.Contains(outsiders, n) || n.addresses == nil {
			n.SetMembers(n.now(), members)
		}
		n.poll()
	}
}

func (n *node) call(other *node) {
	n.Call(n.now(), other.endpoint(), link.Manner{})
	n.poll()
}

func (s *sim) pair() (alice, bob *node) {
	s.t.Helper()
	alice, bob = s.start(2, 2, 1, "Alice"), s.start(3, 3, 1, "Bob")
	s.list()
	s.within(15*time.Second, "they meet", func() bool { return alice.Reaches(bob.address) && bob.Reaches(alice.address) })
	return alice, bob
}

func (n *node) TakesTrimmed() bool { return !n.sim.plain }

func (n *node) Relays() int {
	if n.sim.noRelay {
		return 0
	}
	return 1
}

func (n *node) Send(datagrams [][]byte, to []link.Endpoint) int {
	for i, raw := range datagrams {
		n.SendAs(raw, to[i], link.Manner{})
	}
	return len(datagrams)
}

func (n *node) SendAs(raw []byte, to link.Endpoint, _ link.Manner) {
	s := n.sim
	if to.IsRelay() {
		game, err := ghost.DecodeGame(raw[ghost.HeaderSize:])
		if err != nil || !game.To.IsValid() {
			s.t.Fatalf("sent a broadcast or nonsense: %v", err)
		}
		if !s.relayDown && (!s.strict || len(raw) == ghost.FullGameSize) {
			s.launch(datagram{from: n.address, to: game.To, frame: slices.Clone(game.Data), size: len(raw)})
		}
		return
	}
	if raw[0] != udp.DirectMarker || subnet.Prefix.Contains(to.Addr.Addr()) || to.Addr.Addr().IsLoopback() {
		s.t.Fatalf("sent %x to %v", raw, to)
	}
	for _, other := range s.order {
		if other.endpoint() == to.Addr && (s.apart == nil || !s.apart(n, other) && !s.apart(other, n)) {
			s.launch(datagram{from: n.address, to: other.address, via: n.endpoint(), frame: slices.Clone(raw[DirectHeaderSize:]), size: len(raw)})
		}
	}
}

func (n *node) poll() {
	datagrams, news, _ := n.Poll(n.now())
	n.news.Notes, n.news.Full, n.news.Copied = append(n.news.Notes, news.Notes...), n.news.Full || news.Full, n.news.Copied || news.Copied
	if news.Changed {
		n.told = n.Presence(n.now())
	}
	for _, d := range datagrams {
		n.SendAs(d.Data, d.To, d.Manner)
	}
}

func (s *sim) launch(d datagram) {
	d.due = s.now + s.delay + time.Duration(s.random.Float64()*float64(s.jitter))
	if n := s.nodes[d.from]; n != nil && n.rate > 0 {
		if n.busyTo > s.now+n.queue {
			return
		}
		n.busyTo = max(n.busyTo, s.now) + pace.Cost(d.size+28, n.rate)
		d.due += n.busyTo - s.now
	}
	if (s.filter == nil || s.filter(d)) && s.random.Float64() >= s.loss {
		s.flying = append(s.flying, d)
	}
}

func (s *sim) deliver(d datagram) {
	if n := s.nodes[d.to]; n != nil {
		buffer := append(make([]byte, FrameOffset, ghost.MaxDatagram), d.frame...)
		via := link.Through(0).WithSeat(subnet.Number(d.from))
		if d.via.IsValid() {
			via = link.At(d.via)
		}
		for _, message := range n.Open(n.now(), via, buffer, FrameOffset) {
			n.received = append(n.received, message.Buffer[Headroom:])
		}
		n.Flush()
		n.poll()
	}
}

func (s *sim) step() {
	s.now += s.grain
	flying := s.flying
	s.flying = nil
	for _, d := range flying {
		if d.due <= s.now {
			s.deliver(d)
		} else {
			s.flying = append(s.flying, d)
		}
	}
	for _, n := range s.order {
		n.poll()
	}
}

func (s *sim) run(d time.Duration) {
	for range d / s.grain {
		s.step()
	}
}

func (s *sim) within(limit time.Duration, what string, done func() bool) {
	s.t.Helper()
	for end := s.now + limit; !done(); s.step() {
		if s.now >= end {
			s.t.Fatalf("not within %v: %s", limit, what)
		}
	}
}

func (n *node) send(to *node, body []byte) {
	n.sender.Queue(n.now(), cmp.Or(to.listedAs, to.address), KindPacket, paths.Game, body)
	n.sender.Flush()
}

// talk reports whether a message gets through each way.
func (s *sim) talk(a, b *node) bool {
	a.received, b.received = nil, nil
	a.send(b, []byte("to b"))
	b.send(a, []byte("to a"))
	s.run(2*(s.delay+s.jitter) + simStep)
	return len(a.received) == 1 && len(b.received) == 1 && string(a.received[0]) == "to a" && string(b.received[0]) == "to b"
}

func (n *node) names() (names []string) {
	for _, peer := range n.Presence(n.now()).Peers {
		if peer.Address.IsValid() {
			names = append(names, n.sim.names[peer.ID])
		}
	}
	slices.Sort(names)
	return names
}

// record keeps every datagram from now on.
func (s *sim) record() *[]datagram {
	tape := new([]datagram)
	s.filter = func(d datagram) bool {
		*tape = append(*tape, d)
		return true
	}
	return tape
}
