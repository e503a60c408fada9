package relay

import (
	"crypto/rand"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
)

// This is a keepalive and three retries.
const endpointKept = 2 * time.Second

// keepsEndpoint stops one who has seen a live member's cookie go by from joining in its place. A private
// room's member, whose key is new at each start, need not wait: the room's signature vouches for it.
func (m *member) keepsEndpoint(now time.Duration, against roomKey) bool {
	return m.session != nil && now-m.lastHeard() < endpointKept && (!against.private() || against != m.room.roomKey)
}

// keying is what a route has from its join's handshake. It is zero if that had none.
type keying struct {
	offer, answer ghost.Handshake
	session       *seal.Session
	// former is the session that this one replaced at keyedAt. The member uses it until our answer has arrived.
	former  *seal.Session
	keyedAt time.Duration
}

// stamp orders one key's joins: by when their cookies were issued, and then as the member has numbered them.
type stamp struct {
	provedAt time.Duration
	serial   uint32
}

func (s stamp) before(other stamp) bool {
	return s.provedAt < other.provedAt || s.provedAt == other.provedAt && s.serial < other.serial
}

// SetKey has the relay authenticate itself to members that ask. It must come before any datagram.
func (r *Relay) SetKey(key *seal.Identity) { r.key = key }

// shake answers a join's offer, if it has one.
func (w *worker) shake(join ghost.ExtJoin) (k keying, ok bool) {
	if w.key == nil || join.Offer == (ghost.Handshake{}) {
		return k, true
	}
	var ephemeral seal.Secret
	rand.Read(ephemeral[:])
	answer, session, err := w.key.Answer(join.Key, join.Offer, ephemeral)
	return keying{offer: join.Offer, answer: answer, session: session, keyedAt: w.now}, err == nil
}

// after returns the keying to have in place of an earlier one. A repeated join changes nothing, whichever answer arrives.
func (k keying) after(earlier keying) keying {
	if k.offer == earlier.offer {
		return earlier
	}
	if k.session != nil {
		k.former = earlier.session
	}
	return k
}

// open checks a datagram that bears the route's endpoint. current is false for one under the former session.
func (k *keying) open(now time.Duration, datagram []byte) (opened []byte, current, ok bool) {
	if k.session == nil {
		return datagram, true, true
	}
	if opened, _, current = k.session.Open(datagram); current {
		return seal.Unpack(opened), true, true
	}
	if now-k.keyedAt < moveGrace || !k.session.Confirmed() {
		opened, _, ok = k.former.Open(datagram)
	}
	return seal.Unpack(opened), false, ok
}

// forTraffic returns the session that the member is sure to have, or nil.
func (k *keying) forTraffic() *seal.Session {
	if k.former != nil && !k.session.Confirmed() {
		return k.former
	}
	return k.session
}

// sendUnder seals the datagram, unless session is nil.
func (w *worker) sendUnder(session *seal.Session, to route, datagram []byte) {
	if session != nil {
		datagram = session.Seal(append(w.sealed[:0], datagram...))
	}
	w.send(to, datagram)
}

// tell sends a member a control message.
func (w *worker) tell(to *member, datagram []byte) { w.sendUnder(to.session, to.route, datagram) }

// reply gives a verdict. With a session it also holds all that the member is to believe from the start, so
// that nothing can arrive ahead of the keys. here is the member that the joiner has at that endpoint, or nil.
func (w *worker) reply(to presence, verdict ghost.Verdict, here *member, withRoster bool) {
	w.counters.verdicts[verdict].Add(1)
	reply := ghost.ExtJoinReply{Nonce: to.nonce, Verdict: verdict, Version: ghost.Version}
	if verdict == ghost.Accepted {
		reply.SessionID, reply.Room, reply.PrivateTwin = here.id, here.room.code, w.hasPrivateTwin(here.room)
	}
	if to.session == nil || verdict == ghost.RefusedStaleCookie { // that ends no attempt, and a replay can bring it about
		if w.send(to.route, reply.EncodeIn(w.scratch[:])); withRoster {
			w.send(to.route, w.roster(here))
		}
		return
	}
	reply.Answer = to.answer
	datagram := append(reply.EncodeIn(w.sealed[:]), w.info(to.route, here, ghost.ExtHello{Nonce: to.nonce})...)
	if withRoster {
		datagram = append(datagram, w.roster(here)...)
	}
	w.send(to.route, to.session.Seal(datagram))
}
