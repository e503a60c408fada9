package relayclient

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link/wss"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

func TestAVerdictMustAnswerOurJoin(t *testing.T) {
	s := newSim(t, 1)
	ours(ourID)(s, relayAt)
	forged := 0
	s.filter = func(from, to netip.AddrPort, datagram []byte) bool {
		if typeOf(datagram) == ghost.TypeExtJoin {
			// It bears the relay's address, and comes before the relay's answer.
			forged++
			s.send(to, from, ghost.ExtJoinReply{Nonce: 1, Verdict: ghost.RefusedBanned, Version: ghost.Version}.Encode())
		}
		return true
	}
	s.within(time.Second, "Alice joins", together(s.join(Config{Room: "SK8", Name: "Alice"})))
	if forged == 0 {
		t.Error("nothing was forged")
	}
}

var (
	ourKey    = keyOf(ourID).Public()
	forgersID = ghost.RelayID{9}
)

// overhear lets a forger on the path see each UDP datagram. What it sends arrives ahead of the genuine answer.
func (s *sim) overhear(forge func(from, to netip.AddrPort, datagram []byte)) {
	busy := false
	s.filter = func(from, to netip.AddrPort, datagram []byte) bool {
		if !busy {
			busy = true
			forge(from, to, slices.Clone(datagram))
			busy = false
		}
		return true
	}
}

// lies returns all that a forger could answer to a request.
func lies(request []byte, key ghost.RelayKey, joinNonce uint64) [][]byte {
	hello, _ := ghost.DecodeExtHello(request[ghost.HeaderSize:])
	info := ghost.ExtInfo{Nonce: hello.Nonce, RelayID: forgersID, Observed: elsewhere, TLSPort: 1, TLSPin: wss.Pin{9}, Key: key}
	info.Draining = true
	if join, err := ghost.DecodeExtJoin(ghost.Enclosed(request, ghost.TypeExtJoin)); err == nil {
		joinNonce = join.Nonce
	}
	return [][]byte{
		info.Encode(),
		ghost.ExtJoinReply{Nonce: joinNonce, Verdict: ghost.RefusedBanned}.Encode(),
		ghost.ExtJoinReply{Nonce: joinNonce, Verdict: ghost.RefusedStaleCookie}.Encode(),
		ghost.ExtJoinReply{Nonce: joinNonce, SessionID: 7, Room: "SK8", Answer: ghost.Handshake{9}}.Encode(),
		ghost.ExtShutdown{Nonce: joinNonce}.Encode(),
		ghost.SessionReply{{SessionID: 99, Address: subnet.Host(9)}}.Encode(ghost.Trimmed),
	}
}

// undisturbed plays a match, in which nothing may be lost and Alice may learn nothing false.
func (s *sim) undisturbed(alice, bob *player) {
	s.t.Helper()
	var there, back int
	alice.play(bob, &there, s.now.Add(5*time.Second))
	bob.play(alice, &back, s.now.Add(5*time.Second))
	s.always(6*time.Second, "nothing changes", func() bool {
		got := alice.status()
		return together(alice, bob)() && !got.Draining && got.Observed == alice.endpoint && got.RelayID == ourID.String() &&
			got.TLSPort == defaultTLSPort && bytes.Equal(got.TLSPin, ourPin[:]) && alice.memory.RelayKey == ourKey.Fingerprint().String()
	})
	if bob.games != there || alice.games != back {
		s.t.Errorf("%d of %d and %d of %d packets arrived", bob.games, there, alice.games, back)
	}
}

func withKeyedPair(t *testing.T, test func(s *sim, alice, bob *player)) {
	onEveryLine(t, func(s *sim) {
		if !s.keyless {
			alice, bob := s.settledPair()
			test(s, alice, bob)
		}
	})
}

