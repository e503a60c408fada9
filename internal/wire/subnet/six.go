package subnet

import "net/netip"

// A member of a private room also has two IPv6 addresses, each of which ends in its IPv4 one.
var (
	// Prefix6 is unique local, and spells "ghost".
	Prefix6 = netip.MustParsePrefix("fd67:686f:7374::/64")
	// AllNodes reaches everyone on whichever network it is sent to.
	AllNodes = netip.IPv6LinkLocalAllNodes()

	linkLocal = netip.MustParsePrefix("fe80::/64")
)

// Six returns the IPv6 address that names lead to.
func Six(member netip.Addr) netip.Addr { return embed(Prefix6, member) }

// LinkLocal returns a member's other IPv6 address.
func LinkLocal(member netip.Addr) netip.Addr { return embed(linkLocal, member) }

func embed(prefix netip.Prefix, member netip.Addr) netip.Addr {
	octets := prefix.Addr().As16()
	*(*[4]byte)(octets[12:]) = member.As4()
	return netip.AddrFrom16(octets)
}

// Four undoes Six and LinkLocal, and returns any other address as it is.
func Four(addr netip.Addr) netip.Addr {
	octets := addr.As16()
	if four := netip.AddrFrom4([4]byte(octets[12:])); Prefix.Contains(four) && (addr == Six(four) || addr.WithZone("") == LinkLocal(four)) {
		return four
	}
	return addr
}

// Holds reports whether an address of either version leads into the room's adapter.
func Holds(addr netip.Addr) bool { return Prefix.Contains(Four(addr)) || Prefix6.Contains(addr) }
