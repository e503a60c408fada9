// Package control is the daemon's local API: JSON over HTTP on a socket that
// checks its caller. docs/api.md is the reference.
package control

import (
	"context"
	"math"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/proxy"
	"github.com/ghostlan/ghostlan/tunnel"
)

// Service is what the API exposes. The daemon implements it, and Client calls it.
type Service interface {
	// Connect returns once traffic can flow. Ending ctx before then cancels the join.
	Connect(ctx context.Context, request ConnectRequest, progress func(string)) (Status, error)
	// Disconnect returns the status that it ended.
	Disconnect(ctx context.Context) (Status, error)
	Status(ctx context.Context) (Status, error)
	Invite(ctx context.Context) (Invite, error)
	// NewInvite retires the room's invite, and puts out any members that are named.
	NewInvite(ctx context.Context, remove []string) (Invite, error)
	Members(ctx context.Context) ([]Member, error)
	// Promote makes a member an owner, and Rename changes this PC's name. Both return the members.
	Promote(ctx context.Context, member string) ([]Member, error)
	Rename(ctx context.Context, name string) ([]Member, error)
	// Forget deletes a saved room, and returns it.
	Forget(ctx context.Context, room string) (SavedRoom, error)
	// Allow opens ports in the present room, or closes them again. Items have the form PORT[-PORT][/tcp|/udp].
	Allow(ctx context.Context, items []string, remove bool) (Allowed, error)
	QoS(ctx context.Context, request QoSRequest) ([]QoSResult, error)
	// Examine tells the doctor what only the daemon sees.
	Examine(ctx context.Context, tap bool) (Examination, error)
	// Unblock lets the room past Windows Firewall's rules against the program on a port.
	Unblock(ctx context.Context, port string) (Unblocked, error)
	// SelfTest tries all that a room needs of this PC, which must be in no room.
	SelfTest(ctx context.Context) ([]Trial, error)
	Logging() Logging
	SetLogging(Logging)
}

// ConnectRequest holds settings, never a path: the daemon opens no file that a user names.
type ConnectRequest struct {
	// Without Relay or Listen, the room has no relay. It must then have an owner.
	Relay    string           `json:"relay,omitempty"`
	RelayID  string           `json:"relay_id,omitempty"`
	RelayKey string           `json:"relay_key,omitempty"`
	Fallback []netip.AddrPort `json:"fallback,omitempty"`
	// Fleet holds the relays that an invite says the room is on.
	Fleet     []config.FleetRelay `json:"fleet,omitempty"`
	Resolvers []netip.AddrPort    `json:"resolvers,omitempty"`
	Room      string              `json:"room,omitempty"`
	Name      string              `json:"name"`
	Address   netip.Addr          `json:"address,omitzero"`
	GamePort  uint16              `json:"game_port"`
	// Host says that the caller is making the room, and so cannot have its secret wrong.
	Host bool `json:"host,omitempty"`
	// A host that asks for Private and gives no Secret gets a random one.
	Private bool   `json:"private,omitempty"`
	Secret  []byte `json:"secret,omitempty"`
	// Ticket comes with the Secret of a room that has an owner.
	Ticket roomkey.Ticket `json:"ticket,omitzero"`
	// Members are addresses at which an invite says that a member may be found.
	Members []netip.AddrPort `json:"members,omitempty"`
	// Player is the uid or SID whose programs the room may see. The default is the caller.
	Player string `json:"player,omitempty"`
	config.Options
	// TLSPort and TLSPin say how to reach the relay where UDP is blocked, unless NoTLS is set.
	TLSPort uint16 `json:"tls_port,omitempty"`
	TLSPin  string `json:"tls_pin,omitempty"`
	NoTLS   bool   `json:"no_tls,omitempty"`
	// Proxy is the caller's, for the WebSocket.
	Proxy proxy.Setting `json:"proxy,omitzero"`
	// Token is the relay's access token.
	Token string `json:"token,omitempty"`
	// Listen runs a relay inside the daemon.
	Listen string `json:"listen,omitempty"`
	// Advertise is the HOST[:PORT] that invites give for the relay.
	Advertise string `json:"advertise,omitempty"`

	// The rest say how to enter, and are not stored.

	// Saved names a saved room, which supplies every setting that is not in Given.
	Saved string `json:"saved,omitempty"`
	// Given lists the keys that the player has chosen. If there is a list, even an empty one, a saved room keeps
	// its name and address unless they are in it, and a host's Room that is the code of its own saved room opens that.
	Given []string `json:"given,omitzero"`
	// Switch leaves any other room, and returns to it if this join fails.
	Switch bool `json:"switch,omitempty"`
	// Rejoin is a Switch that also leaves this same room, for other settings. If no room is named, it is
	// for the present one, which supplies every setting that is not in Given.
	Rejoin bool `json:"rejoin,omitempty"`
}

