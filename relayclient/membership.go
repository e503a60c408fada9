package relayclient

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// This file is the membership as Ghostlan's relay conducts it, and the steps
// that plain.go shares.

// joinState is one attempt to join at one address.
type joinState struct {
	nonce  uint64
	sent   int
	sentAt time.Time
	// roster is a member list that came ahead of the verdict.
	roster    []ghost.Member
	hasRoster bool
}

// beginJoin starts an attempt whose first Join leaves at the given time.
func (m *machine) beginJoin(now, at time.Time) {
	m.phase, m.join, m.wakeAt = joining, joinState{nonce: m.random.Uint64()}, at
	m.plain.answersWithoutHello, m.relay.session = 0, nil
	m.homing.retryAt = time.Time{}
	m.endContest()
	m.interrupt(now, "joining at "+m.relay.String())
	if !at.After(now) {
		m.sendJoin(now)
	}
}

// retryJoin reports err and, unless that ends a first join, tries again later.
func (m *machine) retryJoin(now time.Time, err error) {
	if m.setback(err) {
		m.beginJoin(now, now.Add(backoff(now.Sub(m.outageStart))))
	}
}

func (m *machine) joinPayload() ghost.Join {
	return ghost.Join{Version: ghost.Version, Room: m.room, Name: m.config.Name, Address: m.addresses.current}
}

func (m *machine) sendJoin(now time.Time) {
	if !m.relay.extended && !m.plain.sure {
		m.leave()
		m.plain.sure, m.wakeAt = true, now.Add(leaveHeadStart)
		return
	}
	if m.join.sent == 0 {
		m.heard = now
	}
	if m.relay.extended {
		m.tendLinks(now)
		m.sendExtJoin(now, m.relay, m.extJoin(m.relay, m.join.nonce))
		if m.join.sent > 0 {
			m.relay.sendHello(now) // in case it is the cookie that has gone stale
		}
	} else {
		m.sendPlainJoin(now)
	}
	m.join.sent++
	m.join.sentAt, m.wakeAt = now, now.Add(m.relay.patience())
}

func (m *machine) extJoin(link *remote, nonce uint64) ghost.ExtJoin {
	return ghost.ExtJoin{
		Nonce: nonce, Cookie: link.cookie, FormerID: m.memory.SessionID, Join: m.joinPayload(),
		MayCreate: m.config.KnowsSecret || m.persistent, Unsure: m.roomKey != nil && !m.config.KnowsSecret, Token: m.config.Relay.Token,
		Movable: m.config.Movable, SecondLine: link == m.second.link,
	}
}

func (m *machine) handleVerdict(now time.Time, datagram []byte) {
	if m.phase != joining {
		return
	}
	switch v, ok := m.relay.readVerdict(m.join.nonce, datagram); {
	case !ok:
	case v.Verdict == ghost.RefusedStaleCookie:
		m.relay.sendHello(now)
		m.wakeAt = earliest(m.wakeAt, now.Add(retryInterval))
	default:
		m.takeVerdict(now, v)
	}
}

func (m *machine) takeVerdict(now time.Time, reply verdict) {
	if m.endSilence(); reply.session != nil {
		m.relay.cookie = reply.info.Cookie
	}
	switch {
	case reply.Verdict == ghost.Accepted && reply.SessionID != 0 && m.isOurRoom(reply.Room):
		m.privateTwin = reply.PrivateTwin
		if m.admitted(now, reply.SessionID, reply.Room); reply.session != nil {
			m.adopt(m.relay, reply)
			m.noteRelay()
			m.takeRoster(now, reply.roster)
			m.query(now) // this shows the relay that we have the session
		} else if m.join.hasRoster {
			m.takeRoster(now, m.join.roster)
		}
	case reply.Verdict == ghost.RefusedAddressTaken && m.addresses.pickAnother():
		m.beginJoin(now, now)
	default:
		m.addresses.reset()
		m.relay.session = nil
		m.relay.sendHello(now) // the next try needs a fresh cookie
		m.retryJoin(now, m.verdictError(reply.ExtJoinReply))
	}
}

func (m *machine) isOurRoom(code string) bool {
	return ghost.ValidRoom(code) && (m.room == "" || m.room == code)
}

