package call

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/dht"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
)

// Whoever is sighted on the DHT may be a member, a member who has left, or a stranger's
// invention. Marks tell them apart, and time the two halves of a spray.

const (
	// One who may not have seen us yet gets only knocks for this long, or until their mark.
	holdFor = 8 * time.Second
	// A newcomer has this long to answer our greetings before we mark them.
	markAfter = time.Second
	// Marks answer each other at gaps that double up to the last, since the DHT has only 16 for an hour. Unanswered, they stop after a few.
	firstMarkGap, lastMarkGap = 5 * time.Second, 5 * time.Minute
	unansweredMarks           = 3
	// A member who is there marks back within answerWithin, and again within aliveFor.
	answerWithin, aliveFor = 11 * time.Second, 11 * time.Minute
	// From their first mark, greetings and one spray take this long.
	tryFor = 16 * time.Second
)

// sighting is one public address on the DHT.
type sighting struct {
	dht.Sighting
	// met is set while the address is ours, or that of a member who answers.
	met   bool
	since time.Duration

	markAt, markGap time.Duration
	marksLeft       int
	// Their marks have come from aliveSince to heardAt, if alive. answered is set once we have acted on the last.
	alive, answered     bool
	aliveSince, heardAt time.Duration

	spray punch.Spray
}

func (c *Caller) followSightings(now time.Duration, leads Leads, keep func(netip.AddrPort, source, bool) *target) {
	old := c.sightings
	c.sightings = nil
	for _, seen := range leads.Sightings {
		met := slices.ContainsFunc(leads.Met, func(addr netip.AddrPort) bool { return addr.Addr() == seen.Addr })
		var s *sighting
		if i := slices.IndexFunc(old, func(s *sighting) bool { return s.Addr == seen.Addr }); i >= 0 {
			s = old[i]
		}
		first := s == nil
		if first || s.met != met {
			s = &sighting{Sighting: seen, met: met, since: now, markAt: now + markAfter, markGap: firstMarkGap, marksLeft: unansweredMarks}
			if first {
				s.Marks = 0
			}
		}
		if s.Early {
			s.since = now // their time to answer starts with our first mark
		}
		marked := seen.Marks != s.Marks && !met
		calling := marked || seen.News != s.News && !s.alive
		if s.Sighting, c.sightings = seen, append(c.sightings, s); marked {
			s.hear(now)
		}
		for _, addr := range s.addresses() {
			switch t := keep(addr, sighted, s.alive); {
			case t == nil:
			case calling:
				t.restart(now)
			case first && (seen.Earlier || now-c.began < holdFor) && t.source == sighted && t.calls == 0:
				t.heldUntil, s.markAt = now+holdFor, now
			}
		}
	}
}

// addresses gives a symmetric NAT one greeting, which opens our side if that minds only addresses.
func (s *sighting) addresses() (addrs []netip.AddrPort) {
	for i, port := range s.Ports {
		if i == 0 || !s.Scattered {
			addrs = append(addrs, netip.AddrPortFrom(s.Addr, port))
		}
	}
	return addrs
}

func (s *sighting) hear(now time.Duration) {
	if !s.isAlive(now) {
		s.alive, s.aliveSince, s.markAt, s.markGap = true, now, now, firstMarkGap
	} else if now-s.heardAt < answerWithin && s.markGap > 8*firstMarkGap {
		s.markAt = now // they have come again, and know nothing of our earlier marks
	}
	s.heardAt, s.answered, s.marksLeft = now, false, unansweredMarks
}

func (s *sighting) isAlive(now time.Duration) bool { return s.alive && now-s.heardAt < aliveFor }

// drive returns when it is next due.
func (c *Caller) drive(now time.Duration, s *sighting) (at time.Duration) {
	addrs := s.addresses()
	if s.met || s.Early || len(addrs) == 0 {
		return never
	}
	at = never
	if c.spray(now, s, addrs[0]) {
		at = now + punch.Tick
	}
	if s.marksLeft > 0 && now >= s.markAt {
		stance := dht.Stable
		if c.symmetric && now < s.spray.Until {
			stance = dht.PortsOpen
		} else if c.symmetric {
			stance = dht.Symmetric
		}
		c.config.Mark(s.Addr, stance)
		s.markAt, s.markGap, s.marksLeft = now+s.markGap, min(2*s.markGap, lastMarkGap), s.marksLeft-1
	}
	if s.marksLeft > 0 {
		at = min(at, s.markAt)
	}
	return at
}

// spray is only ever aimed at someone who has marked us. It reports whether it needs ticks.
func (c *Caller) spray(now time.Duration, s *sighting, seen netip.AddrPort) (busy bool) {
	asked, y := s.alive && !s.answered, &s.spray
	switch {
	case c.symmetric && now < y.Until:
		s.answered = true
		y.Hold(now, c.config.Router)
		return true
	case c.symmetric && asked && s.Stance == dht.Stable && now >= y.OpenAt && now-s.heardAt < link.NewPortsLast:
		if manner, allowed := y.Open(now, c.config.Router, c.config.Random); allowed {
			c.config.Greet(seen, manner)
			s.markAt = now
		}
		return true
	case !c.symmetric && asked && s.Stance == dht.PortsOpen && now >= y.Until:
		y.Aim(now, c.config.Random)
	}
	s.answered = true
	return !c.symmetric && y.Probe(now, c.config.Router, seen, func(to netip.AddrPort) { c.config.Greet(to, link.Manner{}) })
}

// Finding is what has come of those on the DHT whom we have not met.
type Finding struct {
	// Looking is set while one of them may yet answer.
	Looking bool
	// Barred counts those who are there, and to whom there is no way. BothSymmetric is why, for one of them.
	Barred        int
	BothSymmetric bool
}

// Finding returns what is known now.
func (c *Caller) Finding(now time.Duration) (finding Finding) {
	for _, s := range c.sightings {
		// A NAT that keeps its ports for some destinations still gets its greetings first.
		hopeless := c.symmetric && s.Stance != dht.Stable && now-s.aliveSince >= firstMarkGap
		switch {
		case s.met:
		case !s.isAlive(now):
			finding.Looking = finding.Looking || now-s.since < answerWithin
		case s.heardAt-s.aliveSince < firstMarkGap/2: // it may be a late one, from a member who has since met us and left
			finding.Looking = finding.Looking || now-s.aliveSince < tryFor
		case hopeless || now-s.aliveSince >= tryFor:
			finding.Barred, finding.BothSymmetric = finding.Barred+1, finding.BothSymmetric || hopeless
		default:
			finding.Looking = true
		}
	}
	return finding
}
