// Package paths finds the ways to one member of a private room, measures them,
// and says which each packet takes. It reads no clock, does no I/O and sees only
// authenticated messages. docs/protocol.md specifies them.
//
// Route, Arrived and the counters of a Path are for the packet path, and take no
// lock. The caller serialises every other call on a Local and its Sets.
package paths

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
	"github.com/ghostlan/ghostlan/internal/pace"
)

// Config is this member's side of every path.
type Config struct {
	// Direct allows a search for direct paths. Without it, only one on which the two have met is used.
	Direct     bool
	Relays     int
	Redundancy Redundancy
	// Router is shared with whatever else opens NATs.
	Router *punch.Router
	// Random makes ping tokens, which a member must not be able to guess.
	Random *rand.Rand
	// Wake asks for a Tick within BusyTick. The packet path calls it too.
	Wake func()
}

// Local is what the Sets of one member share.
type Local struct {
	config Config
	offer  offer
	// RelayPads is set while each datagram to the relay is full size, whatever it holds.
	RelayPads   atomic.Bool
	relaysQuiet bool
	budget      budget
	scratch     [MaxWhole]byte
}

// NewLocal returns a Local that offers no address yet.
func NewLocal(config Config) *Local {
	l := &Local{config: config, offer: offer{direct: config.Direct}}
	l.budget.init(config.Redundancy)
	return l
}

// Tick runs the shared timers. It comes before the Sets' own.
func (l *Local) Tick(now time.Duration) { l.budget.refill(now) }

// TakeRelaysQuiet reports whether, since the last call, the relays may have lost track of this PC.
func (l *Local) TakeRelaysQuiet() (quiet bool) {
	quiet, l.relaysQuiet = l.relaysQuiet, false
	return quiet
}

// Wire seals a message for the Set's member and sends it on one path.
type Wire interface {
	// Send counts the message with Path.CountSent.
	Send(path *Path, message []byte)
	// SendAs does not count it.
	SendAs(to link.Endpoint, message []byte, manner link.Manner)
}

// Set is every path to one member.
type Set struct {
	local *Local
	wire  Wire

	// The packet path uses these.
	all      atomic.Pointer[[]*Path] // the relays, then those through members, then the direct ones
	route    atomic.Pointer[route]
	traffic  atomic.Uint32 // the Traffic since the last Tick
	streamed atomic.Int64  // bytes in big packets that are not datagrams, since streamedFrom

	primary *Path
	// standby takes duplicates, and is watched more closely than the rest. It may be nil.
	standby *Path
	contest contest
	search  search
	spray   punch.Spray
	sprays  pace.Meter
	// offered is the last SetForwarders, and forwarders the same with the failed ones at the end.
	offered, forwarders []uint8
	forwardedCount      int
	// nowhere stands in for the relay in a room that has none. It never answers.
	nowhere *Path

	// When there was last any traffic, a big packet, and a bulk transfer.
	usedAt, bigAt, bulkAt        time.Duration
	streamedFrom, duplicateUntil time.Duration
	governor                     governor
}

type route struct{ first, second, hop *Path }

// NewSet returns a Set that sends through the first relay, if any, until Adopt.
func (l *Local) NewSet(wire Wire) *Set {
	s := &Set{local: l, wire: wire, usedAt: never, bigAt: never, bulkAt: never, nowhere: newPath(link.Endpoint{})}
	var relays []*Path
	for i := range l.config.Relays {
		relays = append(relays, newPath(link.Through(i)))
	}
	s.all.Store(&relays)
	s.primary, s.governor.verdictAt = s.bestRelay(0), never
	s.route.Store(&route{first: s.primary})
	return s
}

// Adopt takes up the way on which a handshake has just worked.
func (s *Set) Adopt(now time.Duration, way link.Endpoint) {
	p := s.Find(way)
	switch {
	case p != nil:
	case way.Kind == link.Member:
		p = s.addForwarded(way)
	default:
		p = s.addDirect(now, way)
	}
	if p != nil {
		if p.met, p.heldUntil, p.punchUntil = true, 0, now+punchFor; !s.primary.up || s.primary.quiet(now) && !p.up {
			s.primary, p.watched = p, true
			s.publish(now)
		}
	}
	s.Reoffer(now)
}

// Traffic says what sort of packet is being routed.
type Traffic uint32

// The sorts.
const (
	// Datagram is a packet that nothing will send again, and so is worth a duplicate.
	Datagram Traffic = 1 << iota
	// Stream is TCP.
	Stream
	// Measurement must see the path as it is.
	Measurement

	inbound
	big
)

// Route returns the path for a body, and the path for its duplicate if it gets one.
// They may be the same.
func (s *Set) Route(sort Traffic, size int) (first, second *Path) {
	r := s.route.Load()
	switch {
	case size > MinWhole:
		if sort != Datagram {
			s.streamed.Add(int64(size))
		}
		sort |= big
	case sort == Datagram && r.second != nil && s.local.budget.spend(s.local.costOfDuplicate(r.second, size)):
		second = r.second
	}
	s.note(sort)
	return r.first, second
}

// Arrival is where a frame came from, and when. If it was counted, it has its path's count
// at that moment, which later frames must not add to.
type Arrival struct {
	From    link.Endpoint
	At      time.Duration
	count   uint32
	counted bool
}

