package secure

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Roster is the relay's word on the room. It finds members, but proves nothing. Its
// addresses are only seats: a member's address in the room comes from SetMembers.
type Roster struct {
	Self netip.Addr
	// Marked holds the seats that bear the marker name, and Strangers the rest.
	Marked, Strangers []netip.Addr
	// Online is false while the relay is lost.
	Online bool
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
	roster.Marked = slices.DeleteFunc(slices.Clone(roster.Marked), func(a netip.Addr) bool { return !subnet.IsMember(a) || a == roster.Self })
	returned := roster.Online && (!m.roster.Online || roster.Self != m.roster.Self)
	if !returned && roster.Online == m.roster.Online && slices.Equal(roster.Marked, m.roster.Marked) && slices.Equal(roster.Strangers, m.roster.Strangers) {
		return
	}
	if m.roster = roster; subnet.IsMember(roster.Self) {
		m.seat.Store(uint32(subnet.Number(roster.Self)))
	}
	if returned {
		m.onlineAt = now
		m.trimShown.Store(false) // it may be another relay now
	}
	for n := range m.seats {
		address := subnet.Host(uint8(n))
		m.strangers[n].Store(slices.Contains(roster.Strangers, address))
		if listed := slices.Contains(roster.Marked, address); listed != m.marked[n].Swap(listed) || listed && returned {
			m.seats[n] = seat{changedAt: now, wanted: wanted{since: now}}
		}
	}
	for _, p := range m.peers {
		if returned {
			p.trimTests = 0
		}
		if n := p.seat.Load(); m.marked[n].Load() && m.seats[n].changedAt == now && p.isMember() {
			p.paths.Recheck(now)
		}
	}
	m.tickAt = now
}

// Seat returns this PC's address on the relay, or zero. The packet path may call it.
func (m *Mesh) Seat() (seat netip.Addr) {
	if number := uint8(m.seat.Load()); number != 0 {
		seat = subnet.Host(number)
	}
	return seat
}

// unmetSeats yields the listed ones at which we have no session.
func (m *Mesh) unmetSeats(yield func(number uint8, seat *seat) bool) {
	for _, address := range m.roster.Marked {
		n := subnet.Number(address)
		met := slices.ContainsFunc(m.peers, func(p *peer) bool { return uint8(p.seat.Load()) == n && p.sendable() != nil })
		if !met && !yield(n, &m.seats[n]) {
			return
		}
	}
}

func (m *Mesh) greetSeats(now time.Duration) (next time.Duration) {
	next = never
	for n, seat := range m.unmetSeats {
		if next = handshakeTick; seat.due(now) {
			m.hello(now, link.Through(0).WithSeat(n), nil)
		}
	}
	return next
}

// findSeat is for a peer who has just been met. If that was not on the relay, it has cut short any handshake there.
func (m *Mesh) findSeat(now time.Duration, p *peer, way link.Endpoint) {
	if m.noteSeat(p, way); p.seat.Load() == 0 {
		for n := range m.unmetSeats {
			m.hello(now, link.Through(0).WithSeat(n), nil)
		}
	}
}

// noteSeat takes the way by which a peer's frame has come, whether or not it is a member yet.
func (m *Mesh) noteSeat(p *peer, way link.Endpoint) {
	if seat := &m.seats[way.Seat]; way.IsRelay() && way.Seat != 0 {
		p.seat.Store(uint32(way.Seat))
		m.news.Changed, seat.met = m.news.Changed || !seat.met, true
	}
}

func (m *Mesh) countSeats(now time.Duration, presence *Presence) {
	for n, seat := range m.unmetSeats {
		switch {
		case seat.older.named:
			presence.Older = append(presence.Older, cmp.Or(seat.older.name, subnet.Host(n).String()))
		case !m.roster.Online:
		case now-seat.since < strangerAfter:
			presence.Awaited++
		default:
			presence.Failed++
		}
		presence.Contradicted = presence.Contradicted || seat.foreign && !seat.doubts
	}
}

// noteForeign takes a greeting that did not open. On a plain relay, those who give one code
// with different secrets see each other, and none can tell whose is right. One who may have
// mistyped says so in a doubt, so that nobody gives up on its account. A doubt proves
// nothing: a forged one turns a newcomer's error into a warning.
func (m *Mesh) noteForeign(now time.Duration, from link.Endpoint) {
	seat := &m.seats[from.Seat]
	if seat.foreign = m.marked[from.Seat].Load(); seat.foreign && m.config.Unsure && !m.hasMet && pace.Due(&seat.answerAt, now, retryInterval) {
		doubt := [dataOverhead]byte{version, typeDoubt}
		m.control.frame(from, doubt[:])
	}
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
	testing = m.form() == ghost.Full && m.roster.Online && p.trimTests < maxTrimTests && p.seat.Load() != 0
	if testing && pace.Due(&p.trimTestAt, now, retryInterval) {
		for _, relay := range p.paths.Relays() {
			m.control.push(p, relay.Endpoint, m.control.seal(s, s.next(1), []byte{byte(kindTrimTest)}, nil), ghost.Trimmed)
		}
		p.trimTests++
	}
	return testing
}
