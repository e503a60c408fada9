package control

import (
	"fmt"
	"net/netip"
	"strings"
)

// Attempt is a try at a closed port: a member's here, or this PC's at a member.
type Attempt struct {
	// Member is a name.
	Member  string     `json:"member"`
	Address netip.Addr `json:"address"`
	// Port is 0 for a member who tries one after another.
	Port     uint16 `json:"port"`
	Protocol string `json:"protocol"`
	// Message says so in a sentence, without what to do.
	Message string `json:"message"`
}

// Item spells the port as allow takes it.
func (a Attempt) Item() string { return fmt.Sprintf("%d/%s", a.Port, a.Protocol) }

// PortText spells the port for a sentence.
func (a Attempt) PortText() string { return fmt.Sprintf("%s %d", strings.ToUpper(a.Protocol), a.Port) }

// Request is a member's Attempt at this PC.
type Request struct {
	Attempt
	// Program is empty if nothing listens, or if the system does not tell what does.
	Program   string `json:"program"`
	Listening bool   `json:"listening"`
	// Caution is set if the port does not look like a game's, and says why.
	Caution string `json:"caution,omitempty"`
}

// Allowed is the ports that the room remembers as allowed.
type Allowed struct {
	Allowed []string `json:"allowed"`
}

// Game is one that a member hosts.
type Game struct {
	Member string `json:"member"`
	// Game is empty if it is not known which game it is.
	Game     string     `json:"game"`
	Address  netip.Addr `json:"address"`
	Port     uint16     `json:"port"`
	Protocol string     `json:"protocol"`
}
