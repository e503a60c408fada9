// Package entry turns a player's settings into what the daemon is asked, so
// that the command line and the page enter a room by the same rules.
package entry

import (
	"cmp"
	"context"
	"net/netip"
	"regexp"
	"slices"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/proxy"
	"github.com/ghostlan/ghostlan/relayclient"
)

// Hosting holds the choices that only a host has.
type Hosting struct {
	Open bool `json:"open"`
	// Listen is empty unless the player chose an address for the daemon's own relay.
	Listen    string `json:"listen"`
	Advertise string `json:"advertise"`
}

// Join returns the request that joins the settings' room.
func Join(settings config.Settings) (control.ConnectRequest, error) {
	if settings.Password != "" && !settings.RelayNamed {
		return control.ConnectRequest{}, fault.New(fault.BadUsage, "a private room needs its relay, since the default one is a stranger's").
			Fix("name the host's with %s, or join by the invite", fault.Setting("relay")).About("relay")
	}
	if settings.Password != "" && settings.Room == "" {
		return control.ConnectRequest{}, fault.New(fault.BadUsage, "a password needs the room's code").
			Fix("add %s, or make a room with %s", fault.Setting("room"), fault.Host).About("room")
	}
	if settings.Room == "" && !settings.RelayNamed {
		return control.ConnectRequest{}, ErrNoRoom
	}
	return newRequest(settings, settings.Secret != nil || settings.Password != "")
}

// ErrNoRoom keeps a join that names nothing from making an unencrypted room.
var ErrNoRoom = fault.New(fault.BadUsage, "nothing says which room to join").
	Fix("give the invite that your friend sent you, or make a room with %s", fault.Host).About("invite")

// Amend returns the request that enters the present room again, with the settings that were given.
func Amend(settings config.Settings) (control.ConnectRequest, error) {
	request, err := Return("", settings)
	request.Rejoin = true
	return request, err
}

// Directions are what friends must type who join by a room's code instead of its invite.
type Directions struct {
	Relay string `json:"relay"`
	Room  string `json:"room"`
	// GamePort is 0 in a private room, which takes its password instead.
	GamePort uint16 `json:"game_port"`
	// Token says that the relay asks for one.
	Token bool `json:"token"`
}

// DirectionsTo returns nil for a room that only its invite leads to.
func DirectionsTo(invite string) *Directions {
	room, err := config.ParseInvite(invite)
	if err != nil || room.Ticket.Number != 0 {
		return nil
	}
	return &Directions{Relay: room.Relay, Room: room.Room, GamePort: room.GamePort, Token: room.Token != ""}
}

// savedName is a room's code, with the ending that tells two of one code apart.
var savedName = regexp.MustCompile(`^(?i)[a-z0-9]{1,8}(-[0-9a-f]{6})?$`)

// MayBeSaved reports whether text could name a saved room.
func MayBeSaved(text string) bool { return savedName.MatchString(text) }

// Return returns the request that goes back to a saved room, with the settings that were given for the occasion.
func Return(room string, settings config.Settings) (control.ConnectRequest, error) {
	if slices.ContainsFunc(settings.Given, func(key string) bool { return key == "room" || key == "password" || key == "invite" }) {
		return control.ConnectRequest{}, fault.New(fault.BadUsage, "a saved room has its own code and secret").Fix("leave out the code and the password, or the saved room")
	}
	settings.Room, settings.Password, settings.Secret = "", "", nil
	request, err := newRequest(settings, true)
	// The daemon takes only what was given, so the token goes to no relay but the room's.
	request.Saved, request.Token = room, settings.Token
	if !slices.Contains(settings.Given, "relay") {
		request.Relay = ""
	}
	return request, err
}

