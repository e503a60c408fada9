package relayclient

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/wss"
	"github.com/ghostlan/ghostlan/internal/relay"
)

var ourPin = wss.Pin{7}

// secureRelay is our relay with a TLS listener beside it.
type secureRelay struct {
	*relay.Relay

	pin wss.Pin
	// quic is unset for a released relay. With quicMute, QUIC passes nothing after its handshake.
	quic, quicMute bool
	quicLoss       float64
}

// oursWithTLS has a self-signed certificate.
func oursWithTLS(port uint16, pin wss.Pin) relayKind {
	return func(s *sim, at netip.AddrPort) {
		ours(ourID)(s, at)
		s.ours.AnnounceTLS(port, pin)
		s.listeners[netip.AddrPortFrom(at.Addr(), port)] = &secureRelay{Relay: s.ours, pin: pin}
	}
}

// stopRelay resets the relay's streams, as its kernel would.
func (s *sim) stopRelay() {
	delete(s.hosts, relayAt)
	clear(s.listeners)
	for _, p := range s.players {
		for _, conn := range p.conns {
			s.after(s.delay+time.Millisecond, func() { conn.end(io.EOF) })
		}
	}
}

// simConn is a stream. Over TLS it loses nothing and keeps its order, until its path is gone.
type simConn struct {
	player       *player
	stream       *stream
	link         string
	from         netip.AddrPort
	ended        bool
	stalledUntil time.Time
}

func (p *player) syncStreams() {
	wanted := p.streams()
	p.conns = slices.DeleteFunc(p.conns, func(c *simConn) bool {
		c.ended = c.ended || !slices.Contains(wanted, c.stream)
		return c.ended
	})
	for _, s := range wanted {
		if !slices.ContainsFunc(p.conns, func(c *simConn) bool { return c.stream == s }) {
			conn := &simConn{player: p, stream: s, from: p.endpoint, link: LinkTLS}
			p.conns, p.dials = append(p.conns, conn), p.dials+1
			conn.dial()
		}
	}
}

func (c *simConn) end(err error) {
	if !c.ended && !c.player.dead {
		c.ended = true
		c.player.streamEnded(c.player.sim.now, c.stream, err)
	}
}

func (c *simConn) works() bool {
	return (c.link == LinkQUIC || c.from == c.player.endpoint && !c.player.sim.tcpBlocked) && !c.player.dead
}

func (c *simConn) dial() {
	s, target := c.player.sim, c.stream.target
	roundTrip, server := 2*s.delay, s.listeners[target.Addr]
	if ways := c.stream.ways; server != nil && server.quic && server.quicLoss < 1 && slices.Contains(ways, byQUIC) && (ways[0] == byQUIC || s.tcpBlocked) {
		c.link = LinkQUIC
	}
	switch {
	case !c.works():
		s.after(2*time.Second, func() { c.end(os.ErrDeadlineExceeded) })
	case server == nil:
		s.after(roundTrip, func() { c.end(errors.New("connection refused")) })
	case target.Pin != wss.Pin{} && target.Pin != server.pin:
		s.after(2*roundTrip, func() { c.end(wss.ErrWrongPin) })
	case target.Pin != server.pin && target.Announced != server.pin:
		s.after(2*roundTrip, func() { c.end(wss.ErrUntrusted) })
	default:
		s.after(3*roundTrip, func() { c.open(server) })
	}
}

func (c *simConn) open(server *secureRelay) {
	p, s := c.player, c.player.sim
	carry := func(datagram []byte, deliver func([]byte)) bool {
		datagram = slices.Clone(datagram)
		if c.link == LinkQUIC && (server.quicMute || s.random.Float64() < server.quicLoss) {
			return !c.ended
		}
		if c.works() && !c.ended && s.listeners[c.stream.target.Addr] == server {
			if s.loss > 0 && s.random.Float64() < s.loss {
				c.stalledUntil = latest(c.stalledUntil, s.now).Add(100*time.Millisecond + 2*s.delay)
			}
			s.after(max(c.stalledUntil.Sub(s.now), 0)+s.delay, func() { deliver(datagram) })
		}
		return true
	}
	attached := server.Attach(c.from, func(datagram []byte) bool {
		return carry(datagram, func(datagram []byte) {
			if !c.ended && !p.tookGame(datagram) {
				p.handleStream(s.now, c.stream, datagram)
			}
		})
	})
	if !c.ended {
		p.streamOpened(s.now, c.stream, c.link, func(datagram []byte) bool {
			return carry(datagram, func(datagram []byte) {
				server.Expire(s.now)
				attached.Handle(s.now, datagram)
			})
		})
	}
}
