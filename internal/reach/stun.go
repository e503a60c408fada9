package reach

import (
	"encoding/binary"
	"net/netip"
)

// All that is needed of STUN (RFC 8489) is one request and one attribute.
// pion/stun would link a DTLS stack into the daemon for them, so it serves only
// as the other side in tests.
//
//	type(2) length(2) cookie(4) transaction(12), then attributes:
//	type(2) length(2) value, padded to 4. An address is 0(1) family(1) port(2) IP.
const (
	stunPort       = 3478
	stunHeaderSize = 20
	stunCookie     = 0x2112a442

	bindingRequest = 0x0001
	bindingSuccess = 0x0101

	mappedAddress    = 0x0001
	xorMappedAddress = 0x0020
)

type transaction [12]byte

func encodeRequest(id transaction) []byte {
	request := make([]byte, stunHeaderSize)
	binary.BigEndian.PutUint16(request, bindingRequest)
	binary.BigEndian.PutUint32(request[4:], stunCookie)
	copy(request[8:], id[:])
	return request
}

// parseAnswer prefers the XORed address, which no router rewrites on the way.
func parseAnswer(datagram []byte) (id transaction, seen netip.AddrPort, ok bool) {
	be := binary.BigEndian
	if len(datagram) < stunHeaderSize || be.Uint16(datagram) != bindingSuccess ||
		int(be.Uint16(datagram[2:])) != len(datagram)-stunHeaderSize || be.Uint32(datagram[4:]) != stunCookie {
		return id, seen, false
	}
	id = transaction(datagram[8:])
	for rest := datagram[stunHeaderSize:]; len(rest) >= 4; {
		kind, size := be.Uint16(rest), int(be.Uint16(rest[2:]))
		if rest = rest[4:]; size > len(rest) {
			return id, netip.AddrPort{}, false
		}
		switch kind {
		case xorMappedAddress:
			seen = parseAddress(rest[:size], [16]byte(datagram[4:]))
			return id, seen, seen.IsValid()
		case mappedAddress:
			seen = parseAddress(rest[:size], [16]byte{})
		}
		rest = rest[min((size+3)&^3, len(rest)):]
	}
	return id, seen, seen.IsValid()
}

func parseAddress(value []byte, mask [16]byte) netip.AddrPort {
	const ipv4, ipv6 = 1, 2
	if (len(value) != 8 || value[1] != ipv4) && (len(value) != 20 || value[1] != ipv6) {
		return netip.AddrPort{}
	}
	port := binary.BigEndian.Uint16(value[2:]) ^ binary.BigEndian.Uint16(mask[:])
	for i, octet := range value[4:] {
		mask[i] ^= octet
	}
	addr, _ := netip.AddrFromSlice(mask[:len(value)-4])
	return netip.AddrPortFrom(addr.Unmap(), port)
}
