package fleet

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	// A private room is at home on two relays. A member may be on two more, while it moves or looks for others.
	privateHomes = 2

	// A first choice waits this long for the other relays' answers once one has come, and longer for any.
	firstAnswersWait = 300 * time.Millisecond
	anyAnswerWait    = 750 * time.Millisecond
	// Relays are asked ever less often: up to these gaps without a relay, alone, and in company.
	firstSweepGap = 250 * time.Millisecond
	lostSweepGap  = 4 * time.Second
	aloneSweepGap = 15 * time.Second
	sweepGap      = time.Minute
	// A relay's word that it has the room holds for this long.
	sightingLasts = 3 * time.Second
	// A relay that has failed comes last for this long, and until it has answered again. When all have, each gets a turn as long.
	failureLasts = 5 * time.Second
	// Those who are on a relay and do not meet us get this long, and are then left alone for as long as a sweepGap.
	visitLasts = 20 * time.Second
	// One who is alone for roamAfter tries each other relay, once in roamAgainAfter.
	roamAfter      = 5 * time.Second
	roamAgainAfter = 10 * time.Minute
	lookLasts      = 2 * time.Second
	// Members are told this long before a seat is given up, so that nothing is on its way there.
	leaveNotice = 1500 * time.Millisecond

	never = -1000 * time.Hour
)

// Site is a relay as a Plan knows it.
type Site struct {
	Relay
	ID ghost.RelayID
	// Answered is the address that has.
	Answered netip.AddrPort
	// Seated says that this PC is to be on it. While Leaving, members should use another if they can.
	Seated, Leaving bool
	// Home is false for one that it only visits.
	Home bool

	rank float64
	// unlisted is set for one that only an invite or an earlier list names.
	unlisted                        bool
	news                            ghost.FleetNews
	heardAt, failedAt               time.Duration
	connected                       bool
	others                          int
	strangeSince, seatedAt, leaveAt time.Duration
}

// Plan decides which relays a member is on. It reads no clock and sends nothing.
type Plan struct {
	room  string
	homes int
	sites []*Site
	// members holds the relays that each present member says it is on.
	members [][]ghost.RelayID

	sweptAt, sweepAt, gap time.Duration
	// chooseAt is when the first choice is due.
	chooseAt time.Duration
}

// NewPlan returns one for a room's code.
func NewPlan(room string, private bool) *Plan {
	p := &Plan{room: room, homes: 1, sweptAt: never, chooseAt: never}
	if private {
		p.homes = privateHomes
	}
	return p
}

// Sites returns them all, the best ranked first.
func (p *Plan) Sites() []*Site { return p.sites }

// SetList takes DNS's word. hints are relays that it may lack.
func (p *Plan) SetList(now time.Duration, list, hints []Relay) {
	for _, s := range p.sites {
		s.unlisted = true
	}
	var named []*Site
	for i, relay := range slices.Concat(list, hints) {
		at := slices.IndexFunc(p.sites, func(s *Site) bool {
			return s.Name == relay.Name || slices.ContainsFunc(relay.Addresses, func(a netip.AddrPort) bool { return slices.Contains(s.Addresses, a) })
		})
		if at < 0 {
			at, p.sites = len(p.sites), append(p.sites, &Site{Relay: relay, rank: relay.Rank(p.room), unlisted: true, heardAt: never, failedAt: never, strangeSince: never, seatedAt: never})
			p.hurry(now)
		}
		if s := p.sites[at]; i < len(list) && s.unlisted {
			if len(relay.Addresses) == 0 {
				relay.Addresses = s.Addresses // its name has failed this time
			}
			s.Relay, s.rank, s.unlisted = relay, relay.Rank(p.room), false
		}
		named = append(named, p.sites[at])
	}
	slices.SortFunc(p.sites, func(a, b *Site) int { return cmp.Compare(a.rank, b.rank) })
	kept := 0
	p.sites = slices.DeleteFunc(p.sites, func(s *Site) bool {
		if !s.Seated && (kept >= MaxRelays || !slices.Contains(named, s)) {
			return true
		}
		kept++
		return false
	})
}

func (p *Plan) hurry(now time.Duration) {
	p.gap, p.sweepAt = 0, min(p.sweepAt, max(now, p.sweptAt+firstSweepGap))
}

