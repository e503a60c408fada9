//go:build lab && linux

package lab

import (
	"fmt"
	"net/netip"
)

const bridge = "lan"

// Network is one Ethernet segment and the router that is its gateway: the
// internet, or a home behind a NAT.
type Network struct {
	router             *Host
	gateway4, gateway6 netip.Prefix // the router's addresses here; a home may lack IPv6
	last4, last6       netip.Addr   // the latest lease
	lines              int
	nat                *nat // nil for the internet
}

// Family limits a host to one IP version.
type Family int

// Without one of these, a host gets whatever its network offers.
const (
	IPv4Only Family = iota + 1
	IPv6Only
)

func newNetwork(router *Host, gateway4, gateway6 netip.Prefix) *Network {
	router.lab.t.Helper()
	router.Sysctl("net.ipv4.ip_forward", "1")
	router.Sysctl("net.ipv6.conf.all.forwarding", "1")
	// A switch does not run what it carries through the router's firewall.
	router.Sysctl("net.bridge.bridge-nf-call-iptables", "0")
	router.Sysctl("net.bridge.bridge-nf-call-ip6tables", "0")
	// Without an address of its own, a bridge's changes as hosts are plugged in.
	router.ip("link add "+bridge+" address 02:00:00:00:00:01 type bridge mcast_snooping 0",
		"address add "+gateway4.String()+" broadcast + dev "+bridge,
		"link set "+bridge+" up")
	if gateway6.IsValid() {
		router.ip("address add " + gateway6.String() + " dev " + bridge + " nodad")
	}
	return &Network{
		router: router, gateway4: gateway4, gateway6: gateway6,
		last4: gateway4.Masked().Addr(), last6: gateway6.Masked().Addr(),
	}
}

// Router is the network's gateway. A home's router has its outside address as
// IPv4(), and its Line() is the whole home's line to the internet.
func (n *Network) Router() *Host { return n.router }

// Gateway is the router's IPv4 address on this network.
func (n *Network) Gateway() netip.Addr { return n.gateway4.Addr() }

// Host plugs in a new host with the next free addresses. Its default routes and
// its resolv.conf name the router, where no DNS server runs unless a test starts one.
func (n *Network) Host(name string, only ...Family) *Host {
	l := n.router.lab
	l.t.Helper()
	family := Family(0)
	if len(only) > 0 {
		family = only[0]
	}
	if family == IPv6Only && !n.gateway6.IsValid() {
		l.t.Fatalf("%s cannot be IPv6-only behind %s: make that NAT with lab.WithIPv6()", name, n.router.name)
	}
	h := l.newHost(name)
	h.network = n
	h.line = n.plugIn(h, Adapter)
	address4, address6 := n.lease()
	nameserver := n.gateway6.Addr()
	if family != IPv6Only {
		h.ipv4, nameserver = address4.Addr(), n.gateway4.Addr()
		h.ip("address add "+address4.String()+" broadcast + dev "+Adapter,
			"route add default via "+n.gateway4.Addr().String())
	}
	if family != IPv4Only && n.gateway6.IsValid() {
		h.ipv6 = address6.Addr()
		h.ip("address add "+address6.String()+" dev "+Adapter+" nodad",
			"route add ::/0 via "+n.gateway6.Addr().String())
	}
	h.WriteFile("/etc/resolv.conf", "nameserver "+nameserver.String()+"\n")
	return h
}

// SecondAdapter is the one that Tether adds.
const SecondAdapter = "eth1"

// Tether plugs a host of another network into this one too, with a default route that comes second.
func (n *Network) Tether(h *Host) *Line {
	h.lab.t.Helper()
	line := n.plugIn(h, SecondAdapter)
	address, _ := n.lease()
	h.Sysctl("net.ipv4.conf."+SecondAdapter+".rp_filter", "2") // as systemd sets it
	h.ip("address add "+address.String()+" broadcast + dev "+SecondAdapter, "route add default via "+n.Gateway().String()+" dev "+SecondAdapter+" metric 600")
	return line
}

func (n *Network) plugIn(h *Host, adapter string) *Line {
	h.lab.t.Helper()
	n.lines++
	line := &Line{host: h, adapter: adapter, router: n.router, port: fmt.Sprintf("port%d", n.lines)}
	n.router.ip(
		fmt.Sprintf("link add %s type veth peer name %s netns %s", line.port, adapter, h.namespaces.networkPath()),
		"link set "+line.port+" master "+bridge+" up")
	// A wire carries one packet at a time, where a veth would pass on a whole offloaded GSO batch.
	h.ip("link set " + adapter + " gso_max_segs 1 up")
	line.waitUntilUp()
	return line
}

func (n *Network) lease() (address4, address6 netip.Prefix) {
	n.last4, n.last6 = n.last4.Next(), n.last6.Next()
	if n.last4 == n.gateway4.Addr() {
		return n.lease()
	}
	return netip.PrefixFrom(n.last4, n.gateway4.Bits()), netip.PrefixFrom(n.last6, n.gateway6.Bits())
}
