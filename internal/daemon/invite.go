package daemon

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/meet/portmap"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/room"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/relayclient"
)

const (
	// An invite stays short enough for one line of a chat.
	maxInviteFallbacks = 4
	// An invite works without the advertised name's addresses.
	resolveTimeout = time.Second
)

// Invite implements control.Service.
func (d *Daemon) Invite(ctx context.Context) (control.Invite, error) {
	c, s, err := d.activeSession()
	if err != nil {
		return control.Invite{}, err
	}
	request, view := c.settings(), s.room.View()
	if hasOwner(request) && view.Ticket.Number == 0 {
		return control.Invite{}, fault.New(fault.NoInvite, "this PC does not hold the room's present invite, and an owner must come by first").
			Fix("ask an owner for the invite, or try again once one has been in the room")
	}
	if !hasRelay(request) {
		view = c.awaitMapping(ctx, s)
		request.Ticket = view.Ticket
		return inviteWithoutRelay(request, memberAddresses(view, d.system.addresses(), maxInviteMembers))
	}
	request.Ticket, request.Members = view.Ticket, memberAddresses(view, d.system.addresses(), maxInviteMembers-1)
	if view.InFleet {
		return inviteToFleet(request, view)
	}
	now := view.Relay
	now.Room, now.RelayID = view.Room, cmp.Or(now.RelayID, request.RelayID)
	// The advertised name's addresses are what a friend with broken DNS needs.
	if advertised, err := hostport.Parse(request.Advertise, ghost.DefaultPort); err == nil {
		lookup, cancel := context.WithTimeout(ctx, resolveTimeout)
		defer cancel()
		now.RelayAliases = slices.Clone(now.RelayAliases)
		for _, addr := range d.system.resolve(lookup, advertised.Host) {
			now.RelayAliases = append(now.RelayAliases, netip.AddrPortFrom(addr, advertised.Port))
		}
	}
	mapping := c.forwarded.forInvite(ctx)
	return makeInvite(request, now, d.system.addresses(), mapping)
}

// inviteToFleet gives the numeric addresses of the relays that have the room, for when DNS fails.
func inviteToFleet(request control.ConnectRequest, view room.View) (control.Invite, error) {
	invite := config.Invite{
		Relay: request.Relay, Room: view.Room, Secret: request.Secret, Ticket: request.Ticket, Token: request.Token,
		TLSPort: view.Relay.TLSPort, TLSPin: view.Relay.TLSPin,
	}
	for _, seat := range view.Seats {
		if seat.Connected && seat.Home {
			if !isLocalOnly(hostport.Of(seat.RelayAddress)) {
				invite.Fleet = append(invite.Fleet, config.FleetRelay{Address: seat.RelayAddress, Key: seat.RelayKey})
			}
			if !bytes.Equal(seat.TLSPin, invite.TLSPin) { // a pin holds for the whole fleet
				invite.TLSPin = nil
			}
		}
	}
	if request.Private {
		invite.Members = request.Members
	} else { // one relay's certificate says nothing of the others'. Readers that know no fleet follow the fallback
		invite.GamePort, invite.Fallback, invite.RelayID = request.GamePort, config.FleetAddresses(invite.Fleet), view.Relay.RelayID
		invite.TLSPin, _ = hex.DecodeString(request.TLSPin)
	}
	text, err := invite.Encode()
	return control.Invite{Invite: text}, err
}

// makeInvite describes the room as another PC would reach it. own holds this
// PC's addresses, and mapping is that of the embedded relay's port. The request has the Ticket and Members to give.
func makeInvite(request control.ConnectRequest, now relayclient.Status, own []netip.Addr, mapping portmap.Status) (control.Invite, error) {
	host, err := hostport.Parse(relayAddress(request), ghost.DefaultPort)
	if err != nil {
		return control.Invite{}, err
	}
	known := slices.Concat([]netip.AddrPort{now.RelayAddress}, now.RelayAliases, request.Fallback)
	onThisPC := now.RelayAddress.Addr().IsLoopback()
	if onThisPC {
		known = append(ownEndpoints(request, own, now.RelayAddress.Port()), known...)
	}
	if mapping.State == portmap.Mapped { // a public address on some other adapter has no way back
		known = slices.Insert(known, 0, mapping.Outside)
	} else if mapping.Outside.IsValid() {
		known = append(known, mapping.Outside)
	}
	addrs := shareable(known)
	switch {
	case request.Advertise != "":
		if host, err = hostport.Parse(request.Advertise, host.Port); err != nil {
			return control.Invite{}, err
		}
	case !onThisPC && !isLocalOnly(host):
	case len(addrs) > 0:
		host = hostport.Of(addrs[0])
	default:
		return control.Invite{}, fault.New(fault.NoInvite, "there is no invite, because no other PC could reach this relay").
			Fix("connect this PC to a network, and let the relay listen on it")
	}

	invite := config.Invite{
		Relay: host.String(), Room: now.Room, Secret: request.Secret, Ticket: request.Ticket, RelayID: now.RelayID, RelayKey: now.RelayKey,
		TLSPort: now.TLSPort, TLSPin: now.TLSPin, Token: request.Token,
	}
	if !request.Private {
		invite.GamePort = request.GamePort
	} else if !onThisPC && request.Listen == "" { // or the relay's addresses are this PC's already
		invite.Members = request.Members
	}
	reachable := addrs
	if addr, numeric := host.Numeric(); numeric {
		reachable = append([]netip.AddrPort{addr}, addrs...)
		addrs = slices.DeleteFunc(addrs, func(other netip.AddrPort) bool { return other == addr })
	}
	invite.Fallback = addrs[:min(len(addrs), maxInviteFallbacks)]
	text, err := invite.Encode()
	result := control.Invite{Invite: text}
	if _, numeric := host.Numeric(); numeric || request.Advertise == "" || host.IsHomeName() {
		result.HomeOnly, result.Remedy = judgeReach(request, now.Room, reachable, mapping)
	}
	if request.Advertise != "" && !result.HomeOnly && mapping.State == portmap.Mapped && mapping.Outside.Port() != host.Port {
		result.Remedy = fault.Textf("Your router did not give this PC port %d, but %d. Unless you have forwarded %[1]d here yourself, "+
			"%[3]s, and host with %s", host.Port, mapping.Outside.Port(), fault.Leave, fault.Set("advertise", hostport.Endpoint{Host: host.Host, Port: mapping.Outside.Port()}))
	}
	result.Advice = fault.Terminal.Say(result.Remedy)
	return result, err
}

