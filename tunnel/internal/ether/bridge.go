// Package ether makes a TAP adapter look like a TUN to the tunnel, and carries
// the non-IP frames of old games between TAP members. It does not allocate for
// a packet. docs/protocol.md gives the rules.
package ether

import (
	"net"
	"net/netip"
	"sync"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

// What Config.Dropped is told.
const (
	dropNotIPv4      = "not_ipv4"
	dropBlockedFrame = "blocked_frame"
	dropForgedMAC    = "forged_mac"
	dropMalformed    = "malformed"
	dropDeviceFailed = "device_failed"
)

// Device has the methods of wireguard-go's tun.Device. Each packet or frame
// starts offset bytes into its buffer.
type Device interface {
	BatchSize() int
	Read(buffers [][]byte, sizes []int, offset int) (int, error)
	Write(buffers [][]byte, offset int) (int, error)
}

// Config is what a Bridge joins together.
type Config struct {
	// TAP carries Ethernet frames. It must take batches of one, and any offset.
	TAP Device
	// MAC is the TAP's own address.
	MAC net.HardwareAddr
	// IsMember reports whether another member is present at an address.
	IsMember func(netip.Addr) bool
	// SendFrame sends a non-IP frame to a member, or for the zero Addr to every
	// TAP member. It runs inside Read and must not keep the frame. It is nil in
	// an open room.
	SendFrame func(to netip.Addr, frame []byte)
	// Dropped counts a frame that was not carried.
	Dropped func(reason string)
}

// Bridge is a Device of IP packets, at an offset of at least 14. One goroutine
// may call Read, and any number Write and DeliverFrame.
type Bridge struct {
	config        Config
	mac           mac
	stations      stations
	advertisement [headerSize + ipv4.Header6Size + advertisementSize]byte

	injectMu sync.Mutex
	injected [1][]byte
}

// New returns a Bridge that knows no member's MAC address yet.
func New(config Config) *Bridge {
	b := &Bridge{config: config}
	copy(b.mac[:], config.MAC)
	b.stations.owners = map[mac]uint8{}
	b.stations.isMember = config.IsMember
	return b
}

// BatchSize is how many buffers Read fills.
func (*Bridge) BatchSize() int { return 1 }

// Read waits for an IP packet. Meanwhile it answers ARP and its IPv6 kin, and sends other frames on.
func (b *Bridge) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	start := offset - headerSize
	for {
		n, err := b.config.TAP.Read(buffers[:1], sizes, start)
		if n == 0 || err != nil {
			return 0, err
		}
		frame := buffers[0][start : start+sizes[0]]
		switch {
		case len(frame) < headerSize:
			b.config.Dropped(dropMalformed)
		case etherType(frame) == typeIPv4:
			sizes[0] = unpaddedSize(frame[headerSize:])
			return 1, nil
		case etherType(frame) == typeIPv6 && b.config.SendFrame != nil:
			p, _ := ipv4.View(frame[headerSize:])
			if !p.IsICMP() || p.Tail || len(p.Body) == 0 || p.Body[0] != solicitation {
				sizes[0] = unpaddedSize(frame[headerSize:])
				return 1, nil
			}
			if answer := answerSolicitation(&b.advertisement, frame, &p, b.config.IsMember); answer != nil {
				b.inject(answer)
			}
		case etherType(frame) == typeARP:
			if turnIntoARPReply(frame, b.config.IsMember) {
				b.inject(frame)
			}
		default:
			b.send(frame)
		}
	}
}

// unpaddedSize leaves out what Ethernet adds to a short packet.
func unpaddedSize(packet []byte) int {
	if p, ok := ipv4.View(packet); ok {
		return p.BodyOffset + len(p.Body)
	}
	return len(packet)
}

// Write hands the system IP packets, and overwrites the 14 bytes before each.
func (b *Bridge) Write(buffers [][]byte, offset int) (int, error) {
	start := offset - headerSize
	for _, buffer := range buffers {
		p, _ := ipv4.View(buffer[offset:]) // the system discards what does not parse
		kind := uint16(typeIPv4)
		if p.Six {
			kind = typeIPv6
		}
		putHeader(buffer[start:], b.macFor(p.To), standIn(p.From), kind)
	}
	return b.config.TAP.Write(buffers, start)
}

func (b *Bridge) macFor(to netip.Addr) mac {
	if group, ok := groupMAC(to); ok {
		return group
	}
	return b.mac
}

func (b *Bridge) send(frame []byte) {
	switch {
	case b.config.SendFrame == nil:
		b.config.Dropped(dropNotIPv4)
	case !mayCross(frame):
		b.config.Dropped(dropBlockedFrame)
	case !source(frame).isStation():
		b.config.Dropped(dropForgedMAC)
	default:
		b.config.SendFrame(b.stations.route(source(frame), destination(frame)), frame)
	}
}

// DeliverFrame hands the system a non-IP frame from an authenticated member, if
// it is safe. It neither keeps nor changes the frame.
func (b *Bridge) DeliverFrame(from netip.Addr, frame []byte) {
	switch {
	case !mayCross(frame):
		b.config.Dropped(dropBlockedFrame)
	case source(frame) == b.mac || !source(frame).isStation() || !b.stations.claim(source(frame), from):
		b.config.Dropped(dropForgedMAC)
	default:
		b.inject(frame)
	}
}

func (b *Bridge) inject(frame []byte) {
	b.injectMu.Lock()
	b.injected[0] = frame
	_, err := b.config.TAP.Write(b.injected[:], 0)
	b.injectMu.Unlock()
	if err != nil {
		b.config.Dropped(dropDeviceFailed)
	}
}
