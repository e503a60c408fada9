// Package observe remembers which ports this PC and each member have lately
// used, and what became of the packets. It keeps no payload, reads no clock,
// and neither allocates nor locks for a packet.
package observe

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/discovery"
)

// Memory is how long a silent flow is remembered.
const Memory = 2 * time.Minute

// Outcome is what became of a flow's packets.
type Outcome uint8

// The outcomes.
const (
	// Carried packets were let through. Of TCP only the opening SYN counts.
	Carried Outcome = iota + 1
	// Accepted is the rest of a TCP connection, from the SYN-ACK on.
	Accepted
	// Refused is a port-unreachable, or the reset that answers a SYN.
	Refused
	// Blocked packets were for a port that the room does not carry or has closed.
	Blocked
	TooBig
	// ForeignSource packets were sent from another address than the room's.
	ForeignSource
	// StaysHome is a broadcast that is not taken for a game's.
	StaysHome
)

// String names the outcome as the local API does.
func (o Outcome) String() string {
	return [...]string{Carried: "carried", Accepted: "accepted", Refused: "refused", Blocked: "blocked", TooBig: "too_big", ForeignSource: "foreign_source", StaysHome: "stays_home"}[o]
}

const (
	tcpSequenceAt = 4
	tcpFlagsAt    = 13
	flagSYN       = 0x02
	flagRST       = 0x04
	flagACK       = 0x10
)

// Flow is the packets between two ports in one direction that had one outcome.
type Flow struct {
	// Member is the other end, or subnet.Broadcast for what this PC sent to all.
	Member                  netip.Addr
	Inbound, TCP, Broadcast bool
	LocalPort, RemotePort   uint16
	Outcome                 Outcome
	Count                   uint64
	// Idle is the time since the last packet.
	Idle time.Duration
}

// Observer has a table for each member and direction, so that no member can
// push out what is known of another, and one for the home network's chatter.
// Its zero value is ready.
type Observer struct {
	in, out [256]table
	home    table
}

// Outbound notes a packet of this PC's.
func (o *Observer) Outbound(now time.Duration, p *ipv4.Packet, toAll bool, outcome Outcome) {
	if from, to := p.Ports(); outcome == StaysHome {
		if to != 0 {
			o.home.note(now, newKey(from, to, outcome)|keyBroadcast)
		}
	} else if toAll {
		o.out[subnet.Number(subnet.Broadcast)].note(now, keyOf(p, true, outcome))
	} else if subnet.Prefix.Contains(p.To) {
		o.out[subnet.Number(p.To)].note(now, keyOf(p, false, outcome))
	}
}

// Inbound notes a member's packet, whose source the caller has checked.
func (o *Observer) Inbound(now time.Duration, p *ipv4.Packet, toAll bool, outcome Outcome) {
	o.in[subnet.Number(p.From)].note(now, keyOf(p, toAll, outcome))
}

// Delivered is Inbound for an open room, whose datagrams have no IP header.
func (o *Observer) Delivered(now time.Duration, member uint8, fromPort, toPort uint16, toAll bool) {
	o.in[member].note(now, newKey(fromPort, toPort, Carried).with(keyBroadcast, toAll))
}

// keyOf returns 0 for a packet that says nothing about a game.
func keyOf(p *ipv4.Packet, toAll bool, outcome Outcome) key {
	from, to := p.Ports()
	switch {
	case p.Protocol == ipv4.UDP && to != 0:
		if (outcome != Carried || !toAll) && discovery.IsHomePort(to) {
			return 0
		}
		return newKey(from, to, outcome).with(keyBroadcast, toAll)
	case toAll:
		return 0
	case p.Protocol == ipv4.TCP && to != 0 && len(p.Body) >= ipv4.TCPHeaderSize:
		switch flags := p.Body[tcpFlagsAt] & (flagSYN | flagRST | flagACK); {
		case flags == flagSYN:
			return newKey(from, to, outcome) | keyTCP
		case outcome != Carried:
		case flags&^flagSYN == flagACK:
			return newKey(from, to, Accepted) | keyTCP
		case flags == flagRST|flagACK && binary.BigEndian.Uint32(p.Body[tcpSequenceAt:]) == 0:
			return newKey(from, to, Refused) | keyTCP // any other reset ends a connection that worked
		}
	case p.IsICMP() && outcome == Carried:
		if rejected, ok := p.Rejected(); ok {
			if to, from = rejected.Ports(); !discovery.IsHomePort(from) {
				return newKey(from, to, Refused)
			}
		}
	}
	return 0
}

// Flows returns those that are remembered. Any goroutine may call it.
func (o *Observer) Flows(now time.Duration) (flows []Flow) {
	for i := range o.in {
		member := subnet.Host(uint8(i))
		flows = o.in[i].appendTo(flows, now, member, true)
		flows = o.out[i].appendTo(flows, now, member, false)
	}
	return o.home.appendTo(flows, now, subnet.Broadcast, false)
}