// NetworkChanged has the relays asked soon, unless one is in use.
func (p *Plan) NetworkChanged(now time.Duration) {
	if !p.connected() {
		p.hurry(now)
	}
}

func (p *Plan) connected() bool {
	return slices.ContainsFunc(p.sites, func(s *Site) bool { return s.connected })
}

// Sweep reports whether every relay is to be asked for the room now.
func (p *Plan) Sweep(now time.Duration) bool {
	if now < p.sweepAt || len(p.sites) == 0 {
		return false
	}
	longest := sweepGap
	if !p.connected() {
		longest = lostSweepGap
	} else if p.isAlone() {
		longest = aloneSweepGap
	}
	if p.chooseAt == never {
		p.chooseAt = now + anyAnswerWait
	}
	p.gap = min(max(3*p.gap, firstSweepGap), longest)
	p.sweptAt, p.sweepAt = now, now+p.gap
	return true
}

// Heard takes a relay's answer.
func (p *Plan) Heard(now time.Duration, s *Site, from netip.AddrPort, id ghost.RelayID, news ghost.FleetNews) {
	if s.connected {
		id = s.ID // the seat has that under seal, and this answer may be forged
	}
	if slices.ContainsFunc(p.sites, func(other *Site) bool {
		return other != s && other.ID == id && (other.Seated || !s.Seated && other.heardAt != never)
	}) {
		s.ID, s.heardAt, s.failedAt = id, never, now // a second name of one relay
		return
	}
	s.ID, s.Answered, s.heardAt = id, from, now
	if !s.connected {
		s.news = news
	}
	s.news.HasGames = news.HasGames
	if p.chooseAt = min(p.chooseAt, now+firstAnswersWait); !slices.ContainsFunc(p.sites, func(s *Site) bool { return s.heardAt == never }) {
		p.chooseAt = min(p.chooseAt, now)
	}
}

// SeatWorks takes the state of a seat that is connected, with so many others in the room there.
func (p *Plan) SeatWorks(now time.Duration, s *Site, id ghost.RelayID, others int, drains bool) {
	if drains && !s.news.Draining {
		p.hurry(now)
	}
	s.ID, s.connected, s.others, s.failedAt, s.heardAt = id, true, others, never, now
	s.news.Draining, s.news.HasRoom = drains, false
}

// SeatFailed says that a relay has refused this PC, or has been silent for too long.
func (p *Plan) SeatFailed(now time.Duration, s *Site) {
	if s.connected || !s.failed(now) {
		p.hurry(now)
	}
	s.connected, s.others, s.failedAt = false, 0, now
}

func (s *Site) failed(now time.Duration) bool {
	return now-s.failedAt < failureLasts || s.heardAt < s.failedAt
}

// turn orders those that have failed. A refusal comes at once, and must not bring the next join as soon.
func (s *Site) turn(now time.Duration) time.Duration {
	if s.Seated && now-s.seatedAt < failureLasts {
		return never
	}
	return s.failedAt
}

// SetMembers takes the relays that each present member says it is on. It keeps the slice.
func (p *Plan) SetMembers(members [][]ghost.RelayID) { p.members = members }

// claims counts the members who say that they are on a relay.
func (p *Plan) claims(s *Site) (count int) {
	for _, relays := range p.members {
		if slices.Contains(relays, s.ID) {
			count++
		}
	}
	return count
}

// standing sorts relays before their rank does. So a room stays where it is, and its parts come together.
type standing uint8

// The best comes first.
const (
	hasGames standing = iota
	hasRoom
	joining
	free
	unlisted
	full
	unheard
	draining
	dead
)

func (p *Plan) standing(now time.Duration, s *Site) standing {
	switch sighted := s.news.HasRoom && now-s.heardAt < sightingLasts; {
	case s.failed(now):
		return dead
	case s.news.Draining:
		return draining
	case s.news.HasGames && (sighted || s.connected):
		return hasGames
	case s.connected && !s.Leaving, sighted && !s.Seated, p.claims(s) > 0:
		return hasRoom
	case s.Seated && !s.Leaving:
		return joining
	case s.heardAt < p.sweptAt-2*sweepGap:
		return unheard
	case s.news.Full:
		return full
	case s.unlisted:
		return unlisted
	default:
		return free
	}
}

