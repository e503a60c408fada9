package carrier

import (
	"cmp"
	"container/list"
	"net/netip"
	"sync"
)

const (
	defaultConnections = 2048
	// A full room behind one NAT, each member with a dead connection beside its new one.
	defaultPerAddress = 64
)

// Limits bound a Gate's connections, those in a handshake included. Zero means the default.
type Limits struct {
	Connections int
	// PerAddress applies to an IPv4 address, or an IPv6 /64.
	PerAddress int
}

// Stats describe a Gate since it was made.
type Stats struct {
	Open int
	// These count connections that were turned away or displaced for a limit.
	RefusedFull, RefusedAddress uint64
	// These are as in Counts.
	Malformed, TimedOut, Dropped uint64
}

// Gate turns away connections beyond the limits, before they cost a handshake. When it is full the
// oldest stranger gives way, so that idle connections cannot keep players out. Listeners may share one.
type Gate struct {
	Counts Counts

	mu                          sync.Mutex
	limits                      Limits
	total                       int
	open                        map[netip.Prefix]int
	strangers                   list.List // of *Place, oldest first
	refusedFull, refusedAddress uint64
}

// NewGate returns an empty one.
func NewGate(limits Limits) *Gate {
	g := &Gate{open: map[netip.Prefix]int{}}
	g.SetLimits(limits)
	return g
}

// SetLimits applies to connections from now on.
func (g *Gate) SetLimits(limits Limits) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limits = Limits{cmp.Or(limits.Connections, defaultConnections), cmp.Or(limits.PerAddress, defaultPerAddress)}
}

// Stats returns the current figures.
func (g *Gate) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Stats{
		Open: g.total, RefusedFull: g.refusedFull, RefusedAddress: g.refusedAddress,
		Malformed: g.Counts.Malformed.Load(), TimedOut: g.Counts.TimedOut.Load(), Dropped: g.Counts.Dropped.Load(),
	}
}

// Place is one connection's share of the limits.
type Place struct {
	gate     *Gate
	source   netip.Prefix
	displace func()

	// The gate's mutex guards these.
	stranger *list.Element
	left     bool
}

// Enter returns a stranger's place, or nil if there is none. displace must end the connection without blocking.
func (g *Gate) Enter(from netip.Addr, displace func()) *Place {
	newcomer := &Place{gate: g, source: sourceOf(from), displace: displace}
	if loser := g.enter(newcomer); loser == newcomer {
		return nil
	} else if loser != nil {
		loser.displace()
	}
	return newcomer
}

// sourceOf takes an IPv6 /64 for one source, since one home has all of it.
func sourceOf(addr netip.Addr) netip.Prefix {
	source, _ := addr.Prefix(min(addr.BitLen(), 64))
	return source
}

// enter returns the connection that has no place, if there is one.
func (g *Gate) enter(newcomer *Place) (loser *Place) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open[newcomer.source] >= g.limits.PerAddress {
		g.refusedAddress++
		return newcomer
	}
	if g.total >= g.limits.Connections {
		g.refusedFull++
		if g.strangers.Len() == 0 {
			return newcomer
		}
		loser, _ = g.strangers.Front().Value.(*Place)
		g.leave(loser)
	}
	g.open[newcomer.source]++
	g.total++
	g.mark(newcomer, true)
	return loser
}

// SetStranger says whether the connection may be ended to make room for a new one.
func (p *Place) SetStranger(stranger bool) {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	p.gate.mark(p, stranger && !p.left)
}

// Leave gives the place back. It may be repeated.
func (p *Place) Leave() {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	p.gate.leave(p)
}

func (g *Gate) mark(p *Place, stranger bool) {
	if p.stranger != nil {
		g.strangers.Remove(p.stranger)
	}
	if p.stranger = nil; stranger {
		p.stranger = g.strangers.PushBack(p)
	}
}

func (g *Gate) leave(p *Place) {
	if p.left {
		return
	}
	p.left = true
	g.mark(p, false)
	g.total--
	if g.open[p.source]--; g.open[p.source] == 0 {
		delete(g.open, p.source)
	}
}
