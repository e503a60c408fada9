package ipv4

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/wire/checksum"
)

const checksumAt, addressesAt, udpChecksumAt, tcpChecksumAt = 10, 12, 6, 16

// Seal writes a header's checksum.
func Seal(header []byte) {
	be.PutUint16(header[checksumAt:], 0)
	be.PutUint16(header[checksumAt:], ^checksum.Sum(0, header))
}

// Readdress changes the addresses of the UDP or TCP packet in b, of which p is the parse. A zero one stays
// as it is. It adjusts the checksum as RFC 1624 does, since that covers fragments that are not at hand.
func Readdress(b []byte, p *Packet, from, to netip.Addr) {
	addresses := p.addresses(b)
	before, size := checksum.Sum(0, addresses), len(addresses)/2
	for i, addr := range [...]netip.Addr{from, to} {
		if octets := addr.As16(); addr.IsValid() {
			copy(addresses[i*size:], octets[len(octets)-size:])
		}
	}
	if !p.Six {
		Seal(b[:p.BodyOffset])
	}
	adjusted := func(at int) uint16 { return checksum.Sum(uint64(^be.Uint16(p.Body[at:]))+uint64(^before), addresses) }
	switch {
	case p.Tail:
	case p.Protocol == TCP && len(p.Body) >= TCPHeaderSize:
		be.PutUint16(p.Body[tcpChecksumAt:], ^adjusted(tcpChecksumAt))
	case p.Protocol == UDP && len(p.Body) >= UDPHeaderSize && be.Uint16(p.Body[udpChecksumAt:]) != 0:
		putUDPChecksum(p.Body, adjusted(udpChecksumAt))
	}
}

// SealUDP writes the checksum of the whole datagram in b, of which p is the parse.
func SealUDP(b []byte, p *Packet) {
	udp := p.Body[:UDPHeaderSize+p.UDPPayloadSize()]
	be.PutUint16(udp[udpChecksumAt:], 0)
	pseudoHeader := checksum.Sum(UDP+uint64(len(udp)), p.addresses(b))
	putUDPChecksum(udp, checksum.Sum(uint64(pseudoHeader), udp))
}

// AppendUDP appends the whole datagram in b, of which p is the parse, with another payload.
func AppendUDP(out, b []byte, p *Packet, payload []byte) []byte {
	start := len(out)
	out = append(append(out, b[:p.BodyOffset+UDPHeaderSize]...), payload...)
	made, changed := out[start:], *p
	if changed.Body = made[p.BodyOffset:]; p.Six {
		be.PutUint16(made[4:], uint16(len(made)-Header6Size))
	} else {
		be.PutUint16(made[2:], uint16(len(made)))
		Seal(made[:p.BodyOffset])
	}
	be.PutUint16(changed.Body[4:], uint16(len(changed.Body)))
	SealUDP(made, &changed)
	return out
}

func putUDPChecksum(udp []byte, total uint16) {
	if total == 0xffff {
		total = 0 // its complement would mean "no checksum"
	}
	be.PutUint16(udp[udpChecksumAt:], ^total)
}
