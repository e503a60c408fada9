package secure

import (
	"crypto/cipher"
	"crypto/rand"
	"math"
	mathrand "math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
	"golang.org/x/crypto/chacha20poly1305"
)

// Config is a member's place in a private room.
type Config struct {
	Keys roomkey.Keys
	Self roomkey.Identity
	// Ethernet says that this member takes KindEthernet.
	Ethernet bool
	// Unsure says that this member may have the secret wrong, until it meets another.
	Unsure bool
	// Transport is for the packet path's Senders. Poll returns its datagrams.
	Transport link.Transport
	// Direct, Redundancy and Router are as in paths.Config. Without Direct, only those whom we Call learn our address.
	Direct     bool
	Redundancy paths.Redundancy
	Router     *punch.Router
	// Dropped counts a lost frame, from either goroutine.
	Dropped func(reason string)
}

// Mesh has two sides. Open, Flush, Reaches, Whole and the Senders are the packet path,
// which takes no lock on a clean line. All else belongs to the one goroutine that calls Poll.
// Every now counts from this member's start.
type Mesh struct {
	config    Config
	self      run
	id        roomkey.ID
	greetings cipher.AEAD

	sessions  [sessionSlots]atomic.Pointer[session]
	members   [256]atomic.Pointer[peer] // by the last byte of the address
	present   atomic.Pointer[[]netip.Addr]
	relays    []*relay
	trimShown atomic.Bool

	// The goroutine that calls Open owns these.
	openNonce nonce
	// answerer sends what is forwarded, and the acknowledgements and repairs that frames call for.
	answerer  *Sender
	messages  []Message
	run       [paths.MaxWhole]byte
	ack       [ackHeaderSize + 2*maxRun]byte
	forwarded pace.Meter

	signals, handshakes chan signal
	due                 chan struct{}
	woken               atomic.Bool
	// ticking is set while Poll is due within paths.BusyTick, when no packet need wake its thread.
	ticking atomic.Bool
	// repairing is set while Poll is due within lastChance.
	repairing atomic.Bool

	tickAt  time.Duration // never while the timers are not running
	outbox  []Datagram
	news    News
	control *Sender
	local   *paths.Local

	peers     []*peer // oldest first; replaced when one goes, so that a loop may forget some
	addresses map[roomkey.ID]netip.Addr
	hasMet    bool

	attempts  []*attempt
	doorstep  doorstep
	outranked uint64 // the instance of the last twin that we have told to give way

	// cutOffAt is the last time at which neither the relay nor a member was heard.
	cutOffAt time.Duration

	rank            uint8
	reached         []byte // the last gossip's relays and members
	introduced      map[uint8]*wanted
	forwardersStale bool
}

const never = time.Duration(math.MaxInt64)

// New returns a Mesh that answers greetings, and sends none until SetRoster or Call.
func New(config Config) (*Mesh, error) {
	m := &Mesh{
		config: config, self: run{keys: config.Self.Public, instance: random64()}, id: config.Self.ID(), tickAt: never, introduced: map[uint8]*wanted{},
		signals: make(chan signal, maxSignals), handshakes: make(chan signal, maxSignals), due: make(chan struct{}, 1),
	}
	var err error
	if m.greetings, err = chacha20poly1305.NewX(config.Keys.Announce); err != nil {
		return nil, err
	}
	m.present.Store(new([]netip.Addr))
	for range config.Transport.Relays() {
		m.relays = append(m.relays, new(relay))
	}
	m.control, m.answerer = m.NewSender(), m.NewSender()
	m.control.send = m.collect
	var seed [32]byte
	rand.Read(seed[:])
	rand.Read(m.doorstep.key[:])
	m.local = paths.NewLocal(paths.Config{
		Direct: config.Direct, Relays: config.Transport.Relays(), Redundancy: config.Redundancy, Router: config.Router,
		Random: mathrand.New(mathrand.NewChaCha8(seed)), Wake: m.wake,
	})
	return m, nil
}

func random64() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return le.Uint64(b[:])
}

// tick runs the timers. It returns how soon they are due again, or never.
func (m *Mesh) tick(now time.Duration) (next time.Duration) {
	if !m.anyRelayOnline() && !slices.ContainsFunc(m.peers, func(p *peer) bool { return p.isMember() && p.silence(now) < goneAfterSilent }) {
		m.cutOffAt = now
	}
	for _, p := range m.peers {
		if m.hasGone(now, p) {
			m.forget(p)
			m.admit(now) // someone may be waiting for the place
		}
	}
	m.local.RelayPads.Store(m.form() == ghost.Full)
	m.local.Tick(now)
	m.rankForwarders(now)
	next = min(m.driveAttempts(now), m.greetSeats(now))
	for _, p := range m.peers {
		next = min(next, m.tickPeer(now, p))
	}
	return min(next, m.driveGossip(now), m.greetIntroduced(now))
}

func (m *Mesh) tickPeer(now time.Duration, p *peer) (next time.Duration) {
	if expired := slices.IndexFunc(p.sessions, func(s *session) bool { return now-s.created >= rejectAfterTime }); expired >= 0 {
		m.dropSessions(p, expired)
	}
	if answers := p.isMember() && p.answers(now); answers != p.gossip.answered {
		p.gossip.answered, m.news.Changed = answers, true
	}
	s := p.sendable()
	if s == nil || !p.isMember() {
		return paths.IdleTick
	}
	if m.initiates(p.id) && (now-s.created >= rekeyAfterTime || s.counter.Load() >= rekeyAfterMessages) {
		m.initiate(now, &attempt{with: p.run, rekeying: p})
	}
	m.judgeRelays(now, p)
	switch testing := m.testTrimming(now, p, s); {
	case p.paths.Tick(now):
		return paths.BusyTick
	case testing:
		return handshakeTick
	default:
		return paths.IdleTick
	}
}

// Leave says goodbye to everyone, and forgets every key.
func (m *Mesh) Leave() {
	// A forwarder that has had its own goodbye would pass on no other.
	for _, forwarded := range []bool{true, false} {
		for _, p := range m.peers {
			if (p.way().Kind == link.Member) == forwarded {
				m.control.signal(p, kindBye, nil)
			}
		}
	}
	for _, p := range m.peers {
		m.forget(p)
	}
	m.dropAttempts(func(*attempt) bool { return true })
	for _, r := range m.relays {
		r.roster = Roster{}
	}
	m.doorstep.closed = true
}