func TestAForgerOnThePathChangesNothing(t *testing.T) {
	withKeyedPair(t, func(s *sim, alice, bob *player) {
		s.overhear(func(from, to netip.AddrPort, datagram []byte) {
			if t := typeOf(datagram); from == alice.endpoint && (t == ghost.TypeExtHello || t == ghost.TypeExtJoin) {
				for _, lie := range lies(datagram, ourKey, alice.join.nonce) {
					s.send(to, from, lie)
				}
			}
		})
		s.undisturbed(alice, bob)
	})
}

func TestAForgedHintWithAGoodCookieOnlyRenewsTheKeys(t *testing.T) {
	for _, token := range []string{"", "one that only later joins need"} {
		withKeyedPair(t, func(s *sim, alice, bob *player) {
			settings, before := relay.DefaultSettings(), alice.relay.session
			settings.Token = token
			s.ours.Configure(s.now, settings)
			s.overhear(func(from, to netip.AddrPort, datagram []byte) {
				if hello, err := ghost.DecodeExtHello(ghost.Enclosed(datagram, ghost.TypeExtHello)); err == nil && from == alice.endpoint {
					s.send(to, from, ghost.ExtInfo{Nonce: hello.Nonce, RelayID: ourID, Cookie: alice.relay.cookie, Key: ourKey}.Encode())
				}
			})
			if s.undisturbed(alice, bob); (alice.relay.session != before) != (token == "") || s.ours.Stats().Joins["wrong_token"]+s.ours.Stats().Joins["token_needed"] == 0 && token != "" {
				s.t.Errorf("with the token %q the joins were %v", token, s.ours.Stats().Joins)
			}
		})
	}
}

func TestNothingThatWasRecordedCanBeReplayed(t *testing.T) {
	s := newSim(t, 1)
	var tape []func()
	record := func(from, to netip.AddrPort, datagram []byte) {
		tape = append(tape, func() { s.send(from, to, datagram) })
	}
	s.overhear(record)
	oursWithTLS(defaultTLSPort, ourPin)(s, relayAt)
	alice, bob := s.settledPair()
	s.ours.Drain()
	s.run(2 * time.Second)
	s.ours.Shutdown(s.now)
	s.run(time.Second)
	oursWithTLS(defaultTLSPort, ourPin)(s, relayAt)
	s.within(2*time.Second, "they are back", together(alice, bob))
	alice.woke(s.now) // a second join in this run of the relay
	alice.play(bob, new(int), s.now.Add(time.Second))
	s.run(2 * time.Second)

	s.filter, bob.games = nil, 0
	for i, replay := range slices.Backward(tape) {
		s.after(time.Duration(len(tape)-i)*time.Millisecond, replay)
	}
	s.undisturbed(alice, bob)
}

func TestAForgerWithItsOwnKeyDoesNotWinTheRaceForAGuest(t *testing.T) {
	for _, key := range []ghost.RelayKey{keyOf(forgersID).Public(), {}} {
		s := newSim(t, 1)
		ours(ourID)(s, relayAt)
		s.overhear(func(from, to netip.AddrPort, datagram []byte) {
			if to == relayAt {
				for _, lie := range append(lies(datagram, key, 0), ghost.Empty(ghost.TypePong)) {
					s.send(to, from, lie)
				}
			}
		})
		alice := s.join(Config{Room: "SK8", Relay: Relay{Key: ourKey.Fingerprint().String()}})
		if s.within(5*s.delay, "Alice joins", together(alice)); alice.memory.RelayID != ourID.String() || alice.memory.TLSPin != nil {
			t.Errorf("she keeps %+v", alice.memory)
		}
	}
}

