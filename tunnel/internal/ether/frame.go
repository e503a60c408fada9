package ether

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// A frame is destination (6), source (6), type (2), payload. A type of up to
// 1500 is the payload's length instead, and the payload's start names its kind.
const (
	headerSize     = 14
	maxPayloadSize = 1500

	typeIPv4          = 0x0800
	typeARP           = 0x0806
	typeIPX           = 0x8137
	typeNovell        = 0x8138
	typeIPv6          = 0x86dd
	typeExperimental1 = 0x88b5
	typeExperimental2 = 0x88b6
)

var (
	be = binary.BigEndian

	// How IPX begins in the three framings that state a length.
	ipxRaw  = []byte{0xff, 0xff}
	ipxLLC  = []byte{0xe0, 0xe0, 0x03}
	ipxSNAP = []byte{0xaa, 0xaa, 0x03, 0, 0, 0, typeIPX >> 8, typeIPX & 0xff}

	// linkControl begins the destinations of spanning tree, pause, LACP and LLDP.
	linkControl = []byte{0x01, 0x80, 0xc2}
)

type mac [6]byte

var broadcastMAC = mac{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}

// standInPrefix is locally administered, and followed by an IPv4 address.
var standInPrefix = [2]byte{0x02, 0x67}

// standIn is the address that a member's IP packets bear on this PC. It is made
// up here, since a TUN member has none, and never crosses the room.
func standIn(member netip.Addr) mac {
	ip := member.As16()
	return mac{standInPrefix[0], standInPrefix[1], ip[12], ip[13], ip[14], ip[15]}
}

// isStation reports whether a real adapter can have the address.
func (m mac) isStation() bool {
	isStandIn := [2]byte(m[:]) == standInPrefix && subnet.Prefix.Contains(netip.AddrFrom4([4]byte(m[2:])))
	return m[0]&1 == 0 && m != mac{} && !isStandIn
}

func groupMAC(to netip.Addr) (mac, bool) {
	if ip := to.As16(); to.Is6() {
		return mac{0x33, 0x33, ip[12], ip[13], ip[14], ip[15]}, to.IsMulticast()
	}
	if to.IsMulticast() {
		ip := to.As4()
		return mac{0x01, 0x00, 0x5e, ip[1] & 0x7f, ip[2], ip[3]}, true
	}
	return broadcastMAC, subnet.IsBroadcast(to)
}

func destination(frame []byte) mac  { return mac(frame) }
func source(frame []byte) mac       { return mac(frame[6:]) }
func etherType(frame []byte) uint16 { return be.Uint16(frame[12:]) }

func putHeader(frame []byte, to, from mac, kind uint16) {
	*(*mac)(frame), *(*mac)(frame[6:]) = to, from
	be.PutUint16(frame[12:], kind)
}

// mayCross names what passes rather than what does not, because so many kinds
// of frame can wrap IP, and would take it past the port filter.
func mayCross(frame []byte) bool {
	if len(frame) < headerSize || len(frame) > headerSize+maxPayloadSize || bytes.HasPrefix(frame, linkControl) {
		return false
	}
	kind, payload := int(etherType(frame)), frame[headerSize:]
	if kind > len(payload) {
		return kind == typeIPX || kind == typeNovell || kind == typeExperimental1 || kind == typeExperimental2
	}
	payload = payload[:kind]
	return bytes.HasPrefix(payload, ipxRaw) || bytes.HasPrefix(payload, ipxLLC) || bytes.HasPrefix(payload, ipxSNAP)
}
