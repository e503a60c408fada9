package relayclient

import (
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// This file moves a membership between UDP and TLS.

const (
	// With this many requests unanswered in a row, a stream is dialled.
	triesBeforeDial = 4
	// After the time of this many it replaces UDP. In between, UDP is asked every
	// confirmInterval, so that it takes 14 losses in a row to call a line blocked.
	triesBeforeRescue = 6

	// UDP is probed once a second, and must score this much to be used again.
	// An answer is worth 1, and a loss costs lossPenalty.
	firstProof  = 3
	lossPenalty = 2
	// Each time that UDP fails within relapseWindow of a return, it must prove
	// itself for three times as long, up to maxProof.
	relapseWindow = 2 * time.Minute
	maxProof      = 300
	// A move to UDP is given up after this many Joins.
	maxMoveJoins = 3
	// The stream that a move has left stays open for what is still on its way.
	drainTime = time.Second
)

// rescue is a stream that is dialled when the link in use has gone quiet.
type rescue struct {
	link *remote // nil unless it is under way
	// tried allows one for each silence. If that goes on, a search follows.
	tried bool
}

// homing is a move that loses nothing: back from TLS to UDP, or to a stream that has won a contest.
type homing struct {
	// other is the link that is not in use, or nil.
	other    *remote
	probedAt time.Time
	awaited  bool
	score    int
	needed   int

	// move is the Join over other, and retryAt is zero unless it is under way.
	move    joinState
	retryAt time.Time

	returnedAt time.Time
	left       *stream // until drainTime after returnedAt
}

func (h *homing) moving() bool { return !h.retryAt.IsZero() }

func (h *homing) distrust() {
	h.score, h.needed, h.retryAt = 0, min(3*h.needed, maxProof), time.Time{}
}

// streams lists the connections that should be open.
func (m *machine) streams() (streams []*stream) {
	switch m.phase {
	case stopped:
		return nil
	case searching:
		return m.finder.streams()
	default:
	}
	if m.relay.stream != nil {
		streams = append(streams, m.relay.stream)
	}
	if m.rescue.link != nil {
		streams = append(streams, m.rescue.link.stream)
	}
	if other := m.homing.other; other != nil && other.stream != nil {
		streams = append(streams, other.stream)
	}
	if m.homing.left != nil {
		streams = append(streams, m.homing.left)
	}
	return streams
}

// use makes link the way to the relay.
func (m *machine) use(now time.Time, link *remote) {
	h := &m.homing
	if wasTLS := m.relay != nil && m.relay.stream != nil; link.stream != nil && !wasTLS {
		if now.Sub(h.returnedAt) < relapseWindow {
			h.distrust()
		} else {
			h.needed = firstProof
		}
	}
	*h = homing{needed: h.needed, returnedAt: h.returnedAt}
	m.endContest()
	h.other = m.wayBack(link)
	m.relay, m.changed = link, true
	m.endSilence()
	m.noteRelay()
}

// wayBack returns the UDP that a stream stands in for, if that may be tried.
func (m *machine) wayBack(link *remote) *remote {
	if link.stream == nil || m.config.Relay.OnlyTLS || !link.addr.IsValid() {
		return nil
	}
	return &remote{conn: link.conn, random: link.random, addr: link.addr, source: link.source}
}

// tendLinks runs with each request to the relay, so it needs no timers of its own.
func (m *machine) tendLinks(now time.Time) {
	m.beginSilence(now)
	if m.homing.left != nil && now.Sub(m.homing.returnedAt) >= drainTime {
		m.homing.left = nil
	}
	if m.phase == joined {
		m.probeUDP(now)
		m.mayChallenge(now)
		m.tendSecond(now)
	}
	if link := m.rescue.link; link != nil && link.isQUIC() && !link.extended {
		link.sendHello(now) // the first may have been lost
	}
	if access := &m.finder.tls; !m.rescue.tried && m.silentFor(now, triesBeforeDial) && access.mayDial(m.relay.addr.Addr()) {
		if m.relay.isQUIC() {
			if access.quicLapses++; now.Sub(m.relay.stream.openedAt) >= relapseWindow {
				access.quicLapses = 1
			}
		}
		m.rescue = rescue{link: access.over(m.relay), tried: true}
	}
}

// rescued joins over the new stream, once that has answered and the silence is
// too long to be bad luck. A stream loses nothing, so a quiet one is replaced at once.
func (m *machine) rescued(now time.Time) bool {
	link := m.rescue.link
	if link == nil || !link.extended || (m.relay.stream == nil && !m.silentFor(now, triesBeforeRescue)) {
		return false
	}
	m.use(now, link)
	m.beginJoin(now, now)
	return true
}

func (m *machine) streamOpened(now time.Time, s *stream, link string, send func([]byte) bool) {
	s.link, s.openedAt, s.send = link, now, send
	switch {
	case m.phase == searching:
		m.finder.streamOpened(now, s)
	case m.rescue.link != nil && m.rescue.link.stream == s:
		m.rescue.link.sendHello(now)
	case m.isChallenger(s):
		m.beginContest(now)
	}
}

func (m *machine) streamEnded(now time.Time, s *stream, err error) {
	s.send = nil
	switch {
	case !slices.Contains(m.streams(), s):
	case m.phase == searching:
		m.finder.streamEnded(now, s, err)
	case s == m.relay.stream:
		if m.setback(m.brokenStreamError()) {
			m.search(now)
		}
	case s == m.homing.left:
		m.homing.left = nil
	case m.isChallenger(s):
		m.endContest()
	default:
		m.rescue.link = nil
	}
}

func (m *machine) handleStream(now time.Time, s *stream, datagram []byte) {
	m.catchUp(now)
	t, payload, err := ghost.Split(datagram)
	switch {
	case err != nil || m.phase == stopped:
	case m.foreignStream(now, s, t, payload):
	case m.phase == searching:
		if link := m.finder.handleStream(now, s, t, payload); link != nil {
			m.found(now, link)
		}
	case s == m.relay.stream:
		m.handleRelay(now, t, datagram, payload)
	case m.isChallenger(s):
		m.handleOther(now, t, datagram, payload)
	case m.rescue.link != nil && s == m.rescue.link.stream && t == ghost.TypeExtInfo:
		if m.rescue.link.takeInfo(now, payload) && m.rescue.link.id != m.relay.id {
			m.rescue.link = nil
		}
		m.rescued(now)
	}
}

// foreignStream is foreign for a stream, which a search then gives up.
func (m *machine) foreignStream(now time.Time, s *stream, t ghost.Type, payload []byte) bool {
	c := m.finder.dialer(s)
	if m.phase != searching || c == nil {
		return m.foreign(now, nil, t, payload)
	}
	if !m.foreign(now, c.dial.link, t, payload) {
		return false
	}
	c.foreignKey = c.dial.link.foreignKey
	m.finder.streamEnded(now, s, errOtherRelay)
	return true
}

func (m *machine) isChallenger(s *stream) bool {
	return m.homing.other != nil && m.homing.other.stream == s
}

func (m *machine) probeUDP(now time.Time) {
	h := &m.homing
	if h.other == nil || h.other.stream != nil || h.moving() || now.Sub(h.probedAt) < keepaliveInterval {
		return
	}
	if h.awaited {
		h.score = max(h.score-lossPenalty, 0)
	}
	h.probedAt, h.awaited = now, true
	h.other.sendHello(now)
}

// handleOther takes what comes by the link that is not in use.
func (m *machine) handleOther(now time.Time, t ghost.Type, datagram, payload []byte) {
	h := &m.homing
	switch {
	case m.phase != joined || h.other == nil:
	case t == ghost.TypeExtInfo && !h.moving():
		if !h.other.takeInfo(now, payload) || h.other.id != m.relay.id || h.other.stream != nil {
			return
		}
		h.awaited = false
		if h.score++; h.score >= h.needed && h.other.score(keptOutcomes).Rate() <= m.relay.score(keptOutcomes).Rate()+returnMargin {
			m.beginMove(now)
		}
	case t == ghost.TypeExtJoinReply && h.moving():
		if reply, ok := h.other.readVerdict(h.move.nonce, datagram); ok && (reply.session != nil || !h.other.hasKey()) {
			m.handleMoveVerdict(now, reply)
		}
	}
}

func (m *machine) beginMove(now time.Time) {
	m.homing.move = joinState{nonce: m.random.Uint64()}
	m.sendMove(now)
}

// sendMove joins over the other link while the game goes on over this one.
func (m *machine) sendMove(now time.Time) {
	h := &m.homing
	if h.move.sent == maxMoveJoins {
		m.abandonMove(now)
		return
	}
	h.move.sent++
	h.move.sentAt, h.retryAt = now, now.Add(h.other.patience())
	m.sendExtJoin(now, h.other, m.extJoin(h.other, h.move.nonce))
}

// abandonMove asks where we stand, since the relay may have moved us unheard.
func (m *machine) abandonMove(now time.Time) {
	m.homing.distrust()
	m.endContest()
	m.keepAlive(now)
}

func (m *machine) handleMoveVerdict(now time.Time, reply verdict) {
	if reply.Verdict != ghost.Accepted || reply.SessionID != m.sessionID {
		m.abandonMove(now)
		return
	}
	left := m.relay
	m.join, left.session, left.knock = m.homing.move, nil, nil
	m.adopt(m.homing.other, reply)
	m.use(now, m.homing.other)
	if left.stream != nil {
		m.homing.returnedAt, m.homing.left = now, left.stream
	} else {
		m.homing.other = left // with its losses, which it must live down
	}
	m.answered(now)
	m.query(now) // a change in the room may have been announced on either link
}
