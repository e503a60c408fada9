package vnet

import (
	"bytes"
	"errors"
	"log/slog"
	"math/bits"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/windows"
	"golang.org/x/time/rate"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// A server browser's round of ports fits, and a program that never stops cannot fill the home's Wi-Fi.
	echoesPerSecond = 100
	echoBurst       = 200

	// IP_UNICAST_IF, from ws2ipdef.h.
	ipUnicastInterface = 31
)

// linkControl is where the system's own protocols are, each of which already speaks on every adapter.
var linkControl = netip.MustParsePrefix("224.0.0.0/24")

// detour is the other way to games' searches, for while the main home adapter cannot be watched. The room's
// adapter takes the lowest metric, so that Windows sends them there, and each is then sent again at home.
// It is second best, because a program that joins a group meanwhile joins it in the room alone.
type detour struct {
	// attract gives the room's adapter the lowest metric, or takes it back.
	attract func(bool)
	open    func(homeAddress) (net.PacketConn, error)

	mu    sync.Mutex
	main  homeAddress
	blind map[homeAddress]string // why, for at most maxHomeAddresses
	taken atomic.Pointer[echo]
}

type echo struct {
	home  homeAddress
	conn  net.PacketConn
	limit *rate.Limiter
}

// follow takes the address on the default route, which is zero if there is none, and forgets those that have gone.
func (d *detour) follow(main homeAddress, homes []homeAddress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	blind := map[homeAddress]string{}
	for _, home := range homes {
		blind[home] = d.blind[home]
	}
	d.main, d.blind = main, blind
	d.decide()
}

// report is a lookout's.
func (d *detour) report(home homeAddress, blind string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.blind[home]; known {
		d.blind[home] = blind
		d.decide()
	}
}

func (d *detour) decide() {
	why, before := d.blind[d.main], d.taken.Load()
	if before != nil && (why == "" || before.home != d.main) {
		d.attract(false)
		d.taken.Store(nil)
		_ = before.conn.Close()
		slog.Debug("games' searches go by the home network again")
	}
	if why == "" || d.taken.Load() != nil {
		return
	}
	// Without the echo, the home's printers and TVs would vanish.
	conn, err := d.open(d.main)
	if err != nil {
		slog.Warn("games' searches cannot be brought into the room", "why", why, "error", err)
		return
	}
	d.taken.Store(&echo{d.main, conn, rate.NewLimiter(echoesPerSecond, echoBurst)})
	d.attract(true)
	slog.Info("games' searches now go by the room's adapter, and are sent again at home", "why", why)
}

// pass looks at a packet that was read from the room's adapter, and leaves it as it is.
func (d *detour) pass(packet []byte) {
	e := d.taken.Load()
	if e == nil {
		return
	}
	if p, _ := ipv4.Parse(packet); wasMeantForHome(&p) && e.limit.Allow() {
		datagram := bytes.Clone(p.Body)
		datagram[6], datagram[7] = 0, 0                                  // no checksum, since the sender's address changes
		_, _ = e.conn.WriteTo(datagram, &net.IPAddr{IP: p.To.AsSlice()}) // it is lost, as a datagram may be
	}
}

func wasMeantForHome(p *ipv4.Packet) bool {
	const ssdpPort = 1900
	if p.Protocol != ipv4.UDP || p.Partial || p.TTL == 0 || p.UDPPayloadSize() < 0 || !subnet.IsMember(p.From) {
		return false
	}
	if _, port := p.Ports(); port == ssdpPort && bytes.HasPrefix(p.Body[ipv4.UDPHeaderSize:], []byte("NOTIFY")) {
		return false // it names the room's address
	}
	return p.To == subnet.LimitedBroadcast || p.To.IsMulticast() && !linkControl.Contains(p.To)
}

// openEcho returns a raw socket, so that the datagram keeps the game's port and answers find the game.
func openEcho(home homeAddress) (net.PacketConn, error) {
	conn, err := net.ListenIP("ip4:udp", &net.IPAddr{IP: home.addr.AsSlice()})
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(0) // it is never read
	if err := configure(conn, func(socket windows.Handle) error { return sendBy(socket, home) }); err != nil {
		return nil, err
	}
	return conn, nil
}

// sendBy holds a socket to the home adapter, which its address does not while weak host send is on.
func sendBy(socket windows.Handle, home homeAddress) error {
	return errors.Join(
		windows.SetsockoptInt(socket, windows.IPPROTO_IP, ipUnicastInterface, int(bits.ReverseBytes32(uint32(home.adapter)))),
		windows.SetsockoptInet4Addr(socket, windows.IPPROTO_IP, windows.IP_MULTICAST_IF, home.addr.As4()))
}
