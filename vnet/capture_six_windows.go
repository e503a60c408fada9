package vnet

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

// A raw IPv6 socket gets no header, so one is made from what WSARecvMsg tells.

const (
	// IPV6_HOPLIMIT, from ws2ipdef.h.
	ipv6HopLimit = 21
	// loopedWithin is how soon the copy for local listeners follows a packet, which has no id to tell it by.
	loopedWithin = 20 * time.Millisecond
)

// ownSix is ownPackets for IPv6.
type ownSix struct {
	lastSum uint32
	lastAt  time.Time
}

func (o *ownSix) read(socket *rawSocket) (packet []byte, err error) {
	buffer, control := socket.buffer, socket.control[:]
	size, controlSize, _, from, err := socket.ReadMsgIP(buffer[ipv4.Header6Size:], control)
	if err != nil || from == nil {
		return nil, err
	}
	source, _ := netip.AddrFromSlice(from.IP)
	own := slices.ContainsFunc(*socket.homes.Load(), func(h homeAddress) bool { return h.addr == source && h.adapter == socket.four.home.adapter })
	if packet = buffer[:ipv4.Header6Size+size]; own && o.takes(time.Now(), packet, source, control[:controlSize]) {
		return packet, nil
	}
	return nil, nil
}

// takes fills in the header of a multicast datagram. Windows does not tell the protocol, so UDP is known by its length.
func (o *ownSix) takes(now time.Time, packet []byte, source netip.Addr, control []byte) bool {
	body, to := packet[ipv4.Header6Size:], controlMessage(control, windows.IPV6_PKTINFO)
	if len(to) < 16 || to[0] != 0xff || len(body) < ipv4.UDPHeaderSize || int(binary.BigEndian.Uint16(body[4:])) != len(body) {
		return false
	}
	copy(packet, []byte{6 << 4, 0, 0, 0, body[4], body[5], ipv4.UDP, 1})
	if hops := controlMessage(control, ipv6HopLimit); len(hops) > 0 {
		packet[7] = hops[0]
	}
	copy(packet[8:], source.AsSlice())
	copy(packet[24:], to[:16])
	body[6], body[7] = 0, 0 // only one of two copies may have its checksum yet
	sum := crc32.ChecksumIEEE(packet[8:])
	if sum == o.lastSum && now.Sub(o.lastAt) < loopedWithin {
		return false
	}
	o.lastSum, o.lastAt = sum, now
	return true
}

// controlMessage returns the data of one at IPv6's level, or nil. Each is | size, a word | level 4 | kind 4 | data | padding |
func controlMessage(control []byte, kind uint32) []byte {
	const word = int(unsafe.Sizeof(uintptr(0)))
	for number := binary.LittleEndian.Uint32; len(control) >= word+8; {
		size := int(number(control))
		if size < word+8 || size > len(control) {
			break
		}
		if number(control[word:]) == windows.IPPROTO_IPV6 && number(control[word+4:]) == kind {
			return control[word+8 : size]
		}
		control = control[min(len(control), (size+word-1)/word*word):]
	}
	return nil
}
