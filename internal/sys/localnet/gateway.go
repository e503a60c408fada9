package localnet

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
)

// Route is the way to the internet. Local is zero if there is none,
// and Gateway also on a link without a router, such as a VPN's.
type Route struct {
	Gateway netip.Addr `json:"gateway"`
	Local   netip.Addr `json:"local"`
}

// DefaultRoute asks the routing table, and sends nothing.
func DefaultRoute() Route { return routeTo(outside4) }

// DefaultRoute6 is DefaultRoute for IPv6. A link-local Gateway has its adapter's index as its zone.
func DefaultRoute6() Route { return routeTo(outside6) }

func routeTo(outside netip.Addr) Route {
	local := sourceFor(outside)
	if !local.IsValid() {
		return Route{}
	}
	gateway, adapter := gatewayOf(local, outside)
	if gateway.IsLinkLocalUnicast() {
		gateway = gateway.WithZone(strconv.Itoa(adapter)) // which IPv4 ignores
	}
	return Route{Gateway: gateway, Local: local}
}

// Fingerprint changes with the PC's addresses and its default routes and lines.
func Fingerprint() string { return fmt.Sprint(Addresses(), DefaultRoute(), DefaultRoute6(), Lines()) }

// Outlook is how far this PC's packets can get, as far as its own system knows.
type Outlook int

// The outlooks.
const (
	Unplugged Outlook = iota
	// HomeOnly is a network with no way to the internet, or one of virtual machines.
	HomeOnly
	Routed
)

// Look counts a route only while its adapter is plugged in, since Linux keeps it either way.
func Look() Outlook {
	networks, err := List()
	out := []netip.Addr{sourceFor(outside4), sourceFor(outside6)}
	switch {
	case err != nil, slices.ContainsFunc(networks, func(n Network) bool { return slices.Contains(out, n.Prefix.Addr()) }):
		return Routed
	case slices.ContainsFunc(networks, func(n Network) bool { return n.Prefix.Addr().Is4() || n.Prefix.Addr().IsGlobalUnicast() }):
		return HomeOnly
	default:
		return Unplugged
	}
}
