package tunnel

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

// This file makes games work that know only the home network.

const (
	// The system is asked to deliver to so many groups, each until it has been idle for a while.
	// Members choose the groups, so a home address never waits for a place among them.
	maxInclusions = 16
	inclusionIdle = time.Minute
)

// Home is one of this PC's IPv4 addresses outside the room, with the length of its network.
// That is 32 if nobody else there hears a broadcast.
type Home = netip.Prefix

// SetHomes replaces them. Any goroutine may call it.
func (p *Private) SetHomes(homes []Home) {
	var addresses []netip.Addr
	for _, home := range homes {
		addresses = append(addresses, home.Addr())
	}
	p.homes.Store(&homes)
	p.guard.SetHomes(addresses)
}

// housemates returns the networks whose members have heard a broadcast at
// home already. source is that of the broadcast there, or zero if it was not sent there.
func (p *Private) housemates(source netip.Addr) (networks []Home) {
	networks = *p.homes.Load()
	if source.Is6() {
		return networks
	}
	if i := slices.IndexFunc(networks, func(home Home) bool { return home.Addr() == source }); i >= 0 {
		return networks[i : i+1]
	}
	return nil
}

// respelt returns the packets to send for an announcement. One that names a home address goes with the
// room's, then as it was, then with the room's again. So a game that checksums it still has the
// original, and any other has the room's address whether it keeps the first or the last.
func (p *Private) respelt(raw []byte, packet *ipv4.Packet, self netip.Addr) (packets [3][]byte) {
	if packets[1] = raw; packet.Partial || packet.Protocol != ipv4.UDP {
		return packets
	}
	payload := p.respeller.Respell(packet.Body[ipv4.UDPHeaderSize:], p.guard.Homes(), self)
	if payload != nil && packet.BodyOffset+ipv4.UDPHeaderSize+len(payload) <= PrivateMTU {
		p.respeltPacket = ipv4.AppendUDP(p.respeltPacket[:0], raw, packet, payload)
		packets[0], packets[2] = p.respeltPacket, p.respeltPacket
	}
	return packets
}

// inclusion is an address that the system has been, or is to be, asked to deliver to.
type inclusion struct {
	usedAt time.Duration
	asked  bool
	// undo is nil if the system would not.
	undo func()
}

// include reports whether the system delivers to the address, or that the packet must wait. The caller holds inMu.
func (p *Private) include(now time.Duration, at netip.Addr) (included, undecided bool) {
	in := p.inclusions[at]
	if in == nil && (len(p.inclusions) < maxInclusions || !at.IsMulticast()) {
		in = new(inclusion)
		p.inclusions[at] = in
		wake.Up(p.asking)
	}
	if in == nil {
		return false, false
	}
	in.usedAt = now
	return in.undo != nil, !in.asked
}

// settleInclusions is for the goroutine that asks the system.
func (p *Private) settleInclusions(idle time.Duration) {
	p.inMu.Lock()
	var wanted []netip.Addr
	var ended []func()
	for at, in := range p.inclusions {
		switch {
		case p.now()-in.usedAt >= idle:
			if delete(p.inclusions, at); in.undo != nil {
				ended = append(ended, in.undo)
			}
		case !in.asked:
			wanted = append(wanted, at)
		}
	}
	p.inMu.Unlock()
	for _, undo := range ended {
		undo()
	}
	for _, at := range wanted {
		undo := p.config.Include(at)
		p.inMu.Lock()
		p.inclusions[at].asked, p.inclusions[at].undo = true, undo
		p.inMu.Unlock()
	}
}
