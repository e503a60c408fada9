package secure

import (
	"cmp"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// Roster is one relay's word on the room. It finds members, but proves nothing. Its
// addresses are only seats: a member's address in the room comes from SetMembers.
type Roster struct {
	// Relay is as in a link.Endpoint.
	Relay int
	Self  netip.Addr
	// Marked holds the seats that bear the marker name, and Strangers the rest.
	Marked, Strangers []netip.Addr
	// Online is false while the relay is lost.
	Online bool
	// ID names a fleet's relay to the members. While Leaving, they should use another if they can. Vacant means that there is none.
	ID              ghost.RelayID
	Leaving, Vacant bool
}

// relay is this PC's place on one.
type relay struct {
	// own is our seat. It lists the marked ones under the marker name, and strangers under others.
	own               atomic.Uint32
	marked, strangers [256]atomic.Bool

	// The control side owns the rest.
	roster   Roster
	seats    [256]seat
	onlineAt time.Duration
}

func (m *Mesh) seatOf(way link.Endpoint) *seat { return &m.relays[way.Relay].seats[way.Seat] }

func (m *Mesh) isMarked(way link.Endpoint) bool { return m.relays[way.Relay].marked[way.Seat].Load() }

func (m *Mesh) anyRelayOnline() bool {
	return slices.ContainsFunc(m.relays, func(r *relay) bool { return r.roster.Online })
}

// seat is what is known of whoever has one address on the relay.
type seat struct {
	changedAt time.Duration
	wanted
	// foreign is set by a greeting under another secret, and doubts by a doubt.
	foreign, doubts bool
	// met is set once a peer has been heard there.
	met      bool
	answerAt time.Duration
	older    older
}

// wanted is someone who has been named to us, and is greeted until we meet.
type wanted struct{ since, greetAt time.Duration }

func (w *wanted) due(now time.Duration) bool {
	if now-w.since >= 2*strangerAfter {
		return pace.Due(&w.greetAt, now, strangerAfter)
	}
	return pace.Due(&w.greetAt, now, retryInterval)
}

// SetRoster has whoever is new greeted.
func (m *Mesh) SetRoster(now time.Duration, roster Roster) {
	r := m.relays[roster.Relay]
	roster.Marked = slices.DeleteFunc(slices.Clone(roster.Marked), func(a netip.Addr) bool { return !subnet.IsMember(a) || a == roster.Self })
	old := r.roster
	returned, replaced := roster.Online && (!old.Online || roster.Self != old.Self), roster.Vacant != old.Vacant || roster.ID != old.ID
	if !returned && !replaced && roster.Online == old.Online && roster.Leaving == old.Leaving &&
		slices.Equal(roster.Marked, old.Marked) && slices.Equal(roster.Strangers, old.Strangers) {
		return
	}
	if r.roster = roster; subnet.IsMember(roster.Self) {
		r.own.Store(uint32(subnet.Number(roster.Self)))
	}
	if returned {
		r.onlineAt = now
		m.trimShown.Store(false) // it may be another relay now
	}
	for n := range r.seats {
		address := subnet.Host(uint8(n))
		r.strangers[n].Store(slices.Contains(roster.Strangers, address))
		if listed := slices.Contains(roster.Marked, address); listed != r.marked[n].Swap(listed) || listed && (returned || replaced) {
			r.seats[n] = seat{changedAt: now, wanted: wanted{since: now}}
		}
	}
	for _, p := range m.peers {
		if replaced {
			p.seats[roster.Relay].Store(0)
			p.paths.ReplaceRelay(now, roster.Relay)
		}
		if returned {
			p.trimTests = 0
		}
		if n := p.seats[roster.Relay].Load(); r.marked[n].Load() && r.seats[n].changedAt == now && p.isMember() {
			p.paths.Recheck(now)
		}
	}
	m.tickAt = now
}

// Seat returns this PC's address on a relay, or zero. The packet path may call it.
func (m *Mesh) Seat(relay uint8) (seat netip.Addr) {
	if number := uint8(m.relays[relay].own.Load()); number != 0 {
		seat = subnet.Host(number)
	}
	return seat
}

// judgeRelays tells a member's paths which relays are of use. One that either side is leaving is a last resort.
func (m *Mesh) judgeRelays(now time.Duration, p *peer) {
	for i, r := range m.relays {
		inFleet := r.roster.ID != ghost.RelayID{}
		switch {
		case r.roster.Vacant || inFleet && p.seats[i].Load() == 0:
			p.paths.SetRelay(now, i, paths.Unused)
		case r.roster.Leaving || inFleet && len(p.gossip.relays) > 0 && !slices.Contains(p.gossip.relays, r.roster.ID):
			p.paths.SetRelay(now, i, paths.Retiring)
		default:
			p.paths.SetRelay(now, i, paths.Used)
		}
	}
}

// unlistedSince reports whether no relay that we hear lists a peer, and since when.
func (m *Mesh) unlistedSince(p *peer) (since time.Duration, unlisted bool) {
	for i, r := range m.relays {
		if n := p.seats[i].Load(); r.roster.Online && r.marked[n].Load() {
			return 0, false
		} else if r.roster.Online {
			since, unlisted = max(since, r.seats[n].changedAt, r.onlineAt), true
		}
	}
	return since, unlisted
}

// unmetSeats yields the listed ones at which we have no session.
func (m *Mesh) unmetSeats(yield func(way link.Endpoint, seat *seat) bool) {
	for i, r := range m.relays {
		for _, address := range r.roster.Marked {
			n := subnet.Number(address)
			met := slices.ContainsFunc(m.peers, func(p *peer) bool { return uint8(p.seats[i].Load()) == n && p.sendable() != nil })
			if !met && !yield(link.Through(i).WithSeat(n), &r.seats[n]) {
				return
			}
		}
	}
}

func (m *Mesh) greetSeats(now time.Duration) (next time.Duration) {
	next = never
	for way, seat := range m.unmetSeats {
		if next = handshakeTick; seat.due(now) {
			m.hello(now, way, nil)
		}
	}
	return next
}

// findSeats is for a peer who has just been met. That has cut short any handshake on another way.
func (m *Mesh) findSeats(now time.Duration, p *peer, way link.Endpoint) {
	m.noteSeat(p, way)
	for other := range m.unmetSeats {
		if p.seats[other.Relay].Load() == 0 {
			m.hello(now, other, nil)
		}
	}
}

// noteSeat takes the way by which a peer's frame has come, whether or not it is a member yet.
func (m *Mesh) noteSeat(p *peer, way link.Endpoint) {
	if way.IsRelay() && way.Seat != 0 {
		seat := m.seatOf(way)
		if p.seats[way.Relay].Store(uint32(way.Seat)); !seat.met {
			m.news.Changed, seat.met = true, true
			m.wake()
		}
	}
}

func (m *Mesh) countSeats(now time.Duration, presence *Presence) {
	var failed [link.MaxRelays]int
	for way, seat := range m.unmetSeats {
		switch {
		case seat.older.named:
			presence.Older = append(presence.Older, cmp.Or(seat.older.name, subnet.Host(way.Seat).String()))
		case !m.relays[way.Relay].roster.Online:
		case now-seat.since < strangerAfter:
			presence.Awaited++
		default:
			failed[way.Relay]++
		}
		presence.Contradicted = presence.Contradicted || seat.foreign && !seat.doubts
	}
	presence.Failed = slices.Max(failed[:]) // each may be on several
}

// noteForeign takes a greeting that did not open. On a plain relay, those who give one code
// with different secrets see each other, and none can tell whose is right. One who may have
// mistyped says so in a doubt, so that nobody gives up on its account. A doubt proves
// nothing: a forged one turns a newcomer's error into a warning.
func (m *Mesh) noteForeign(now time.Duration, from link.Endpoint) {
	seat := m.seatOf(from)
	if seat.foreign = m.isMarked(from); seat.foreign && m.config.Unsure && !m.hasMet && pace.Due(&seat.answerAt, now, retryInterval) {
		doubt := [dataOverhead]byte{version, typeDoubt}
		m.control.frame(from, doubt[:])
	}
}

func (p *peer) seatAddresses() (seats [link.MaxRelays]netip.Addr) {
	for i := range seats {
		if seat := uint8(p.seats[i].Load()); seat != 0 {
			seats[i] = subnet.Host(seat)
		}
	}
	return seats
}

func (m *Mesh) form() ghost.Form {
	return ghost.Form(m.trimShown.Load() || m.config.Transport.TakesTrimmed())
}

// forms says how to send a small frame. Until trimming has been tested it goes both
// ways, since the relay may refuse a short datagram and the path a full one. p may be nil.
func (m *Mesh) forms(p *peer, way link.Endpoint) []ghost.Form {
	if form := m.form(); form == ghost.Trimmed || !way.IsRelay() || p != nil && p.trimTests >= maxTrimTests {
		return []ghost.Form{form}
	}
	return []ghost.Form{ghost.Trimmed, ghost.Full}
}

func (m *Mesh) testTrimming(now time.Duration, p *peer, s *session) (testing bool) {
	testing = m.form() == ghost.Full && m.anyRelayOnline() && p.trimTests < maxTrimTests && p.seatAddresses() != [link.MaxRelays]netip.Addr{}
	if testing && pace.Due(&p.trimTestAt, now, retryInterval) {
		for _, relay := range p.paths.Relays() {
			m.control.push(p, relay.Endpoint, m.control.seal(s, s.next(1), []byte{byte(kindTrimTest)}, nil), ghost.Trimmed)
		}
		p.trimTests++
	}
	return testing
}