// Decide sets each Site's Seated and Leaving, and returns when it is next due at the latest.
func (p *Plan) Decide(now time.Duration) (next time.Duration) {
	if next = p.sweepAt; p.chooseAt == never || now < p.chooseAt {
		return min(next, max(p.chooseAt, now))
	}
	var chosen [link.MaxRelays]*Site
	wanted := chosen[:0]
	pick := func(fits func(*Site) bool) (found bool) {
		var best *Site
		least := dead
		for _, s := range p.sites {
			stands := p.standing(now, s)
			if (best == nil || stands < least || least == dead && s.turn(now) < best.turn(now)) && !slices.Contains(wanted, s) && fits(s) {
				best, least = s, stands
			}
		}
		if best != nil && len(wanted) < cap(wanted) {
			wanted = append(wanted, best)
		}
		return best != nil
	}
	for range p.homes {
		pick(func(s *Site) bool { return len(wanted) == 0 || s.ID != wanted[0].ID || s.ID == ghost.RelayID{} })
	}
	if p.homes > 1 {
		// We go to a member who cannot come to us. If neither can, both look further down.
		stranded := false
		for _, relays := range p.members {
			on := func(s *Site) bool { return slices.Contains(relays, s.ID) && !s.failed(now) }
			stranded = len(relays) > 0 && !slices.ContainsFunc(wanted, on) && !pick(on) || stranded
		}
		if stranded || p.isAlone() && now-p.chooseAt >= roamAfter {
			pick(func(s *Site) bool { return p.mayRoamTo(now, s) })
		}
		pick(func(s *Site) bool { return p.hasStrangers(now, s) })
	}
	return min(next, p.seat(now, wanted))
}

func (p *Plan) isAlone() bool {
	return len(p.members) == 0 && !slices.ContainsFunc(p.sites, func(s *Site) bool { return s.others > 0 })
}

// mayRoamTo takes a spare seat down the ranking, where those who know other relays may see it. Without
// UDP, no relay can be asked for the room, so the seat only looks, and moves on sooner.
func (p *Plan) mayRoamTo(now time.Duration, s *Site) bool {
	stay := visitLasts
	if !slices.ContainsFunc(p.sites, func(s *Site) bool { return s.Answered.IsValid() }) {
		stay = lookLasts
	}
	return !s.failed(now) && (s.Seated && now-s.seatedAt < stay || !s.Seated && now-s.seatedAt >= roamAgainAfter)
}

// hasStrangers reports whether some who have not met us are worth a visit to a relay. They may not know ours.
func (p *Plan) hasStrangers(now time.Duration, s *Site) bool {
	claims := p.claims(s)
	sighted := !s.connected && s.news.HasRoom && (s.Seated || now-s.heardAt < sightingLasts) && claims == 0
	if s.failed(now) || !sighted && s.others <= claims {
		return false
	}
	if now-s.strangeSince >= visitLasts+sweepGap {
		s.strangeSince = now
	}
	return now-s.strangeSince < visitLasts
}

func (p *Plan) seat(now time.Duration, wanted []*Site) (next time.Duration) {
	next = now + sweepGap
	places := link.MaxRelays
	if p.homes == 1 {
		places = 1
	}
	for _, s := range p.sites {
		switch s.Home = slices.Contains(wanted[:min(len(wanted), p.homes)], s); {
		case !s.Seated:
		case slices.Contains(wanted, s):
			s.Leaving = false
		case !s.connected || p.homes == 1 || s.Leaving && now >= s.leaveAt:
			s.Seated, s.Leaving, s.connected, s.others, s.news.HasRoom = false, false, false, 0, false
		case !s.Leaving && p.canSpare(s, wanted):
			s.Leaving, s.leaveAt = true, now+leaveNotice
		}
		if s.Seated {
			places--
		}
		if s.Seated && (!s.connected || !s.Home) {
			next = now + firstSweepGap // its time may run out
		}
	}
	for _, s := range wanted {
		if !s.Seated && places > 0 {
			s.Seated, s.seatedAt, places = true, now, places-1
		}
	}
	return next
}

// canSpare reports whether each member on a relay is also on one that stays, and works.
func (p *Plan) canSpare(s *Site, staying []*Site) bool {
	for _, relays := range p.members {
		if slices.Contains(relays, s.ID) && !slices.ContainsFunc(staying, func(other *Site) bool { return other.connected && slices.Contains(relays, other.ID) }) {
			return false
		}
	}
	return slices.ContainsFunc(staying, func(other *Site) bool { return other.connected })
}
