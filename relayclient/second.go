package relayclient

import (
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// This holds a NAT's mapping, and costs a metered line 200 kB in an hour.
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
	if err != nil || s.link == nil || !udp.SameEndpoint(from, s.link.addr) {
		return
	}
	observed, joined := s.link.info.Observed, s.joined
	switch t {
	case ghost.TypeExtInfo:
		if !s.link.takeInfo(now, payload) || s.link.id != m.relay.id {
			return
		}
		// A relay that does not know of second lines would move the member.
		if s.joined = s.link.info.SessionID == m.sessionID; !s.joined && s.link.info.TakesSecondLines {
			join := m.extJoin(s.link, s.link.info.Nonce)
			join.SecondLine = true
			s.link.send(join.Encode(m.key, m.roomKey))
		}
	case ghost.TypeExtJoinReply:
		if reply, err := ghost.DecodeExtJoinReply(payload); err == nil && reply.Nonce == s.link.info.Nonce {
			s.joined = reply.Verdict == ghost.Accepted
		}
	default:
	}
	m.changed = m.changed || s.joined != joined || s.link.info.Observed != observed
}
