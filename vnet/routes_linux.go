package vnet

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// lastMetric puts the room's adapter behind every other.
const lastMetric = 9000

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

// routeGroups gives broadcasts and multicast a way out. The table "default" is asked only when "main"
// has none, as on a PC with no IPv4 at home. A room works without these routes.
func (a *adapter) routeGroups(preferred bool) {
	table := unix.RT_TABLE_DEFAULT
	if preferred {
		table = unix.RT_TABLE_MAIN
	}
	for _, groups := range []netip.Prefix{netip.PrefixFrom(subnet.LimitedBroadcast, 32), netip.MustParsePrefix("224.0.0.0/4")} {
		_ = netlink.RouteAdd(&netlink.Route{LinkIndex: a.index, Table: table, Scope: netlink.SCOPE_LINK, Dst: ipNet(groups)}) // it may be there
	}
}

// configureSix does nothing where IPv6 is off.
func (a *adapter) configureSix(link netlink.Link, addr netip.Addr, preferred bool) {
	const forever = math.MaxUint32
	// glibc puts IPv6 before IPv4, which breaks games that listen only to IPv4, unless our address is deprecated.
	wanted := []netlink.Addr{
		{IPNet: ipNet(netip.PrefixFrom(subnet.LinkLocal(addr), subnet.Prefix6.Bits())), Flags: unix.IFA_F_NODAD},
		{IPNet: ipNet(netip.PrefixFrom(subnet.Six(addr), subnet.Prefix6.Bits())), Flags: unix.IFA_F_NODAD | unix.IFA_F_NOPREFIXROUTE, ValidLft: forever},
	}
	present, _ := netlink.AddrList(link, netlink.FAMILY_V6)
	for _, old := range present {
		if !slices.ContainsFunc(wanted, old.Equal) {
			_ = netlink.AddrDel(link, &old)
		}
	}
	for _, address := range wanted {
		if !slices.ContainsFunc(present, address.Equal) && netlink.AddrAdd(link, &address) == nil && address.ValidLft != 0 {
			// A deprecated address is a source only if its route says so.
			_ = netlink.RouteReplace(&netlink.Route{LinkIndex: a.index, Dst: ipNet(subnet.Prefix6), Src: address.IP})
		}
	}
	// The kernel gives each adapter the same route for multicast, and the room's could come to be the first.
	const kernelMetric = 256
	groups := netlink.Route{LinkIndex: a.index, Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_MULTICAST, Dst: ipNet(netip.MustParsePrefix("ff00::/8")), Priority: lastMetric}
	if preferred {
		groups.Priority = 1
	}
	if err := netlink.RouteAdd(&groups); err == nil || errors.Is(err, unix.EEXIST) {
		groups.Priority = kernelMetric
		_ = netlink.RouteDel(&groups)
	}
}
