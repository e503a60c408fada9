package doctor

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/vnet"
)

func examineAdapter(_ context.Context, r *Report, e evidence) {
	switch {
	case e.inRoom() && e.status.Interface != "":
		r.pass(checkAdapter, "The room's adapter is %s.", e.status.Interface)
	case e.inRoom() && e.status.Error != nil:
		r.failed(checkAdapter, Broken, e.status.Error)
	case e.inRoom():
		r.skip("The adapter is still being made.", checkAdapter)
	case e.exam != nil && e.exam.AdapterError != nil:
		r.failed(checkAdapter, Broken, e.exam.AdapterError)
	case e.exam != nil:
		r.pass(checkAdapter, "The service has the driver and the right to make an adapter.")
	default:
		// The rights that matter are the service's, not ours.
		if err := vnet.Local().CheckDriver(e.wantsTAP()); err != nil && !fault.Is(err, fault.NoPermission) {
			r.failed(checkAdapter, Broken, err)
		} else {
			r.skip("Only the service can tell whether it may make one.", checkAdapter)
		}
	}
}

const overlapFix = "Nothing needs doing unless you use those machines while you play."

func examineRoutes(_ context.Context, r *Report, e evidence) {
	switch {
	case e.connected():
		if warning := e.warning(fault.SubnetOverlap); warning != nil {
			r.find(checkRoutes, fault.SubnetOverlap, Warning, sentence(warning.Message), overlapFix)
		}
		examineRoomRoutes(r, e)
	case e.inRoom():
		r.skip("The room is not up.", checkRoutes)
	default:
		if warning, err := vnet.Local().CheckOverlap(nil); err != nil {
			r.failed(checkRoutes, Broken, err)
		} else if warning != "" {
			r.find(checkRoutes, fault.SubnetOverlap, Warning, sentence(warning), overlapFix)
		}
		r.pass(checkRoutes, "No other network or VPN uses %s.", subnet.Prefix)
	}
}

// examineRoomRoutes asks the system how it would send this user's packets,
// which takes in every table and rule that a VPN may have added.
func examineRoomRoutes(r *Report, e evidence) {
	self := e.status.Address
	targets := []netip.Addr{subnet.Host(subnet.Number(self)%254 + 1)} // stands for members yet to come
	if len(e.status.Peers) > 0 {
		targets = nil
	}
	for _, peer := range e.status.Peers {
		targets = append(targets, peer.Address)
	}
	for _, target := range slices.DeleteFunc(targets, func(addr netip.Addr) bool { return !addr.IsValid() }) {
		source, routed := sourceFor(target)
		if source == self {
			continue
		}
		fate := "have no route"
		if routed {
			fate = "go to " + adapterWith(source)
		}
		r.find(checkRoutes, codeRouteTaken, Broken,
			fmt.Sprintf("Packets for the room, such as those for %s, %s, and so miss %s.", target, fate, e.status.Interface),
			fault.Textf("Turn off the VPN that takes them, or have it leave %s alone: it may call that \"allow LAN access\" or \"split tunnelling\".", subnet.Prefix))
		return
	}
	r.pass(checkRoutes, "Packets for the room go to %s.", e.status.Interface)
}

// sourceFor connects a UDP socket, which sends nothing.
func sourceFor(target netip.Addr) (source netip.Addr, routed bool) {
	conn, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(target, 9)))
	if err != nil {
		return source, false
	}
	defer conn.Close()
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr(), true
}

func adapterWith(addr netip.Addr) string {
	adapters, _ := net.Interfaces() // its name is only a help
	for _, adapter := range adapters {
		addrs, _ := adapter.Addrs()
		for _, held := range addrs {
			if prefix, err := netip.ParsePrefix(held.String()); err == nil && prefix.Addr() == addr {
				return adapter.Name
			}
		}
	}
	return "another adapter"
}