// ownEndpoints returns where others can reach a relay that we reach by loopback.
func ownEndpoints(request control.ConnectRequest, own []netip.Addr, port uint16) (addrs []netip.AddrPort) {
	listen, _ := relay.ParseListen(request.Listen) // another program's relay is taken to listen everywhere
	for _, addr := range own {
		if !listen.Addr().IsLoopback() && (addr.Is4() || !listen.Addr().Is4()) {
			addrs = append(addrs, netip.AddrPortFrom(addr, port))
		}
	}
	return addrs
}

// shareable keeps the addresses that mean something on another PC. The best of
// each family comes first, so that a cut to the invite's size keeps both.
func shareable(known []netip.AddrPort) []netip.AddrPort {
	var v4, v6 []netip.AddrPort
	for _, public := range []bool{true, false} {
		for _, addr := range known {
			switch {
			case localnet.IsPublic(addr.Addr()) != public || isLocalOnly(hostport.Of(addr)):
			case addr.Addr().Is4() && !slices.Contains(v4, addr):
				v4 = append(v4, addr)
			case addr.Addr().Is6() && !slices.Contains(v6, addr):
				v6 = append(v6, addr)
			}
		}
	}
	first4, first6 := min(len(v4), 1), min(len(v6), 1)
	return slices.Concat(v4[:first4], v6[:first6], v4[first4:], v6[first6:])
}

// isLocalOnly reports whether the endpoint leads somewhere else on every PC.
func isLocalOnly(endpoint hostport.Endpoint) bool {
	if addr, numeric := endpoint.Numeric(); numeric {
		return addr.Addr().IsLoopback() || subnet.Prefix.Contains(addr.Addr()) || (addr.Addr().Is6() && addr.Addr().IsLinkLocalUnicast())
	}
	return endpoint.Host == "localhost" || strings.HasSuffix(endpoint.Host, ".localhost")
}

func judgeReach(request control.ConnectRequest, room string, addrs []netip.AddrPort, mapping portmap.Status) (homeOnly bool, advice fault.Text) {
	public := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.AddrPort) bool { return !localnet.IsPublic(addr.Addr()) })
	if slices.ContainsFunc(public, func(addr netip.AddrPort) bool { return addr.Addr().Is4() }) || (len(public) > 0 && request.Listen == "") {
		return false, ""
	}
	host, _ := hostport.Parse(relayAddress(request), ghost.DefaultPort)
	where, flags := "this PC", ""
	if request.Listen == "" {
		where, flags = "the relay", " --relay "+request.Relay
	} else if request.Listen != relay.DefaultListen {
		flags = " --listen " + request.Listen
	}
	if !request.Private {
		flags = fmt.Sprintf(" --open --room %s --game-port %d%s", room, request.GamePort, flags)
	}
	advice = fault.Textf("%s, %s, and %s\nOr forward nothing, and host with %s that runs ghostlan-relay.",
		adviseForwarding(mapping, host.Port, where), fault.Leave, fault.HostAgain.With(flags), fault.OnAServer)
	if len(public) > 0 {
		return false, "From outside it works only over IPv6, and only if your router lets that in. " + advice
	}
	return true, advice
}

// adviseForwarding says why the router forwards nothing from the internet, and what would help.
func adviseForwarding(mapping portmap.Status, port uint16, where string) fault.Text {
	const goal = "To let friends in from outside, "
	why := fault.Textf("Ghostlan could not open a port to the internet, because %v.\n", mapping)
	forward := fault.Textf("forward UDP %d on your router to %s", port, where)
	again := fault.Textf("%s again", fault.CopyInvite)
	switch mapping.State {
	case portmap.Pending:
		return why + goal + again + " in a moment.\nOr " + forward
	case portmap.NoGateway:
		return why + goal + "turn off any VPN and " + again + ".\nOr " + forward
	case portmap.Refused:
		return why + goal + "allow UPnP for this PC in the router's settings, delete its unused mappings, and " + again + ".\nOr " + forward
	case portmap.NoAnswer:
		return why + goal + "allow UPnP in the router's settings and " + again + ".\nOr " + forward
	case portmap.DoubleNAT:
		why += "If that NAT is your provider's, only a relay on a server will do. If it is your own modem, "
		if mapping.Outside.IsValid() {
			return why + fault.Textf("forward UDP %d on it to %v", port, mapping.Outside)
		}
		return why + fault.Textf("forward UDP %d on it to your router, and on that to %s", port, where)
	default:
		return goal + forward
	}
}
