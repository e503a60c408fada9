package relayclient

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// This file notices that the relay is out of reach.

// lostAt is when the relay's silence has lasted too long.
func (m *machine) lostAt() time.Time {
	switch {
	case m.phase == joining && m.join.sent == 0:
		return m.wakeAt.Add(joinTimeout) // it has not been asked yet
	case !m.persistent:
		return m.heard.Add(joinTimeout)
	default:
		return m.heard.Add(lostAfter)
	}
}

func (m *machine) lose(now time.Time) {
	if m.setback(m.silenceError()) {
		m.search(now)
	}
}

// catchUp ends a membership that lapsed while the program stood still, before
// a datagram that waited all that time can pass for a sign of life.
func (m *machine) catchUp(now time.Time) {
	if m.connected && !now.Before(m.lostAt()) {
		m.lose(now)
	}
}

// woke follows a sleep of the whole machine, which our clock does not count.
func (m *machine) woke(now time.Time) {
	if m.connected {
		m.lose(now)
	} else if m.phase == searching && m.persistent {
		m.outageStart = now
		m.search(now)
	}
}

func (m *machine) networkChanged(now time.Time) {
	switch {
	case m.phase == searching && m.nudges.grant(now, retryInterval):
		m.finder.retryNow(now)
	case m.phase == joined && now.Sub(m.keepaliveAt) >= refreshInterval && m.nudges.grant(now, refreshInterval) && !m.rescued(now):
		m.keepAlive(now)
	}
}

// beginSilence notes a request that Ghostlan's relay owes an answer to.
func (m *machine) beginSilence(now time.Time) {
	if m.askedAt.IsZero() {
		m.askedAt = now
	}
}

func (m *machine) endSilence() { m.askedAt, m.rescue = time.Time{}, rescue{} }

func (m *machine) silentFor(now time.Time, tries int) bool {
	return !m.askedAt.IsZero() && now.Sub(m.askedAt) >= m.relay.patience()+time.Duration(tries-1)*retryInterval
}

// handleShutdown starts the outage now, and not after lostAfter.
func (m *machine) handleShutdown(now time.Time, payload []byte) {
	if notice, err := ghost.DecodeExtShutdown(payload); err == nil && notice.Nonce == m.join.nonce && m.setback(m.shutdownError(notice.RoomClosed)) {
		m.search(now)
	}
}
