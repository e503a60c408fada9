package secure

import (
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// A member forwards between two that it reaches directly. Each hop seals the
// pair's own frame once more, so only members can use it, and it reads nothing.

const (
	// In bytes a second: 4 Mbit/s in all, of which one sender can have half.
	forwardRate          = 500_000
	forwardRatePerMember = forwardRate / 2
	// Bulk transfers get only half of the burst, which keeps the rest for games. Handshakes
	// get double, or the pings of those who have met would keep out those who have not.
	forwardBurst = 200 * time.Millisecond
	// The IP, UDP and outer frame's headers.
	forwardOverhead = 58
)

// nest seals a frame for a hop, which may be nil. It returns nil unless there is a direct way to the hop, and the frame fits it.
func (s *Sender) nest(hop *peer, kind Kind, number uint8, frame []byte) ([]byte, link.Endpoint) {
	session := hop.sendable()
	if session == nil || number == 0 {
		return nil, link.Endpoint{}
	}
	// A size probe that is too big ends here, or it would count as the hop's loss.
	path := hop.paths.Hop()
	if path == nil || 1+len(frame) > max(path.Whole(), 1+dataOverhead+paths.SafeWhole) {
		return nil, link.Endpoint{}
	}
	path.CountSent()
	return s.wrap(hop, path.Endpoint, s.seal(session, session.next(1), []byte{byte(kind), number}, frame), ghost.Trimmed)
}

// forward takes the body of a kindForward. frameType is that of the frame around it.
func (m *Mesh) forward(now time.Duration, from *peer, frameType byte, body []byte) (drop string) {
	size, burst := len(body)+forwardOverhead, forwardBurst
	switch frame := body[1:]; {
	case frameType == typeBulk:
		burst /= 2
	case len(frame) == dataOverhead || len(frame) > 1 && frame[1] == typeGreeting:
		burst *= 2
	}
	to := m.members[body[0]].Load()
	if to == nil || to == from || !m.config.Direct ||
		!from.forwarded.Take(now, pace.Cost(size, forwardRatePerMember), burst) || !m.forwarded.Take(now, pace.Cost(size, forwardRate), burst) {
		return dropNoForwarding
	}
	s := m.answerer
	s.dataType = frameType
	datagram, way := s.nest(to, kindForwarded, uint8(from.number.Load()), body[1:])
	if s.dataType = typeData; datagram == nil {
		return dropNoForwarding
	}
	s.datagrams, s.to = append(s.datagrams, datagram), append(s.to, way)
	return ""
}

// rankForwarders tells each member's paths who reaches it, by the sum of the two round trips.
func (m *Mesh) rankForwarders(now time.Duration) {
	if !m.forwardersStale {
		return
	}
	m.forwardersStale, m.news.Changed = false, true
	hops := slices.DeleteFunc(slices.Clone(m.peers), func(p *peer) bool { return !p.isHop() })
	for _, p := range m.peers {
		var ranked []uint32
		for _, hop := range hops {
			if far, reaches := hop.gossip.reaches[uint8(p.number.Load())]; reaches && hop != p {
				near, _ := hop.paths.HopAnswers()
				// Among equals each pair prefers another, which spreads the load.
				shuffle := hop.id[0] ^ p.id[0] ^ m.id[0]
				ranked = append(ranked, uint32((near+far)/(4*gossipUnit))<<16|uint32(shuffle)<<8|hop.number.Load())
			}
		}
		slices.Sort(ranked)
		var numbers []uint8
		for _, entry := range ranked {
			numbers = append(numbers, uint8(entry))
		}
		p.paths.SetForwarders(now, numbers)
	}
}

func (p *peer) isHop() bool {
	_, answers := p.paths.HopAnswers()
	return answers && p.isMember() && p.sendable() != nil
}
