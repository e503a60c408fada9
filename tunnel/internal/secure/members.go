package secure

import (
	"maps"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// SetMembers says who belongs to the room, this PC included, and at which addresses.
// Only they get packets, paths and forwarding. It takes effect at once.
func (m *Mesh) SetMembers(now time.Duration, addresses map[roomkey.ID]netip.Addr) {
	if !maps.Equal(addresses, m.addresses) {
		m.addresses = addresses
		m.admit(now)
	}
}

func (m *Mesh) numberOf(id roomkey.ID) uint8 {
	if address := m.addresses[id]; subnet.IsMember(address) {
		return subnet.Number(address)
	}
	return 0
}

// admit brings the peers into line with the list. Those who have a place keep it.
func (m *Mesh) admit(now time.Duration) {
	places := ghost.MaxMembers - 1
	for _, p := range m.peers {
		switch had := uint8(p.number.Load()); had {
		case 0:
		case m.numberOf(p.id):
			places--
		default:
			p.contact, p.outsideSince = p.way(), now
			p.number.Store(0)
			m.members[had].Store(nil)
		}
	}
	for _, p := range m.peers {
		switch number := m.numberOf(p.id); {
		case number == 0 || p.isMember():
		case places == 0:
			m.control.signal(p, kindFull, nil)
		default:
			places--
			p.number.Store(uint32(number))
			m.members[number].Store(p)
			p.paths.Adopt(now, p.contact.WithSeat(0))
			p.gossip.restart()
		}
	}
	m.listMembers()
	m.tickAt = now
}

func (m *Mesh) listMembers() {
	var present []netip.Addr
	for _, p := range m.peers {
		if p.isMember() {
			present = append(present, p.address())
		}
	}
	m.present.Store(&present)
	m.news.Changed, m.forwardersStale = true, true
}

func (p *peer) address() netip.Addr { return subnet.Host(uint8(p.number.Load())) }

// Peer is someone with whom there is a session.
type Peer struct {
	ID roomkey.ID
	// Address is zero unless it is a member with a place in the room.
	Address netip.Addr
	// Seats holds its address on each relay, if that is known.
	Seats [link.MaxRelays]netip.Addr
	// Answers is set while a path to it does. Endpoint is its address if that path is direct.
	Answers  bool
	Endpoint netip.AddrPort
	// These are its own word: its addresses, where it sees this PC, its SetRank, and the relays of a fleet that it is on.
	Offered []netip.AddrPort
	SeesUs  netip.AddrPort
	Rank    uint8
	Relays  []ghost.RelayID
}

// Presence is who has proved to hold the secret, and who has yet to.
type Presence struct {
	Peers []Peer
	// Awaited counts those whom the relay or a member has named, and who may yet answer.
	// Failed counts those on the relay who have had time enough.
	Awaited, Failed int
	// Contradicted means that one of them has another secret, and is sure of it.
	Contradicted bool
	// Older holds the names of those on the relay whose frames are of version 1.
	Older []string
}

// Presence returns who is there now.
func (m *Mesh) Presence(now time.Duration) (presence Presence) {
	for _, p := range m.peers {
		peer := Peer{ID: p.id, Seats: p.seatAddresses(), Relays: p.gossip.relays}
		if p.isMember() {
			peer.Address, peer.Answers, peer.Offered, peer.SeesUs, peer.Rank = p.address(), p.answers(now), p.paths.Addresses(), p.gossip.seesUs, p.gossip.rank
			if p.paths.IsDirect() {
				peer.Endpoint = p.paths.Primary().Addr
			}
			if !p.gossip.heard {
				presence.Awaited++ // it may know of others
			}
		}
		presence.Peers = append(presence.Peers, peer)
	}
	for _, stranger := range m.introduced {
		if now-stranger.since < strangerAfter {
			presence.Awaited++
		}
	}
	m.countSeats(now, &presence)
	return presence
}

// answers gives a path that is being replaced, or is new, the benefit of the doubt.
func (p *peer) answers(now time.Duration) bool {
	_, up := p.paths.Answers()
	return p.sendable() != nil && (up || p.silence(now) < goneAfterSilent)
}

// Reaches reports whether a frame can be sent to the address.
func (m *Mesh) Reaches(address netip.Addr) bool { return m.member(address).sendable() != nil }

// Note is a message about the list of members.
type Note struct {
	From roomkey.ID
	Body []byte
}

// SendNote sends up to paths.SafeWhole bytes to a peer, member or not.
func (m *Mesh) SendNote(to roomkey.ID, body []byte) {
	p := m.peer(to)
	if p == nil || len(body) > paths.SafeWhole {
		return
	}
	if _, answers := p.paths.Answers(); answers || !p.isMember() {
		m.control.signalOn(p, p.sendable(), p.way(), kindNote, body)
	} else {
		m.control.signal(p, kindNote, body)
	}
}
