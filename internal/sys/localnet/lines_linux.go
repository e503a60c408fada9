package localnet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/vishvananda/netlink"
)

// No VPN makes an Ethernet adapter of these kinds.
var lineKinds = []string{"device", "veth", "bridge", "bond", "vlan", "macvlan"}

// listLines keeps the one in use even if it is unplugged, as Linux does.
func listLines(inUse netip.Addr) (lines []Line) {
	routes, _ := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{}, netlink.RT_FILTER_DST) // then there are none
	slices.SortStableFunc(routes, func(a, b netlink.Route) int { return a.Priority - b.Priority })
	for _, route := range routes {
		adapter, err := netlink.LinkByIndex(route.LinkIndex)
		if err != nil || route.Gw == nil || !slices.Contains(lineKinds, adapter.Type()) || adapter.Attrs().EncapType != "ether" {
			continue
		}
		addrs, _ := netlink.AddrList(adapter, netlink.FAMILY_V4)
		for _, addr := range addrs {
			local, _ := netip.AddrFromSlice(addr.IP.To4())
			if addr.Contains(route.Gw) && (local == inUse || adapter.Attrs().Flags&net.FlagRunning != 0) {
				lines = append(lines, Line{Local: local, Adapter: route.LinkIndex})
			}
		}
	}
	return lines
}

// Metered asks NetworkManager, without which nothing is marked so.
func (l Line) Metered(ctx context.Context) bool {
	const service, yes, guessedYes = "org.freedesktop.NetworkManager", 1, 3
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	adapter, err := net.InterfaceByIndex(l.Adapter)
	if err != nil {
		return false
	}
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return false
	}
	defer bus.Close()
	var device dbus.ObjectPath
	var metered uint32
	err = bus.Object(service, "/org/freedesktop/NetworkManager").CallWithContext(ctx, service+".GetDeviceByIpIface", dbus.FlagNoAutoStart, adapter.Name).Store(&device)
	if err == nil {
		err = bus.Object(service, device).CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, service+".Device", "Metered").Store(&metered)
	}
	return err == nil && (metered == yes || metered == guessedYes)
}
