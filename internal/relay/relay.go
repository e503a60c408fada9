// Package relay is a protocol v5 relay with Ghostlan's extensions. Relay holds
// the rules and does no I/O; Server runs one on sockets.
package relay

import (
	"crypto/sha256"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
)

// Expiry is how long a silent member stays in its room's roster.
const Expiry = 15 * time.Second

// Relay is safe for concurrent use. Inside it, a moment is a time.Duration
// since its start, which fits an atomic.
type Relay struct {
	id        ghost.RelayID
	key       *seal.Identity
	start     time.Time
	cookieKey [sha256.Size]byte
	log       *slog.Logger
	rules     atomic.Pointer[rules]
	// idle holds the workers that are lent to callers who have none.
	idle chan *worker
	// occupied is called, under the lock, when a member joins.
	occupied func()
	streams  atomic.Uint64
	counters counters

	replies  budget // control replies to sources that have proved nothing
	unearned budget // those, and the forwarding to them that their credit does not cover
	proofs   budget // signatures to check, and handshakes
	refusals budget // the same, for those whom a ban or the token keeps out

	// mu guards the rest. Forwarding and keepalives only read.
	mu                sync.RWMutex
	random            *rand.Rand
	stopped, draining bool
	tlsPort           uint16
	tlsPin            [sha256.Size]byte
	// only, unless it is zero, is the one room that may exist.
	only  roomKey
	rooms map[roomKey]*room
	// privateCodes counts the private rooms that have each code, and
	// confirmedCodes those of them that are confirmed.
	privateCodes, confirmedCodes tally[string]
	present                      census
	addresses, prefixes          ledger
	byEndpoint                   map[endpoint]*member
	// byPrevious finds a member by the endpoint that it last moved from.
	byPrevious map[endpoint]*member
	bySecond   map[endpoint]*member
	byKey      map[ghost.MemberKey]*member
	byID       map[uint32]*member
	holds      holds
	// changed holds the rooms whose members have yet to be told of a change.
	changed []*room
	lobby   lobby
}

// New returns a relay with the default settings that sends through output,
// which must copy the data if it keeps it. The seed must be secret and new for
// each run: cookies, session ids and room codes come from it.
func New(id ghost.RelayID, seed [32]byte, now time.Time, log *slog.Logger, output func(udp.Message)) *Relay {
	return newRelay(id, seed, now, log, unbuffered(output))
}

func newRelay(id ghost.RelayID, seed [32]byte, now time.Time, log *slog.Logger, outputs ...output) *Relay {
	source := rand.NewChaCha8(seed)
	r := &Relay{
		id: id, start: now, random: rand.New(source), log: log, occupied: func() {},
		idle:           make(chan *worker, len(outputs)),
		rooms:          map[roomKey]*room{},
		privateCodes:   tally[string]{},
		confirmedCodes: tally[string]{},
		present:        newCensus(),
		addresses:      ledger{},
		prefixes:       ledger{},
		byEndpoint:     map[endpoint]*member{},
		bySecond:       map[endpoint]*member{},
		byPrevious:     map[endpoint]*member{},
		byKey:          map[ghost.MemberKey]*member{},
		byID:           map[uint32]*member{},
		holds:          newHolds(),
	}
	_, _ = source.Read(r.cookieKey[:]) // never fails
	for _, b := range []*budget{&r.replies, &r.unearned, &r.proofs, &r.refusals} {
		b.salt(r.random)
	}
	r.rules.Store(newRules(DefaultSettings()))
	for _, out := range outputs {
		r.idle <- r.newWorker(out)
	}
	return r
}

func (r *Relay) borrow(now time.Time) *worker {
	w := <-r.idle
	w.begin(now)
	return w
}

func (w *worker) giveBack() {
	w.flush()
	w.idle <- w
}

// Handle acts on one UDP datagram or bounce. It rewrites in.Data in place, and needs it
// to have a capacity of ghost.MaxDatagram.
func (r *Relay) Handle(now time.Time, in udp.Message) {
	w := r.borrow(now)
	defer w.giveBack()
	w.handle(in, nil)
}

// Expire removes silent members and ends holds, and should run every second.
// It reports whether anything is left to expire.
func (r *Relay) Expire(now time.Time) (more bool) {
	w := r.borrow(now)
	defer w.giveBack()
	w.lock()
	defer w.unlock()
	for _, m := range r.byID {
		if w.now-m.movedAt >= moveGrace {
			r.forgetPrevious(m)
		}
		if w.now-m.lastHeard() >= Expiry {
			w.suspend(m, "expired")
		} else if m.owedRoster {
			r.noteChange(m.room)
		}
	}
	r.holds.expire(w.now)
	r.addresses.expire(w.now)
	r.prefixes.expire(w.now)
	return len(r.byID)+len(r.holds.byKey)+len(r.addresses)+len(r.prefixes) > 0
}

// Configure puts settings into force. Tighter limits and a new token apply to
// later joins. Only a ban removes a member or a hold, and Strict the plain members.
func (r *Relay) Configure(now time.Time, settings Settings) {
	rules := newRules(settings)
	w := r.borrow(now)
	defer w.giveBack()
	w.lock()
	defer w.unlock()
	r.rules.Store(rules)
	for _, m := range r.byID {
		if rules.bans.has(m.addr.Addr()) || (rules.Strict && !m.extended) {
			w.remove(m, "shut out")
		} else if rules.bans.has(m.second.addr.Addr()) {
			r.forgetSecond(m)
		}
	}
	for _, h := range r.holds.byKey {
		if rules.bans.has(h.addr.Addr()) {
			r.holds.release(h)
		}
	}
}

// Dedicate makes the relay serve one room and no other. It must come before any
// datagram. An open room has the zero tag, and without a code is given one now.
// A join that asks for no particular room is for that one.
func (r *Relay) Dedicate(code string, tag ghost.RoomTag) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if code == "" {
		code = r.freeCode()
	}
	r.only = roomKey{code, tag}
}

func (r *Relay) dedicated() bool { return r.only.code != "" }

// AnnounceTLS tells clients where the relay takes WebSockets. The pin is zero
// for a certificate that a CA vouches for.
func (r *Relay) AnnounceTLS(port uint16, pin [sha256.Size]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tlsPort, r.tlsPin = port, pin
}

// Shutdown tells Ghostlan members that the relay is going. It answers nothing
// afterwards, or they would join it again.
func (r *Relay) Shutdown(now time.Time) {
	w := r.borrow(now)
	defer w.giveBack()
	w.lock()
	defer w.unlock()
	if r.stopped {
		return
	}
	r.stopped = true
	for range 2 { // nothing acknowledges it
		for _, m := range r.byKey {
			w.tell(m, ghost.ExtShutdown{Nonce: m.nonce, RoomClosed: r.dedicated()}.Encode())
		}
	}
}

// endpoint is where a client is: a UDP address, or a stream and its peer's address.
type endpoint struct {
	addr   netip.AddrPort
	stream *Stream
}

// route is the way back to a client.
type route struct {
	endpoint
	// asked is the relay's address that it talks to. A NAT drops answers from any other.
	asked netip.Addr
}

// tally counts, and keeps no zeros.
type tally[K comparable] map[K]int

func (t tally[K]) add(key K, change int) {
	if t[key] += change; t[key] == 0 {
		delete(t, key)
	}
}
