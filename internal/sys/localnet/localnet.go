// Package localnet lists the real networks that this PC is on.
package localnet

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Network is one address of one adapter.
type Network struct {
	// Prefix holds the PC's own address and the network's length.
	Prefix       netip.Prefix
	CanBroadcast bool
	// Adapter is the adapter's index, and Running says that it is up and plugged in.
	Adapter int
	Running bool
}

// All leaves out only loopback.
func All() ([]Network, error) {
	adapters, err := net.Interfaces()
	var networks []Network
	for _, adapter := range adapters {
		addrs, _ := adapter.Addrs() // one that has just gone has none
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil && adapter.Flags&net.FlagLoopback == 0 {
				networks = append(networks, Network{prefix, adapter.Flags&net.FlagBroadcast != 0, adapter.Index, adapter.Flags&net.FlagRunning != 0})
			}
		}
	}
	return networks, err
}

// List also leaves out adapters that are down or unplugged, and the room.
func List() ([]Network, error) {
	networks, err := All()
	return slices.DeleteFunc(networks, func(n Network) bool { return !n.Running || subnet.Holds(n.Prefix.Addr()) }), err
}

// Broadcast returns the network's broadcast address, if it has one.
func (n Network) Broadcast() (netip.Addr, bool) {
	if !n.CanBroadcast || !n.Prefix.Addr().Is4() || n.Prefix.Bits() > 30 {
		return netip.Addr{}, false
	}
	octets := n.Prefix.Addr().As4()
	binary.BigEndian.PutUint32(octets[:], binary.BigEndian.Uint32(octets[:])|^uint32(0)>>n.Prefix.Bits())
	return netip.AddrFrom4(octets), true
}

// These look public, but the internet leads to no PC in them.
var unrouted = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("25.0.0.0/8"),    // Hamachi
	netip.MustParsePrefix("26.0.0.0/8"),    // Radmin VPN
	netip.MustParsePrefix("100.64.0.0/10"), // carrier-grade NAT, Tailscale
	netip.MustParsePrefix("192.0.0.0/24"),  // DS-Lite, 464XLAT
	netip.MustParsePrefix("198.18.0.0/15"), // the adapters of proxies
	netip.MustParsePrefix("240.0.0.0/4"),
}

// IsPublic reports whether addr can be reached from the internet at all.
func IsPublic(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !slices.ContainsFunc(unrouted, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Addresses returns those that another machine could use. The ones on the default
// routes come first, IPv4 before IPv6.
func Addresses() []netip.Addr {
	networks, _ := List() // with no list there are no addresses to offer
	var addrs []netip.Addr
	for _, network := range networks {
		if addr := network.Prefix.Addr(); addr.IsGlobalUnicast() || (addr.Is4() && addr.IsLinkLocalUnicast()) {
			addrs = append(addrs, addr)
		}
	}
	for _, outside := range []netip.Addr{outside6, outside4} {
		main := sourceFor(outside)
		if i := slices.Index(addrs, main); i > 0 {
			addrs = slices.Insert(slices.Delete(addrs, i, i+1), 0, main)
		}
	}
	return addrs
}

// These stand for the internet when the routing table is asked. They are reserved for documentation.
var (
	outside4 = netip.MustParseAddr("192.0.2.1")
	outside6 = netip.MustParseAddr("2001:db8:ffff::1")
)

// sourceFor asks the routing table by connecting a UDP socket, which sends nothing.
func sourceFor(to netip.Addr) netip.Addr {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(to, 9)))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr()
}

// Resolve returns the addresses that the system's resolver has for host, or none.
func Resolve(ctx context.Context, host string) []netip.Addr {
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // every caller can do without
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	return addrs
}

// ResolveAsAGame prefers the C library's resolver, which games use. Without
// cgo, Go's knows none of its modules.
func ResolveAsAGame(ctx context.Context, name string) netip.Addr {
	if getent, err := exec.LookPath("getent"); err == nil {
		out, _ := exec.CommandContext(ctx, getent, "ahostsv4", name).Output() // it fails for an unknown name
		first, _, _ := strings.Cut(string(out), " ")
		addr, _ := netip.ParseAddr(first)
		return addr
	}
	for _, addr := range Resolve(ctx, name) {
		if addr.Is4() {
			return addr
		}
	}
	return netip.Addr{}
}
