package relayclient

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/link/wss"
)

type openConn struct{ carrier.Conn }

func TestWhichWayWinsAndWhen(t *testing.T) {
	type outcome struct {
		after time.Duration
		err   error
	}
	const ms = time.Millisecond
	refused, byTheProxy := errors.New("refused"), new(wss.ProxyError)
	works, silent := outcome{100 * ms, nil}, outcome{2 * time.Second, os.ErrDeadlineExceeded}
	for name, test := range map[string]struct {
		ways map[way]outcome
		link string
		want outcome
	}{
		"both work":       {map[way]outcome{byQUIC: works, byTCP: works}, LinkQUIC, works},
		"no UDP":          {map[way]outcome{byQUIC: silent, byTCP: works}, LinkTLS, outcome{350 * ms, nil}},
		"QUIC is refused": {map[way]outcome{byQUIC: {10 * ms, refused}, byTCP: works}, LinkTLS, outcome{110 * ms, nil}},
		"far, no TCP":     {map[way]outcome{byQUIC: {800 * ms, nil}, byTCP: {0, refused}}, LinkQUIC, outcome{800 * ms, nil}},
		"relay is down":   {map[way]outcome{byQUIC: silent, byTCP: {0, refused}}, "", outcome{time.Second, refused}},
		"wrong pin":       {map[way]outcome{byQUIC: {10 * ms, wss.ErrWrongPin}, byTCP: silent}, "", outcome{2010 * ms, wss.ErrWrongPin}},
		"proxy is gone":   {map[way]outcome{byQUIC: silent, byProxy: silent, byTCP: works}, LinkTLS, outcome{1100 * ms, nil}},
		"proxy says no":   {map[way]outcome{byQUIC: silent, byProxy: {0, byTheProxy}, byTCP: silent}, "", outcome{2250 * ms, byTheProxy}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, start := stream{ways: []way{byQUIC, byProxy, byTCP}}, time.Now()
			if _, ok := test.ways[byProxy]; !ok {
				s.without(byProxy)
			}
			_, link, err := race(t.Context(), s.ways, func(ctx context.Context, by way) (carrier.Conn, error) {
				select {
				case <-ctx.Done():
					return nil, ctx.Err()
				case <-time.After(test.ways[by].after):
					return openConn{}, test.ways[by].err
				}
			})
			if link != test.link || !errors.Is(err, test.want.err) || time.Since(start) != test.want.after {
				t.Errorf("%s: got %q and %v after %v", name, link, err, time.Since(start))
			}
		})
	}
}

func (s *sim) withQUIC() *secureRelay {
	server := s.listeners[netip.AddrPortFrom(relayAt.Addr(), defaultTLSPort)]
	server.quic = true
	return server
}

func TestAMemberWhoseQUICTurnsBadEndsOnTLS(t *testing.T) {
	for name, spoil := range map[string]func(*secureRelay){
		"lossy":   func(r *secureRelay) { r.quicLoss = 0.3 },
		"blocked": func(r *secureRelay) { r.quicLoss = 1 },
		"mute":    func(r *secureRelay) { r.quicMute = true },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryLine(t, func(s *sim) {
				server := s.withQUIC()
				s.blockAllUDP()
				alice := s.join(Config{Room: "SK8", Relay: pinned})
				s.within(3*time.Second, "Alice joins", on(LinkQUIC, alice))
				s.always(time.Minute, "she stays", on(LinkQUIC, alice))
				spoil(server)
				s.within(30*time.Second, "she is on TLS", on(LinkTLS, alice))
				s.always(5*time.Minute, "she stays there", on(LinkTLS, alice))
				s.filter = nil
				s.within(10*time.Second, "she returns to UDP", on(LinkUDP, alice))
			})
		})
	}
}

func TestAFirstJoinGetsPastAFirewallThatPassesOnlyQUICsHandshake(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		s.withQUIC().quicMute = true
		s.blockAllUDP()
		s.within(5*time.Second, "Alice joins", on(LinkTLS, s.join(Config{Room: "SK8", Relay: pinned})))
	})
}

func TestLossyQUICIsKeptWhenTCPIsBlockedAndStillLeadsBackToUDP(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		server := s.withQUIC()
		s.blockAllUDP()
		s.tcpBlocked = true
		alice := s.join(Config{Room: "SK8", Relay: pinned})
		s.within(3*time.Second, "Alice joins", on(LinkQUIC, alice))
		server.quicLoss = 0.15
		s.run(3 * time.Minute)
		server.quicLoss = 0
		if s.within(5*time.Second, "she is on QUIC", on(LinkQUIC, alice)); alice.dials < 2 {
			s.t.Error("it was never challenged")
		}
		s.filter = nil
		s.within(20*time.Second, "she returns to UDP", on(LinkUDP, alice))
	})
}

func TestThrottledUDPIsChallengedByTheWebSocketAlone(t *testing.T) {
	onEveryLine(t, func(s *sim) {
		s.withQUIC()
		alice, _ := s.settledPair()
		s.filter = func(_, _ netip.AddrPort, _ []byte) bool { return s.random.Float64() >= 0.2 }
		s.within(time.Minute, "Alice is on TLS", on(LinkTLS, alice))
	})
}
