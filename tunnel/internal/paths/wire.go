package paths

import (
	"encoding/binary"
	"net/netip"
	"slices"
)

var le = binary.LittleEndian

// Bytes after a message's fields are ignored.
//
//	ping          | 1 | token 8 | flags 1 | frames sent on this path 4 | packets sent 4 | zeros, in a size probe |
//	pong          | 2 | token 8 | flags 1 | frames received on the ping's path 4 | packets received 4 | arrival 4 |
//	ask, answer   | 3 or 4 | round 4 | flags 1 | count 1 | count × (IP address 16, port 2) |
const (
	kindPing = iota + 1
	kindPong
	kindAsk
	kindAnswer

	pingSize     = 18
	pongSize     = 22
	offerSize    = 7
	endpointSize = 18

	// MaxEndpoints is the most addresses that a member offers.
	MaxEndpoints = 8
)

// The flags of a ping or a pong.
const (
	flagSecondLine = 1 << iota
	flagMetered
	// flagPrimary marks the path that the sender's traffic takes, and flagUnheard says that an answer on that is overdue.
	flagPrimary
	flagUnheard
)

// The flags of an offer.
const (
	flagDirect = 1 << iota
	flagSymmetric
	flagHostsRelay
	flagPortsOpen
	flagSecondOnRelay
)

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// offer is what a member says of the ways to reach it.
type offer struct {
	direct, symmetric, hostsRelay, secondOnRelay bool
	endpoints                                    []netip.AddrPort
}

func (o offer) flags() byte {
	return flagIf(o.direct, flagDirect) | flagIf(o.symmetric, flagSymmetric) | flagIf(o.hostsRelay, flagHostsRelay) | flagIf(o.secondOnRelay, flagSecondOnRelay)
}

func (o offer) equal(other offer) bool {
	return o.flags() == other.flags() && slices.Equal(o.endpoints, other.endpoints)
}

type message struct {
	kind, flags byte
	token       uint64
	// The counts wrap around, and so does arrived, in microseconds.
	frames, packets, arrived uint32
	round                    uint32
	offer                    offer
	// portsOpen asks for a spray of probes.
	portsOpen bool
}

func (m message) appendTo(b []byte) []byte {
	b = append(b, m.kind)
	if m.kind <= kindPong {
		if b = le.AppendUint32(le.AppendUint32(append(le.AppendUint64(b, m.token), m.flags), m.frames), m.packets); m.kind == kindPong {
			b = le.AppendUint32(b, m.arrived)
		}
		return b
	}
	flags := m.offer.flags() | flagIf(m.portsOpen, flagPortsOpen)
	b = append(le.AppendUint32(b, m.round), flags, byte(len(m.offer.endpoints)))
	for _, endpoint := range m.offer.endpoints {
		ip := endpoint.Addr().As16()
		b = le.AppendUint16(append(b, ip[:]...), endpoint.Port())
	}
	return b
}

// decode returns the zero message for a bad one, and for a kind that a later version has added.
func decode(b []byte) (m message, ok bool) {
	switch {
	case len(b) == 0:
		return m, false
	case b[0] == kindPing && len(b) >= pingSize, b[0] == kindPong && len(b) >= pongSize:
		if m = (message{kind: b[0], token: le.Uint64(b[1:]), flags: b[9], frames: le.Uint32(b[10:]), packets: le.Uint32(b[14:])}); m.kind == kindPong {
			m.arrived = le.Uint32(b[pingSize:])
		}
		return m, true
	case b[0] == kindAsk || b[0] == kindAnswer:
		return decodeOffer(b)
	default:
		return m, b[0] > kindAnswer
	}
}

func decodeOffer(b []byte) (m message, ok bool) {
	if len(b) < offerSize || len(b) < offerSize+int(b[6])*endpointSize {
		return m, false
	}
	flags, count := b[5], min(int(b[6]), MaxEndpoints)
	m = message{kind: b[0], round: le.Uint32(b[1:]), portsOpen: flags&flagPortsOpen != 0}
	m.offer = offer{direct: flags&flagDirect != 0, symmetric: flags&flagSymmetric != 0, hostsRelay: flags&flagHostsRelay != 0, secondOnRelay: flags&flagSecondOnRelay != 0}
	for field := range slices.Chunk(b[offerSize:offerSize+count*endpointSize], endpointSize) {
		m.offer.endpoints = append(m.offer.endpoints, netip.AddrPortFrom(netip.AddrFrom16([16]byte(field)).Unmap(), le.Uint16(field[16:])))
	}
	return m, true
}

func (s *Set) send(path *Path, m message) { s.wire.Send(path, m.appendTo(s.local.scratch[:0])) }
