// Package ipv4 reads and writes the few IPv4, UDP and ICMP headers that the
// tunnel and the adapter need, in place and without allocating. A private
// room's IPv6 is read as the IPv4 that it stands for: see View.
package ipv4

import (
	"encoding/binary"
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/wire/checksum"
)

// Protocol numbers.
const (
	ICMP = 1
	TCP  = 6
	UDP  = 17
)

// Header sizes, without options.
const (
	HeaderSize    = 20
	UDPHeaderSize = 8
	TCPHeaderSize = 20
	// UDPOverhead is what precedes the payload of a packet from PutUDP.
	UDPOverhead = HeaderSize + UDPHeaderSize
	// ICMPOverhead is what precedes the quote in an ICMP error.
	ICMPOverhead = HeaderSize + icmpHeaderSize
	// MaxICMPSize is the largest packet that PutTooBig writes.
	MaxICMPSize = ICMPOverhead + maxHeaderSize + quotedBytes
)

const (
	maxHeaderSize  = 60
	icmpHeaderSize = 8
	quotedBytes    = 8

	icmpUnreachable     = 3
	codePortUnreachable = 3
	codeTooBig          = 4

	flagDontFragment  = 0x4000
	flagMoreFragments = 0x2000
	fragmentOffset    = 0x1fff
	defaultTTL        = 64
)

var be = binary.BigEndian

// Packet is a parsed IPv4 header.
type Packet struct {
	From, To      netip.Addr
	Protocol, TTL uint8
	ID            uint16
	// Size is the whole packet's, as its header states it.
	Size int
	// Partial is set for a fragment, or a packet that was cut short.
	Partial bool
	// Tail is set for a fragment other than the first, which has no ports.
	Tail bool
	// A fragment starts Offset bytes into its datagram, and More says that it is not the last.
	More   bool
	Offset int
	// Six is set for IPv6.
	Six bool
	// Body is what follows the header, BodyOffset bytes in.
	Body       []byte
	BodyOffset int
}

// Parse reports false for anything but a well-formed IPv4 header.
func Parse(b []byte) (Packet, bool) {
	if len(b) < HeaderSize || b[0]>>4 != 4 {
		return Packet{}, false
	}
	headerSize, total, fragment := int(b[0]&0x0f)*4, int(be.Uint16(b[2:])), be.Uint16(b[6:])
	if headerSize < HeaderSize || headerSize > min(total, len(b)) {
		return Packet{}, false
	}
	return Packet{
		From: netip.AddrFrom4([4]byte(b[12:])), To: netip.AddrFrom4([4]byte(b[16:])),
		Protocol: b[9], TTL: b[8], Size: total, ID: be.Uint16(b[4:]),
		Partial: fragment&(flagMoreFragments|fragmentOffset) != 0 || total > len(b),
		Tail:    fragment&fragmentOffset != 0, More: fragment&flagMoreFragments != 0, Offset: int(fragment&fragmentOffset) * 8,
		Body: b[headerSize:min(total, len(b))], BodyOffset: headerSize,
	}, true
}

// Ports returns the ports of a UDP or TCP packet, or zeros.
func (p *Packet) Ports() (from, to uint16) {
	if (p.Protocol != UDP && p.Protocol != TCP) || p.Tail || len(p.Body) < UDPHeaderSize {
		return 0, 0
	}
	return be.Uint16(p.Body), be.Uint16(p.Body[2:])
}

// UDPPayloadSize returns the size that a UDP header states, or a negative number.
func (p *Packet) UDPPayloadSize() int {
	if len(p.Body) < UDPHeaderSize {
		return -1
	}
	return int(be.Uint16(p.Body[4:])) - UDPHeaderSize
}

// Rejected returns the UDP packet that an ICMP port-unreachable quotes.
func (p *Packet) Rejected() (Packet, bool) {
	refusal := [2]byte{icmpUnreachable, codePortUnreachable}
	if p.Six {
		refusal = [2]byte{icmp6Unreachable, code6PortUnreachable}
	}
	if !p.IsICMP() || p.Tail || len(p.Body) < icmpHeaderSize || [2]byte(p.Body) != refusal {
		return Packet{}, false
	}
	quoted, ok := View(p.Body[icmpHeaderSize:])
	return quoted, ok && quoted.Six == p.Six && quoted.Protocol == UDP && len(quoted.Body) >= UDPHeaderSize
}

// PutUDP writes the headers of a packet whose payload is b[UDPOverhead:].
func PutUDP(b []byte, id uint16, from, to netip.AddrPort) {
	putHeader(b, UDP, id, from.Addr(), to.Addr())
	udp := b[HeaderSize:]
	be.PutUint16(udp, from.Port())
	be.PutUint16(udp[2:], to.Port())
	be.PutUint16(udp[4:], uint16(len(udp)))
	be.PutUint16(udp[6:], 0)
	// The two addresses end the IP header, so they run straight into the datagram.
	putUDPChecksum(udp, checksum.Sum(UDP+uint64(len(udp)), b[addressesAt:]))
}

// PutTooBig writes into b the ICMP error with which a link of the given MTU
// refuses original, and returns its size. p is original, parsed.
func PutTooBig(b, original []byte, p *Packet, mtu uint16) int {
	size := ICMPOverhead + copy(b[ICMPOverhead:], original[:p.BodyOffset+min(len(p.Body), quotedBytes)])
	putUnreachable(b[:size], codeTooBig, mtu, p.To, p.From)
	return size
}

// PutPortUnreachable writes the headers of the ICMP error that quotes b[ICMPOverhead:].
func PutPortUnreachable(b []byte, from, to netip.Addr) {
	putUnreachable(b, codePortUnreachable, 0, from, to)
}

func putUnreachable(b []byte, code uint8, mtu uint16, from, to netip.Addr) {
	icmp := b[HeaderSize:]
	clear(icmp[:icmpHeaderSize])
	icmp[0], icmp[1] = icmpUnreachable, code
	be.PutUint16(icmp[6:], mtu)
	be.PutUint16(icmp[2:], ^checksum.Sum(0, icmp))
	putHeader(b, ICMP, 0, from, to)
}

func putHeader(b []byte, protocol uint8, id uint16, from, to netip.Addr) {
	b[0], b[1] = 4<<4|HeaderSize/4, 0
	be.PutUint16(b[2:], uint16(len(b)))
	be.PutUint16(b[4:], id)
	be.PutUint16(b[6:], flagDontFragment)
	b[8], b[9] = defaultTTL, protocol
	*(*[4]byte)(b[12:]), *(*[4]byte)(b[16:]) = from.As4(), to.As4()
	Seal(b[:HeaderSize])
}
