package tunnel

import (
	"net/netip"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// The system reports a closed port within microseconds, so two full batches is
// enough to keep. It must divide 65536, the range of IP ids.
const keptPackets = 128

type inbound struct {
	// mu is contended only while a closed port is being handled.
	mu      sync.Mutex
	packets [][]byte
	nextID  uint16
	// kept holds the latest packets by IP id, since an ICMP error quotes too
	// little of one to deliver it again.
	kept [keptPackets]keptPacket
}

type keptPacket struct {
	id     uint16
	from   netip.Addr
	port   uint16
	size   int
	buffer [deviceOffset + MTU]byte
}

// Deliver writes Game datagrams from the relay to the device. Each starts
// offset bytes into its buffer, which Deliver overwrites.
func (t *Tunnel) Deliver(buffers [][]byte, _ []Endpoint, offset int) {
	if t.deliver(t.now(), buffers, offset) && t.config.UnknownSender != nil {
		t.config.UnknownSender()
	}
}

func (t *Tunnel) deliver(now time.Duration, buffers [][]byte, offset int) (unknownSender bool) {
	room := t.room.Load()
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	t.in.packets = t.in.packets[:0]
	for _, buffer := range buffers {
		game, _, ok := t.unwrap(buffer[offset:], room.self)
		if !ok {
			continue
		}
		sender := subnet.Number(game.From)
		unknownSender = unknownSender || !room.members[sender]
		to := netip.AddrPortFrom(subnet.Broadcast, t.config.GamePort)
		if game.To == room.self {
			to = netip.AddrPortFrom(room.self, t.ports.route(now, sender))
		}
		t.observer.Delivered(now, sender, t.config.GamePort, to.Port(), game.To != room.self)
		// The capacity is cut so that a device cannot merge packets into it.
		end := offset + ghost.GameHeaderSize + len(game.Data)
		packet := buffer[offset-Headroom : end : end]
		id := t.in.nextID
		t.in.nextID++
		ipv4.PutUDP(packet[deviceOffset:], id, netip.AddrPortFrom(game.From, t.config.GamePort), to)
		if game.To == room.self {
			kept := &t.in.kept[id%keptPackets]
			kept.id, kept.from, kept.port, kept.size = id, game.From, to.Port(), copy(kept.buffer[:], packet)
		}
		t.in.packets = append(t.in.packets, packet)
	}
	t.write(t.in.packets)
	return unknownSender
}

// redeliver follows an ICMP port-unreachable: the socket is gone, so what was
// sent to it goes where the port rule points now.
func (t *Tunnel) redeliver(now time.Duration, rejected *ipv4.Packet, self netip.Addr) {
	if !subnet.IsMember(rejected.From) || rejected.To != self {
		return
	}
	sender := subnet.Number(rejected.From)
	_, closed := rejected.Ports()
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	t.ports.noteClosed(now, sender, closed)
	port := t.ports.route(now, sender)
	if port == closed {
		t.drops.add(dropNotListening, closed, 1)
		return
	}
	// Later packets met the same closed port, but the system limits its errors.
	t.in.packets = t.in.packets[:0]
	for back := min(t.in.nextID-rejected.ID, keptPackets); back > 0; back-- {
		id := t.in.nextID - back
		if kept := &t.in.kept[id%keptPackets]; kept.id == id && kept.from == rejected.From && kept.port == closed {
			kept.port = port
			packet := kept.buffer[:kept.size:kept.size]
			ipv4.PutUDP(packet[deviceOffset:], id, netip.AddrPortFrom(kept.from, t.config.GamePort), netip.AddrPortFrom(self, port))
			t.in.packets = append(t.in.packets, packet)
		}
	}
	t.write(t.in.packets)
}
