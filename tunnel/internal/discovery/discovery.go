// Package discovery decides which broadcast and multicast packets cross a room,
// and readdresses them so that a game on the far side hears them. It does no
// I/O, reads no clock, and allocates nothing for a packet.
package discovery

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// The reasons for a drop. docs/api.md lists them.
const (
	carry             = ""
	dropStaysHome     = "stays_home"
	dropRateLimited   = "rate_limited"
	dropDuplicate     = "duplicate"
	dropForeignSource = "foreign_source"
	dropMalformed     = "malformed"
)

// Vet judges the sender of a datagram on its way out, and gives its own reasons for a drop.
type Vet func(now time.Duration, from, to uint16, payload []byte) (drop string)

// Filter serves one adapter in one room.
type Filter struct {
	allowed func(udpPort uint16) bool
	vet     Vet
	joined  groups
	shared  sharedPorts

	// These belong to Outbound.
	self   sender
	recent announcements
	// atHome holds the source of the last broadcast at home to each port.
	atHome table[homePort, netip.Addr]
	// members belongs to Inbound. Each is made when that member is first heard.
	members [256]*sender
}

// sender is what is remembered about the group traffic of one PC.
type sender struct {
	limit     limiter
	fragments fragments
}

func newSender(unit time.Duration) sender {
	return sender{limit: newLimiter(unit), fragments: newFragments()}
}

// New returns a Filter. allowed reports whether the player has opened a port by
// name, which lets it through even if it would stay home. vet may be nil.
func New(allowed func(udpPort uint16) bool, vet Vet) *Filter {
	return &Filter{
		allowed: allowed, vet: vet, shared: newSharedPorts(), self: newSender(outboundUnit), recent: newAnnouncements(),
		atHome: make(table[homePort, netip.Addr], 0, maxSharedPorts),
	}
}

// Outbound returns why a group packet that this PC sent is not to be carried,
// or "" after giving it room addresses in place. A captured packet was seen on
// a home adapter, and any other was read from the room's. Calls must not overlap.
func (f *Filter) Outbound(now time.Duration, packet []byte, self netip.Addr, captured bool) (drop string) {
	p, drop := parse(packet)
	if p.Protocol == protocolIGMP && !p.Six && !captured && !p.Partial {
		f.joined.noteReport(p.Body)
	}
	switch {
	case drop != carry:
		return drop
	case !subnet.IsMember(self) || (!captured && p.From != self):
		return dropForeignSource
	}
	var v verdict
	if p.Tail {
		// The system sends fragments in order, so a tail alone is of no use.
		var known bool
		if v, known = f.self.fragments.follow(now, &p); !known {
			return dropMalformed
		}
	} else {
		v = f.judgeOutbound(now, &p, captured)
		f.self.fragments.lead(now, &p, v)
	}
	if v.drop == carry {
		ipv4.Readdress(packet, &p, sourceFor(&p, self, captured), v.to)
		if captured && !p.Partial {
			ipv4.SealUDP(packet, &p) // the system left that to the home adapter
		}
	}
	return v.drop
}

// sourceFor returns zero if the packet has this member's already.
func sourceFor(p *ipv4.Packet, self netip.Addr, captured bool) netip.Addr {
	switch {
	case !captured:
		return netip.Addr{}
	case !p.Six:
		return self
	case p.To.IsLinkLocalMulticast():
		return subnet.LinkLocal(self)
	default:
		return subnet.Six(self)
	}
}

func (f *Filter) judgeOutbound(now time.Duration, p *ipv4.Packet, captured bool) verdict {
	from, port := p.Ports()
	if f.staysHome(p) {
		return verdict{drop: dropStaysHome}
	}
	if f.vet != nil {
		if drop := f.vet(now, from, port, p.Body[ipv4.UDPHeaderSize:]); drop != carry {
			return verdict{drop: drop}
		}
	}
	if captured {
		e := f.atHome.claim(homeKey(p))
		e.value, e.until = p.From, now+repeatTime
	}
	switch {
	case f.recent.isDuplicate(now, p, captured):
		return verdict{drop: dropDuplicate}
	case !f.self.limit.take(now, port, p.UDPPayloadSize()):
		return verdict{drop: dropRateLimited}
	}
	if captured {
		f.shared.count(now, port)
	}
	if p.To.IsMulticast() || p.To == subnet.LimitedBroadcast {
		return verdict{to: p.To}
	}
	return verdict{to: subnet.Broadcast}
}

// Inbound returns why a group packet from an authenticated member is not to be
// delivered, or "" after readdressing it in place. to, if not zero, is where its socket
// is known to hear it. Calls must not overlap.
func (f *Filter) Inbound(now time.Duration, packet []byte, from, to netip.Addr) (drop string) {
	p, drop := parse(packet)
	switch {
	case drop != carry:
		return drop
	case !subnet.IsMember(from) || p.From != from:
		return dropForeignSource
	case !subnet.IsGroup(p.To):
		return dropMalformed
	}
	member := f.member(from)
	v, known := member.fragments.follow(now, &p)
	if !known {
		// A tail that overtook its head is harmless: alone it reaches no socket.
		v = f.judgeInbound(now, &p, member)
		v.to = cmp.Or(to, v.to)
		member.fragments.lead(now, &p, v)
	}
	if v.drop == carry {
		ipv4.Readdress(packet, &p, netip.Addr{}, v.to)
	}
	return v.drop
}

func (f *Filter) judgeInbound(now time.Duration, p *ipv4.Packet, member *sender) verdict {
	_, port := p.Ports()
	size := len(p.Body)
	if !p.Tail {
		size = p.UDPPayloadSize()
	}
	switch {
	case !p.Tail && f.staysHome(p):
		return verdict{drop: dropStaysHome}
	case !member.limit.take(now, port, size):
		return verdict{drop: dropRateLimited}
	case p.Six:
		return verdict{to: subnet.AllNodes}
	case p.To.IsMulticast() && !f.joined.listens(p.To, port):
		// A game that joined on the home adapter hears only a broadcast from ours.
		return verdict{to: subnet.Broadcast}
	}
	return verdict{to: p.To}
}

func (f *Filter) member(addr netip.Addr) *sender {
	member := &f.members[subnet.Number(addr)]
	if *member == nil {
		*member = new(newSender(inboundUnit))
	}
	return *member
}

func (f *Filter) staysHome(p *ipv4.Packet) bool {
	_, port := p.Ports()
	return (IsHomePort(port) || isHomeProtocol(p)) && !f.allowed(port)
}

// parse lets through only UDP whose stated sizes are true.
func parse(packet []byte) (p ipv4.Packet, drop string) {
	p, ok := ipv4.View(packet)
	if !ok || p.Size > len(packet) {
		return p, dropMalformed
	}
	// A game asks for a TTL of 0 to keep a packet inside this PC.
	if p.Protocol != ipv4.UDP || p.TTL == 0 {
		return p, dropStaysHome
	}
	if p.Tail {
		return p, carry
	}
	if size := p.UDPPayloadSize(); size < 0 || p.Partial != (size > len(p.Body)-ipv4.UDPHeaderSize) {
		return p, dropMalformed
	}
	return p, carry
}
