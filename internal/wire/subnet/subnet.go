// Package subnet defines the virtual LAN that every room uses.
package subnet

import "net/netip"

var (
	// Prefix is the room's network.
	Prefix = netip.MustParsePrefix("10.80.0.0/24")
	// Broadcast reaches every member.
	Broadcast = Host(255)
	// LimitedBroadcast reaches everyone on whichever network it is sent to.
	LimitedBroadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})
)

// Host returns 10.80.0.n.
func Host(n uint8) netip.Addr { return netip.AddrFrom4([4]byte{10, 80, 0, n}) }

// OnLine returns the address by which Ghostlan's relay knows member n: 10.80.1.n on its second line.
func OnLine(n uint8, second bool) netip.Addr {
	if second {
		return netip.AddrFrom4([4]byte{10, 80, 1, n})
	}
	return Host(n)
}

// SplitLine undoes OnLine. Any other address stays as it is.
func SplitLine(addr netip.Addr) (member netip.Addr, second bool) {
	if addr.Is4() && addr == OnLine(Number(addr), true) {
		return Host(Number(addr)), true
	}
	return addr, false
}

// Number returns the n of 10.80.0.n. The address must be IPv4.
func Number(addr netip.Addr) uint8 { return addr.As4()[3] }

// IsMember reports whether a member may hold addr: 10.80.0.1 to 10.80.0.254.
func IsMember(addr netip.Addr) bool {
	return Prefix.Contains(addr) && Number(addr) != 0 && addr != Broadcast
}

// IsBroadcast reports whether addr is 10.80.0.255 or 255.255.255.255.
func IsBroadcast(addr netip.Addr) bool { return addr == Broadcast || addr == LimitedBroadcast }

// IsGroup reports whether a packet to addr is for every member: a broadcast or a multicast.
func IsGroup(addr netip.Addr) bool { return IsBroadcast(addr) || addr.IsMulticast() }
