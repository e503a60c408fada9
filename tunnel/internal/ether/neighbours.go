package ether

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/wire/checksum"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// IPv6's ARP, after the IP header (RFC 4861):
//
//	| type 1 | 0 | checksum 2 | flags 4 | target 16 | in an advertisement: 2, 1, MAC 6 |
const (
	solicitation, advertisement = 135, 136
	flagsSolicitedOverride      = 0x60
	targetAt, targetEnd         = 8, 24
	advertisementSize           = 32
)

// answerSolicitation returns the frame that answers one for a member's address, in out, or nil.
func answerSolicitation(out *[headerSize + ipv4.Header6Size + advertisementSize]byte, frame []byte, p *ipv4.Packet, isMember func(netip.Addr) bool) []byte {
	if len(p.Body) < targetEnd {
		return nil
	}
	target := p.Body[targetAt:targetEnd]
	member := subnet.Four(netip.AddrFrom16([16]byte(target)))
	if !subnet.IsMember(p.From) || !isMember(member) { // a probe has no source, and is about this PC's own address
		return nil
	}
	clear(out[:])
	putHeader(out[:], source(frame), standIn(member), typeIPv6)
	header, body := out[headerSize:], out[headerSize+ipv4.Header6Size:]
	header[0], header[5], header[6], header[7] = 6<<4, advertisementSize, ipv4.ICMP6, 255
	copy(header[8:], target)
	copy(header[24:], frame[headerSize+8:][:16])
	body[0], body[4], body[targetEnd], body[targetEnd+1] = advertisement, flagsSolicitedOverride, 2, 1
	copy(body[targetAt:], target)
	*(*mac)(body[targetEnd+2:]) = standIn(member)
	be.PutUint16(body[2:], ^checksum.Sum(ipv4.ICMP6+advertisementSize, header[8:])) // the addresses run straight into the body
	return out[:]
}