// State is where a connection stands.
type State string

// The states.
const (
	Disconnected State = "disconnected"
	Connecting   State = "connecting"
	Connected    State = "connected"
	Reconnecting State = "reconnecting"
)

// Status describes the daemon's connection. It holds no secret.
type Status struct {
	State State `json:"state"`
	// Activity says what is being done while traffic cannot flow.
	Activity  string     `json:"activity,omitempty"`
	Room      string     `json:"room"`
	Private   bool       `json:"private"`
	Name      string     `json:"name"`
	Address   netip.Addr `json:"address"`
	DNSName   string     `json:"dns_name"`
	Interface string     `json:"interface"`
	GamePort  uint16     `json:"game_port,omitempty"`
	// DNS is the local DNS server, and NameResolution how programs reach the names.
	DNS            netip.AddrPort `json:"dns"`
	NameResolution string         `json:"name_resolution"`
	// Relay is null in a room that has none. DHT is null in a room that does not use it.
	Relay     *Relay       `json:"relay"`
	DHT       *DHT         `json:"dht"`
	Peers     []Peer       `json:"peers"`
	Discovery []SharedPort `json:"discovery"`
	// Games are those that members host, this PC included. An open room has none.
	Games []Game `json:"games"`
	// Requests are members' attempts at closed ports here, and Waiting this PC's at theirs.
	Requests []Request      `json:"requests"`
	Waiting  []Attempt      `json:"waiting"`
	Allowed  []string       `json:"allowed"`
	Drops    []Drop         `json:"drops"`
	Warnings []*fault.Error `json:"warnings"`
	Error    *fault.Error   `json:"error,omitempty"`
	// Events are the latest of this connection, the oldest first.
	Events []Event `json:"events"`
	// Saved holds the latest room first. It is empty for a caller who may not connect.
	Saved []SavedRoom `json:"saved"`
}

// Event is a change in who is present.
type Event struct {
	Time time.Time `json:"time"`
	// Kind is "joined", "left" or "renamed".
	Kind    string     `json:"kind"`
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	// Former is the name before a renaming.
	Former string `json:"former,omitempty"`
}

// SavedRoom is a private room that this PC can return to.
type SavedRoom struct {
	Room string `json:"room"`
	// ID chooses it. It is longer than Room only while another saved room has the same code.
	ID string `json:"id"`
	// Name is the player's own there, and Members those of a few others.
	Name    string   `json:"name"`
	Members []string `json:"members"`
	Owner   bool     `json:"owner"`
	// Relay is empty unless the room is on a named relay.
	Relay     string    `json:"relay"`
	LastVisit time.Time `json:"last_visit"`
}

// Warn adds a warning.
func (s *Status) Warn(warning *fault.Error) { s.Warnings = append(s.Warnings, warning) }

// Relay describes the relay in use.
type Relay struct {
	Name    string         `json:"name"`
	Address netip.AddrPort `json:"address"`
	// Source is where Address came from.
	Source string `json:"source"`
	// Link is "udp", or "quic" or "tls" while UDP does not reach the relay. It is empty until one has answered.
	Link string `json:"link"`
	// ID is empty for a plain v5 relay.
	ID string `json:"id"`
	// Key is the fingerprint of the key that the relay has proved. It is empty for one that has none.
	Key string `json:"key"`
	// Embedded is set when the relay runs inside this daemon.
	Embedded bool     `json:"embedded"`
	RTT      *float64 `json:"rtt_ms"`
	// Seats lists the relays that this PC is on, if Name stands for a fleet. Their Name is their own.
	Seats []Relay `json:"seats,omitempty"`
}

// DHT says how the search for members on the BitTorrent DHT stands.
type DHT struct {
	// State is "starting", "working" or "blocked"; or "resting" while other members watch for arrivals.
	State string `json:"state"`
}

// Member is someone who belongs to a private room, present or away.
type Member struct {
	Name        string     `json:"name"`
	Address     netip.Addr `json:"address"`
	DNSName     string     `json:"dns_name"`
	Fingerprint string     `json:"fingerprint"`
	Present     bool       `json:"present"`
	Owner       bool       `json:"owner"`
	Self        bool       `json:"self"`
	// New is set for one whom this PC first heard of during this visit, unless that is its first.
	New bool `json:"new"`
	// LastSeen is null for a member who is present.
	LastSeen *time.Time `json:"last_seen"`
}

