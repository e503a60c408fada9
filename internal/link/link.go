// Package link names the far ends that a member's datagrams go to and come
// from. The packages below it are the sockets and streams that carry them.
package link

import (
	"net/netip"
	"time"
)

// Kind is a way of carrying a member's datagrams.
type Kind uint8

// The kinds.
const (
	Direct Kind = iota + 1
	Relayed
	// Member means that another member forwards.
	Member
)

// Endpoint is the far end of a path. It can be compared.
type Endpoint struct {
	// Addr is the member's own, on a direct path.
	Addr netip.AddrPort
	Kind Kind
	// Relay counts this member's relays from 0, on a relayed one.
	Relay uint8
	// Member is the last byte of the forwarder's room address.
	Member uint8
	// Seat is the number by which the relay or the forwarder knows the far end. A member's paths leave it 0.
	Seat uint8
	// Socket is 0 for this PC's own, SecondLine, or one of those that Manner.NewPorts has made.
	Socket uint8
	// ToSecond leads through a relay to the far end's second line.
	ToSecond bool
}

// MaxRelays is the most that a member is on at once.
const MaxRelays = 4

// SecondLine is the Socket on this PC's other way out, while it has one.
const SecondLine = 255

// At is a member's own address.
func At(addr netip.AddrPort) Endpoint { return Endpoint{Kind: Direct, Addr: addr} }

// Through is one of this member's relays.
func Through(relay int) Endpoint { return Endpoint{Kind: Relayed, Relay: uint8(relay)} }

// ThroughMember is a member who forwards.
func ThroughMember(number uint8) Endpoint { return Endpoint{Kind: Member, Member: number} }

// WithSeat returns the endpoint with another Seat.
func (e Endpoint) WithSeat(seat uint8) Endpoint {
	e.Seat = seat
	return e
}

// IsRelay reports whether the path leads through a relay.
func (e Endpoint) IsRelay() bool { return e.Kind == Relayed }

// Manner says how one datagram is to go. The zero Manner is the usual way.
type Manner struct {
	// Whole means that it must be lost rather than fragmented.
	Whole bool
	// Hops, if not 0, is its IPv4 time to live.
	Hops int
	// NewPorts, if not 0, sends it from that many new sockets. The first to hear
	// from the endpoint within NewPortsLast stays, for as long as it does.
	NewPorts int
}

// HomePort is where members hear each other's broadcasts on a home network.
const HomePort = 40002

// NewPortsLast is about the least for which a NAT keeps an unanswered flow.
const NewPortsLast = 20 * time.Second

// Transport sends to endpoints, from any goroutine. It neither blocks nor keeps a datagram.
type Transport interface {
	// Send sends each datagram to its own endpoint, and returns how many left.
	Send(datagrams [][]byte, to []Endpoint) int
	// SendAs sends one datagram by UDP in a special manner.
	SendAs(datagram []byte, to Endpoint, manner Manner)
	// Relays returns how many there are, which never changes.
	Relays() int
	// TakesTrimmed reports whether all relays are known to take datagrams without padding.
	TakesTrimmed() bool
}
