package secure

import (
	"bytes"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// Each member tells each other whom it reaches directly, and which relays it is on. So one member met is
// enough to meet the rest, and to know who can forward.
//
//	| rank 1 | the receiver's IP address 16 and port 2, as seen | count 1 | count × a relay's id 8 |
//	| any × (member's number 1, round trip 1) |

const (
	gossipHeaderSize = 20
	relayIDSize      = len(ghost.RelayID{})
	gossipUnit       = 4 * time.Millisecond
	// News is repeated ever less often, since nothing acknowledges it.
	minGossipGap, maxGossipGap = retryInterval, 30 * time.Second
	// A relay gets this long to introduce a member first.
	relayHeadStart = 500 * time.Millisecond
)

// gossip is what has passed between us and one peer.
type gossip struct {
	heard   bool
	rank    uint8
	seesUs  netip.AddrPort
	reaches map[uint8]time.Duration
	relays  []ghost.RelayID

	tellAt, gap time.Duration
	// These are as last told to the peer, and in News.
	seen     netip.AddrPort
	answered bool
}

func (g *gossip) restart() { g.tellAt, g.gap = 0, 0 }

// SetRank sets a number that the members see in Peer.Rank.
func (m *Mesh) SetRank(rank uint8) {
	if rank != m.rank {
		m.rank = rank
		for _, p := range m.peers {
			p.gossip.restart()
		}
		m.wake()
	}
}

func (m *Mesh) driveGossip(now time.Duration) (next time.Duration) {
	reached := []byte{0}
	for _, r := range m.relays {
		if r.roster.Online && !r.roster.Leaving && r.roster.ID != (ghost.RelayID{}) {
			reached = append(reached, r.roster.ID[:]...)
			reached[0]++
		}
	}
	numbers := bytes.Clone(reached)
	for _, p := range m.peers {
		if rtt, _ := p.paths.HopAnswers(); p.isHop() && m.config.Direct {
			numbers = append(numbers, uint8(p.number.Load()))
			reached = append(reached, uint8(p.number.Load()), uint8(min(rtt/gossipUnit, math.MaxUint8)))
		}
	}
	changed := !bytes.Equal(numbers, m.reached)
	m.reached, m.forwardersStale, next = numbers, m.forwardersStale || changed, never
	for _, p := range m.peers {
		g, seen := &p.gossip, p.paths.Primary().Addr
		if changed || seen != g.seen {
			g.restart()
			m.news.Changed = true
		}
		if g.seen = seen; !p.isMember() {
			continue
		}
		if now >= g.tellAt {
			g.gap = min(max(4*g.gap, minGossipGap), maxGossipGap)
			g.tellAt = now + g.gap
			ip := seen.Addr().As16()
			m.control.signalOn(p, p.sendable(), p.way(), kindGossip, append(le.AppendUint16(append([]byte{m.rank}, ip[:]...), seen.Port()), reached...))
		}
		next = min(next, max(g.tellAt-now, handshakeTick))
	}
	return next
}

// handleGossip also takes a peer's that we have yet to admit. It counts only once we do.
func (m *Mesh) handleGossip(now time.Duration, p *peer, body []byte) (drop string) {
	if len(body) < gossipHeaderSize || body[gossipHeaderSize-1] > link.MaxRelays {
		return dropMalformed
	}
	membersAt := gossipHeaderSize + int(body[gossipHeaderSize-1])*relayIDSize
	if size := len(body) - membersAt; size < 0 || size%2 != 0 || size > 2*ghost.MaxMembers {
		return dropMalformed
	}
	var relays []ghost.RelayID
	for id := range slices.Chunk(body[gossipHeaderSize:membersAt], relayIDSize) {
		if ghost.RelayID(id) == (ghost.RelayID{}) { // it would stand for every relay not yet heard from
			return dropMalformed
		}
		relays = append(relays, ghost.RelayID(id))
	}
	g, reaches := &p.gossip, map[uint8]time.Duration{}
	for entry := range slices.Chunk(body[membersAt:], 2) {
		reaches[entry[0]] = time.Duration(entry[1]) * gossipUnit
	}
	seesUs := netip.AddrPortFrom(netip.AddrFrom16([16]byte(body[1:])).Unmap(), le.Uint16(body[17:]))
	same := g.heard && g.rank == body[0] && g.seesUs == seesUs && slices.Equal(relays, g.relays) &&
		maps.EqualFunc(reaches, g.reaches, func(_, _ time.Duration) bool { return true })
	if !same && p.isMember() {
		// Only a first gossip is acted on before the next tick, since a peer cannot repeat that.
		m.forwardersStale = true
		if m.wake(); !g.heard {
			m.tickAt = now
		}
	}
	g.heard, g.rank, g.seesUs, g.reaches, g.relays = true, body[0], seesUs, reaches, relays
	return ""
}

// greetIntroduced greets, through those who reach them, the members whom we have not met.
func (m *Mesh) greetIntroduced(now time.Duration) (next time.Duration) {
	unmet := map[uint8][]uint8{}
	for _, hop := range m.peers {
		for number := range hop.gossip.reaches {
			if m.members[number].Load().sendable() == nil && number != m.numberOf(m.id) && hop.isMember() && hop.paths.Hop() != nil {
				unmet[number] = append(unmet[number], uint8(hop.number.Load()))
			}
		}
	}
	maps.DeleteFunc(m.introduced, func(number uint8, _ *wanted) bool { return unmet[number] == nil })
	next = never
	for number, hops := range unmet {
		w := m.introduced[number]
		if w == nil {
			if w = (&wanted{since: now}); m.anyRelayOnline() {
				w.greetAt = now + relayHeadStart
			}
			m.introduced[number] = w
		}
		if next = handshakeTick; w.due(now) {
			m.hello(now, link.ThroughMember(hops[random64()%uint64(len(hops))]).WithSeat(number), nil)
		}
	}
	return next
}