// Peer is another member.
type Peer struct {
	// Fingerprint is set in a private room.
	Fingerprint string     `json:"fingerprint,omitempty"`
	SessionID   uint32     `json:"session_id"`
	Name        string     `json:"name"`
	Address     netip.Addr `json:"address"`
	DNSName     string     `json:"dns_name"`
	Path        Path       `json:"path"`
	// Via is the name of the member who forwards, on PathMember.
	Via string `json:"via,omitempty"`
	// Reachable is false while no path to the member is known to answer, and
	// null where that cannot be measured.
	Reachable *bool    `json:"reachable"`
	RTT       *float64 `json:"rtt_ms"`
	// Loss is the recent share of packets lost on the way to the member, before
	// any is repaired, from 0 to 1. In an open room it is there and back.
	Loss *float64 `json:"loss"`
	// LossIn is that on the way from the member. GameLoss and GameLossIn are what is left of
	// the two for games. Only a private room knows these, and the last two only with traffic.
	LossIn     *float64 `json:"loss_in"`
	GameLoss   *float64 `json:"game_loss"`
	GameLossIn *float64 `json:"game_loss_in"`
	// Endpoint is the member's address on a direct path.
	Endpoint netip.AddrPort `json:"endpoint,omitzero"`
	// MTU is the largest IP packet that the path carries whole.
	MTU *int `json:"mtu"`
	// Redundant is set while a game's packets go more than once.
	Redundant bool `json:"redundant"`
	// SecondLine is "in_use" or "standby" while a path on this PC's second line answers.
	SecondLine string `json:"second_line,omitempty"`
	// WhyRelayed is set in a private room while the relay, or a member, is the main path.
	WhyRelayed *fault.Error `json:"why_relayed,omitempty"`
}

// Path is how packets reach a member.
type Path string

// The paths. PathBoth means that one carries the packets and the other their duplicates.
const (
	PathRelay  Path = "relay"
	PathDirect Path = "direct"
	PathMember Path = "member"
	PathBoth   Path = "both"
)

type (
	// SharedPort counts this PC's broadcasts to one UDP port that went to the room.
	SharedPort = tunnel.SharedPort
	// Drop counts packets that were not carried.
	Drop = tunnel.Drop
)

// Invite is the current room's invite.
type Invite struct {
	Invite string `json:"invite"`
	// HomeOnly means that it names no address that works from the internet.
	HomeOnly bool `json:"home_only"`
	// Advice says how to let more friends use it, if anything holds them back.
	Advice string `json:"advice,omitempty"`
	// Remedy is the advice before a front end has worded it.
	Remedy fault.Text `json:"remedy,omitempty"`
}

// QoSRequest names members by display name, DNS name, address or session id.
// None means all.
type QoSRequest struct {
	Members   []string
	Probes    int
	Bandwidth bool
}

// QoSResult is the path to one member. A figure that was not measured is null.
type QoSResult struct {
	SessionID      uint32     `json:"session_id"`
	Name           string     `json:"name"`
	Address        netip.Addr `json:"address"`
	RelayRTT       *float64   `json:"relay_rtt_ms"`
	Contacted      bool       `json:"contacted"`
	ProbesSent     *int       `json:"probes_sent"`
	ProbesReceived *int       `json:"probes_received"`
	RTTMin         *float64   `json:"rtt_min_ms"`
	RTTMedian      *float64   `json:"rtt_median_ms"`
	Jitter         *float64   `json:"jitter_ms"`
	Loss           *float64   `json:"loss"`
	Up             *int64     `json:"up_bps"`
	Down           *int64     `json:"down_bps"`
	// Reason says why the member was not contacted.
	Reason *fault.Error `json:"reason,omitempty"`
}

// Logging says how much the daemon logs.
type Logging struct {
	Detailed bool `json:"detailed"`
}

// Runtime is the daemon's own footprint.
type Runtime struct {
	Version    string `json:"version"`
	Goroutines int    `json:"goroutines"`
	HeapBytes  uint64 `json:"heap_bytes"`
}

// connectEvent is one line of the answer to a connect. The last has Status or Error.
type connectEvent struct {
	Progress string       `json:"progress,omitempty"`
	Status   *Status      `json:"status,omitempty"`
	Error    *fault.Error `json:"error,omitempty"`
}

// Failure is the body of every error, from the API and from --json.
type Failure struct {
	Error *fault.Error `json:"error"`
}

// Milliseconds returns d to the microsecond.
func Milliseconds(d time.Duration) *float64 {
	return new(math.Round(float64(d)/float64(time.Microsecond)) / 1000)
}

// Share returns a fraction to four places.
func Share(fraction float64) *float64 { return new(math.Round(fraction*1e4) / 1e4) }

// Measured is Milliseconds for a duration that is 0 when unknown.
func Measured(d time.Duration) *float64 {
	if d == 0 {
		return nil
	}
	return Milliseconds(d)
}
