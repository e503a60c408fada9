package paths

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
)

const (
	simStep  = time.Millisecond
	gameTick = 17 * time.Millisecond
	gameSize = 228
	ms       = time.Millisecond
)

// line is one route between the two members, alike in both directions.
type line struct {
	delay, jitter    time.Duration
	loss, duplicates float64
	cut              bool
	// whole is the largest body that passes, or 0 for any.
	whole int
}

type natKind int

const (
	noNAT natKind = iota
	portRestricted
	symmetric
	// counting is symmetric, and gives out its ports in order.
	counting
	// tracking is port-restricted, but gives a flow another port if the far end has sent first.
	tracking
)

// homesApart is the time to live that takes a datagram to the other home's router.
const homesApart = 9

// flow is an entry in a NAT's table.
type flow struct {
	to     netip.AddrPort
	socket int
}

// sim is two members and a seeded network, in virtual time.
type sim struct {
	t               *testing.T
	random          *rand.Rand
	now             time.Duration
	alice, bob      *node
	relay, wan, lan line
	secondRelay     line
	// flying holds the frames that are due at each step of the next second.
	flying [time.Second / simStep][]frame
}

type frame struct {
	to *node
	// from and at are zero on the relay.
	from, at netip.AddrPort
	relay    uint8
	// socket is the receiver's.
	socket  uint8
	message []byte // nil for a game's packet
	number  int    // negative in a transfer
	twice   bool
	counted bool
	// repeated marks the network's own duplicate, which the replay window drops uncounted.
	repeated bool
}

func (f frame) source() link.Endpoint {
	if f.from.IsValid() {
		return link.Endpoint{Kind: link.Direct, Addr: f.from, Socket: f.socket}
	}
	return link.Through(int(f.relay))
}

type node struct {
	*Set
	sim    *sim
	other  *node
	tickAt time.Duration

	nat          natKind
	home, public netip.AddrPort
	alias        netip.AddrPort // a second address on the LAN, which it never sends from
	// flows gives the address that each destination sees, and ports the flow that has each address.
	flows   map[flow]netip.AddrPort
	ports   map[[2]netip.AddrPort]flow
	unasked map[netip.AddrPort]bool
	// depth is how many routers lie before the NAT. Of its new sockets, the one that stays is spare.
	depth, spare int
	// ownLoss applies to every path, and so does a rate in bytes a second, with its queue.
	ownLoss       float64
	rate          int
	queue, busyTo time.Duration

	// others counts the members in use besides the other one. deafToWAN cuts that line in one direction.
	others               int
	deafToWAN            bool
	playing              bool
	size                 int
	arrivals             []time.Duration // of its packets, by number; 0 if none
	duplicates, messages int
	moves, quiets        int
}

func newSim(t *testing.T, seed uint64, redundancy Redundancy, nats ...natKind) *sim {
	s := &sim{
		t: t, random: rand.New(rand.NewPCG(seed, 1)),
		relay: line{delay: 30 * ms}, wan: line{delay: 15 * ms}, lan: line{delay: ms, cut: true},
	}
	nats = append(nats, portRestricted, portRestricted)
	s.alice, s.bob = s.newNode(1, nats[0], Config{Direct: true, Redundancy: redundancy}), s.newNode(2, nats[1], Config{Direct: true, Redundancy: redundancy})
	s.alice.other, s.bob.other = s.bob, s.alice
	return s
}

func (s *sim) newNode(host byte, nat natKind, config Config) *node {
	n := &node{sim: s, nat: nat, size: gameSize, queue: 100 * ms, home: netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 168, 1, host}), 5000)}
	config.Random, config.Relays, config.Router = s.random, max(config.Relays, 1), new(punch.Router)
	config.Wake = func() { n.tickAt = min(n.tickAt, s.now+BusyTick) }
	n.Set = NewLocal(config).NewSet(n)
	n.moveTo(netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 51, 100, host}), 5000))
	return n
}

// moveTo gives the member's NAT a new mapping, and the member word of it.
func (n *node) moveTo(public netip.AddrPort) {
	n.public, n.flows, n.ports, n.unasked = public, map[flow]netip.AddrPort{}, map[[2]netip.AddrPort]flow{}, map[netip.AddrPort]bool{}
	if n.local.SetOffer(Offer{Addresses: []netip.AddrPort{n.home, public}, SymmetricNAT: n.nat == symmetric || n.nat == counting}) {
		n.Reoffer(n.sim.now)
	}
}

