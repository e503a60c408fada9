package daemon

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/fleet"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/relayclient"
)

const adapterTAP = "tap"

// maxMembers is as many addresses as an invite holds.
const maxMembers = 4

// normalise checks a request as if no CLI had, and spells it one way.
func normalise(request control.ConnectRequest) (control.ConnectRequest, error) {
	request.Private = request.Private || request.Secret != nil
	request.Saved, request.Given, request.Switch, request.Rejoin = "", nil, false, false
	var err error
	switch request.Options, err = request.Checked(); {
	case err != nil:
		return request, err
	case request.GamePort == 0:
		return request, fault.New(fault.BadUsage, "game_port is missing").Fix("give the game's UDP port")
	case request.Relay != "" && request.Listen != "":
		return request, fault.Newf(fault.BadUsage, "give either a relay to use, or %s for one inside the daemon, and not both", fault.Setting("listen"))
	case request.Private && request.Name != "":
		request.Name, err = config.ParseName(request.Name)
	case request.Name != safetext.Clean(request.Name):
		err = fault.Newf(fault.BadUsage, "the name %q has characters that cannot be shown", request.Name).Fix("use letters, digits and punctuation")
	}
	if err = cmp.Or(err, checkRoom(request)); err != nil || !hasRelay(request) {
		return request, err
	}
	return normaliseRelay(request)
}

func hasRelay(request control.ConnectRequest) bool {
	return request.Relay != "" || request.Listen != ""
}

func hasOwner(request control.ConnectRequest) bool { return request.Ticket.Number != 0 }

// founds reports whether the daemon is to make the room's secret.
func founds(request control.ConnectRequest) bool {
	return request.Host && request.Private && request.Secret == nil
}

func checkRoom(request control.ConnectRequest) error {
	switch ticket := request.Ticket; {
	case request.Room != "" && !ghost.ValidRoom(request.Room):
		return fault.Newf(fault.BadUsage, "%q is not a room code", request.Room).Fix("use up to %d of A-Z and 0-9", ghost.MaxRoomLength)
	case request.Address.IsValid() && !subnet.IsMember(request.Address):
		return fault.Newf(fault.BadUsage, "%s is not a room address", request.Address).Fix("use %s to %s", subnet.Host(1), subnet.Host(254))
	case request.Private && !founds(request) && (request.Room == "" || len(request.Secret) != roomkey.SecretSize):
		return fault.Newf(fault.BadUsage, "a private room needs its code, and its secret of %d bytes", roomkey.SecretSize).Fix("give an invite or a password")
	case (hasOwner(request) || ticket.Secret != nil) && (!hasOwner(request) || len(ticket.Secret) != roomkey.TicketSize || request.Secret == nil):
		return fault.Newf(fault.BadUsage, "a ticket needs its number, its %d bytes and the room's secret", roomkey.TicketSize).Fix("give an invite")
	case max(len(request.Members), len(request.Fleet)) > maxMembers ||
		slices.ContainsFunc(slices.Concat(request.Members, config.FleetAddresses(request.Fleet)), func(at netip.AddrPort) bool { return !at.IsValid() || at.Port() == 0 }):
		return fault.Newf(fault.BadUsage, "members or fleet is not a list of at most %d addresses with ports", maxMembers).Fix("give an invite")
	case !hasRelay(request) && (!hasOwner(request) && !founds(request) || request.Advertise != ""):
		return fault.New(fault.BadUsage, "only a private room that has an owner, and advertises nothing, can do without a relay").
			Fix("give a relay to use, or %s for one inside the daemon", fault.Setting("listen"))
	}
	return nil
}

func normaliseRelay(request control.ConnectRequest) (control.ConnectRequest, error) {
	if request.Listen != "" {
		addr, err := relay.ParseListen(request.Listen)
		if err != nil {
			return request, err
		}
		if addr.Port() == 0 {
			return request, fault.Newf(fault.BadUsage, "%s needs a fixed port, or invites would not outlast a restart", fault.Setting("listen")).
				Fix("use one such as :40001").About("listen")
		}
	}
	client := clientConfig(request)
	if err := fleet.Check(client); err != nil {
		return request, err
	}
	relays, _ := hostport.ParseList(client.Relay.Address, ghost.DefaultPort) // Check has done so
	if request.Relay != "" {
		request.Relay = hostport.Join(relays)
	}
	if request.Advertise != "" {
		advertised, err := hostport.Parse(request.Advertise, relays[0].Port)
		if err != nil {
			return request, fault.Wrap(fault.BadUsage, fault.Setting("advertise")+" ", err).About("advertise")
		}
		if isLocalOnly(advertised) {
			return request, fault.Newf(fault.BadUsage, "%s %s would lead a friend to their own PC", fault.Setting("advertise"), advertised.Host).
				Fix("give this PC's public address or name").About("advertise")
		}
		request.Advertise = advertised.String()
	}
	return request, nil
}

func clientConfig(request control.ConnectRequest) relayclient.Config {
	if request.Private {
		request.Name = "" // a relay never learns it
	}
	return relayclient.Config{
		Relay: relayclient.Relay{
			Address: relayAddress(request), Fallback: request.Fallback, Resolvers: request.Resolvers, ID: request.RelayID, Key: request.RelayKey, Token: request.Token,
			TLSPort: request.TLSPort, TLSPin: request.TLSPin,
			NoTLS:    request.NoTLS || request.Listen != "" || request.Link == relayclient.LinkUDP,
			OnlyTLS:  (request.Link == relayclient.LinkTLS || request.Link == relayclient.LinkQUIC) && request.Listen == "",
			OverQUIC: request.Link == relayclient.LinkQUIC, Proxy: request.Proxy,
		},
		Room: request.Room, Name: request.Name, Address: request.Address, Secret: request.Secret,
	}
}

// relayAddress is where this PC reaches the relay, which may be its own.
func relayAddress(request control.ConnectRequest) string {
	listen, err := relay.ParseListen(request.Listen)
	switch {
	case err != nil || request.Listen == "":
		return request.Relay
	case !listen.Addr().IsValid() || listen.Addr().IsUnspecified():
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), listen.Port()).String()
	default:
		return listen.String()
	}
}
