package control

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// Examination is evidence, which the doctor judges. It holds no secret.
type Examination struct {
	Version string `json:"version"`
	// AdapterError is set, in no room, if the daemon could not make an adapter.
	AdapterError *fault.Error `json:"adapter_error"`
	// Relay is null in no room, and in one that has none.
	Relay *RelayWays `json:"relay"`
	// STUN holds the servers that the room may ask.
	STUN        []string `json:"stun"`
	NoDiscovery bool     `json:"no_discovery"`
	// Inbound and Outbound are the fate of a test datagram on the room's adapter.
	Inbound  Passage `json:"inbound"`
	Outbound Passage `json:"outbound"`
	// Home is the fate of a search from the home network, in a room without a relay.
	Home  Passage `json:"home"`
	Flows []Flow  `json:"flows"`
	// Firewall is null except in a room on Windows.
	Firewall *Firewall `json:"firewall"`
}

// Firewall is how Windows Firewall treats the room's network.
type Firewall struct {
	// Profile is "Private", "Public" or "Domain".
	Profile string `json:"profile"`
	On      bool   `json:"on"`
	// Shut is "Block all incoming connections".
	Shut bool `json:"shut"`
	// Blocked holds ports, such as "27015/udp", whose programs have a rule against them.
	Blocked []string `json:"blocked"`
}

// Unblocked names the programs that the room may now reach.
type Unblocked struct {
	Programs []string `json:"programs"`
}

// RelayWays are the ways to find a relay.
type RelayWays struct {
	Address   string           `json:"address"`
	ID        string           `json:"id"`
	Fallback  []netip.AddrPort `json:"fallback"`
	Resolvers []netip.AddrPort `json:"resolvers"`
}

// Passage says whether the system let packets through.
type Passage string

// The passages.
const (
	Untested Passage = "untested"
	Passed   Passage = "passed"
	Dropped  Passage = "dropped"
)

// Outcome is what the tunnel did with a flow's packets.
type Outcome string

// The outcomes. Of a TCP connection the SYN is Carried, and the rest Accepted.
// Refused answers a flow in the other direction.
const (
	Carried       Outcome = "carried"
	Accepted      Outcome = "accepted"
	Refused       Outcome = "refused"
	Blocked       Outcome = "blocked"
	TooBig        Outcome = "too_big"
	ForeignSource Outcome = "foreign_source"
	StaysHome     Outcome = "stays_home"
)

// Flow is the recent packets between two ports, in one direction, that had one
// outcome.
type Flow struct {
	// Member is the other end, or 10.80.0.255 for what this PC sent to all.
	Member  netip.Addr `json:"member"`
	Inbound bool       `json:"inbound"`
	// Protocol is "udp" or "tcp".
	Protocol   string  `json:"protocol"`
	Broadcast  bool    `json:"broadcast"`
	LocalPort  uint16  `json:"local_port"`
	RemotePort uint16  `json:"remote_port"`
	Outcome    Outcome `json:"outcome"`
	Count      uint64  `json:"count"`
	// IdleMS is the time since the last packet.
	IdleMS int64 `json:"idle_ms"`
	// Program is the sender of what stays home, if that is known.
	Program string `json:"program,omitempty"`
	// Firewall is the fate of the UDP that came during the examination.
	Firewall Passage `json:"firewall"`
}

// Trial is one assumption about the system, as a self-test has found it.
type Trial struct {
	Name    string       `json:"name"`
	Outcome TrialOutcome `json:"outcome"`
	// Vital is set if no game works without it.
	Vital bool `json:"vital"`
	// Message says what was seen, or why the trial was skipped. One that failed has an Error instead.
	Message string       `json:"message"`
	Error   *fault.Error `json:"error"`
}

// TrialOutcome is how a Trial went.
type TrialOutcome string

// The outcomes of a trial.
const (
	TrialPassed  TrialOutcome = "passed"
	TrialFailed  TrialOutcome = "failed"
	TrialSkipped TrialOutcome = "skipped"
)
