package relayclient

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestThrottledUDPIsLeftUntilItIsWellAgain(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		alice, bob := s.settledPair()
		s.filter = func(from, to netip.AddrPort, _ []byte) bool {
			return from != bob.endpoint && to != bob.endpoint || s.random.Float64() >= 0.3
		}
		s.within(15*time.Second, "Bob is on TLS", on(LinkTLS, bob))
		s.run(time.Second)
		var there, back int
		alice.play(bob, &there, s.now.Add(5*time.Minute))
		bob.play(alice, &back, s.now.Add(5*time.Minute))
		s.always(3*time.Minute, "he stays", on(LinkTLS, bob))
		s.filter = nil
		s.within(90*time.Second, "he returns", on(LinkUDP, bob))
		if s.run(2 * time.Minute); bob.games != there || alice.games != back || len(bob.conns) > 0 || alice.dials > 0 {
			s.t.Errorf("%d of %d and %d of %d packets arrived, and %d streams are open", bob.games, there, alice.games, back, len(bob.conns))
		}
	})
}

func TestALineThatLosesEverythingAlikeIsRarelyChallenged(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		alice, _ := s.settledPair()
		s.loss = 0.1
		if s.run(time.Hour); alice.dials < 2 || alice.dials > 20 || alice.status().Link != LinkUDP {
			s.t.Errorf("%d dials, and she is on %s", alice.dials, alice.status().Link)
		}
	})
}

func TestALinkCanBeForced(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		onlyTLS, onlyUDP := pinned, pinned
		onlyTLS.OnlyTLS, onlyUDP.NoTLS = true, true
		alice, bob := s.join(Config{Room: "SK8", Relay: onlyTLS}), s.join(Config{Room: "SK8", Relay: onlyUDP})
		s.within(3*time.Second, "they meet", together(alice, bob))
		s.filter = func(from, _ netip.AddrPort, _ []byte) bool {
			if from == alice.endpoint {
				s.t.Fatal("Alice has sent by UDP")
			}
			return s.random.Float64() >= 0.3
		}
		if s.always(time.Minute, "she stays on TLS", on(LinkTLS, alice)); bob.dials > 0 {
			s.t.Error("Bob has dialled")
		}
		s.tcpBlocked = true
		if said := s.fails(s.join(Config{Room: "SK8", Relay: onlyTLS}), fault.NoAnswer); !strings.Contains(said, "over TLS in 5 s") {
			s.t.Errorf("the error is %q", said)
		}
	})
}
