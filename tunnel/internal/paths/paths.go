// Package paths finds the ways to one member of a private room, measures them,
// and says which each packet takes. It reads no clock, does no I/O and sees only
// authenticated messages. docs/protocol.md specifies them.
//
// What traffic.go holds, Way and the budget are for the packet path, and take no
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
	second SecondLine
	// RelayPads is set while each datagram to the relay is full size, whatever it holds.
	RelayPads   atomic.Bool
	relaysQuiet bool
	budget      budget
	uplink      uplink
	// inUse counts the Sets with traffic in this tick. crowded says that the last had too many to ping them all often.
	inUse   int
	crowded bool
	scratch [MaxWhole]byte
}

// NewLocal returns a Local that offers no address yet.
func NewLocal(config Config) *Local {
	l := &Local{config: config, offer: offer{direct: config.Direct}}
	l.uplink.playedAt, l.uplink.queuedAt, l.uplink.rate = never, never, firstBulkRate
	l.budget.init(config.Redundancy)
	return l
}

// Tick runs the shared timers. It comes before the Sets' own.
func (l *Local) Tick(now time.Duration) {
	l.budget.refill(now)
	l.uplink.tick(now)
	l.inUse, l.crowded = 0, l.inUse > crowd
}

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
	all     atomic.Pointer[[]*Path]
	way     atomic.Pointer[Way]
	traffic atomic.Uint32 // the Traffic since the last Tick
	// These count the packets of games on all paths, once each.
	packetsOut, packetsIn atomic.Uint32

	// Together these are all. relayed begins with one for each relay.
	relayed, forwarded, direct []*Path
	primary                    *Path
	// standby takes duplicates, and is watched more closely than the rest. It may be nil.
	standby *Path
	contest contest
	search  search
	spray   punch.Spray
	sprays  pace.Meter
	// offered is the last SetForwarders, and forwarders the same with the failed ones at the end.
	offered, forwarders []uint8
	// nowhere stands in for the relay in a room that has none. It never answers.
	nowhere *Path

	// When there was last any traffic, a big packet, and a bulk transfer.
	usedAt, bigAt, bulkAt   time.Duration
	lossyUntil, repairUntil time.Duration
	governor                governor
	// lossIn is that of incoming, the path that the member's traffic takes. The others are what games have lost on all paths.
	incoming                     *Path
	lossIn, gameLoss, gameLossIn lossMeter
}

// NewSet returns a Set that sends through the first relay, if any, until Adopt.
func (l *Local) NewSet(wire Wire) *Set {
	s := &Set{local: l, wire: wire, usedAt: never, bigAt: never, bulkAt: never, nowhere: newPath(link.Endpoint{})}
	s.list()
	for i := range l.config.Relays {
		s.add(&s.relayed, link.Through(i))
	}
	s.primary = s.bestRelay(0)
	s.way.Store(&Way{First: s.primary})
	return s
}

// Adopt takes up the way on which a handshake has just worked.
func (s *Set) Adopt(now time.Duration, way link.Endpoint) {
	p := s.Find(way)
	switch {
	case p != nil:
	case way.Kind == link.Member:
		p = s.addForwarded(way)
	case way.IsRelay():
		p = s.addRelayed(way)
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

// Find returns the path to that endpoint, or nil.
func (s *Set) Find(to link.Endpoint) *Path {
	for _, path := range *s.all.Load() {
		if path.Endpoint == to {
			return path
		}
	}
	return nil
}

// Primary returns the path that traffic takes.
func (s *Set) Primary() *Path { return s.Way().First }

// Hop returns the direct path, or nil. It carries what is forwarded even while our own traffic has a better way.
func (s *Set) Hop() *Path { return s.Way().hop }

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

func (s *Set) list() { s.all.Store(new(slices.Concat(s.relayed, s.forwarded, s.direct))) }

func (s *Set) add(among *[]*Path, to link.Endpoint) *Path {
	p := newPath(to)
	*among = append(*among, p)
	s.list()
	return p
}

func (s *Set) remove(among *[]*Path, unwanted func(*Path) bool) {
	if slices.ContainsFunc(*among, unwanted) {
		*among = slices.DeleteFunc(*among, unwanted)
		s.list()
	}
}

// Handle takes a message, and reports whether it made sense.
func (s *Set) Handle(now time.Duration, arrival Arrival, raw []byte) bool {
	m, ok := decode(raw)
	switch m.kind {
	case kindPing:
		s.handlePing(now, arrival, m)
	case kindPong:
		s.handlePong(arrival.At, arrival.From, m) // its wait for this goroutine is no part of the round trip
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
	s.driveLines(now)
	s.choose(now)
	busy = s.driveSpray(now)
	busy = s.driveSearch(now) || busy
	s.driveRepair(now)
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
