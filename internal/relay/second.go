package relay

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// A member with two ways to the internet may have a route by each. The second carries only
// Game datagrams, and the room reaches it at an address of its own. It takes no seat.

// admitSecond proves nothing new about the first route, so it leaves that as it is.
func (w *worker) admitSecond(join ghost.ExtJoin, at presence) (*member, ghost.Verdict) {
	m := w.byKey[join.Key]
	switch {
	case m == nil || !m.room.private() || w.byEndpoint[at.endpoint] != nil:
		return nil, ghost.RefusedBadRoom
	case at.before(m.second.stamp):
		return nil, ghost.RefusedStaleCookie
	}
	at.keying = at.after(m.second.keying)
	w.forgetSecond(w.bySecond[at.endpoint])
	w.forgetSecond(m)
	m.second, w.bySecond[at.endpoint] = at, m
	return m, ghost.Accepted
}

// forgetSecond takes nil too.
func (r *Relay) forgetSecond(m *member) {
	if m != nil && m.second.extended {
		delete(r.bySecond, m.second.endpoint)
		m.second = presence{stamp: m.second.stamp}
	}
}

// forwardToSecond reports whether the address is that of a member's second line.
func (w *worker) forwardToSecond(sender *member, from, address netip.Addr, datagram []byte) bool {
	first, isSecond := subnet.SplitLine(address)
	to := sender.room.byAddress[first]
	if !isSecond || to == nil || !to.second.extended {
		return false
	}
	w.charge(sender, datagram)
	w.send(to.second.route, ghost.WrapGame(datagram, first, from, ghost.Trimmed))
	return true
}
