package guard

import (
	"cmp"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// A game that binds to one of the PC's home addresses would hear nothing of the room. Its
// packets get the room's address on their way out, and the home one back on their way in.

// tcpHome sets a TCP flow apart in the table of those that were sent from a home address.
const tcpHome flowKey = 1 << 41

type homes struct {
	addresses atomic.Pointer[[]netip.Addr]
	// known is set by SetHomes. used spares every packet a look at the flows, until there is one.
	known, used atomic.Bool
	flows       flowTable
	// heads holds where each member's last first fragment went, for its tails. It belongs to Inbound.
	heads [256]struct {
		id uint16
		to [4]byte
	}
}

// SetHomes replaces this PC's IPv4 addresses outside the room. Any goroutine may call it.
func (g *Guard) SetHomes(addresses []netip.Addr) {
	g.homes.addresses.Store(&addresses)
	g.homes.known.Store(true)
}

// Homes returns them.
func (g *Guard) Homes() []netip.Addr { return *g.homes.addresses.Load() }

func homeKey(p *ipv4.Packet, local uint16, member netip.Addr, remote uint16) flowKey {
	key := keyOf(local, subnet.Number(member), remote)
	if p.Protocol == ipv4.TCP {
		key |= tcpHome
	}
	return key
}

// NoteSource remembers which of this PC's addresses a packet for a member came from. It belongs to Outbound.
func (g *Guard) NoteSource(now time.Duration, p *ipv4.Packet, fromHome bool) {
	if h := &g.homes; (fromHome || h.used.Load()) && !p.Tail && !p.Six {
		local, remote := p.Ports()
		key, lifetime := homeKey(p, local, p.To, remote), udpLifetime
		if p.Protocol == ipv4.TCP {
			// As in the guard's own table, a flood of half-open connections is to push out no other.
			if lifetime = connectedLifetime; len(p.Body) < tcpHeaderSize || p.Body[tcpFlagsOffset]&(flagSYN|flagRST) != 0 {
				lifetime = acceptingLifetime
			}
		}
		if fromHome {
			h.used.Store(true)
			h.flows.start(now, key, lifetime).home.Store(be.Uint32(p.From.AsSlice()))
		} else {
			h.flows.end(now, key)
		}
	}
}

// Listener follows an Inbound that has passed. It returns the home address or the multicast group at which
// the packet's socket is bound, or zero if it needs no help. drop is Undecided or "".
func (g *Guard) Listener(now time.Duration, p *ipv4.Packet) (at netip.Addr, drop string) {
	head := &g.homes.heads[subnet.Number(p.From)]
	switch {
	case !g.homes.known.Load() || p.IsICMP() || p.Six && !p.To.IsMulticast():
		return at, pass
	case !p.Tail:
		if at, drop = g.locate(now, p); p.Partial && !p.Six {
			if head.id, head.to = p.ID, [4]byte{}; at.IsValid() {
				head.to = at.As4()
			}
		}
	case head.id == p.ID && !p.Six:
		at = netip.AddrFrom4(head.to)
	}
	// An address that this PC no longer has would lead out to the home network.
	if at != p.To && !slices.Contains(g.Homes(), at) {
		at = netip.Addr{}
	}
	return at, drop
}

func (g *Guard) locate(now time.Duration, p *ipv4.Packet) (at netip.Addr, drop string) {
	remote, local := p.Ports()
	toAll, port := !subnet.IsMember(p.To), localPort(p)
	if !toAll && (!port.TCP || !opensConnection(p)) {
		if g.homes.used.Load() {
			if f := g.homes.flows.find(now, homeKey(p, local, p.From, remote)); f != nil {
				var octets [4]byte
				be.PutUint32(octets[:], f.home.Load())
				if f.touch(now); f.lifetime.Load() == int64(acceptingLifetime) {
					f.setLifetime(connectedLifetime)
				}
				return netip.AddrFrom4(octets), pass
			}
		}
		if port.TCP || g.udpFlows.find(now, keyOf(local, subnet.Number(p.From), remote)) != nil {
			return at, pass
		}
	}
	switch bound, drop := g.In.locate(now, Question{Port: port}); {
	case drop != pass || !bound.held:
		return at, drop
	case p.Six || p.To == bound.group:
		return p.To, pass // Linux hands an IPv6 group's packets to whoever has joined it on any adapter
	case toAll && bound.everywhere:
		return at, pass
	default:
		return bound.home, pass
	}
}

// binding is where the sockets on one port are bound.
type binding struct {
	held, everywhere bool
	// home is zero if one is bound to the room's address.
	home, group netip.Addr
}

func (r *Round) binding(port ports.Port) (b binding) {
	// mDNS and SSDP come to a service's port, and must not be helped to a service that keeps to the home.
	inRoom, gamesOnly := false, ports.IsService(port) && !r.policy.isOpen(port)
	for _, s := range r.sockets {
		if s.TCP != port.TCP || s.Local.Port() != port.Number || !r.hearsTheRoom(&s) {
			continue
		}
		switch addr := s.Local.Addr(); {
		case gamesOnly && !s.CouldBeGame() && (addr.IsMulticast() || slices.Contains(r.homes, addr)):
			continue
		case addr.IsMulticast():
			b.group = addr
		case slices.Contains(r.homes, addr):
			b.home = cmp.Or(b.home, addr)
		default:
			b.everywhere, inRoom = b.everywhere || addr != r.self, inRoom || addr == r.self
		}
		b.held = true
	}
	if inRoom {
		b.home = netip.Addr{}
	}
	return b
}

// locate lets datagrams pass on a recent answer while it asks again. A connection
// waits for a new one, since at the wrong address it is refused for good.
func (v *Verdicts) locate(now time.Duration, q Question) (b binding, drop string) {
	last, known := v.known[q]
	fresh, usable := freshFor, openFor
	if q.Port.TCP {
		fresh, usable = closedFor, closedFor
	}
	if known && now-last.at < fresh {
		return last.binding, pass
	}
	if v.ask(q, nil); (!known || now-last.at >= usable) && len(v.open) < maxQuestions {
		drop = Undecided
	}
	return last.binding, drop
}
