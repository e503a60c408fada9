package secure

import (
	"bytes"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// Further frames for the control side are dropped until Poll has caught up. Those from
// anyone but members have a queue of their own.
const maxSignals = 1024

// One session may post one in each signalGap. Its burst holds the largest list of members.
const signalGap, signalBurst = 2 * time.Millisecond, maxSignals / 4 * signalGap

// signal is a frame that Open has left to Poll.
type signal struct {
	via     link.Endpoint
	arrival paths.Arrival
	// Without a session, the body is a greeting's plaintext, or else a frame that did not open.
	session  *session
	greeting bool
	kind     Kind
	body     []byte
}

// Datagram is one of the control side's, ready to send.
type Datagram struct {
	Data   []byte
	To     link.Endpoint
	Manner link.Manner
}

// News is what has happened since the last Poll.
type News struct {
	// Changed means that Presence has.
	Changed bool
	// Met holds the peers who have a first session, and Notes what peers have sent.
	Met   []roomkey.ID
	Notes []Note
	// Full means that a member has no place for us, and Copied that another PC had our keys first.
	Full, Copied bool
	// RelaysQuiet means that the relays may have lost track of this PC. It comes up to twenty times a second.
	RelaysQuiet bool
}

// Due signals that Poll has work.
func (m *Mesh) Due() <-chan struct{} { return m.due }

// wake asks for the timers to run within paths.BusyTick. The packet path calls it too.
func (m *Mesh) wake() {
	if !m.woken.Swap(true) && !m.ticking.Load() {
		wake.Up(m.due)
	}
}

func (m *Mesh) post(queue chan signal, s signal) (drop string) {
	if s.session != nil && !s.session.signals.Take(s.arrival.At, signalGap, signalBurst) {
		return dropBacklog
	}
	s.body = bytes.Clone(s.body)
	select {
	case queue <- s:
		wake.Up(m.due)
		return ""
	default:
		return dropBacklog
	}
}

// Poll takes the waiting frames and runs the timers. It returns what all calls
// since the last have to send, and how soon it is due again, or 0 if not until Due.
func (m *Mesh) Poll(now time.Duration) (datagrams []Datagram, news News, within time.Duration) {
	for _, queue := range []chan signal{m.signals, m.handshakes} {
		for range len(queue) {
			if drop := m.handle(now, <-queue); drop != "" {
				m.config.Dropped(drop)
			}
		}
	}
	if now >= m.tickAt {
		if m.tickAt = m.tick(now); m.tickAt != never {
			m.tickAt += now
		}
	}
	m.ticking.Store(false) // first, so that no wake goes unseen
	if m.woken.Swap(false) {
		m.tickAt = min(m.tickAt, now+paths.BusyTick)
	}
	m.ticking.Store(m.tickAt-now <= paths.BusyTick)
	dueAt := min(m.tickAt, m.driveRepairs(now))
	m.control.Flush()
	m.news.RelaysQuiet = m.local.TakeRelaysQuiet()
	datagrams, news = m.outbox, m.news
	if m.outbox, m.news = nil, (News{}); dueAt != never {
		within = dueAt - now
	}
	return datagrams, news, within
}

// sendAs queues a buffer of the control side's Sender in a special manner.
func (m *Mesh) sendAs(p *peer, way link.Endpoint, buffer []byte, manner link.Manner) {
	if datagram, to := m.control.wrap(p, way, buffer, ghost.Trimmed); datagram != nil {
		m.outbox = append(m.outbox, Datagram{Data: bytes.Clone(datagram), To: to, Manner: manner})
	}
}

// collect stands in for the transport of the control side's Sender.
func (m *Mesh) collect(datagrams [][]byte, to []link.Endpoint) int {
	for i, datagram := range datagrams {
		m.outbox = append(m.outbox, Datagram{Data: bytes.Clone(datagram), To: to[i]})
	}
	return len(datagrams)
}

func (m *Mesh) handle(now time.Duration, s signal) (drop string) {
	switch {
	case s.greeting:
		return m.handleGreeting(now, s.via, s.body)
	case s.session == nil:
		m.handleUnopened(now, s.via, s.body)
		return ""
	case m.session(s.session.localIndex) != s.session:
		return dropNoSession
	case !s.session.confirmed.Load() && m.confirm(now, s.session) == nil:
		return ""
	}
	p := s.session.peer.Load()
	switch m.noteSeat(p, s.via); s.kind {
	case kindPing:
		// Under the same keys, so that the answer confirms them.
		m.control.signalOn(p, s.session, s.via, kindPong, nil)
	case kindBye:
		m.forget(p)
		m.admit(now)
	case kindNote:
		m.news.Notes = append(m.news.Notes, Note{From: p.id, Body: s.body})
	case kindGossip:
		return m.handleGossip(now, p, s.body)
	default:
		if p.isMember() {
			return m.handleMembers(now, p, s)
		}
	}
	return ""
}

func (m *Mesh) handleUnopened(now time.Duration, from link.Endpoint, frame []byte) {
	switch {
	case frame[0] == olderVersion:
		m.handleOlder(now, from, frame)
	case frame[0] != version:
	case frame[1] == typeDoubt:
		m.seatOf(from).doubts = true
	default:
		m.noteForeign(now, from)
	}
}

// handleMembers takes what only a member may send.
func (m *Mesh) handleMembers(now time.Duration, p *peer, s signal) (drop string) {
	const costlyGap, costlyBurst = 25 * time.Millisecond, time.Second
	if (s.kind == kindRekey || s.kind == kindRival) && !p.costly.Take(now, costlyGap, costlyBurst) {
		return dropTooOften
	}
	switch s.kind {
	case kindPath, kindUncountedPath:
		if !p.paths.Handle(now, s.arrival, s.body) {
			return dropMalformed
		}
	case kindTrimTest:
		m.trimShown.Store(true)
		m.control.signal(p, kindTrimWorks, nil)
	case kindTrimWorks:
		if p.trimTests > 0 {
			m.trimShown.Store(true)
		}
	case kindRekey:
		if len(s.body) == 0 {
			return dropMalformed
		}
		return m.handleStep(now, &attempt{with: p.run, rekeying: p}, s.body[0], s.body[1:])
	case kindFull:
		m.news.Full = true
	case kindRival:
		return m.handleRival(now, p, s.body)
	case kindFirst:
		return m.refuseRivals(now, p, s.body)
	default:
	}
	return ""
}
