// Package stealth makes the ICMP port-unreachable that Windows Firewall's stealth
// mode withholds, by which the tunnel learns that a game has closed a socket.
//
// Only a packet from the system can wake a Read of Wintun. So each error goes
// through the system as a UDP datagram to the member, and Read turns it into ICMP.
package stealth

import (
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.zx2c4.com/wireguard/tun"

	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// A port that has sent, or was looked up, this recently is not looked up. So a
	// running game costs no look-ups, and a silent listener four a second.
	trustPeriod = 250 * time.Millisecond
	// lookupPause bounds the look-ups when a member sends to many ports.
	lookupPause = 10 * time.Millisecond
	maxPending  = 16

	discardPort = 9
)

// quote is the part of a datagram that an ICMP error repeats.
type quote [ipv4.UDPOverhead]byte

// Device carries IP packets, and adds the errors to those that it reads. Each
// packet goes to the system whatever it finds. One goroutine may Read while
// others Write.
type Device struct {
	inner tun.Device
	// wireguard-go's device allows one writer, and no new call while it closes.
	writing sync.Mutex
	closed  atomic.Bool

	start time.Time
	// trusted holds a port, and the millisecond at which its trust ends, in the
	// slot for the port's low byte. A clash only costs a look-up.
	trusted  [256]atomic.Int64
	suspects chan quote
}

// Wrap takes over a device that reads one packet a call.
func Wrap(device tun.Device) *Device { return wrap(device, isBound, sendQuote) }

func wrap(device tun.Device, isBound func(port uint16) bool, send func(quote)) *Device {
	d := &Device{inner: device, start: time.Now(), suspects: make(chan quote, maxPending)}
	go func() {
		for suspect := range d.suspects {
			p, _ := ipv4.Parse(suspect[:])
			if _, port := p.Ports(); !d.closed.Load() && !isBound(port) {
				send(suspect)
			}
			time.Sleep(lookupPause)
		}
	}()
	return d
}

// BatchSize is how many buffers Read wants.
func (*Device) BatchSize() int { return 1 }

// Read waits for a packet.
func (d *Device) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	if d.closed.Load() {
		return 0, os.ErrClosed
	}
	if _, err := d.inner.Read(buffers, sizes, offset); err != nil {
		return 0, err
	}
	packet := buffers[0][offset:][:sizes[0]]
	p, _ := ipv4.Parse(packet) // IPv6 is zero, and passes as it is
	if carriesQuote(&p) {
		ipv4.PutPortUnreachable(packet, p.From, p.To) // ICMP's header is as long as UDP's
	} else if port, _ := p.Ports(); startsUDP(&p) {
		d.trust(port)
	}
	return 1, nil
}

// Write hands packets to the system, and has their ports looked up.
func (d *Device) Write(buffers [][]byte, offset int) (int, error) {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.closed.Load() {
		return 0, os.ErrClosed
	}
	for _, buffer := range buffers {
		d.noteDelivered(buffer[offset:])
	}
	return d.inner.Write(buffers, offset)
}

// Close ends a Read and the look-ups.
func (d *Device) Close() error {
	d.writing.Lock()
	defer d.writing.Unlock()
	if !d.closed.Swap(true) {
		close(d.suspects)
	}
	return d.inner.Close()
}

func (d *Device) noteDelivered(packet []byte) {
	p, _ := ipv4.Parse(packet)
	// A broadcast is never answered with an error.
	if !startsUDP(&p) || !subnet.IsMember(p.To) {
		return
	}
	_, port := p.Ports()
	if word := d.trusted[uint8(port)].Load(); uint16(word) == port && word>>16 > time.Since(d.start).Milliseconds() {
		return
	}
	d.trust(port)
	select {
	case d.suspects <- quote(packet):
	default:
	}
}

func (d *Device) trust(port uint16) {
	d.trusted[uint8(port)].Store((time.Since(d.start)+trustPeriod).Milliseconds()<<16 | int64(port))
}

// isBound reports whether any program has the UDP port. In doubt, one has.
func isBound(port uint16) bool {
	list, err := sockets.List(false)
	return err != nil || slices.ContainsFunc(list, func(s sockets.Socket) bool { return s.Local.Port() == port })
}

// sendQuote binds the adapter's address, so that the datagram takes no other way.
// If it is lost, the member's next datagram brings another.
func sendQuote(q quote) {
	p, _ := ipv4.Parse(q[:])
	own, member := net.UDPAddr{IP: p.To.AsSlice()}, net.UDPAddr{IP: p.From.AsSlice(), Port: discardPort}
	if conn, err := net.DialUDP("udp4", &own, &member); err == nil {
		_, _ = conn.Write(q[:])
		_ = conn.Close()
	}
}

// carriesQuote recognises the datagram of sendQuote.
func carriesQuote(p *ipv4.Packet) bool {
	if _, port := p.Ports(); !startsUDP(p) || port != discardPort || len(p.Body) != ipv4.UDPHeaderSize+len(quote{}) {
		return false
	}
	quoted, _ := ipv4.Parse(p.Body[ipv4.UDPHeaderSize:])
	return startsUDP(&quoted) && quoted.To == p.From
}

// startsUDP reports whether a UDP header follows an IPv4 header without options.
func startsUDP(p *ipv4.Packet) bool {
	return p.Protocol == ipv4.UDP && p.BodyOffset == ipv4.HeaderSize && !p.Tail && len(p.Body) >= ipv4.UDPHeaderSize
}
