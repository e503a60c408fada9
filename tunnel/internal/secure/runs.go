package secure

import (
	"time"

	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// A packet's counter is its run's, less back.
//
//	run             | up to 16 × (back 2 | kind 1 | size 2 | body) |
//	acknowledgement | the run's counter 4 | each back 2 |
const (
	entryHeaderSize = 5
	ackHeaderSize   = 4
	maxRun          = 16
)

// room is the largest body that both of a way's paths carry whole.
func (m *Mesh) room(way *paths.Way) int {
	if way.Second == nil {
		return m.whole(way.First)
	}
	return min(m.whole(way.First), m.whole(way.Second))
}

// sendRuns sends packets in order, with the newest in the fullest frame, which is of the given kind. The caller holds the keeper's lock.
func (s *Sender) sendRuns(now time.Duration, p *peer, way *paths.Way, kind Kind, packets []*kept) {
	if len(packets) == 0 {
		return
	}
	first := len(packets)
	for room := s.mesh.room(way); first > max(len(packets)-maxRun, 0); first-- {
		if room -= entryHeaderSize + len(packets[first-1].body); room < 0 {
			break
		}
	}
	if first == len(packets) { // the path has shrunk since it was kept
		first--
		packets[first].requests, packets = paths.MaxRetries, packets[:first]
	}
	older := *way
	if kind == kindRun {
		older.Second = nil // if they are missed there, they are asked for
	}
	if s.sendRuns(now, p, &older, kindRepair, packets[:first]); first == len(packets) {
		return
	}
	k := &p.keeper
	counter, run := k.session.next(1), s.run[:0]
	for _, packet := range packets[first:] {
		run = le.AppendUint16(append(le.AppendUint16(run, uint16(counter-packet.counter)), byte(packet.kind)), uint16(len(packet.body)))
		run, packet.frame = append(run, packet.body...), counter
	}
	k.sentAt = now
	p.paths.Sending(paths.Game, len(run))
	s.queueWhole(p, k.session, way, counter, kind, run)
}

// openRun acknowledges the run at buffer[start:], and lays its new packets out from the start of the buffer.
func (m *Mesh) openRun(p *peer, s *session, counter uint32, buffer []byte, start int) (drop string) {
	if len(buffer)-start > len(m.run) {
		return dropMalformed
	}
	run, ack := append(m.run[:0], buffer[start:]...), le.AppendUint32(m.ack[:0], counter)
	for free := buffer[:cap(buffer)]; len(run) > 0; {
		if len(run) < entryHeaderSize || len(ack) == len(m.ack) {
			return dropMalformed
		}
		back, kind, size := uint32(le.Uint16(run)), Kind(run[2]), int(le.Uint16(run[3:]))
		if back == 0 || back > counter || size > min(len(run)-entryHeaderSize, len(free)-Headroom) {
			return dropMalformed
		}
		if s.window.ValidateCounter(uint64(counter-back), rejectAfterMessages) {
			copy(free[Headroom:], run[entryHeaderSize:][:size])
			if drop = m.deliver(p, kind, true, free[:Headroom+size]); drop != "" {
				return drop
			}
			free = free[Headroom+size:]
		}
		ack, run = append(ack, run[:2]...), run[entryHeaderSize+size:]
	}
	if session := p.sendable(); session != nil {
		m.answerer.pushCounted(p, p.paths.Primary(), m.answerer.seal(session, session.next(1), []byte{byte(kindAck)}, ack), m.form())
	}
	return ""
}