// Host returns the request that makes a room, or opens the player's own saved one of that code again.
func Host(ctx context.Context, daemon *control.Client, settings config.Settings, hosting Hosting) (control.ConnectRequest, error) {
	switch {
	case hosting.Open && settings.Password != "":
		return control.ConnectRequest{}, fault.New(fault.BadUsage, "an open room has no password").Fix("drop %s, or the password", fault.Setting("open"))
	case settings.Invite != "":
		return control.ConnectRequest{}, fault.New(fault.BadUsage, "an invite is for a room that exists").
			Fix("join it with %s, or host with a profile that has none", fault.Join)
	case settings.RelayNamed && hosting.Listen != "":
		return control.ConnectRequest{}, fault.Newf(fault.BadUsage, "%s is for a relay inside the daemon, but the settings name relay %s",
			fault.Setting("listen"), settings.Relay).Fix("drop one of the two").About("listen")
	}
	if settings.Password != "" && settings.Room == "" {
		settings.Room = codeToHost(ctx, daemon)
	}
	if !settings.RelayNamed {
		settings.Relay = ""
	}
	request, err := newRequest(settings, !hosting.Open)
	// Only members who hold an invite, and may show their addresses, can meet without a relay.
	if !settings.RelayNamed && (hosting != Hosting{} || settings.Password != "" || settings.NoDirect) {
		request.Listen = cmp.Or(hosting.Listen, relay.DefaultListen)
	}
	for key, value := range map[string]string{"listen": hosting.Listen, "advertise": hosting.Advertise} {
		if value != "" {
			request.Given = append(request.Given, key)
		}
	}
	request.Host, request.Private, request.Advertise = true, !hosting.Open, hosting.Advertise
	return request, err
}

// Relay returns how to find the settings' relay without a daemon.
func Relay(settings config.Settings) relayclient.Relay {
	ways := relayclient.Relay{
		Address: settings.Relay, ID: settings.RelayID, Key: settings.RelayKey, Fallback: endpoints(settings.Fallback), Resolvers: endpoints(settings.Resolvers),
		TLSPin: settings.TLSPin, NoTLS: settings.TLSPort == 0, Proxy: proxy.Find(),
	}
	if settings.TLSPortNamed { // the default gives way to the port that the relay announces
		ways.TLSPort = settings.TLSPort
	}
	if settings.RelayNamed { // a token is kept from the default relay, and out of the invites of the daemon's own
		ways.Token = settings.Token
	}
	return ways
}

// Warnings returns what the daemon cannot warn of, since it never sees the password.
func Warnings(settings config.Settings) []*fault.Error {
	if settings.Password == "" || !roomkey.IsWeak(settings.Password) {
		return nil
	}
	return []*fault.Error{fault.New(fault.WeakPassword, "the password is weak, and anyone who reaches the room can guess at it offline").
		Fix("use four or more random words, or host without a password and share the invite")}
}

func newRequest(settings config.Settings, private bool) (request control.ConnectRequest, err error) {
	address, _ := netip.ParseAddr(settings.Address) // empty means automatic
	request = control.ConnectRequest{
		Room: settings.Room, Name: settings.Name, Address: address, GamePort: settings.GamePort, Options: settings.Options,
		Secret: settings.Secret, Ticket: settings.Ticket, Members: settings.Members, Given: settings.Given,
	}
	ways := Relay(settings)
	if request.NoTLS, request.Proxy = ways.NoTLS, ways.Proxy; settings.Relay != "" { // or else these describe some other relay
		request.Relay, request.RelayID, request.Fallback, request.Resolvers = ways.Address, ways.ID, ways.Fallback, ways.Resolvers
		request.RelayKey = ways.Key
		request.TLSPort, request.TLSPin, request.Token, request.Fleet = ways.TLSPort, ways.TLSPin, ways.Token, settings.Fleet
	}
	if settings.Password != "" {
		request.Secret = roomkey.Stretch(settings.Password, settings.Room)
	}
	if !private {
		request.Name, err = settings.OpenRoomName()
	}
	return request, err
}

// codeToHost chooses the code that a password is salted with. It is the present
// room's if there is one, so that the same command twice changes nothing.
func codeToHost(ctx context.Context, daemon *control.Client) string {
	if status, err := daemon.Status(ctx); err == nil && status.Room != "" {
		return status.Room
	}
	code, _ := roomkey.NewRoom()
	return code
}

// endpoints converts a list that config has checked.
func endpoints(list []string) (addrs []netip.AddrPort) {
	for _, text := range list {
		if addr, err := netip.ParseAddrPort(text); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
