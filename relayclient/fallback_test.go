package relayclient

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

var pinned = Relay{TLSPin: hex.EncodeToString(ourPin[:])}

// onEveryLine runs a test with our relay and its TLS listener, in both kinds
// of room, on lines from a home network's to an ocean's.
func onEveryLine(t *testing.T, test func(s *sim)) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSim(t, seed)
			s.keyless = seed == 5 || seed == 6
			s.delay = []time.Duration{time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond, 100 * time.Millisecond}[seed%4]
			if s.jitter = s.delay / 4; seed%3 == 0 {
				s.secret = make([]byte, 16)
			}
			oursWithTLS(defaultTLSPort, ourPin)(s, relayAt)
			test(s)
		})
	}
}

// settledPair is at a random point between two keepalives.
func (s *sim) settledPair() (alice, bob *player) {
	alice, bob = s.pair()
	s.run(time.Second + time.Duration(s.random.Int64N(int64(time.Second))))
	return alice, bob
}

func (s *sim) blockUDP(p *player) {
	s.filter = func(from, to netip.AddrPort, _ []byte) bool { return from != p.endpoint && to != p.endpoint }
}

func (s *sim) blockAllUDP() { s.filter = func(_, _ netip.AddrPort, _ []byte) bool { return false } }

func on(link string, p *player) func() bool {
	return func() bool { return p.connected && p.status().Link == link }
}

// play sends game packets at 60 Hz on the link in use, and counts them.
func (p *player) play(to *player, sent *int, until time.Time) {
	if p.sim.now.Before(until) {
		*sent++
		sealed, _ := p.keys.Seal(nil, ghost.Game{To: to.memory.Address, From: p.memory.Address, Data: []byte{1}}.Encode(ghost.Trimmed), false)
		p.relay.sendBare(sealed)
		p.sim.after(time.Second/60, func() { p.play(to, sent, until) })
	}
}

func TestJoinsOverTLSWhenUDPIsBlocked(t *testing.T) {
	for name, relay := range map[string]Relay{
		"numeric":  pinned,
		"fallback": {Address: relayName, Fallback: []netip.AddrPort{elsewhere, relayAt}, ID: ourID.String(), TLSPin: pinned.TLSPin},
		"resolver": {Address: relayName, Resolvers: resolvers, TLSPin: pinned.TLSPin},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryLine(t, func(s *sim) {
				s.dns = func(resolver netip.AddrPort) ([]netip.Addr, bool) {
					return []netip.Addr{relayAt.Addr()}, resolver.IsValid()
				}
				s.blockAllUDP()
				alice := s.join(Config{Room: "SK8", Relay: relay})
				s.within(4*time.Second, "Alice joins", on(LinkTLS, alice))
				dials := alice.dials
				s.always(time.Minute, "she stays", on(LinkTLS, alice))
				if got := alice.status(); got.Observed.IsValid() || got.RelaySource != name || alice.dials != dials || len(alice.conns) != 1 {
					s.t.Errorf("got %+v, with %d streams", got, len(alice.conns))
				}
			})
		})
	}
}

func TestAMatchMovesToTLSAndBackWithoutLoss(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		alice, bob := s.settledPair()
		before := bob.status()
		s.blockUDP(bob)
		s.within(2600*time.Millisecond+10*s.delay, "Bob is on TLS, by the announced pin", on(LinkTLS, bob))
		s.always(10*time.Second, "they stay together", together(alice, bob))

		var there, back int
		alice.play(bob, &there, s.now.Add(8*time.Second))
		bob.play(alice, &back, s.now.Add(8*time.Second))
		s.filter = nil
		s.always(10*time.Second, "the move does not show", together(alice, bob))
		after := bob.status()
		if after.Link != LinkUDP || after.Observed != bob.endpoint || after.SessionID != before.SessionID || after.Address != before.Address || len(bob.conns) > 0 {
			s.t.Errorf("was %+v, is %+v with %d streams", before, after, len(bob.conns))
		}
		if bob.games != there || alice.games != back || there < 400 {
			s.t.Errorf("%d of %d and %d of %d packets arrived", bob.games, there, alice.games, back)
		}
	})
}

