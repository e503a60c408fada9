package vnet

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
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

// probePort is the discard service's, where nothing answers.
const probePort = 9

// captureSockets is a lookout for each IPv4 home address, and for IPv6 one on each link-local address.
type captureSockets map[homeAddress]*post

// post is a running lookout.
type post struct {
	stop context.CancelFunc
	// One socket serves all of an adapter's IPv6 addresses, which come and go.
	homes atomic.Pointer[[]homeAddress]
}

// start fails only if no adapter can be watched, as some VPNs' cannot, and there is no other way.
func (c *capture) start(homes []homeAddress) error {
	if err := c.watch(homes); len(c.sockets) == 0 && c.detour().taken.Load() == nil {
		return err
	}
	return nil
}

// detour is the room's adapter's. Without an adapter it is one that cannot be taken.
func (c *capture) detour() *detour {
	switch room := c.room.(type) {
	case *wintunAdapter:
		return &room.detour
	case *borrowedTAP:
		return &room.detour
	default:
		return &detour{open: func(homeAddress) (net.PacketConn, error) { return nil, errors.ErrUnsupported }}
	}
}

func (c *capture) Detour() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.watch(nil)
	c.sockets = nil
	c.workers.Wait()
	homes, _ := homeAddresses() // with none there is nothing to go around
	main := mainOf(homes)
	c.detour().follow(main, homes)
	c.detour().report(main, "it is being tested")
	return true
}

// mainOf returns the IPv4 address on the default route, or zero.
func mainOf(homes []homeAddress) (main homeAddress) {
	if own := localnet.Addresses(); len(own) > 0 && own[0].Is4() {
		if i := slices.IndexFunc(homes, func(h homeAddress) bool { return h.running && h.addr == own[0] }); i >= 0 {
			return homes[i]
		}
	}
	return main
}

func (c *capture) watch(homes []homeAddress) (failures error) {
	c.detour().follow(mainOf(homes), homes)
	for home, post := range c.sockets {
		if post.homes.Store(&homes); !slices.Contains(homes, home) {
			post.stop()
			delete(c.sockets, home)
		}
	}
	for _, home := range homes {
		if home.running && c.sockets[home] == nil && (home.addr.Is4() || home.addr.IsLinkLocalUnicast()) {
			failures = errors.Join(failures, c.post(home, homes))
		}
	}
	return failures
}

func (c *capture) post(home homeAddress, homes []homeAddress) error {
	p := &post{}
	p.homes.Store(&homes)
	l := lookout{
		deliver: c.deliver, report: func(blind string) { c.detour().report(home, blind) },
		open: func() (source, error) {
			conn, err := receiveAll(home)
			return &rawSocket{IPConn: conn, homes: &p.homes, four: ownPackets{home: home, include: c.include}, buffer: make([]byte, maxPacketSize)}, err
		},
	}
	// A new address cannot be bound until it is found unique, which is another change.
	first, err := l.open()
	if err != nil {
		l.report(err.Error())
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop, c.sockets[home] = stop, p
	c.workers.Go(func() { l.run(ctx, first) })
	return nil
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
	return conn, configure(conn, func(socket windows.Handle) error {
		level, returned := uint32(receiveAllIPLevel), uint32(0)
		err := windows.WSAIoctl(socket, sioReceiveAll, (*byte)(unsafe.Pointer(&level)), uint32(unsafe.Sizeof(level)), nil, 0, &returned, nil, 0)
		if home.addr.Is6() {
			err = errors.Join(err, windows.SetsockoptInt(socket, windows.IPPROTO_IPV6, windows.IPV6_PKTINFO, 1))
			_ = windows.SetsockoptInt(socket, windows.IPPROTO_IPV6, ipv6HopLimit, 1) // else 1 is assumed
		}
		return err
	})
}

// configure closes a socket that cannot be set up.
func configure(conn interface {
	syscall.Conn
	io.Closer
}, setUp func(windows.Handle) error) error {
	var failure error
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(socket uintptr) { failure = setUp(windows.Handle(socket)) })
	}
	if err = errors.Join(err, failure); err != nil {
		_ = conn.Close()
	}
	return err
}

// rawSocket is the source that Windows has.
type rawSocket struct {
	*net.IPConn
	homes   *atomic.Pointer[[]homeAddress]
	four    ownPackets
	six     ownSix
	buffer  []byte
	control [128]byte
}

func (s *rawSocket) next() (packet []byte, proves bool, err error) {
	if s.four.home.addr.Is6() {
		packet, err = s.six.read(s)
	} else {
		packet, err = s.four.read(s)
	}
	if errors.Is(err, windows.WSAEMSGSIZE) || errors.Is(err, windows.ERROR_MORE_DATA) || errors.Is(err, windows.WSAECONNRESET) || errors.Is(err, windows.WSAENETRESET) {
		err = nil // these concern one packet: a merged TCP segment, or an ICMP error
	}
	p, _ := ipv4.Parse(packet)
	if _, port := p.Ports(); port == probePort && p.UDPPayloadSize() == 0 {
		packet = nil
	}
	return packet, p.To == subnet.LimitedBroadcast, err
}

// probe has nothing for IPv6, which has no other way.
func (s *rawSocket) probe() {
	home := s.four.home
	if home.addr.Is6() {
		return
	}
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: home.addr.AsSlice()})
	if err == nil && configure(conn, func(socket windows.Handle) error { return sendBy(socket, home) }) == nil {
		_, _ = conn.WriteToUDPAddrPort(nil, netip.AddrPortFrom(subnet.LimitedBroadcast, probePort)) // if it fails, so does the proof
		_ = conn.Close()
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
func (o *ownPackets) read(socket *rawSocket) ([]byte, error) {
	size, err := socket.Read(socket.buffer) // unlike ReadFrom, it keeps the IP header
	if err != nil || !o.takes(socket.buffer[:size]) {
		return nil, err
	}
	return socket.buffer[:size], nil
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
