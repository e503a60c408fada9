package relayclient

import (
	"cmp"
	"crypto/ed25519"
	"encoding/binary"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
)

// This file decides what to believe of a relay that has a key. A join carries a handshake, which
// gives its link a session. Whatever is not sealed under that is only a hint, and at most starts another join.

// AnyKey is the Relay.Key that forgets the key of an earlier visit.
const AnyKey = "any"

// A forged answer to a hello must not use up the genuine one's turn, nor many cost us many signatures.
const maxHintsOfHello = 3

// An answer with another key may be forged, so the genuine one is awaited for this long before the player is told.
const foreignPatience = 2 * time.Second

// expectedKey is zero if the relay's is to be taken on trust.
func expectedKey(config Config, relay hostport.Endpoint) (ghost.Fingerprint, error) {
	named, remembered := config.Relay.Key, config.Memory.RelayKey
	// An address on a home network is another PC's tomorrow.
	addr, numeric := relay.Numeric()
	if !config.Restore && (named == AnyKey || numeric && !localnet.IsPublic(addr.Addr())) {
		remembered = ""
	}
	if named == AnyKey {
		named = ""
	}
	if _, err := ghost.ParseFingerprint(remembered); err != nil {
		remembered = ""
	}
	return ghost.ParseFingerprint(cmp.Or(named, remembered))
}

// foreign reports whether a datagram is an ExtInfo that lacks the key which the relay must have.
// If it answers one of link's hellos, that is noted for the error. link may be nil.
func (m *machine) foreign(now time.Time, link *remote, t ghost.Type, payload []byte) bool {
	if t != ghost.TypeExtInfo || !m.finder.knowsKey() {
		return false
	}
	info, err := ghost.DecodeExtInfo(payload)
	key := info.Key.Fingerprint()
	if err == nil && key != m.finder.key && link != nil && link.asked(info.Nonce) >= 0 {
		if link.foreignKey = &key; !link.source.standIn() && now.Sub(m.outageStart) < searchTimeout {
			m.finder.ends = earliest(m.finder.ends, now.Add(foreignPatience))
		}
	}
	return key != m.finder.key
}

// knock is a handshake that awaits its answer. Every repeat of a join carries the same.
type knock struct {
	*seal.Offer
	nonce          uint64
	serial         uint32
	madeAt, sentAt time.Time
}

// sendExtJoin adds a handshake if the relay has a key.
func (m *machine) sendExtJoin(now time.Time, link *remote, join ghost.ExtJoin) {
	if key := link.info.Key; key == (ghost.RelayKey{}) {
		link.knock = nil
	} else if k := link.knock; k == nil || k.nonce != join.Nonce || k.Relay != key {
		var ephemeral seal.Secret
		for word := range slices.Chunk(ephemeral[:], 8) {
			binary.LittleEndian.PutUint64(word, m.random.Uint64()) // it is ChaCha8, seeded by the system
		}
		offer, err := seal.NewOffer(key, ghost.MemberKey(m.key[ed25519.SeedSize:]), ephemeral)
		if err != nil {
			return
		}
		m.joins++
		link.knock = &knock{Offer: offer, nonce: join.Nonce, serial: m.joins, madeAt: now}
	}
	if link.knock != nil {
		join.Offer, join.Serial, link.knock.sentAt = link.knock.Message, link.knock.serial, now
	}
	link.sendBare(join.Encode(m.key, m.roomKey))
}

// verdict is the relay's answer to a join. One without a key gives only the reply.
type verdict struct {
	ghost.ExtJoinReply
	session *seal.Session
	counter uint64
	info    ghost.ExtInfo
	roster  []ghost.Member
}

