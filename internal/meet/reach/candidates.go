package reach

import (
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// MaxAddresses bounds a Snapshot's addresses, and so the flows that punching opens.
const MaxAddresses = 8

// NAT is how the way to the internet treats this PC's socket.
type NAT string

// The kinds.
const (
	Unknown NAT = "unknown"
	None    NAT = "none"
	// Stable shows every destination the same address.
	Stable NAT = "stable"
	// LikelySymmetric has changed the port, and only one observer has been heard.
	LikelySymmetric NAT = "likely_symmetric"
	// Symmetric shows each destination another address.
	Symmetric NAT = "symmetric"
)

// classify judges by observers on the internet: one at home sees no NAT.
func classify(port uint16, own []netip.Addr, observed []netip.AddrPort) NAT {
	public := slices.DeleteFunc(slices.Clone(observed), func(seen netip.AddrPort) bool { return !localnet.IsPublic(seen.Addr()) })
	isV6 := func(seen netip.AddrPort) bool { return seen.Addr().Is6() }
	// That IPv6 has no NAT says nothing of IPv4.
	if slices.ContainsFunc(own, netip.Addr.Is4) || slices.ContainsFunc(public, func(seen netip.AddrPort) bool { return !isV6(seen) }) {
		public = slices.DeleteFunc(public, isV6)
	}
	switch {
	case len(public) == 0 && len(own) > 0 && own[0].Is4() && localnet.IsPublic(own[0]):
		return None
	case len(public) == 0:
		return Unknown
	case !slices.ContainsFunc(public, func(seen netip.AddrPort) bool { return seen.Port() != port || !slices.Contains(own, seen.Addr()) }):
		return None
	case slices.ContainsFunc(public, func(seen netip.AddrPort) bool { return seen != public[0] }):
		return Symmetric
	case len(public) > 1 || public[0].Port() == port:
		return Stable
	default:
		return LikelySymmetric
	}
}

// candidates deals the places out to the kinds in turn, so that a PC with many
// adapters still offers each kind.
func candidates(port uint16, own []netip.Addr, observed []netip.AddrPort, mapped netip.AddrPort) []netip.AddrPort {
	const lan, ipv6, public, forwarded = 0, 1, 2, 3
	var kinds [4][]netip.AddrPort
	var all []netip.AddrPort
	add := func(kind int, addr netip.AddrPort) {
		if addr.Addr().Is6() {
			kind = ipv6
		}
		if isOfferable(addr) && !slices.Contains(all, addr) {
			kinds[kind], all = append(kinds[kind], addr), append(all, addr)
		}
	}
	for _, addr := range observed {
		if addr.Addr().Is6() { // of several IPv6 addresses, this one is known to work
			add(ipv6, addr)
		}
	}
	for _, addr := range own {
		if localnet.IsPublic(addr) {
			add(public, netip.AddrPortFrom(addr, port))
		} else {
			add(lan, netip.AddrPortFrom(addr, port))
		}
	}
	add(forwarded, mapped)
	for _, addr := range observed {
		add(public, addr)
	}
	var places [len(kinds)]int
	for turn, left := 0, min(len(all), MaxAddresses); left > 0; turn++ {
		if kind := turn % len(kinds); places[kind] < len(kinds[kind]) {
			places[kind]++
			left--
		}
	}
	var best []netip.AddrPort
	for kind, addrs := range kinds {
		best = append(best, addrs[:places[kind]]...)
	}
	return best
}

// isOfferable reports whether the address could lead another PC to this one.
func isOfferable(addr netip.AddrPort) bool {
	ip := addr.Addr()
	return addr.Port() != 0 && !subnet.Holds(ip) && (ip.IsGlobalUnicast() || (ip.Is4() && ip.IsLinkLocalUnicast()))
}
