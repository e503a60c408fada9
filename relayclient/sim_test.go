package relayclient

import (
	"errors"
	"fmt"
	"log/slog"
	mathbits "math/bits"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

var (
	relayAt = netip.MustParseAddrPort("198.51.100.1:40001")
	ourID   = ghost.RelayID{1}
)

// sim is a seeded network in virtual time, with real relays and real machines on it.
type sim struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time

	delay, jitter time.Duration
	loss          float64
	// filter sees every datagram sent, and returns false to drop it.
	filter func(from, to netip.AddrPort, datagram []byte) bool
	// dns returns false for a resolver that never answers.
	dns func(resolver netip.AddrPort) (addrs []netip.Addr, answers bool)

	events  []event
	hosts   map[netip.AddrPort]func(from netip.AddrPort, datagram []byte)
	players []*player
	plain   *plainrelay.Relay
	ours    *relay.Relay
	// listeners take streams, which filter does not touch. Loss stalls them.
	listeners  map[netip.AddrPort]*secureRelay
	tcpBlocked bool
	// secret makes every room private.
	secret []byte
	// keyless makes our relays so.
	keyless  bool
	lastPort uint16
}

type event struct {
	at  time.Time
	run func()
}

func newSim(t *testing.T, seed uint64) *sim {
	return &sim{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(1e9, 0), delay: 10 * time.Millisecond,
		hosts: map[netip.AddrPort]func(netip.AddrPort, []byte){}, listeners: map[netip.AddrPort]*secureRelay{},
	}
}

func (s *sim) after(d time.Duration, run func()) {
	at := s.now.Add(d)
	i, _ := slices.BinarySearchFunc(s.events, at, func(e event, at time.Time) int { return e.at.Compare(at)*2 - 1 })
	s.events = slices.Insert(s.events, i, event{at, run})
}

func (s *sim) send(from, to netip.AddrPort, datagram []byte) {
	if (s.filter != nil && !s.filter(from, to, datagram)) || s.random.Float64() < s.loss {
		return
	}
	datagram = slices.Clone(datagram)
	s.after(s.delay+time.Duration(s.random.Float64()*float64(s.jitter)), func() {
		if receive := s.hosts[to]; receive != nil {
			receive(from, datagram)
		}
	})
}

func (s *sim) seed() (seed [32]byte) {
	for i := range seed {
		seed[i] = byte(s.random.Uint32())
	}
	return seed
}

// relayKind starts, or restarts, a relay.
type relayKind func(s *sim, at netip.AddrPort)

// keyOf gives each relay id a key of its own.
func keyOf(id ghost.RelayID) *seal.Identity { return seal.NewIdentity(seal.Secret{1: id[0]}) }

func ours(id ghost.RelayID) relayKind {
	return func(s *sim, at netip.AddrPort) {
		keyless(id)(s, at)
		if !s.keyless {
			s.ours.SetKey(keyOf(id))
		}
	}
}

// keyless is our relay as it was first released.
func keyless(id ghost.RelayID) relayKind {
	return func(s *sim, at netip.AddrPort) {
		r := relay.New(id, s.seed(), s.now, slog.New(slog.DiscardHandler), func(m udp.Message) { s.send(at, m.Remote, m.Data) })
		s.ours = r
		s.hosts[at] = func(from netip.AddrPort, datagram []byte) {
			r.Expire(s.now)
			r.Handle(s.now, udp.Message{Remote: from, Data: append(make([]byte, 0, ghost.MaxDatagram), datagram...)})
		}
	}
}

func plain(quirks plainrelay.Quirks) relayKind {
	return func(s *sim, at netip.AddrPort) {
		r := plainrelay.New(quirks)
		s.plain = r
		s.hosts[at] = func(from netip.AddrPort, datagram []byte) {
			r.Handle(s.now, from, datagram, func(to netip.AddrPort, datagram []byte) { s.send(at, to, datagram) })
		}
	}
}

// onEveryRelay runs a test on our relay, and on a plain one for every way in
// which the protocol's unknowns can fall.
func onEveryRelay(t *testing.T, test func(s *sim, start relayKind)) {
	run := func(name string, seed uint64, kind relayKind) {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, seed)
			// Parity puts every combination of all but one unknown in both kinds of room.
			if mathbits.OnesCount64(seed)%2 == 1 {
				s.secret = make([]byte, 16)
			}
			kind(s, relayAt)
			test(s, kind)
		})
	}
	for seed := range uint64(8) {
		run(fmt.Sprint("ours-", seed), seed, ours(ourID))
		run(fmt.Sprint("keyless-", seed), seed, keyless(ourID))
	}
	for bits := range 128 {
		quirks := plainrelay.Quirks{
			SecondJoin: plainrelay.SecondJoin(bits & 3), ResendsHello: bits&4 != 0, ListsAsker: bits&8 != 0,
			PongsStrangers: bits&16 != 0, EmptyReplyToStrangers: bits&32 != 0, RefusesDuplicates: bits&64 != 0,
			SendsTrimmed: bits%3 == 0,
		}
		run(fmt.Sprintf("plain-%07b", bits), uint64(bits), plain(quirks))
	}
}

type player struct {
	*machine
	sim      *sim
	endpoint netip.AddrPort
	dead     bool
	asked    map[*question]int
	conns    []*simConn
	// These count streams dialled and game packets received.
	dials, games int
}