func (n *node) Send(path *Path, message []byte) {
	path.CountSent()
	n.messages++
	n.launch(path.Endpoint, frame{message: slices.Clone(message), counted: true}, len(message))
}

func (n *node) SendAs(to link.Endpoint, message []byte, manner link.Manner) {
	switch {
	case manner.Hops > 0 && manner.Hops <= n.depth+1:
	case manner.NewPorts > 0:
		n.spare = 0
		for socket := range manner.NewPorts {
			f := flow{to.Addr, 1 + socket}
			delete(n.flows, f)
			n.outside(f)
		}
	case manner.Hops > 0 && manner.Hops < homesApart:
		n.outside(flow{to: to.Addr})
	default:
		n.launch(to, frame{message: slices.Clone(message)}, len(message))
	}
}

func (n *node) outside(f flow) netip.AddrPort {
	if _, known := n.flows[f]; !known {
		port := int(n.public.Port())
		if n.nat == counting {
			port += 700 + len(n.flows) // the home has done other things meanwhile
		} else if n.nat == symmetric || n.nat == tracking && n.unasked[f.to] {
			port = punch.FirstPort + n.sim.random.IntN(punch.Ports)
		}
		n.flows[f] = netip.AddrPortFrom(n.public.Addr(), uint16(port))
		n.ports[[2]netip.AddrPort{n.flows[f], f.to}] = f
	}
	return n.flows[f]
}

func (n *node) launch(path link.Endpoint, f frame, size int) {
	s := n.sim
	over, leaves := s.relay, s.now
	switch f.to, f.at = n.other, path.Addr; {
	case path.IsRelay():
		if f.relay = path.Relay; f.relay > 0 {
			over = s.secondRelay
		}
	case !Usable(path.Addr):
		s.t.Fatalf("sent to %v", path.Addr)
	case path.Addr.Addr().IsPrivate():
		over, f.from = s.lan, n.home
	default:
		over, f.from = s.wan, n.outside(flow{path.Addr, int(path.Socket) * n.spare})
	}
	if n.rate > 0 {
		if n.busyTo > s.now+n.queue {
			return
		}
		n.busyTo = max(n.busyTo, s.now) + time.Duration(Cost(size))*time.Second/time.Duration(n.rate)
		leaves = n.busyTo
	}
	if over.cut || (over.whole > 0 && size > over.whole) || s.chance(over.loss) || s.chance(n.ownLoss) || s.chance(n.other.ownLoss) {
		return
	}
	for again := true; again; again, f.repeated = s.chance(over.duplicates), true {
		due := (leaves + over.delay + time.Duration(s.random.Float64()*float64(over.jitter))).Truncate(simStep) + simStep
		*s.dueAt(due) = append(*s.dueAt(due), f)
	}
}

func (s *sim) dueAt(at time.Duration) *[]frame { return &s.flying[at%time.Second/simStep] }

func (s *sim) chance(p float64) bool { return p > 0 && s.random.Float64() < p }

// letsIn also says which socket the frame comes to.
func (n *node) letsIn(f *frame) bool {
	if !f.at.IsValid() || f.at == n.home || f.at == n.alias || (n.nat == noNAT && f.at == n.public) {
		return true
	}
	found, ok := n.ports[[2]netip.AddrPort{f.at, f.from}]
	if !ok && f.at == n.public {
		n.unasked[f.from] = true
	}
	if found.socket != 0 {
		n.spare, f.socket = cmp.Or(n.spare, found.socket), 1
		return n.spare == found.socket
	}
	return ok
}

func (s *sim) deliver(f frame) {
	switch n := f.to; {
	case n.deafToWAN && f.from.IsValid(), !n.letsIn(&f) || (f.repeated && !f.twice):
	case f.number < 0:
		n.Arrived(s.now, f.source(), true)
	case f.message == nil:
		first := n.other.arrivals[f.number] == 0
		if n.Arrived(s.now, f.source(), first); first {
			n.other.arrivals[f.number] = s.now
		}
	default:
		arrival := Arrival{From: f.source(), At: s.now}
		if f.counted {
			arrival = n.Arrived(s.now, f.source(), false)
		}
		if !n.Handle(s.now, arrival, f.message) {
			s.t.Fatalf("%x was refused", f.message)
		}
	}
}

