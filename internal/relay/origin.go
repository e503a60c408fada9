package relay

import "net/netip"

// One home can have a whole /48, or a /56 of it, so its /64s together get only
// this many times the share of one.
const sourcesPerSite = 8

// origin is what members are counted by. Plain ones count apart, or forged
// Joins could use up the share of the address that they name.
type origin struct {
	source   netip.Addr
	extended bool
}

func (p presence) origin() origin { return origin{sourceOf(p.addr.Addr()), p.extended} }

func (o origin) site() origin { return origin{network(o.source, 32, 48), o.extended} }

func (o origin) prefix() origin { return origin{network(o.source, 24, 48), o.extended} }

// census counts members, or holds, by where they are from.
type census struct{ bySource, bySite tally[origin] }

func newCensus() census { return census{tally[origin]{}, tally[origin]{}} }

func (c census) add(o origin, change int) {
	c.bySource.add(o, change)
	c.bySite.add(o.site(), change)
}

// admits reports whether one more may be at an origin. If it moves there from
// another, only the counts that grow matter; if it is new, from is zero.
func (c census) admits(from, to origin, perSource int) bool {
	return (from == to || c.bySource[to] < perSource) &&
		(from.site() == to.site() || c.bySite[to.site()] < sourcesPerSite*perSource)
}