func TestAChangedKeyIsRefusedUntilThePlayerAcceptsIt(t *testing.T) {
	newKey := keyOf(forgersID).Public().Fingerprint().String()
	for name, test := range map[string]struct {
		successor relayKind
		accept    string
	}{
		"another key": {ours(forgersID), newKey},
		"no key":      {keyless(ourID), AnyKey},
		"plain":       {plain(plainrelay.Quirks{PongsStrangers: true}), AnyKey},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, 1)
			ours(ourID)(s, relayAt)
			alice := s.join(Config{Room: "SK8"})
			s.within(time.Second, "Alice joins", together(alice))
			test.successor(s, relayAt)
			s.overhear(func(_, _ netip.AddrPort, datagram []byte) {
				if kind := typeOf(datagram); kind == ghost.TypeJoin || kind == ghost.TypeExtJoin {
					t.Fatal("asked a stranger to let her in")
				}
			})
			s.within(10*time.Second, "she is told", func() bool { return fault.Is(alice.problem, fault.WrongRelayKey) })
			config := Config{Room: "SK8", Memory: alice.memory}
			if got := s.fails(s.join(config), fault.WrongRelayKey); !strings.HasSuffix(got, "--relay-key "+test.accept) {
				t.Errorf("the next visit says %q", got)
			}
			alice.kill()
			s.filter, config.Relay.Key = nil, test.accept
			again := s.join(config)
			if s.within(3*time.Second, "she is back", together(again)); again.memory.RelayKey != strings.TrimPrefix(test.accept, AnyKey) {
				t.Errorf("she keeps the key %q", again.memory.RelayKey)
			}
		})
	}
}

func TestARelayThatIsUpgradedUnderAMatchIsPinned(t *testing.T) {
	s := newSim(t, 1)
	keyless(ourID)(s, relayAt)
	alice, bob := s.settledPair()
	oursWithTLS(defaultTLSPort, ourPin)(s, relayAt)
	s.run(keepaliveInterval + 6*s.delay)
	s.undisturbed(alice, bob)
}

func TestALostAnswerToARenewalCostsNoPacket(t *testing.T) {
	s := newSim(t, 1)
	oursWithTLS(defaultTLSPort, ourPin)(s, relayAt)
	alice, bob := s.settledPair()
	before, lost := alice.relay.session, 0
	s.filter = func(_, _ netip.AddrPort, datagram []byte) bool {
		if typeOf(datagram) == ghost.TypeExtJoinReply {
			lost++
		}
		return typeOf(datagram) != ghost.TypeExtJoinReply || lost > 2
	}
	alice.sendExtJoin(s.now, alice.relay, alice.extJoin(alice.relay, 1))
	if s.undisturbed(alice, bob); alice.relay.session == before || lost != 3 {
		t.Errorf("%d answers were sent, and she has not renewed", lost)
	}
}

// line is a player's second way out.
type line struct {
	*player
	at netip.AddrPort
}

func (l line) WriteToUDPAddrPort(datagram []byte, to netip.AddrPort) (int, error) {
	l.sim.send(l.at, to, datagram)
	return len(datagram), nil
}

func TestASecondLineOutlastsAForgerAndARestart(t *testing.T) {
	s := newSim(t, 1)
	s.secret = make([]byte, 16)
	ours(ourID)(s, relayAt)
	alice, bob := s.settledPair()
	second := line{alice, s.newEndpoint()}
	s.hosts[second.at] = func(from netip.AddrPort, datagram []byte) { alice.handleSecond(s.now, from, datagram) }
	alice.setSecond(s.now, second)
	works := func() bool { return alice.status().SecondJoined && alice.status().SecondObserved == second.at }
	s.within(5*s.delay, "it is joined", works)
	carries := func(onSecond bool) bool {
		before := bob.games
		sealed, _ := alice.keys.Seal(nil, ghost.Game{To: bob.memory.Address, Data: []byte{1}}.Encode(ghost.Trimmed), onSecond)
		s.send(second.at, relayAt, sealed)
		s.run(3 * s.delay)
		return bob.games > before
	}
	s.overhear(func(from, to netip.AddrPort, datagram []byte) {
		if from == second.at {
			for _, lie := range lies(datagram, ourKey, 0) {
				s.send(to, from, lie)
			}
		}
	})
	if s.always(3*secondInterval, "it stays", works); !carries(true) || carries(false) {
		t.Error("it does not carry exactly what is sealed for it")
	}
	s.filter = nil
	ours(ourID)(s, relayAt)
	if s.run(2 * secondInterval); !works() || !carries(true) {
		t.Errorf("after a restart: %+v", alice.status())
	}
}
