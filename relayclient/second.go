package relayclient

import (
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// This holds a NAT's mapping, and costs a metered line 250 kB in an hour.
const secondInterval = 5 * time.Second

// secondLine is the membership's other route to the relay.
type secondLine struct {
	conn    Conn
	link    *remote // nil until the relay is known
	askedAt time.Time
	joined  bool
}

// SetSecondLine gives a private room's member a route by another way out of this PC too, or none for nil.
func (c *Client) SetSecondLine(conn Conn) {
	c.step(func(now time.Time) { c.machine.setSecond(now, conn) })
}

// HandleSecond is Handle for what that Conn has received.
func (c *Client) HandleSecond(from netip.AddrPort, datagram []byte) {
	c.step(func(now time.Time) { c.machine.handleSecond(now, from, datagram) })
}

func (m *machine) setSecond(now time.Time, conn Conn) {
	if m.second.conn != conn {
		m.second, m.changed = secondLine{conn: conn}, true
		m.tendSecond(now)
	}
}

// tendSecond runs with each keepalive.
func (m *machine) tendSecond(now time.Time) {
	s := &m.second
	if s.conn == nil || m.phase != joined || !m.relay.extended || m.config.Relay.OnlyTLS {
		return
	}
	if s.link == nil || s.link.addr != m.relay.addr {
		*s, m.changed = secondLine{conn: s.conn, link: &remote{conn: s.conn, random: m.random, addr: m.relay.addr}}, true
	}
	if now.Sub(s.askedAt) >= secondInterval {
		s.askedAt = now
		s.link.sendHello(now)
	}
}

func (m *machine) handleSecond(now time.Time, from netip.AddrPort, datagram []byte) {
	s := &m.second
	t, payload, err := ghost.Split(datagram)
	if err != nil || s.link == nil || !udp.SameEndpoint(from, s.link.addr) || m.foreign(now, nil, t, payload) {
		return
	}
	observed, joined := s.link.info.Observed, s.joined
	switch t {
	case ghost.TypeExtInfo:
		m.handleSecondInfo(now, datagram, payload)
	case ghost.TypeExtJoinReply:
		m.handleSecondVerdict(now, datagram)
	default:
	}
	m.changed = m.changed || s.joined != joined || s.link.info.Observed != observed
}

func (m *machine) handleSecondInfo(now time.Time, datagram, payload []byte) {
	s := &m.second
	if _, _, genuine := s.link.session.Open(datagram); s.link.session != nil && !genuine {
		m.hint(now, s.link, payload)
		return
	}
	if !s.link.takeInfo(now, payload) || s.link.id != m.relay.id {
		return
	}
	// A relay that does not know of second lines would move the member.
	if s.joined = s.link.believed() && s.link.info.SessionID == m.sessionID; !s.joined && s.link.info.TakesSecondLines {
		m.sendExtJoin(now, s.link, m.extJoin(s.link, s.link.info.Nonce))
	}
}

func (m *machine) handleSecondVerdict(now time.Time, datagram []byte) {
	s := &m.second
	var v verdict
	var ok bool
	if s.link.hasKey() {
		v, ok = m.renewal(now, s.link, datagram)
	} else {
		v, ok = s.link.readVerdict(s.link.info.Nonce, datagram)
	}
	if !ok {
		return
	}
	if s.joined = v.Verdict == ghost.Accepted; s.joined {
		m.adopt(s.link, v)
	} else {
		s.link.session = nil
	}
}
