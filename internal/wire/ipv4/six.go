package ipv4

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// ICMP6 is IPv6's protocol of that name.
	ICMP6 = 58
	// Header6Size is the size of an IPv6 header.
	Header6Size = 40

	addresses6At = 8
	// A fragment header is | protocol 1 | 0 | offset and flags 2 | id 4 |
	fragment6, fragment6Size = 44, 8

	icmp6Unreachable, code6PortUnreachable = 1, 4
)

// View is Parse for a private room. It takes an IPv6 packet too, and gives members their
// IPv4 addresses in it, so that one set of rules serves both versions. Any extension
// header but a fragment's passes for the protocol, which no rule lets through.
func View(b []byte) (Packet, bool) {
	if len(b) < Header6Size || b[0]>>4 != 6 {
		return Parse(b)
	}
	from, to := netip.AddrFrom16([16]byte(b[addresses6At:])), netip.AddrFrom16([16]byte(b[addresses6At+16:]))
	p := Packet{
		Six: true, From: subnet.Four(from), To: subnet.Four(to), Protocol: b[6], TTL: b[7],
		Size: Header6Size + int(be.Uint16(b[4:])), BodyOffset: Header6Size,
	}
	end := min(p.Size, len(b))
	if p.Protocol == fragment6 && end >= Header6Size+fragment6Size {
		header := b[Header6Size:]
		p.Protocol, p.ID, p.BodyOffset = header[0], be.Uint16(header[4:])^be.Uint16(header[6:]), Header6Size+fragment6Size
		p.Offset, p.More = int(be.Uint16(header[2:])&^7), header[3]&1 != 0
	}
	p.Tail, p.Partial, p.Body = p.Offset > 0, p.Offset > 0 || p.More || p.Size > len(b), b[p.BodyOffset:end]
	// A mapped address would pass for IPv4's broadcast or multicast, and the other version's ICMP for this one's.
	return p, !from.Is4In6() && !to.Is4In6() && p.Protocol != ICMP
}

// IsICMP reports whether the packet is of its own version's ICMP.
func (p *Packet) IsICMP() bool { return p.Protocol == ICMP || p.Six && p.Protocol == ICMP6 }

// addresses returns the two in the header of b, of which p is the parse.
func (p *Packet) addresses(b []byte) []byte {
	if p.Six {
		return b[addresses6At:Header6Size]
	}
	return b[addressesAt:HeaderSize]
}