// admitted follows the relay's yes. A member list is due next.
func (m *machine) admitted(now time.Time, sessionID uint32, room string) {
	m.phase, m.sessionID, m.room = verifying, sessionID, room
	m.heard, m.keepaliveAt, m.wakeAt = now, now, now.Add(m.relay.patience())
}

// establish follows proof that our address is ours.
func (m *machine) establish() {
	if !m.connected || m.memory.SessionID != m.sessionID || m.memory.Address != m.addresses.current {
		m.changed = true
	}
	m.phase, m.connected, m.persistent, m.activity, m.problem = joined, true, true, "", nil
	m.memory.SessionID, m.memory.Address = m.sessionID, m.addresses.current
	m.wakeAt = m.keepaliveAt.Add(keepaliveInterval)
	m.addresses.settle()
	m.plain.settle()
}

func (m *machine) keepAlive(now time.Time) {
	m.keepaliveAt, m.wakeAt = now, now.Add(m.relay.patience())
	if m.relay.extended {
		if !m.askedAt.IsZero() {
			m.wakeAt = now.Add(retryInterval) // an answer is overdue already
		}
		m.tendLinks(now)
		m.relay.sendHello(now)
		if m.phase == joined && m.relay.stream == nil && m.rescue.link != nil {
			m.wakeAt = now.Add(confirmInterval) // on a line that is only lossy, TCP would do worse
			return
		}
	} else {
		m.keepAlivePlain(now)
	}
	if !m.relay.extended || m.phase != joined || now.Sub(m.queriedAt) >= rosterInterval || m.rosterInDoubt {
		m.query(now)
	}
}

func (m *machine) query(now time.Time) {
	m.queriedAt, m.rosterInDoubt = now, true
	m.relay.send(ghost.Empty(ghost.TypeSessionQuery))
}

// answered notes a sign of membership, after which no retry is needed.
func (m *machine) answered(now time.Time) {
	m.heard = now
	m.endSilence()
	if m.phase == joined {
		m.wakeAt = m.keepaliveAt.Add(keepaliveInterval)
	}
	if m.phase == joined && m.suspects(now, 1) {
		m.wakeAt = latest(now, m.keepaliveAt.Add(retryInterval)) // to know sooner
	}
}

func (m *machine) handleInfo(now time.Time, payload []byte) {
	wasExtended, observed, wasDraining := m.relay.extended, m.relay.info.Observed, m.relay.info.Draining
	if !m.relay.takeInfo(now, payload) {
		return
	}
	m.noteRelay()
	info := m.relay.info
	moved := observed != info.Observed
	m.changed = m.changed || info.Draining != wasDraining
	switch {
	case !wasExtended || m.phase != joining && !m.relay.believed():
		// Loss had made Ghostlan's relay look like a plain one, or it has been given a key.
		m.beginJoin(now, now)
	case m.phase == joining && moved && m.join.sent > 0:
		m.sendJoin(now) // its cookie was for where we no longer are
	case m.phase == joining:
	case !moved && info.SessionID != m.sessionID && (m.homing.moving() || !m.relay.askedAt.After(m.join.sentAt)):
		// It speaks of the time before our Join, or of the link that we are leaving.
	case moved || info.SessionID != m.sessionID:
		// The relay has restarted or expired us, or our NAT has moved us.
		m.beginJoin(now, now)
	case m.phase == joined:
		m.privateTwin = info.PrivateTwin
		m.answered(now)
	}
}

func (m *machine) handleSessions(now time.Time, payload []byte) {
	list, err := ghost.DecodeSessionReply(payload)
	switch {
	case err != nil:
	case !m.relay.extended:
		m.handlePlainSessions(now, list)
	case m.phase == joining:
		m.join.roster, m.join.hasRoster = list, m.join.sent > 0
	default:
		m.takeRoster(now, list)
	}
}

// takeRoster completes a join. Later on a list is no sign of life, since it may
// come unasked to one who cannot be heard.
func (m *machine) takeRoster(now time.Time, list []ghost.Member) {
	if m.phase == verifying {
		m.answered(now)
		m.establish()
	}
	m.rosterInDoubt = false
	m.updateRoster(list)
}

func (m *machine) updateRoster(list []ghost.Member) {
	if m.roster.update(list, m.sessionID, m.addresses.current) {
		m.changed = true
	}
}
