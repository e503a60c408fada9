// Package punch holds what it takes to open a way through two NATs, and the one
// allowance that keeps all such tries from filling the home router's table.
package punch

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

const (
	// FirstPort is the lowest that is ever tried. Those below are services'.
	FirstPort = 1024
	// Ports is how many there are from FirstPort up.
	Ports = 1<<16 - FirstPort

	// OpenedPorts is how many the symmetric side opens.
	OpenedPorts = 256
	// MaxProbes find one of them, if they are random, in 98% of tries.
	MaxProbes = 1024
	// Tick is how often a spray must be driven.
	Tick          = 50 * time.Millisecond
	probesPerTick = 10
	// The first probes go either side of a port that was seen, where a NAT that
	// counts up, counts down or gives each home a block has put the new ones.
	nearProbes, nearStride = 64, 61
	// The rest take each port once, in an order that soon crosses any block.
	farStride = 39869

	// Each port and each probe is a flow in the home's router. After a burst of
	// MaxProbes there is one for each flowGap, which is under 1,500 in any two minutes.
	flowGap = 300 * time.Millisecond
	// A spray keeps its turn for this long after it last used it.
	turnFor = 5 * Tick

	// MaxOpenings is how often ports are opened for one member, until either side's addresses change.
	MaxOpenings = 4
	openingGap  = 150 * time.Second
	// The first opening passes a mobile carrier's NAT, but should not reach the member's router.
	openingHops = 7
)

// Knock has a time to live that passes two NATs of our own, and ends before the
// member's. A Linux router notes a datagram that comes unasked, and then gives
// its own PC another port for that sender.
var Knock = link.Manner{Hops: 3}

// BehindNAT reports whether a NAT may stand at that address.
func BehindNAT(endpoint netip.AddrPort) bool {
	return endpoint.Addr().Is4() && localnet.IsPublic(endpoint.Addr())
}

// Router is this home's. Sprays take turns, and share what other new flows leave of its allowance.
type Router struct {
	flows     pace.Meter
	turn      *Spray
	turnUntil time.Duration
}

// CountFlow notes a datagram to a new address.
func (r *Router) CountFlow(now time.Duration) { r.flows.Charge(now, flowGap) }

func (r *Router) takeTurn(now time.Duration, y *Spray) bool {
	if r.turn != y && now < r.turnUntil {
		return false
	}
	r.turn, r.turnUntil = y, now+turnFor
	return true
}

// Spray finds a way through a symmetric NAT, whose port for a member nobody can
// know. Its side opens many ports, and the other side probes many.
type Spray struct {
	// OpenAt is when ports may next be opened, and Until when they close, on whichever side they are.
	OpenAt, Until time.Duration
	Openings      int
	probes, first int
}

// Hold keeps the turn while our ports are open, and reports whether they are.
func (y *Spray) Hold(now time.Duration, router *Router) bool {
	return now < y.Until && router.takeTurn(now, y)
}

// Open returns the manner of a datagram that opens our ports, if that is allowed now.
func (y *Spray) Open(now time.Duration, router *Router, random *rand.Rand) (manner link.Manner, allowed bool) {
	if now < y.OpenAt || y.Openings == MaxOpenings || !router.takeTurn(now, y) || !router.flows.Take(now, OpenedPorts*flowGap, MaxProbes*flowGap) {
		return manner, false
	}
	if manner.NewPorts = OpenedPorts; y.Openings == 0 {
		manner.Hops = openingHops
	}
	// Members who have failed together must not all ask for the same probes again.
	gap := time.Duration(float64(openingGap<<y.Openings) * (1 + random.Float64()))
	y.Until, y.OpenAt, y.Openings = now+link.NewPortsLast, now+gap, y.Openings+1
	return manner, true
}

// Aim follows the other side's word that it has opened ports.
func (y *Spray) Aim(now time.Duration, random *rand.Rand) {
	*y = Spray{Until: now + link.NewPortsLast, first: random.IntN(Ports)}
}

// Probe gives one Tick's probes to send, and reports whether more are to come.
func (y *Spray) Probe(now time.Duration, router *Router, seen netip.AddrPort, send func(to netip.AddrPort)) (more bool) {
	const portsOpenIn = 250 * time.Millisecond
	if now >= y.Until || y.probes >= MaxProbes {
		return false
	}
	if now < y.Until-link.NewPortsLast+portsOpenIn || !router.takeTurn(now, y) {
		return true
	}
	for end := min(y.probes+probesPerTick, MaxProbes); y.probes < end && router.flows.Take(now, flowGap, MaxProbes*flowGap); y.probes++ {
		send(netip.AddrPortFrom(seen.Addr(), y.guess(seen.Port())))
	}
	return true
}

func (y *Spray) guess(seen uint16) uint16 {
	offset := y.first + y.probes*farStride
	if y.probes < nearProbes {
		side := 1 - y.probes%2*2
		offset = Ports + int(seen) - FirstPort + side*(y.probes/2+1)*nearStride
	}
	return uint16(FirstPort + offset%Ports)
}
