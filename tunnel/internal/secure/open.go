package secure

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// Message is what a member sent.
type Message struct {
	From netip.Addr
	Kind Kind
	// Buffer holds the body after Headroom bytes that may be overwritten. It
	// has no spare capacity.
	Buffer []byte
}

// FrameOffset is the least offset that Open takes.
const FrameOffset = Headroom - dataHeaderSize - 1

// No frame that needs no session is larger.
const maxGreetingSize = 256

// Open takes the frame at buffer[offset:], which needs a capacity of 2 kB. Through a relay, via has the sender's Seat.
// It decrypts in place, and returns the frame's Messages, in a slice that it will use again. Every other
// frame is forwarded, or left to Poll. One goroutine at a time may call it, and Flush after a batch.
func (m *Mesh) Open(now time.Duration, via link.Endpoint, buffer []byte, offset int) []Message {
	m.messages = m.messages[:0]
	if drop := m.open(now, via, buffer, offset); drop != "" {
		m.config.Dropped(drop)
	}
	return m.messages
}

// Flush sends what Open has to forward or answer.
func (m *Mesh) Flush() { m.answerer.Flush() }

func (m *Mesh) open(now time.Duration, via link.Endpoint, buffer []byte, offset int) (drop string) {
	switch frame := buffer[offset:]; {
	case len(frame) < dataOverhead:
		return dropMalformed
	case via.Kind == link.Direct && !paths.Usable(via.Addr):
		return dropUnknownPath
	case frame[0] == version && (frame[1] == typeData || frame[1] == typeBulk):
		return m.openData(now, via, buffer, offset)
	default:
		return m.openOther(via, frame)
	}
}

func (m *Mesh) openOther(via link.Endpoint, frame []byte) (drop string) {
	switch {
	case frame[0] != version:
		drop = dropVersion
	case len(frame) > maxGreetingSize:
		return dropMalformed
	case frame[1] == typeGreeting:
		if plaintext, ok := m.openGreeting(frame); ok {
			return m.post(m.handshakes, signal{via: via, greeting: true, body: plaintext})
		}
		drop = dropNotAuthentic
	case frame[1] != typeDoubt:
		return dropMalformed
	}
	// What someone on the relay sends in vain still says why we do not meet.
	if via.IsRelay() && len(frame) <= maxGreetingSize && len(m.handshakes) < maxSignals/2 {
		m.post(m.handshakes, signal{via: via, body: frame})
	}
	return drop
}

func (m *Mesh) openData(now time.Duration, via link.Endpoint, buffer []byte, offset int) (drop string) {
	header, sealed := buffer[offset:offset+dataHeaderSize], buffer[offset+dataHeaderSize:]
	s := m.session(le.Uint32(header[2:]))
	if s == nil {
		return dropNoSession
	}
	counter := le.Uint32(header[6:])
	plaintext, err := s.open.Open(sealed[:0], m.openNonce.of(counter), sealed, header)
	if err != nil {
		return dropNotAuthentic
	}
	p, path := s.peer.Load(), via.WithSeat(0)
	if via.IsRelay() && !m.isMarked(via) {
		via = path // nothing authenticates a seat
	}
	kind, start, size := Kind(plaintext[0]), offset+dataHeaderSize+1, len(plaintext)-1
	twice := kind < kindHead && kind&flagTwice != 0
	if twice {
		kind &^= flagTwice
	}
	switch fresh := s.window.ValidateCounter(uint64(counter), rejectAfterMessages); {
	case !fresh && twice && p != nil:
		if kind.isCounted() {
			p.paths.Arrived(now, path, false)
		}
		return ""
	case !fresh:
		return dropReplayed
	}
	control := signal{via: via, session: s, kind: kind, arrival: paths.Arrival{From: path, At: now}}
	isSignal := kind >= kindPing
	if isSignal {
		control.body = buffer[start : start+size]
	}
	if p == nil || !p.isMember() {
		return m.postOutsiders(control, isSignal)
	}
	p.hear(now, via)
	if kind.isCounted() {
		// What a member forwards is mostly pings, which must not keep the hop busy in their turn.
		control.arrival = p.paths.Arrived(now, path, kind <= kindTail && kind != KindGames)
	}
	// The first frame under a session confirms it.
	if isSignal || !s.confirmed.Load() {
		if drop = m.post(m.signals, control); isSignal {
			return drop
		}
	}
	if kind > kindTail {
		return m.openNested(now, p, via, header[1], kind, buffer[:start+size], start)
	}
	return m.openBody(now, p, s, counter, kind, header[1] == typeBulk, buffer[:start+size], start)
}

func (p *peer) hear(now time.Duration, via link.Endpoint) {
	if p.heard.Store(int64(now)); via.IsRelay() && via.Seat != 0 && p.seats[via.Relay].Load() != uint32(via.Seat) {
		p.seats[via.Relay].Store(uint32(via.Seat))
	}
}

// postOutsiders keeps those who are no members out of the members' queue.
func (m *Mesh) postOutsiders(control signal, isSignal bool) (drop string) {
	if !isSignal && control.session.confirmed.Load() {
		return dropNotMember
	}
	return m.post(m.handshakes, control)
}

func (m *Mesh) openNested(now time.Duration, hop *peer, via link.Endpoint, frameType byte, kind Kind, buffer []byte, start int) (drop string) {
	switch {
	case via.Kind == link.Member || len(buffer) <= start+1 || buffer[start] == 0:
		return dropMalformed
	case kind == kindForward:
		return m.forward(now, hop, frameType, buffer[start:])
	default:
		return m.open(now, link.ThroughMember(uint8(hop.number.Load())).WithSeat(buffer[start]), buffer, start+1)
	}
}

// openBody takes the one at buffer[start:].
func (m *Mesh) openBody(now time.Duration, p *peer, s *session, counter uint32, kind Kind, bulk bool, buffer []byte, start int) (drop string) {
	size := len(buffer) - start
	switch kind {
	case kindRun, kindRepair:
		return m.openRun(p, s, counter, buffer, start)
	case kindAck:
		return m.answerer.acknowledged(now, p, buffer[start:])
	case kindHead, kindTail:
		if p.halves == nil {
			p.halves = new(halves)
		}
		if kind, size, drop = p.halves.join(s, counter, kind, buffer[start:]); size == 0 {
			return drop
		}
	default:
	}
	return m.deliver(p, kind, !bulk, buffer[start-Headroom:start+size])
}

func (m *Mesh) deliver(p *peer, kind Kind, counted bool, buffer []byte) (drop string) {
	if len(buffer) > Headroom+MaxBody || kind >= kindHead {
		return dropMalformed
	}
	from := p.address()
	if !subnet.IsMember(from) { // the list has changed meanwhile
		return dropNotMember
	}
	if counted && kind.isGames() {
		p.paths.CountDelivered()
	}
	m.messages = append(m.messages, Message{From: from, Kind: kind, Buffer: slices.Clip(buffer)})
	return ""
}