// readVerdict reports whether the datagram answers the join with this nonce. Only RefusedStaleCookie needs no proof.
func (r *remote) readVerdict(nonce uint64, datagram []byte) (v verdict, ok bool) {
	var err error
	if v.ExtJoinReply, err = ghost.DecodeExtJoinReply(ghost.Enclosed(datagram, ghost.TypeExtJoinReply)); err != nil || v.Nonce != nonce {
		return v, false
	}
	if !r.hasKey() || v.Verdict == ghost.RefusedStaleCookie {
		return v, true
	}
	if r.knock == nil || r.knock.nonce != nonce {
		return v, false
	}
	v.session, _ = r.knock.Finish(v.Answer) // nil opens nothing
	if datagram, v.counter, ok = v.session.Open(datagram); !ok {
		return v, false
	}
	v.info, err = ghost.DecodeExtInfo(ghost.Enclosed(datagram, ghost.TypeExtInfo))
	v.roster, _ = ghost.DecodeSessionReply(ghost.Enclosed(datagram, ghost.TypeSessionReply))
	v.info.Key, r.knock = r.knock.Relay, nil
	return v, err == nil
}

// adopt takes an acceptance's session for the link that it came by. The relay has now proved its key, which is pinned.
func (m *machine) adopt(link *remote, v verdict) {
	if v.session == nil {
		return
	}
	link.session, link.rosterAt, link.hellos = v.session, v.counter, nil
	link.learn(v.info)
	m.finder.key = v.info.Key.Fingerprint()
	m.keys.Require(m.roomKey != nil)
	m.keys.Use(v.session, link == m.second.link)
	m.changed = true
}

// hint takes an ExtInfo without a good seal, on a link that has a session. The relay may have restarted or expired
// us, or our NAT has moved us. Or it is forged, so we join again while all goes on as before.
func (m *machine) hint(now time.Time, link *remote, payload []byte) {
	info, err := ghost.DecodeExtInfo(payload)
	i := link.asked(info.Nonce)
	if err != nil || i < 0 || link.hellos[i].hints == maxHintsOfHello {
		return
	}
	link.hellos[i].hints++
	join := m.extJoin(link, m.random.Uint64())
	if link.knocking(now) {
		// A second answer to one hello has another cookie, and one of the two is forged.
		if join.Nonce = link.knock.nonce; link.hellos[i].hints == 1 && now.Sub(link.knock.sentAt) < link.patience()-confirmInterval {
			return
		}
	}
	join.Cookie = info.Cookie
	m.sendExtJoin(now, link, join)
}

func (r *remote) knocking(now time.Time) bool {
	return r.knock != nil && now.Sub(r.knock.madeAt) < joinTimeout
}

// renewal reads the answer to the join that a hint has started. A refusal is
// no news while the relay still has us: a new token, say, applies only to joins.
func (m *machine) renewal(now time.Time, link *remote, datagram []byte) (v verdict, ok bool) {
	if link.knocking(now) {
		v, ok = link.readVerdict(link.knock.nonce, datagram)
	}
	return v, ok && v.session != nil && (v.Verdict == ghost.Accepted || v.info.SessionID != m.sessionID)
}

// handleKeyed takes what has come over the link in use, while that has a session.
func (m *machine) handleKeyed(now time.Time, t ghost.Type, datagram, payload []byte) {
	link := m.relay
	if t == ghost.TypeExtJoinReply {
		if v, ok := m.renewal(now, link, datagram); ok {
			m.join, m.homing.retryAt = joinState{nonce: v.Nonce, sentAt: now}, time.Time{}
			m.takeVerdict(now, v)
		}
		return
	}
	switch _, counter, genuine := link.session.Open(datagram); {
	case !genuine && t == ghost.TypeExtInfo && !m.homing.moving():
		m.hint(now, link, payload)
	case !genuine:
	case t == ghost.TypeExtInfo:
		m.handleInfo(now, payload)
	case t == ghost.TypeSessionReply && counter > link.rosterAt:
		link.rosterAt = counter
		m.handleSessions(now, payload)
	case t == ghost.TypeExtShutdown:
		m.handleShutdown(now, payload)
	}
}
