package discovery

import (
	"hash/crc32"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

const (
	// A game's round of its adapters takes microseconds, or this long on a busy PC.
	roundTime = 250 * time.Millisecond
	// A game announces itself again within this time.
	repeatTime = 10 * time.Second
	// The first fragment holds this much of a payload on any link.
	comparedBytes = 512

	maxAnnouncements = 128
)

// announcements finds the duplicates that a game makes by sending one payload on
// every adapter. The first way that it leaves by is the one that counts, so
// repeats by that way always pass, however close together. A game with a socket
// for each adapter can be heard twice in its first round.
type announcements struct {
	carried table[announcement, origin]
}

type announcement struct {
	digest     uint32
	size, port uint16
	// group is zero for every kind of broadcast.
	group netip.Addr
}

type origin struct {
	from, to netip.Addr
	port     uint16
	captured bool
	// hold is how long this origin shuts the others out after each packet.
	hold time.Duration
}

func newAnnouncements() announcements {
	return announcements{carried: make(table[announcement, origin], 0, maxAnnouncements)}
}

func (a *announcements) isDuplicate(now time.Duration, p *ipv4.Packet, captured bool) bool {
	fromPort, toPort := p.Ports()
	size, payload := p.UDPPayloadSize(), p.Body[ipv4.UDPHeaderSize:]
	key := announcement{digest: crc32.ChecksumIEEE(payload[:min(len(payload), size, comparedBytes)]), size: uint16(size), port: toPort}
	if p.To.IsMulticast() {
		key.group = p.To
	}
	this := origin{from: p.From, to: p.To, port: fromPort, captured: captured, hold: roundTime}
	e := a.carried.claim(key)
	switch first := e.value; {
	case now >= e.until:
	case this.from == first.from && (this.to == first.to || this.port != first.port):
		this.hold = first.hold // a repeat, or another program on the same adapter
	case !captured && first.captured && this.port != first.port:
		// The game has a socket for each adapter, and only this one can hear the
		// room's replies. It must pass, so from now on it goes in place of the others.
		this.hold = repeatTime
	default:
		return true
	}
	e.value, e.until = this, now+this.hold
	return false
}

type homePort struct {
	port uint16
	six  bool
}

func homeKey(p *ipv4.Packet) homePort {
	_, port := p.Ports()
	return homePort{port, p.Six}
}

// SentAtHome returns the address from which a game has lately sent to the same port on a home
// network, or zero. It goes by the port, since of a round of adapters only one packet is carried.
func (f *Filter) SentAtHome(now time.Duration, p *ipv4.Packet) (source netip.Addr) {
	if e := f.atHome.find(homeKey(p)); e != nil && now < e.until {
		source = e.value
	}
	return source
}