func TestUDPThatPassesOnlyInPartIsLeft(t *testing.T) {
	for name, passes := range map[string]func(from netip.AddrPort, datagram []byte) bool{
		"up only": func(from netip.AddrPort, _ []byte) bool { return from != relayAt },
		"hellos only": func(_ netip.AddrPort, d []byte) bool {
			return typeOf(d) == ghost.TypeExtHello || typeOf(d) == ghost.TypeExtInfo
		},
		"no verdicts": func(_ netip.AddrPort, d []byte) bool { return typeOf(d) != ghost.TypeExtJoinReply },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryLine(t, func(s *sim) {
				s.filter = func(from, _ netip.AddrPort, datagram []byte) bool { return passes(from, datagram) }
				alice := s.join(Config{Room: "SK8", Relay: pinned})
				s.within(5*time.Second, "Alice joins", on(LinkTLS, alice))
				for range 20 {
					s.run(30 * time.Second)
					s.within(2*time.Second, "she is still on TLS", on(LinkTLS, alice))
				}
			})
		})
	}
}

func TestUDPThatFailsOnceUsedIsTriedEverMoreRarely(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		_, bob := s.settledPair()
		s.filter = func(from, _ netip.AddrPort, _ []byte) bool { return from != bob.endpoint || bob.relay.stream != nil }
		returns := 0
		for end := s.now.Add(10 * time.Minute); s.now.Before(end); returns++ {
			s.within(5*time.Second, "Bob is on TLS", on(LinkTLS, bob))
			s.within(6*time.Minute, "Bob tries UDP", on(LinkUDP, bob))
		}
		if returns > 6 {
			s.t.Errorf("%d returns in ten minutes", returns)
		}
	})
}

func TestLossAloneNeverMovesAMemberToTLS(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		alice, _ := s.settledPair()
		s.loss = 0.05
		s.always(10*time.Minute, "Alice stays connected", on(LinkUDP, alice))
		s.loss = 0.2
		s.always(20*time.Minute, "Alice stays on UDP", on(LinkUDP, alice))
	})
}

func TestAStreamFollowsAChangeOfAddress(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		s.blockAllUDP()
		alice := s.join(Config{Room: "SK8", Relay: pinned})
		s.within(3*time.Second, "Alice joins", on(LinkTLS, alice))
		old := alice.relay
		alice.moveTo(s.newEndpoint())
		alice.networkChanged(s.now)
		s.within(2100*time.Millisecond+20*s.delay, "she has a new stream", func() bool { return alice.connected && alice.relay != old })
	})
}

func TestAStoredMembershipNeedsNeitherPinNorPortNorDNS(t *testing.T) {
	s := newSim(t, 1)
	s.dns = says(relayAt.Addr())
	oursWithTLS(8443, ourPin)(s, relayAt)
	config := Config{Room: "SK8", Relay: Relay{Address: relayName}}
	alice := s.join(config)
	s.within(time.Second, "Alice joins", on(LinkUDP, alice))
	if got := alice.status(); got.TLSPort != 8443 || !bytes.Equal(got.TLSPin, ourPin[:]) || alice.dials > 0 {
		t.Errorf("after %d dials, an invite would get %+v", alice.dials, got)
	}
	alice.kill()
	s.blockAllUDP()
	s.dns, config.Memory, config.Restore = silent, alice.memory, true
	s.within(2*time.Second, "she is back", on(LinkTLS, s.join(config)))
}

func TestLeavingOverTLSFreesThePlaceAtOnce(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		alice, bob := s.settledPair()
		s.blockUDP(bob)
		s.within(5*time.Second, "Bob is on TLS", on(LinkTLS, bob))
		bob.stop(nil)
		s.within(3*s.delay, "Bob is gone", together(alice))
	})
}

func TestAnyRunOfFaultsHeals(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		alice, bob := s.settledPair()
		held := bob.memory.Address
		faults := []func(){
			func() { s.blockUDP(bob) },
			func() { s.filter = nil },
			func() { s.tcpBlocked = !s.tcpBlocked },
			func() { s.loss = s.random.Float64() / 2 },
			func() { bob.moveTo(s.newEndpoint()) },
			func() { bob.networkChanged(s.now) },
			func() { s.stopRelay(); oursWithTLS(defaultTLSPort, ourPin)(s, relayAt) },
		}
		for range 200 {
			faults[s.random.IntN(len(faults))]()
			s.always(time.Duration(s.random.Int64N(int64(4*time.Second))), "streams are few", func() bool { return len(bob.streams()) <= 3 })
		}
		s.filter, s.tcpBlocked, s.loss = nil, false, 0
		s.run(10 * time.Second)
		s.always(6*time.Minute, "they are together", together(alice, bob))
		if !on(LinkUDP, bob)() || bob.memory.Address != held {
			s.t.Errorf("Bob has %+v", bob.status())
		}
	})
}
