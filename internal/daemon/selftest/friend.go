package selftest

import (
	"bytes"
	"crypto/rand"
	"net/netip"
	"sync"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/vnet"
)

const (
	// headroom is for the header that Linux's adapter puts before a packet.
	headroom = 16
	// maxSightings is far more than the trials send.
	maxSightings = 4096
)

var self, member = subnet.Host(253), subnet.Host(254)

// way is how a packet came to Ghostlan.
type way int

const (
	byAdapter way = iota
	byCapture
)

// sighting is one of the trials' datagrams, or the system's refusal of one.
type sighting struct {
	way     way
	from    netip.Addr
	to      netip.AddrPort
	size    int
	refused bool
}

// friend is the member at the adapter's other end. It notes the trials' datagrams, and
// sends back what is for it, so that a socket here can call a listener here through the system.
type friend struct {
	adapter vnet.Adapter
	// mark begins each datagram of the trials. Other programs' are not looked at.
	mark []byte

	mu   sync.Mutex
	seen map[sighting]bool
}

func newFriend(adapter vnet.Adapter) *friend {
	return &friend{adapter: adapter, mark: []byte(rand.Text()), seen: map[sighting]bool{}}
}

// run returns when the adapter is closed.
func (f *friend) run() {
	buffers, sizes := make([][]byte, f.adapter.BatchSize()), make([]int, f.adapter.BatchSize())
	for i := range buffers {
		buffers[i] = make([]byte, headroom+mtu)
	}
	for {
		count, err := f.adapter.Read(buffers, sizes, headroom)
		if err != nil {
			return
		}
		for i, buffer := range buffers[:count] {
			packet := buffer[headroom:][:sizes[i]]
			if p, ours := f.note(packet, byAdapter); p.From == self && p.To == member && (ours || p.Protocol == ipv4.TCP) {
				f.write(turned(packet, p.Six))
			}
		}
	}
}

// turned has a packet's addresses swapped, which changes no checksum.
func turned(packet []byte, six bool) []byte {
	at, size := 12, 4
	if six {
		at, size = 8, 16
	}
	back := bytes.Clone(packet)
	copy(back[at:], packet[at+size:][:size])
	copy(back[at+size:], packet[at:][:size])
	return back
}

func (f *friend) note(packet []byte, by way) (p ipv4.Packet, ours bool) {
	p, _ = ipv4.View(packet)
	datagram, refused := p.Rejected()
	if !refused {
		datagram = p
	}
	_, port := datagram.Ports()
	ours = p.Protocol == ipv4.UDP && port != 0 && !p.Partial && bytes.HasPrefix(p.Body[ipv4.UDPHeaderSize:], f.mark)
	f.mu.Lock()
	defer f.mu.Unlock()
	if (ours || refused) && len(f.seen) < maxSightings {
		f.seen[sighting{by, datagram.From, netip.AddrPortFrom(datagram.To, port), datagram.UDPPayloadSize(), refused}] = true
	}
	return p, ours
}

func (f *friend) saw(fits func(sighting) bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s := range f.seen {
		if fits(s) {
			return true
		}
	}
	return false
}

// send hands the system a datagram from the member. It comes from a port that no socket here has sent to.
func (f *friend) send(to netip.AddrPort) {
	const port = 7
	packet := append(make([]byte, ipv4.UDPOverhead), f.mark...)
	ipv4.PutUDP(packet, 0, netip.AddrPortFrom(member, port), to)
	f.write(packet)
}

func (f *friend) write(packet []byte) {
	_, _ = f.adapter.Write([][]byte{append(make([]byte, headroom), packet...)}, headroom) // the trial tells what did not arrive
}
