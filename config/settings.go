// Package config turns profiles, variables, flags and invites into the settings
// of one connection. docs/profiles.md is the reference.
package config

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// Settings describe one connection. Each field with help is a setting, and gets
// its key, flag, variable and form field from its type and its tags:
//
//	json     the key. A switch that is on by default is held inverted, as no_KEY
//	help     one line, with braces around the word that stands for the value
//	label    its name in a form, if the key would not do
//	choices  the only values, with the default first
//	kind     for other values, how each is checked: a name in kinds
//	default  the value if no source gives one
//	secret   it is never shown, nor passed as a flag
type Settings struct {
	Relay     string   `json:"relay" kind:"relay" help:"the relay, as {HOST[:PORT]}, or several with commas"`
	Fallback  []string `json:"fallback" kind:"relay_ip" label:"Fallback addresses" help:"numeric {ADDRESSES} of the same relay, for when its name fails"`
	Resolvers []string `json:"resolvers" kind:"resolver" label:"DNS servers" help:"DNS {SERVERS} to ask when the system's fails, or none (default public ones)"`
	Invite    string   `json:"invite" kind:"invite" secret:"true" help:"an {INVITE}, which stands for the relay, the room and the secret"`
	Room      string   `json:"room" kind:"room" label:"Room code" help:"the room's {CODE}, up to 8 letters and digits (default assigned by the relay)"`
	Name      string   `json:"name" kind:"name" label:"Your name" help:"your {NAME} in the room, up to 16 characters, and ASCII in an open room (default your login name)"`
	Password  string   `json:"password" kind:"password" secret:"true" help:"a {PASSWORD}, which makes the room private"`
	Address   string   `json:"address" kind:"address" label:"Your address" help:"your {ADDRESS} in the room, 10.80.0.1 to 10.80.0.254 (default automatic)"`
	GamePort  uint16   `json:"game_port" kind:"port" default:"3074" help:"the UDP {PORT} that an open room carries (default 3074)"`
	Options
	TLSPort  uint16 `json:"tls_port" kind:"tls_port" default:"443" label:"TLS port" help:"the relay's TCP {PORT} for when UDP is blocked, or off (default 443)"`
	TLSPin   string `json:"tls_pin" kind:"pin" label:"TLS pin" help:"the SHA-256 {HASH} that the relay's TLS certificate must have"`
	RelayKey string `json:"relay_key" kind:"relay_key" label:"Relay key" help:"the {KEY} that the relay must prove, or any to forget the one it had before"`
	Token    string `json:"token" kind:"token" secret:"true" label:"Relay token" help:"the relay's access {TOKEN}, if it asks for one"`

	// RelayNamed is false when Relay is only the default, or is "" because the invite's room has none.
	RelayNamed bool `json:"-"`
	// TLSPortNamed is false when TLSPort is only the default.
	TLSPortNamed bool `json:"-"`
	// RelayID is 16 hex digits from the invite, or "".
	RelayID string `json:"-"`
	// Fleet holds the relays that an invite says the room is on, if Relay stands for several.
	Fleet []FleetRelay `json:"-"`
	// Secret, Ticket and Members come from a private invite.
	Secret  []byte           `json:"-"`
	Ticket  roomkey.Ticket   `json:"-"`
	Members []netip.AddrPort `json:"-"`
	// DefaultName is set when Name is only the login name.
	DefaultName bool `json:"-"`
	// Given holds the keys that were chosen for this very connection, and so beat what a saved room remembers.
	Given []string `json:"-"`
}

// Options are the settings that reach the daemon as they are: a row here is also
// sent, checked, stored and compared. A zero field means the default, and an empty list none.
type Options struct {
	Adapter       string   `json:"adapter,omitzero" choices:"tun tap" help:"the {KIND} of adapter, tun or tap (default tun)"`
	Allow         []string `json:"allow,omitzero" kind:"ports" label:"Also open ports" help:"private rooms: {PORTS} that members may reach, besides those of games, as 445/tcp or 6000-6010"`
	Only          []string `json:"only,omitzero" kind:"ports" label:"Only open ports" help:"private rooms: the only {PORTS} that members may reach"`
	NoDiscovery   bool     `json:"no_discovery,omitzero" label:"LAN discovery" help:"forward this PC's broadcasts to the room (default true)"`
	PreferRoom    bool     `json:"prefer_room,omitzero" label:"Prefer the room" help:"make the room this PC's first adapter, for games that use only that one. The home network then misses their broadcasts"`
	NoDirect      bool     `json:"no_direct,omitzero" label:"Direct paths" help:"private rooms: allow direct paths, which show members your IP address (default true)"`
	Redundancy    string   `json:"redundancy,omitzero" choices:"auto always off" help:"private rooms: {WHEN} to repeat a game's packets: auto, always or off (default auto)"`
	Link          string   `json:"link,omitzero" choices:"auto udp quic tls" label:"Link to the relay" help:"the {WAY} to the relay: auto, udp, quic or tls (default auto)"`
	STUN          []string `json:"stun,omitzero" kind:"stun" label:"STUN servers" help:"STUN {SERVERS} to ask for your public address, as HOST[:PORT]"`
	DHT           []string `json:"dht,omitzero" kind:"dht" label:"DHT nodes" help:"rooms without a relay: {NODES} of the BitTorrent DHT to start from, as HOST:PORT, or none (default well-known ones)"`
	NoPortMapping bool     `json:"no_port_mapping,omitzero" help:"ask the router to forward a port, by UPnP, PCP or NAT-PMP (default true)"`
}
