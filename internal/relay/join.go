package relay

import (
	"errors"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// A signature or a handshake takes as long as dozens of packets. These let a LAN party, and
// then a full relay, come back within a second or two of a restart.
var proofsPerSecond = rates{address: 128, prefix: 512, relay: 4096}

// Those who are kept out only need to learn why.
var refusalsPerSecond = rates{address: 32, prefix: 64, relay: 256}

var (
	refusal      = ghost.Hello{Version: ghost.Version}.Encode(ghost.Full)
	shortRefusal = ghost.Hello{Version: ghost.Version}.Encode(ghost.Trimmed)
)

func (w *worker) handleJoin(from route, payload []byte) error {
	join, err := ghost.DecodeJoin(payload)
	if err != nil && !errors.Is(err, ghost.ErrVersion) {
		return err
	}
	if w.rules.Strict {
		w.drop(dropShutOut)
		w.send(from, shortRefusal) // within three times the shortest Join
		return nil
	}
	// A Hello has one size, whatever it says.
	if !w.affords(from, len(refusal), urgent) {
		return nil
	}
	w.lock()
	defer w.unlock()
	if w.stopped {
		return nil
	}
	sender := w.byEndpoint[from.endpoint]
	// A plain Join proves nothing, so it cannot alter a member who has.
	if from.stream != nil || (sender != nil && sender.extended) || w.rules.shutsOutPlain(from.addr.Addr()) {
		w.drop(dropShutOut)
		w.send(from, refusal)
		return nil
	}
	m, verdict := w.admit(application{ExtJoin: ghost.ExtJoin{Join: join}, presence: presence{route: from}, former: sender})
	if w.counters.verdicts[verdict].Add(1); verdict != ghost.Accepted {
		w.send(from, refusal)
		return nil
	}
	m.hear(w.now, ghost.HeaderSize+len(payload))
	m.owedRoster = false
	w.send(from, w.roster(m))
	return nil
}

func (w *worker) handleExtJoin(from route, payload []byte) error {
	join, err := ghost.DecodeExtJoin(payload)
	if err != nil {
		return err
	}
	// All this is done while others go on forwarding: anyone can send a bad
	// cookie, and signatures are slow.
	issued, verdict := w.screen(from, join.Cookie, join.Proof, join.Key)
	at := presence{route: from, extended: true, movable: join.Movable, key: join.Key, nonce: join.Nonce, stamp: stamp{issued, join.Serial}}
	work, limit := &w.proofs, proofsPerSecond
	if verdict != ghost.Accepted {
		if work, limit = &w.refusals, refusalsPerSecond; verdict == ghost.RefusedStaleCookie || join.Offer == (ghost.Handshake{}) {
			w.reply(at, verdict, nil, false)
			return nil
		}
	}
	if !w.affordsProof(work, limit, from, urgent) {
		return nil
	}
	// Even a refusal needs the signature, or anyone could earn one for another's offer.
	genuine := join.Verify(payload)
	if genuine {
		at.keying, genuine = w.shake(join)
	}
	if !genuine {
		w.drop(dropBadSignature)
		return nil
	}
	w.lock()
	defer w.unlock()
	if !w.stopped {
		w.settle(join, at)
	}
	return nil
}

// settle decides a genuine join, and answers it.
func (w *worker) settle(join ghost.ExtJoin, at presence) {
	m, verdict := w.admitProven(join, at)
	switch {
	case verdict != ghost.Accepted:
		if m = w.byKey[join.Key]; m != nil && m.endpoint != at.endpoint && m.second.endpoint != at.endpoint {
			m = nil
		}
		w.reply(at, verdict, m, false)
	case join.SecondLine:
		w.reply(m.second, verdict, m, false)
	default:
		if m.owedRoster = false; m.session == nil || m.session == at.session { // a repeat may be a replay, and is no sign of life
			m.hear(w.now, 0)
		}
		w.reply(m.presence, verdict, m, true)
	}
}

// screen checks a request's cookie, and says when that was issued. It decides
// which budget pays, so that those whom a ban or the token keeps out cannot
// use up everybody's joins.
func (w *worker) screen(from route, cookie ghost.Cookie, proof ghost.TokenProof, key ghost.MemberKey) (time.Duration, ghost.Verdict) {
	issued, fresh := w.cookies.check(w.now, from.endpoint, cookie)
	if !fresh {
		return 0, ghost.RefusedStaleCookie
	}
	return issued, w.rules.screen(from.addr.Addr(), proof, cookie, key)
}

func (w *worker) admitProven(join ghost.ExtJoin, at presence) (*member, ghost.Verdict) {
	// A reload may have come since the screening.
	if verdict := w.rules.screen(at.addr.Addr(), join.Proof, join.Cookie, join.Key); verdict != ghost.Accepted {
		return nil, verdict
	}
	if join.SecondLine {
		return w.admitSecond(join, at)
	}
	former, sender := w.byKey[join.Key], w.byEndpoint[at.endpoint]
	// A replayed join must neither move a member back to where it was, nor push
	// out the one who has come there since.
	if last, _ := w.lastProof(join.Key); at.before(last) || (sender != nil && at.provedAt < sender.provedAt) {
		return nil, ghost.RefusedStaleCookie
	}
	if sender != nil && sender != former && sender.keepsEndpoint(w.now, roomOf(join)) {
		return nil, ghost.RefusedStaleCookie // it is asked again
	}
	if former != nil {
		at.keying = at.after(former.keying)
	}
	// The cookie shows who has this endpoint now. If it asks for the same room
	// address too, it is the same player, who has lost the key.
	if sender != nil && sender != former {
		if sender.address == join.Join.Address && sender.room.roomKey == roomOf(join) {
			w.remove(sender, "replaced")
		} else {
			w.suspend(sender, "replaced")
		}
	}
	return w.admit(application{ExtJoin: join, presence: at, former: former, hold: w.holds.byKey[join.Key]})
}

// lastProof returns the stamp of the key's last join.
func (r *Relay) lastProof(key ghost.MemberKey) (last stamp, known bool) {
	if m := r.byKey[key]; m != nil {
		return m.stamp, true
	}
	if h := r.holds.byKey[key]; h != nil {
		return h.stamp, true
	}
	return stamp{}, false
}

// affordsProof is asked only after a good cookie, so nobody can spend another's share.
func (w *worker) affordsProof(work *budget, limit rates, from route, burst time.Duration) bool {
	if !work.spend(w.now, burst, from.addr.Addr(), 1, limit) {
		w.drop(dropJoinLimit)
		return false
	}
	return true
}

func (w *worker) handleLeave(from route) {
	plainSender := func() *member {
		if m := w.byEndpoint[from.endpoint]; m != nil && !m.extended {
			return m
		}
		return nil
	}
	w.mu.RLock()
	sender := plainSender()
	w.mu.RUnlock()
	if sender == nil {
		w.drop(dropNotAMember)
		return
	}
	w.lock()
	defer w.unlock()
	if plainSender() == sender {
		w.remove(sender, "left")
	}
}

func (w *worker) handleExtLeave(from route, payload []byte) error {
	leave, err := ghost.DecodeExtLeave(payload)
	if err != nil {
		return err
	}
	issued, fresh := w.cookies.check(w.now, from.endpoint, leave.Cookie)
	// A Leave from before the last join must not undo it.
	applies := func() bool {
		last, known := w.lastProof(leave.Key)
		return fresh && known && issued >= last.provedAt
	}
	w.mu.RLock()
	worthChecking := applies()
	w.mu.RUnlock()
	switch {
	case !worthChecking:
		w.drop(dropNotAMember)
	case !w.affordsProof(&w.proofs, proofsPerSecond, from, urgent):
	case !leave.Verify(payload):
		w.drop(dropBadSignature)
	default:
		w.lock()
		defer w.unlock()
		if applies() {
			w.forget(leave.Key)
		}
	}
	return nil
}

// forget frees all that a key has.
func (w *worker) forget(key ghost.MemberKey) {
	if m := w.byKey[key]; m != nil {
		w.remove(m, "left")
	}
	w.holds.release(w.holds.byKey[key])
}