func (n *node) play(sort Traffic) {
	first, second := n.Way().First, n.Way().Second
	if n.Sending(sort, n.size); sort != Game || second != nil && !n.local.MayDuplicate(second, n.size) {
		second = nil
	}
	f := frame{number: len(n.arrivals), twice: second != nil}
	n.arrivals = append(n.arrivals, 0)
	first.CountSent()
	if n.launch(first.Endpoint, f, n.size); second != nil {
		second.CountSent()
		n.launch(second.Endpoint, f, n.size)
		n.duplicates++
	}
}

func (s *sim) step() {
	s.now += simStep
	for _, f := range *s.dueAt(s.now) {
		s.deliver(f)
	}
	*s.dueAt(s.now) = (*s.dueAt(s.now))[:0]
	for _, n := range [...]*node{s.alice, s.bob} {
		if n.playing && s.now%gameTick == 0 {
			n.play(Game)
		}
		if s.now < n.tickAt {
			continue
		}
		before := n.Primary()
		n.tickAt = s.now + IdleTick
		n.local.inUse += n.others
		if n.local.Tick(s.now); n.Tick(s.now) {
			n.tickAt = s.now + BusyTick
		}
		if n.local.TakeRelaysQuiet() {
			n.quiets++
		}
		if n.Primary() != before {
			n.moves++
		}
	}
}

func (s *sim) run(d time.Duration) {
	for range d / simStep {
		s.step()
	}
}

func (s *sim) within(limit time.Duration, what string, done func() bool) {
	s.t.Helper()
	for end := s.now + limit; !done(); s.step() {
		if s.now >= end {
			s.t.Fatalf("not within %v: %s; Alice has %+v", limit, what, s.alice.Report(s.now))
		}
	}
}

func (s *sim) bothDirect() bool { return s.alice.IsDirect() && s.bob.IsDirect() }

// settle starts Alice's game, and waits for direct paths and a random moment.
func (s *sim) settle() {
	s.t.Helper()
	s.alice.playing = true
	s.within(5*time.Second, "they go direct", s.bothDirect)
	s.run(3*time.Second + time.Duration(s.random.IntN(1000))*ms)
	s.alice.moves = 0
}

// seen is what the game made of the packets of a stretch of time.
type seen struct {
	sent, lost, duplicates int
	gap                    time.Duration
}

func (v seen) loss() float64 { return float64(v.lost) / float64(v.sent) }

// watch runs for a time, and a little longer for what is on its way.
func (s *sim) watch(d time.Duration) (v seen) {
	n := s.alice
	first, duplicates := len(n.arrivals), n.duplicates
	s.run(d)
	v.sent, v.duplicates = len(n.arrivals)-first, n.duplicates-duplicates
	s.run(400 * ms)
	for _, at := range n.arrivals[first : first+v.sent] {
		if at == 0 {
			v.lost++
		}
	}
	times := slices.DeleteFunc(slices.Sorted(slices.Values(n.arrivals[max(first-10, 0):])), func(at time.Duration) bool { return at == 0 })
	for i, at := range append(times, s.now)[1:] {
		v.gap = max(v.gap, at-times[i])
	}
	return v
}

var sweep = flag.Uint("sweep", 1, "run this many times as many seeds")

// lossDuring is watch for a stretch of time that the caller runs.
func (s *sim) lossDuring(run func()) float64 {
	first := len(s.alice.arrivals)
	run()
	end := len(s.alice.arrivals)
	s.run(400 * ms)
	arrived := slices.DeleteFunc(slices.Clone(s.alice.arrivals[first:end]), func(at time.Duration) bool { return at == 0 })
	return 1 - float64(len(arrived))/float64(end-first)
}

func eachSeed(t *testing.T, seeds uint64, test func(t *testing.T, seed uint64)) {
	t.Helper()
	t.Parallel()
	for seed := uint64(0); seed < seeds*uint64(*sweep) && !t.Failed(); seed++ {
		func() {
			defer func() {
				if t.Failed() {
					t.Logf("with seed %d", seed)
				}
			}()
			test(t, seed)
		}()
	}
}