func (p *player) tookGame(datagram []byte) bool {
	if typeOf(datagram) == ghost.TypeGame && p.keys.Admits(ghost.TypeGame, datagram) {
		p.games++
	}
	return typeOf(datagram) == ghost.TypeGame
}

func (p *player) WriteToUDPAddrPort(datagram []byte, to netip.AddrPort) (int, error) {
	p.sim.send(p.endpoint, to, datagram)
	return len(datagram), nil
}

// moveTo is a NAT giving the player another public address.
func (p *player) moveTo(endpoint netip.AddrPort) {
	delete(p.sim.hosts, p.endpoint)
	p.endpoint = endpoint
	p.sim.hosts[endpoint] = func(from netip.AddrPort, datagram []byte) {
		if !p.tookGame(datagram) {
			p.handle(p.sim.now, from, datagram)
		}
	}
}

func (p *player) kill() {
	p.dead = true
	delete(p.sim.hosts, p.endpoint)
}

func (s *sim) newEndpoint() netip.AddrPort {
	s.lastPort++
	return netip.AddrPortFrom(netip.MustParseAddr("203.0.113.1"), s.lastPort)
}

func (s *sim) join(config Config) *player { return s.joinFrom(s.newEndpoint(), config) }

func (s *sim) joinFrom(endpoint netip.AddrPort, config Config) *player {
	if config.Relay.Address == "" {
		config.Relay.Address = relayAt.String()
	}
	if config.Secret = s.secret; s.secret != nil && config.Room == "" {
		config.Room = "SK8"
	}
	p := &player{sim: s, asked: map[*question]int{}}
	var err error
	if p.machine, err = newMachine(p, config, s.seed()); err != nil {
		s.t.Fatal(err)
	}
	p.moveTo(endpoint)
	s.players = append(s.players, p)
	p.start(s.now)
	return p
}

func (p *player) askDNS() {
	for _, q := range p.finder.questions {
		if !q.awaited || p.asked[q] == q.serial {
			continue
		}
		p.asked[q] = q.serial
		if addrs, answers := p.sim.dns(q.resolver); answers {
			p.sim.after(2*p.sim.delay, func() {
				var err error
				if p.resolved(p.sim.now, q, addrs); len(addrs) == 0 {
					err = errors.New("no such name")
				}
				p.finder.concluded(p.sim.now, q, err)
			})
		}
	}
}

// step runs the next event, unless that is after end.
func (s *sim) step(end time.Time) bool {
	var due *player
	next := end
	for _, p := range s.players {
		if !p.dead && p.phase != stopped {
			p.syncStreams()
			if p.askDNS(); p.deadline().Before(next) {
				due, next = p, p.deadline()
			}
		}
	}
	if len(s.events) > 0 && s.events[0].at.Before(next) {
		e := s.events[0]
		s.events, s.now = s.events[1:], e.at
		e.run()
		return true
	}
	if next.After(s.now) {
		s.now = next
	}
	if due != nil {
		if due.tick(s.now); due.phase != stopped && due.deadline().Before(s.now) {
			s.t.Fatalf("the deadline is in the past in phase %d", due.phase)
		}
	}
	return due != nil
}

func (s *sim) run(d time.Duration) {
	for end, more := s.now.Add(d), true; more; {
		more = s.step(end)
	}
}

func (s *sim) within(limit time.Duration, what string, done func() bool) {
	s.t.Helper()
	for end := s.now.Add(limit); !done(); {
		if !s.step(end) {
			for _, p := range s.players {
				s.t.Logf("phase %d, failure %v, %+v", p.phase, p.failure, p.status())
			}
			s.t.Fatalf("not within %v: %s", limit, what)
		}
	}
}

// always fails if the condition is ever false in the given time.
func (s *sim) always(d time.Duration, what string, holds func() bool) {
	s.t.Helper()
	for end := s.now.Add(d); s.step(end); {
		if !holds() {
			s.t.Fatalf("did not last: %s", what)
		}
	}
}

// together reports whether the players are connected and see exactly each other.
func together(players ...*player) func() bool {
	return func() bool {
		for _, p := range players {
			status := p.status()
			if !status.Connected || status.Contested || len(status.Members) != len(players)-1 {
				return false
			}
			for _, other := range players {
				if other != p && !slices.ContainsFunc(status.Members, func(m Member) bool { return m.Address == other.memory.Address }) {
					return false
				}
			}
		}
		return true
	}
}

func (s *sim) pair() (alice, bob *player) {
	s.t.Helper()
	alice = s.join(Config{Room: "SK8", Name: "Alice"})
	s.within(time.Second, "Alice joins", together(alice))
	bob = s.join(Config{Room: "SK8", Name: "Bob"})
	s.within(3*time.Second, "they see each other", together(alice, bob))
	return alice, bob
}

// fails returns the message.
func (s *sim) fails(p *player, code fault.Code) string {
	s.t.Helper()
	s.within(5*time.Second, "the join fails", func() bool { return p.phase == stopped })
	if !fault.Is(p.failure, code) {
		s.t.Fatalf("failed with %q, want the code %s", p.failure, code)
	}
	return p.failure.Error()
}

func typeOf(datagram []byte) ghost.Type { return ghost.Type(datagram[4]) }
