package paths

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

// Sizes of the largest body that goes in one frame. Package secure tests them against its headers.
const (
	// MinWhole fits any path. It holds half of the largest body.
	MinWhole = 768
	// SafeWhole fills 1280 bytes through the relay over IPv6. It is assumed until a path has been probed.
	SafeWhole = 1188
	// MaxRelayWhole fills a Game datagram.
	MaxRelayWhole = 1373
	// MaxWhole fills 1500 bytes on a direct path over IPv4.
	MaxWhole = 1443
	// MaxMemberWhole makes a frame that fills another, on the way to the member who forwards it.
	MaxMemberWhole = 1415

	ipv6Extra = 20
)

// sizing finds a path's largest body by bisection, with padded pings that may not be fragmented.
type sizing struct {
	running bool
	// Bodies up to low are taken to pass, and those over high not to.
	low, high int
	// guesses are tried first, since they usually end the search.
	guesses [2]int

	size, tries int
	token       uint64 // of the probe in flight, or 0
	sentAt      time.Duration

	known bool
	// beganAt is when it last looked upwards, checkedAt downwards, and lostAt when a frame was last missed.
	beganAt, checkedAt, lostAt time.Duration
}

func (p *Path) ceiling() int {
	switch {
	case p.IsRelay():
		return MaxRelayWhole
	case p.Kind == link.Member:
		return MaxMemberWhole
	case p.Addr.Addr().Is6():
		return MaxWhole - ipv6Extra
	default:
		return MaxWhole
	}
}

// driveSizing reports whether it needs busy ticks.
func (s *Set) driveSizing(now time.Duration, p *Path) (busy bool) {
	z := &p.sizing
	switch {
	case !p.proven() || p.IsRelay() && s.local.RelayPads.Load():
		return false
	case z.running:
	case !z.known:
		*z = sizing{running: true, beganAt: now, low: MinWhole, high: p.ceiling(), guesses: [2]int{p.ceiling(), SafeWhole}}
	case s.bigAt > z.beganAt && now-z.beganAt >= resizeInterval:
		*z = sizing{running: true, beganAt: now, low: MinWhole, high: p.ceiling(), guesses: [2]int{p.Whole(), p.Whole() + 1}, known: true}
	case now-s.bigAt < usedFor && z.lostAt > z.checkedAt && now-z.checkedAt >= resizeAfterLoss && p.Whole() > MinWhole:
		*z = sizing{running: true, beganAt: z.beganAt, checkedAt: now, low: MinWhole, high: p.Whole(), guesses: [2]int{p.Whole(), SafeWhole}, known: true}
	default:
		return false
	}
	if z.token != 0 {
		// A probe has failed only if a ping that left no earlier has come back.
		if p.answeredAt < z.sentAt || now-z.sentAt <= p.rtt.patience() {
			return true
		}
		if z.token = 0; z.tries >= p.evidence(now) {
			z.high, z.tries = z.size-1, 0
		}
		// Halves do no harm, so they need not wait for proof.
		if z.tries != 1 && p.Whole() >= z.size {
			p.whole.Store(int32(z.low))
		}
	}
	if z.low >= z.high {
		z.running, z.known = false, true
		return false
	}
	z.size, z.tries, z.token, z.sentAt = z.next(), z.tries+1, s.local.token(), now
	probe := s.local.scratch[:z.size]
	clear(probe)
	message{kind: kindPing, token: z.token}.appendTo(probe[:0])
	s.wire.SendAs(p.Endpoint, probe, link.Manner{Whole: true})
	s.ping(now, p)
	return true
}

func (z *sizing) next() int {
	for _, guess := range z.guesses {
		if z.low < guess && guess <= z.high {
			return guess
		}
	}
	return (z.low + z.high + 1) / 2
}

func (p *Path) sizePassed() {
	z := &p.sizing
	z.low, z.tries, z.token = z.size, 0, 0
	p.whole.Store(int32(max(z.low, p.Whole())))
}
