// Package call decides when to greet the addresses at which members may be: those
// of the invite, of earlier visits, of the home network and of the DHT. None of them
// proves anything. It reads no clock and does no I/O.
package call

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/dht"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
	"github.com/ghostlan/ghostlan/internal/pace"
)

const (
	// An address is greeted at gaps that double from the first to the last, which holds a NAT's flow open.
	firstGap, lastGap = 250 * time.Millisecond, 15 * time.Second
	// After this many, an address behind a NAT gets only knocks, so that a member who
	// comes later finds our side open and theirs untouched.
	greetings = 5
	// A member's former address still gets one call in this many whole, since our own NAT may lie beyond a knock.
	wholeEvery = 8
	// One who has just fallen silent is greeted this often for so long. Both NATs are open already, so that spoils nothing.
	lostGap, lostFor = 2 * time.Second, 2 * time.Minute
	// Nobody's NAT needs a broadcast.
	lastHomeGap = time.Minute

	// Strangers on the DHT can have us try one new address in each admitGap, after a burst.
	admitGap, admitBurst = 2 * time.Second, 48

	never = time.Duration(math.MaxInt64)
)

// Config is what a Caller acts through.
type Config struct {
	Router *punch.Router
	Random *rand.Rand
	Greet  func(to netip.AddrPort, manner link.Manner)
	Mark   func(to netip.Addr, stance dht.Stance)
}

// Leads are all that is known of where members may be.
type Leads struct {
	// Invited are meant to answer anyone, and Known are where members were last reached. Home holds broadcast addresses.
	Invited, Known, Home []netip.AddrPort
	Sightings            []dht.Sighting
	// Met holds this PC's own addresses, and those of the members who answer.
	Met []netip.AddrPort
	// Symmetric says that this PC's NAT uses another port for each destination.
	Symmetric bool
}

type source uint8

const (
	sighted source = iota
	known
	invited
	home
)

// target is an address that is being greeted.
type target struct {
	addr   netip.AddrPort
	source source
	at     time.Duration
	// heldUntil is when greetings may follow the knocks.
	heldUntil time.Duration
	lostUntil time.Duration
	calls     int
}

func (t *target) restart(now time.Duration) { t.at, t.heldUntil, t.calls = now, 0, 0 }

// Caller is not safe for concurrent use.
type Caller struct {
	config    Config
	symmetric bool
	targets   []*target
	sightings []*sighting
	met       []netip.AddrPort // as last given
	admits    pace.Meter
	// began is when this PC came to its present address.
	began, dueAt time.Duration
}

// New returns a Caller with no leads.
func New(config Config) *Caller { return &Caller{config: config, dueAt: never} }

// SetLeads has whatever is new among them greeted at the next Poll.
func (c *Caller) SetLeads(now time.Duration, leads Leads) {
	old, wasMet := c.targets, c.met
	c.targets, c.met, c.symmetric, c.dueAt = nil, leads.Met, leads.Symmetric, now
	keep := func(addr netip.AddrPort, from source, trusted bool) *target {
		isIt := func(t *target) bool { return t.addr == addr }
		if i := slices.IndexFunc(c.targets, isIt); i >= 0 {
			return c.targets[i]
		}
		t := &target{addr: addr, at: now}
		switch i := slices.IndexFunc(old, isIt); {
		case slices.Contains(leads.Met, addr) || addr.Port() < punch.FirstPort && from != invited:
			return nil
		case i >= 0:
			t = old[i]
		case trusted && slices.Contains(wasMet, addr):
			t.lostUntil = now + lostFor
		case !trusted && !c.admits.Take(now, admitGap, admitBurst*admitGap):
			return nil
		default:
			c.config.Router.CountFlow(now)
		}
		t.source, c.targets = from, append(c.targets, t)
		return t
	}
	for from, addrs := range slices.Backward([][]netip.AddrPort{known: leads.Known, invited: leads.Invited, home: leads.Home}) {
		for _, addr := range addrs {
			keep(addr, source(from), true)
		}
	}
	c.followSightings(now, leads, keep)
}

// Restart greets everyone afresh, as is due when this PC's address may be another. SetLeads must follow.
func (c *Caller) Restart(now time.Duration) {
	c.targets = slices.DeleteFunc(c.targets, func(t *target) bool { return t.source == sighted })
	for _, t := range c.targets {
		t.restart(now)
		t.lostUntil = 0
	}
	c.sightings, c.began, c.dueAt = nil, now, now
}

// Poll sends what is due. It returns how soon it is due again, or 0 if not until SetLeads.
func (c *Caller) Poll(now time.Duration) (within time.Duration) {
	if now >= c.dueAt {
		c.dueAt = never
		for _, t := range c.targets {
			if now >= t.at {
				c.greet(now, t)
			}
			c.dueAt = min(c.dueAt, t.at)
		}
		for _, s := range c.sightings {
			c.dueAt = min(c.dueAt, c.drive(now, s))
		}
	}
	if c.dueAt == never {
		return 0
	}
	return c.dueAt - now
}

func (c *Caller) greet(now time.Duration, t *target) {
	if now < t.heldUntil {
		c.config.Greet(t.addr, punch.Knock)
		t.at = min(now+holdFor/4, t.heldUntil)
		return
	}
	manner, longest := link.Manner{}, lastGap
	switch late := t.calls >= greetings; {
	case t.source == home:
		longest = lastHomeGap
	case now < t.lostUntil:
		longest = lostGap
	case late && punch.BehindNAT(t.addr) && (t.source == sighted || t.source == known && t.calls%wholeEvery != 0):
		manner = punch.Knock
	}
	c.config.Greet(t.addr, manner)
	t.at = now + min(firstGap<<min(t.calls, 10), longest)
	t.calls++
}
