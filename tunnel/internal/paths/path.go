package paths

import (
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

const (
	// At one ping a tick, this covers maxPatience.
	keptPings = 32
	// A path's round trip is believed after this many answers.
	provenAfter = 3
)

// Path is one way to a member.
type Path struct {
	link.Endpoint

	sent, received atomic.Uint32 // frames, wrapping around
	whole          atomic.Int32
	// ackedIn is rtt's typical, for the packet path.
	ackedIn atomic.Int64

	// flowing says that frames have come on the primary since the last tick.
	flowing        bool
	receivedAtTick uint32
	// farSecond says that it ends on the member's second line, and metered that either end is.
	farSecond, metered bool

	pings    [keptPings]sentPing
	nextPing int
	pingedAt time.Duration
	// answeredAt is when the newest answered ping left, and waitingSince when the
	// first one after it did, if any has.
	answeredAt, waitingSince time.Duration
	// askedAt is when the member last pinged us on this path.
	askedAt time.Duration
	// A punch pings it from heldUntil, and until punchUntil.
	heldUntil, punchUntil time.Duration

	// met is set if a handshake has worked on it, and watched while we keep up one that isIdle otherwise.
	met, watched bool

	use RelayUse

	up bool
	// changedAt is when up last changed, and answers counts those since.
	changedAt time.Duration
	answers   int
	// failures counts the times that traffic had to flee it. failedAt is its last outage since.
	failures int
	failedAt time.Duration
	// shuns counts the times that traffic left it for its loss, the last at shunnedAt.
	shuns     int
	shunnedAt time.Duration

	rtt    rttMeter
	delay  delayMeter
	loss   lossMeter
	sizing sizing
}

type sentPing struct {
	token uint64 // 0 once answered
	at    time.Duration
	// frames is the path's count, with this one, and packets the Set's.
	frames, packets uint32
}

func newPath(to link.Endpoint) *Path {
	p := &Path{Endpoint: to, pingedAt: never, answeredAt: never, waitingSince: never, askedAt: never, changedAt: never, failedAt: never}
	p.whole.Store(SafeWhole)
	return p
}

// CountSent counts a frame that the other side counts with Arrived.
func (p *Path) CountSent() { p.sent.Add(1) }

// Whole returns the largest body that the path carries in one frame.
func (p *Path) Whole() int { return int(p.whole.Load()) }

// RTT returns the typical round trip. The packet path calls it.
func (p *Path) RTT() time.Duration { return time.Duration(p.ackedIn.Load()) }

func (p *Path) proven() bool { return p.up && p.answers >= provenAfter }

// quiet reports whether an answer is overdue. One lost packet is enough for that.
func (p *Path) quiet(now time.Duration) bool {
	return p.waitingSince != never && now-p.waitingSince > p.rtt.patience()
}

// evidence is how many losses in a row are more than this path's usual bad luck.
func (p *Path) evidence(now time.Duration) int {
	return 3 + int(25*min(p.loss.since(now, lossWindow, false).Rate(), 0.4))
}

// judge takes a path for down when enough pings in a row are overdue.
func (p *Path) judge(now time.Duration) {
	if !p.up || !p.quiet(now) {
		return
	}
	overdue := 0
	for _, ping := range p.pings {
		if ping.token != 0 && ping.at > p.answeredAt && now-ping.at > p.rtt.patience() {
			overdue++
		}
	}
	// On a very slow path the oldest pings are forgotten before enough are overdue.
	if overdue >= p.evidence(now) || (overdue > 0 && now-p.waitingSince > 2*maxPatience) {
		p.up, p.changedAt, p.answers = false, now, 0
		if now-p.failedAt < forgiveAfter {
			p.failedAt = now
		}
	}
}

func (s *Set) ping(now time.Duration, p *Path) {
	ping := sentPing{token: s.local.token(), at: now, frames: p.sent.Load() + 1, packets: s.packetsOut.Load()}
	flags := s.lineFlags(p) | flagIf(p == s.primary, flagPrimary) | flagIf(s.primary.quiet(now), flagUnheard)
	p.pings[p.nextPing] = ping
	p.nextPing, p.pingedAt = (p.nextPing+1)%keptPings, now
	if p.waitingSince == never {
		p.waitingSince = now
	}
	s.send(p, message{kind: kindPing, token: ping.token, flags: flags, frames: ping.frames, packets: ping.packets})
}

func (l *Local) token() uint64 { return l.config.Random.Uint64() | 1 }

// drivePings reports whether the path needs busy ticks.
func (s *Set) drivePings(now time.Duration, p *Path) (busy bool) {
	interval := s.pingInterval(now, p)
	if interval > 0 && now >= p.heldUntil && now-p.pingedAt >= interval-tickSlack {
		s.ping(now, p)
	}
	return interval > 0 && interval < IdleTick
}

// pingInterval returns 0 for a path that is left alone.
func (s *Set) pingInterval(now time.Duration, p *Path) time.Duration {
	if !p.up {
		switch {
		case p.isIdle():
			return 0
		case p.changedAt != never && now-p.changedAt < hopeFor:
			return pingInUse
		case now < p.punchUntil:
			return pingPunch
		case p == s.primary && s.inUse(now):
			return pingStandby
		case p == s.primary || p.Kind != link.Direct:
			return pingIdle
		case now-p.changedAt < settledRoundGap:
			return pingIdleSpare
		default:
			return 0
		}
	}
	used := s.usedAt+pingInUse > p.pingedAt
	switch {
	case p.quiet(now), !p.proven():
		return BusyTick
	case p != s.primary && s.primary.quiet(now) && p.answeredAt <= s.primary.waitingSince:
		return BusyTick // it may be needed in a moment
	case s.contest.challenger != nil && (p == s.primary || p == s.contest.challenger):
		return pingPunch
	case p == s.primary && used:
		return s.primaryInterval(now)
	case p == s.primary:
		return pingIdle
	case p == s.standby && used:
		return s.standbyInterval(now)
	default:
		return pingIdleSpare
	}
}

func (s *Set) primaryInterval(now time.Duration) time.Duration {
	switch p := s.primary; {
	case s.local.uplink.paces() && now-s.bulkAt < usedFor, s.governor.level > 0 && p.delay.latest() > overloadQueue:
		return BusyTick // a queue must be seen as it begins
	case s.local.crowded && p.flowing && now >= s.lossyUntil && now-s.bigAt >= usedFor:
		return pingInCrowd
	default:
		return pingInUse
	}
}

// standbyInterval spares a member, whose home line may carry the standbys of hundreds of pairs.
func (s *Set) standbyInterval(now time.Duration) time.Duration {
	switch byMember := s.standby.Kind == link.Member; {
	case byMember && now >= s.lossyUntil:
		return pingIdleSpare
	case !byMember && s.lossMatters(now):
		return pingInUse
	case s.local.crowded:
		return pingIdle
	default:
		return pingStandby
	}
}

// lossMatters reports whether the choice between the primary and the standby may turn on loss.
func (s *Set) lossMatters(now time.Duration) bool {
	return s.primary.loss.since(now, lossWindow, false).Lost > 0 || s.standby.loss.since(now, lossWindow, false).Lost > 0
}

func (s *Set) handlePing(now time.Duration, arrival Arrival, ping message) {
	p := s.Find(arrival.From)
	if p == nil {
		// A NAT has given the member an address for us alone. It proves itself like any other.
		if p = s.admit(now, arrival.From); p == nil {
			return
		}
		if p.received.Add(1); p.onSpare() {
			p.punchUntil = now + punchFor // the probe that found this port will not come again
		}
	}
	if p.askedAt = now; !arrival.counted {
		arrival.frames, arrival.packets = p.received.Load(), s.packetsIn.Load()
	}
	s.send(p, message{kind: kindPong, token: ping.token, flags: s.lineFlags(p), frames: arrival.frames, packets: arrival.packets, arrived: microseconds(arrival.At)})
	if ping.flags&flagPrimary != 0 {
		s.countIncoming(now, p, ping, arrival)
	}
	if ping.flags&flagUnheard != 0 && now-s.primary.pingedAt >= pingInUse {
		s.ping(now, s.primary) // it may have failed in our direction alone
	}
	if !p.up && !p.isIdle() && now-p.pingedAt >= BusyTick {
		// The ping has opened every NAT on the way for one back.
		p.heldUntil, p.punchUntil = 0, max(p.punchUntil, now+2*pingPunch)
		s.ping(now, p)
		s.local.config.Wake()
	}
}

func (s *Set) countIncoming(now time.Duration, p *Path, ping message, arrival Arrival) {
	if s.incoming != p {
		s.incoming, s.lossIn = p, lossMeter{}
	}
	s.lossIn.add(now, ping.frames, arrival.frames, false)
	s.gameLossIn.add(now, ping.packets, arrival.packets, false)
}

// handlePong goes by the token: a PC with several addresses may answer from another.
func (s *Set) handlePong(now time.Duration, from link.Endpoint, pong message) {
	if pong.token == 0 {
		return
	}
	source := s.Find(from)
	for _, p := range *s.all.Load() {
		if source != nil && source != p && source.up {
			continue // one route under two names, whose frames the member counts as one
		}
		if p.sizing.token == pong.token {
			p.sizePassed()
			return
		}
		for i := range p.pings {
			if ping := &p.pings[i]; ping.token == pong.token {
				ping.token = 0
				s.answered(now, p, *ping, pong)
				return
			}
		}
	}
}

func (s *Set) answered(now time.Duration, p *Path, ping sentPing, pong message) {
	if !p.up {
		if now-ping.at > 2*maxPatience || p.isIdle() {
			return // it waited out a freeze in some queue, or is no longer wanted
		}
		if now-p.changedAt > maxDropout {
			p.loss.forgetCounts()
			p.delay.started = false // a clock may have stood still
		}
		p.up, p.changedAt = true, now
		s.local.config.Wake()
	}
	p.answers++
	p.rtt.add(now - ping.at)
	p.ackedIn.Store(int64(p.rtt.typical()))
	s.noteLines(p, pong.flags)
	if ping.at <= p.answeredAt {
		return
	}
	p.answeredAt, p.waitingSince = ping.at, never
	for _, later := range p.pings {
		if later.token != 0 && later.at > ping.at && (p.waitingSince == never || later.at < p.waitingSince) {
			p.waitingSince = later.at
		}
	}
	// The answers that follow an outage bring its count.
	afterOutage := p.answers <= provenAfter
	counted := p.loss.add(now, ping.frames, pong.frames, s.inBulk(now) || afterOutage)
	p.delay.add(ping.at, pong.arrived, s.inBulk(now) && !s.local.uplink.paces())
	if p != s.primary {
		return
	}
	s.gameLoss.add(now, ping.packets, pong.packets, false)
	s.governor.seen.Add(counted)
	if counted.Lost > 0 {
		p.sizing.lostAt = now
	}
	if now-s.bulkAt < usedFor {
		s.local.uplink.observe(now, ping.at, &p.delay)
	}
}

// watchRelays suspects a new address or NAT mapping when nothing gets through.
func (s *Set) watchRelays(now time.Duration) {
	if s.primary.quiet(now) && s.bestRelay(now).quiet(now) && now-s.primary.waitingSince < hopeFor {
		s.local.relaysQuiet = true
	}
}

// Recheck pings every path that may still work, as is due when the network has changed.
func (s *Set) Recheck(now time.Duration) {
	for _, p := range *s.all.Load() {
		p.sizing.beganAt = now - resizeInterval // the next big packet has the size checked
		if (p.up || p == s.primary || p.IsRelay() && !p.isIdle()) && now-p.pingedAt >= BusyTick {
			s.ping(now, p)
		}
	}
	s.usedAt = now
	s.local.config.Wake()
}