// Arrived counts a frame. carried says that it held traffic, and not a message of this package.
func (s *Set) Arrived(now time.Duration, from link.Endpoint, carried bool) Arrival {
	if carried {
		s.note(inbound)
	}
	if path := s.Find(from); path != nil {
		return Arrival{From: from, At: now, count: path.received.Add(1), counted: true}
	}
	return Arrival{From: from, At: now}
}

func (s *Set) note(traffic Traffic) {
	if Traffic(s.traffic.Load())&traffic != traffic && s.traffic.Or(uint32(traffic)) == 0 {
		s.local.config.Wake()
	}
}

// Find returns the path to that endpoint, or nil.
func (s *Set) Find(to link.Endpoint) *Path {
	for _, path := range *s.all.Load() {
		if path.Endpoint == to {
			return path
		}
	}
	return nil
}

// Relays returns the paths through relays.
func (s *Set) Relays() []*Path { return (*s.all.Load())[:s.local.config.Relays] }

// bestRelay returns the first if none answers.
func (s *Set) bestRelay(now time.Duration) *Path {
	if s.local.config.Relays == 0 {
		return s.nowhere
	}
	best := s.Relays()[0]
	for _, p := range s.Relays()[1:] {
		if p.up && (!best.up || p.beats(now, best)) {
			best = p
		}
	}
	return best
}

// Primary returns the path that traffic takes.
func (s *Set) Primary() *Path { return s.route.Load().first }

// Hop returns the direct path, or nil. It carries what is forwarded even while our own traffic has a better way.
func (s *Set) Hop() *Path { return s.route.Load().hop }

// HopAnswers is Answers for Hop.
func (s *Set) HopAnswers() (rtt time.Duration, answers bool) {
	if hop := s.Hop(); hop != nil {
		return hop.rtt.typical(), hop.up
	}
	return 0, false
}

// IsDirect reports whether traffic takes a direct path that answers.
func (s *Set) IsDirect() bool { return s.primary.Kind == link.Direct && s.primary.up }

// Answers reports whether the path that traffic takes does, and its round trip.
func (s *Set) Answers() (rtt time.Duration, answers bool) {
	return s.primary.rtt.typical(), s.primary.up
}

// Addresses returns those that the member has offered.
func (s *Set) Addresses() []netip.AddrPort { return s.search.remote.endpoints }

func (s *Set) forwarded() []*Path { return (*s.all.Load())[s.local.config.Relays:][:s.forwardedCount] }

func (s *Set) direct() []*Path { return (*s.all.Load())[s.local.config.Relays+s.forwardedCount:] }

// remove never takes a relay.
func (s *Set) remove(unwanted func(*Path) bool) {
	if slices.ContainsFunc((*s.all.Load())[s.local.config.Relays:], unwanted) {
		forwarded := slices.DeleteFunc(slices.Clone(s.forwarded()), unwanted)
		s.all.Store(new(slices.Concat(s.Relays(), forwarded, slices.DeleteFunc(slices.Clone(s.direct()), unwanted))))
		s.forwardedCount = len(forwarded)
	}
}

// Handle takes a message, and reports whether it made sense.
func (s *Set) Handle(now time.Duration, arrival Arrival, raw []byte) bool {
	m, ok := decode(raw)
	switch m.kind {
	case kindPing:
		s.handlePing(now, arrival, m.token)
	case kindPong:
		s.handlePong(arrival.At, arrival.From, m.token, m.received) // its wait for this goroutine is no part of the round trip
	case kindAsk, kindAnswer:
		s.handleOffer(now, m)
	}
	return ok
}

// Tick runs the timers. It reports whether the next is due in BusyTick, and not IdleTick.
func (s *Set) Tick(now time.Duration) (busy bool) {
	s.takeTraffic(now)
	for _, path := range *s.all.Load() {
		path.judge(now)
	}
	s.driveForwarders(now)
	s.choose(now)
	busy = s.driveSpray(now)
	busy = s.driveSearch(now) || busy
	s.governor.tick(now, &s.primary.rtt)
	s.publish(now)
	for _, path := range *s.all.Load() {
		if path == s.primary || path == s.standby && path.Kind != link.Member {
			busy = s.driveSizing(now, path) || busy
		}
		busy = s.drivePings(now, path) || busy
	}
	s.watchRelays(now)
	return busy || s.inUse(now)
}

func (s *Set) takeTraffic(now time.Duration) {
	traffic := Traffic(s.traffic.Swap(0))
	if traffic != 0 {
		s.usedAt = now
	}
	if traffic&big != 0 {
		s.bigAt = now
	}
	if s.streamed.Load() >= bulkBytesPerSecond {
		s.bulkAt = now
	}
	if now-s.streamedFrom >= time.Second {
		s.streamed.Store(0)
		s.streamedFrom = now
	}
}

func (s *Set) inUse(now time.Duration) bool { return now-s.usedAt < usedFor }

func (s *Set) inBulk(now time.Duration) bool { return now-s.bulkAt < bulkFor }

func (s *Set) publish(now time.Duration) {
	next := route{first: s.primary, second: s.pathForDuplicates(now), hop: s.primary}
	if s.primary.Kind != link.Direct {
		next.hop = s.best(now, func(p *Path) bool { return p.Kind == link.Direct })
	}
	if next != *s.route.Load() {
		s.route.Store(new(next))
	}
}
