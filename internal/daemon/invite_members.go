package daemon

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/meet/portmap"
	"github.com/ghostlan/ghostlan/internal/room"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

// This file puts this PC's own addresses into invites.

const (
	maxInviteMembers = 3
	// The DHT finds this PC without its mapping, so an invite hardly waits for the router.
	mappingTimeout = 1500 * time.Millisecond
)

// awaitMapping returns the View once the router has answered, or has had its time.
func (c *connection) awaitMapping(ctx context.Context, s *session) room.View {
	ctx, cancel := context.WithTimeout(ctx, mappingTimeout)
	defer cancel()
	for {
		changed := c.nextChange()
		if view := s.room.View(); view.Reach.Mapping.State != portmap.Pending || ctx.Err() != nil {
			return view
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// memberAddresses returns where a stranger's first packet gets to this PC: never where a NAT
// has only been seen to send from. own holds the PC's addresses, the main one first.
func memberAddresses(view room.View, own []netip.Addr, limit int) []netip.AddrPort {
	best := func(public, v4 bool) []netip.AddrPort {
		for _, at := range view.Reach.Addresses {
			if addr := at.Addr(); at.Port() == view.Memory.Port && slices.Contains(own, addr) && localnet.IsPublic(addr) == public && addr.Is4() == v4 {
				return []netip.AddrPort{at}
			}
		}
		return nil
	}
	first := func(count int, lists ...[]netip.AddrPort) []netip.AddrPort {
		all := slices.Compact(slices.Concat(lists...))
		return all[:min(len(all), count)]
	}
	var mapped []netip.AddrPort
	if mapping := view.Reach.Mapping; mapping.State == portmap.Mapped {
		mapped = append(mapped, mapping.Outside)
	}
	home := first(1, best(false, true), best(false, false))
	return slices.Concat(first(limit-len(home), mapped, first(1, best(true, true), best(true, false))), home)
}

func inviteWithoutRelay(request control.ConnectRequest, addrs []netip.AddrPort) (control.Invite, error) {
	text, err := config.Invite{Room: request.Room, Secret: request.Secret, Ticket: request.Ticket, Members: addrs}.Encode()
	invite := control.Invite{Invite: text}
	off := fault.Set("dht", "default")
	take(&off, fault.Set("direct", "true"), request.NoDirect)
	if (len(request.DHT) == 0 || request.NoDirect) && !slices.ContainsFunc(addrs, func(at netip.AddrPort) bool { return localnet.IsPublic(at.Addr()) }) {
		invite.HomeOnly = true
		invite.Remedy = fault.Textf("The DHT is off, and this PC has no public address. To let friends in from outside, %s, and return to the room with %s.", fault.Leave, off)
		invite.Advice = fault.Terminal.Say(invite.Remedy)
	}
	return invite, err
}
