//go:build lab && linux

package lab

import (
	"encoding/json"
	"net/netip"
	"time"
)

// The JSON that scripts rely on, declared apart from the product's own types
// so that renaming a field there fails a test.

// Status is what status, connect and host print with --json.
type Status struct {
	State     string     `json:"state"`
	Room      string     `json:"room"`
	Private   bool       `json:"private"`
	Name      string     `json:"name"`
	DNSName   string     `json:"dns_name"`
	Address   netip.Addr `json:"address"`
	Interface string     `json:"interface"`
	DNS       string     `json:"dns"`
	DHT       struct {
		State string `json:"state"`
	} `json:"dht"`
	Relay struct {
		Address string   `json:"address"`
		Link    string   `json:"link"`
		Key     string   `json:"key"`
		Source  string   `json:"source"`
		RTT     *float64 `json:"rtt_ms"`
		Seats   []Seat   `json:"seats"`
	} `json:"relay"`
	Peers    []Peer    `json:"peers"`
	Games    []Game    `json:"games"`
	Drops    []Drop    `json:"drops"`
	Requests []Attempt `json:"requests"`
	Waiting  []Attempt `json:"waiting"`
	Allowed  []string  `json:"allowed"`
	Warnings []Problem `json:"warnings"`
	Error    *Problem  `json:"error"`
	Events   []Event   `json:"events"`
	Saved    []Saved   `json:"saved"`
	// Invite and HomeOnly come from host and invite.
	Invite   string `json:"invite"`
	HomeOnly bool   `json:"home_only"`
}

// Seat is a relay of a fleet.
type Seat struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// At is a port at the player's room address.
func (s Status) At(port uint16) netip.AddrPort { return netip.AddrPortFrom(s.Address, port) }

// Game is one that a member hosts.
type Game struct {
	Member   string     `json:"member"`
	Game     string     `json:"game"`
	Address  netip.Addr `json:"address"`
	Port     uint16     `json:"port"`
	Protocol string     `json:"protocol"`
}

// Peer is another member of the room.
type Peer struct {
	Name        string     `json:"name"`
	Address     netip.Addr `json:"address"`
	DNSName     string     `json:"dns_name"`
	Path        string     `json:"path"`
	RTT         *float64   `json:"rtt_ms"`
	Via         string     `json:"via"`
	Fingerprint string     `json:"fingerprint"`

	SessionID  uint32         `json:"session_id"`
	Reachable  *bool          `json:"reachable"`
	Loss       *float64       `json:"loss"`
	Endpoint   netip.AddrPort `json:"endpoint"`
	MTU        *int           `json:"mtu"`
	LossIn     *float64       `json:"loss_in"`
	GameLossIn *float64       `json:"game_loss_in"`
	SecondLine string         `json:"second_line"`
	Redundant  bool           `json:"redundant"`
	WhyRelayed Problem        `json:"why_relayed"`
}

// Member is a line of what members prints.
type Member struct {
	Name        string     `json:"name"`
	Address     netip.Addr `json:"address"`
	DNSName     string     `json:"dns_name"`
	Fingerprint string     `json:"fingerprint"`
	Owner       bool       `json:"owner"`
	Present     bool       `json:"present"`
	LastSeen    time.Time  `json:"last_seen"`
	Self        bool       `json:"self"`
	New         bool       `json:"new"`
}

// Event is an arrival, a departure or a renaming.
type Event struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Former string `json:"former"`
}

// Saved is a room to return to.
type Saved struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Owner bool   `json:"owner"`
}

// Attempt is a try at a closed port.
type Attempt struct {
	Member   string `json:"member"`
	Port     uint16 `json:"port"`
	Protocol string `json:"protocol"`
	Program  string `json:"program"`
}

// Drop counts packets that the daemon did not carry.
type Drop struct {
	Reason string `json:"reason"`
	Port   uint16 `json:"port"`
	Count  uint64 `json:"count"`
}

// Problem is a coded error or warning.
type Problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Problem is the error that a command printed with --json, or the zero value.
func (r Result) Problem() Problem {
	var printed struct {
		Error Problem `json:"error"`
	}
	if json.Unmarshal([]byte(r.Stdout), &printed) != nil {
		return Problem{}
	}
	return printed.Error
}

// Runtime is a daemon's use of resources.
type Runtime struct {
	Goroutines int    `json:"goroutines"`
	HeapBytes  uint64 `json:"heap_bytes"`
}
