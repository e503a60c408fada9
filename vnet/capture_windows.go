package vnet

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// From mstcpip.h. RCVALL_IPLEVEL leaves the adapter out of promiscuous mode.
const (
	sioReceiveAll     = windows.IOC_IN | windows.IOC_VENDOR | 1
	receiveAllIPLevel = 3
)

const (
	errCaptureDenied = windows.WSAEACCES
	captureDeniedFix = "use the Ghostlan service, or run as administrator"
)

// captureSockets is a raw socket for each IPv4 home address, and for IPv6 one on each link-local
// address. Taking the lowest metric instead would also draw every program's group joins away from the home.
type captureSockets map[homeAddress]*rawSocket

type rawSocket struct {
	conn  *net.IPConn
	ended atomic.Bool
	// One socket serves all of an adapter's IPv6 addresses, which come and go.
	adapter int
	homes   atomic.Pointer[[]homeAddress]
}

// start fails only if no adapter can be watched: some VPNs' cannot.
func (c *capture) start(homes []homeAddress) error {
	if err := c.watch(homes); len(c.sockets) == 0 {
		return err
	}
	return nil
}

func (c *capture) watch(homes []homeAddress) (failures error) {
	for home, socket := range c.sockets {
		if socket.ended.Load() || !slices.Contains(homes, home) {
			_ = socket.conn.Close()
			delete(c.sockets, home)
		}
		socket.homes.Store(&homes)
	}
	for _, home := range homes {
		if !home.running || c.sockets[home] != nil || home.addr.Is6() && !home.addr.IsLinkLocalUnicast() {
			continue
		}
		// A new address cannot be bound until it is found unique, which is another change.
		conn, err := receiveAll(home)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		socket := &rawSocket{conn: conn, adapter: home.adapter}
		socket.homes.Store(&homes)
		c.sockets[home] = socket
		c.workers.Go(func() { c.read(socket, home) })
	}
	return failures
}

func receiveAll(home homeAddress) (*net.IPConn, error) {
	// SIO_RCVALL wants IPPROTO_IP or IPPROTO_IPV6, and a socket that is bound to one address.
	network, at := "ip4:0", &net.IPAddr{IP: home.addr.AsSlice()}
	if home.addr.Is6() {
		network, at.Zone = "ip6:41", strconv.Itoa(home.adapter)
	}
	conn, err := net.ListenIP(network, at)
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(captureBuffer)
	raw, controlErr := conn.SyscallConn()
	if controlErr == nil {
		controlErr = raw.Control(func(socket uintptr) {
			level, returned := uint32(receiveAllIPLevel), uint32(0)
			err = windows.WSAIoctl(windows.Handle(socket), sioReceiveAll,
				(*byte)(unsafe.Pointer(&level)), uint32(unsafe.Sizeof(level)), nil, 0, &returned, nil, 0)
			if home.addr.Is6() {
				err = errors.Join(err, windows.SetsockoptInt(windows.Handle(socket), windows.IPPROTO_IPV6, windows.IPV6_PKTINFO, 1))
				_ = windows.SetsockoptInt(windows.Handle(socket), windows.IPPROTO_IPV6, ipv6HopLimit, 1) // else 1 is assumed
			}
		})
	}
	if err = errors.Join(controlErr, err); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c *capture) read(socket *rawSocket, home homeAddress) {
	defer socket.ended.Store(true)
	buffer, control, four, six := make([]byte, maxPacketSize), make([]byte, 128), ownPackets{home: home, include: c.include}, ownSix{}
	for {
		var packet []byte
		var err error
		if home.addr.Is6() {
			packet, err = six.read(socket, buffer, control)
		} else {
			packet, err = four.read(socket, buffer)
		}
		switch {
		case errors.Is(err, windows.WSAEMSGSIZE), errors.Is(err, windows.ERROR_MORE_DATA),
			errors.Is(err, windows.WSAECONNRESET), errors.Is(err, windows.WSAENETRESET):
			// These concern one packet: a merged TCP segment, or an ICMP error.
		case err != nil:
			return
		case packet != nil:
			c.deliver(packet)
		}
	}
}

// ownPackets picks this PC's group packets out of all that cross an adapter in
// either direction. Windows has no filter to do so in the kernel.
type ownPackets struct {
	home    homeAddress
	include func(netip.Addr) (undo func())
	// strayedAt is when include was last called.
	strayedAt time.Time
	// seen holds the latest packets taken, since the copy that Windows loops back
	// to local listeners may pass as well.
	seen [64]packetMark
	next int
}

type packetMark struct {
	to netip.Addr
	// fragment is the IP id, the flags and the offset.
	fragment [4]byte
	size     int
}

// read returns nil for a packet that it does not take.
func (o *ownPackets) read(socket *rawSocket, buffer []byte) ([]byte, error) {
	size, err := socket.conn.Read(buffer) // unlike ReadFrom, it keeps the IP header
	if err != nil || !o.takes(buffer[:size]) {
		return nil, err
	}
	return buffer[:size], nil
}

func (o *ownPackets) takes(packet []byte) bool {
	p, ok := ipv4.Parse(packet)
	if !ok || p.From != o.home.addr {
		return false
	}
	if !p.To.IsMulticast() && p.To != o.home.broadcast && p.To != subnet.LimitedBroadcast {
		if subnet.IsMember(p.To) && (p.Protocol == ipv4.UDP || p.Protocol == ipv4.TCP) {
			o.strayed()
		}
		return false
	}
	mark := packetMark{p.To, [4]byte(packet[4:]), len(packet)}
	if slices.Contains(o.seen[:], mark) {
		return false
	}
	o.seen[o.next], o.next = mark, (o.next+1)%len(o.seen)
	return true
}

// strayed is for a packet to a member that has gone to the home's router, because its socket
// is bound to the home address and nothing has come for it yet. The next try reaches the room.
func (o *ownPackets) strayed() {
	const lasts = time.Minute // by then the member's answers keep the address included
	if o.include != nil && time.Since(o.strayedAt) >= lasts {
		o.strayedAt = time.Now()
		if undo := o.include(o.home.addr); undo != nil {
			time.AfterFunc(lasts, undo)
		}
	}
}
