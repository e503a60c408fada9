// Package tunnel carries packets between a virtual adapter and a room: Tunnel
// for an open room, and Private for a private one. A packet crosses on the
// goroutine that read it, without allocating.
package tunnel

import (
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/sys/clock"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/discovery"
	"github.com/ghostlan/ghostlan/tunnel/internal/ether"
	"github.com/ghostlan/ghostlan/tunnel/internal/observe"
	"github.com/ghostlan/ghostlan/tunnel/internal/secure"
)

const (
	// MTU is the adapter's in an open room: the largest payload that v5 carries, and its headers.
	MTU = ghost.MaxGameData + ipv4.UDPOverhead
	// PrivateMTU is the adapter's in a private room.
	PrivateMTU = 1500
	// Headroom is the least offset that Deliver takes.
	Headroom = deviceOffset + ipv4.UDPOverhead - ghost.GameHeaderSize

	// deviceOffset leaves room for an Ethernet header and a device's own.
	deviceOffset = secure.Headroom
	// A buffer is larger than any MTU of ours, so that an oversized packet shows as one.
	bufferSize = deviceOffset + PrivateMTU + 36
)

// Device is a virtual adapter, with the methods of wireguard-go's tun.Device.
// Each packet starts offset bytes into its buffer.
type Device interface {
	BatchSize() int
	Read(buffers [][]byte, sizes []int, offset int) (int, error)
	Write(buffers [][]byte, offset int) (int, error)
}

type (
	// Transport sends datagrams to relays and members.
	Transport = link.Transport
	// Endpoint is a relay, or a member's own address.
	Endpoint = link.Endpoint
	// Manner says how one datagram is to go.
	Manner = link.Manner
	// SharedPort counts the broadcast and multicast packets sent to the room for one UDP port.
	SharedPort = discovery.SharedPort
)

// Config is what a tunnel joins together.
type Config struct {
	Device Device
	// MAC is set if Device is a TAP, which has Ethernet frames for packets.
	MAC       net.HardwareAddr
	Transport Transport
	// GamePort is the one UDP port that an open room carries.
	GamePort uint16
	// UnknownSender, if not nil, is called after an open room has delivered
	// traffic from an address that SetRoom has not named.
	UnknownSender func()
}

// Core is what both kinds of tunnel share: the adapter's side, and the counts.
type Core struct {
	transport Transport
	device    Device
	start     time.Time
	discovery *discovery.Filter
	drops     dropTable
	observer  observe.Observer

	// outMu guards all outbound state. Only a captured broadcast ever contends for it.
	outMu sync.Mutex
	// carry sends packets to the room. captured ones were sent to the home network.
	carry func(now time.Duration, packets [][]byte, captured bool)
	// spare is for a captured packet, and icmp for an answer to the sender.
	spare                 [bufferSize]byte
	icmp                  [deviceOffset + ipv4.MaxICMPSize]byte
	spareBatch, icmpBatch [1][]byte
}

// attach returns the bridge if the device needs one.
func (c *Core) attach(config Config, bridge ether.Config) *ether.Bridge {
	c.device, c.transport, c.start = config.Device, config.Transport, clock.Now()
	if config.MAC == nil {
		return nil
	}
	bridge.TAP, bridge.MAC, bridge.Dropped = config.Device, config.MAC, c.dropped
	tap := ether.New(bridge)
	c.device = tap
	return tap
}

func (c *Core) now() time.Duration { return clock.Since(c.start) }

func (c *Core) dropped(reason string) { c.drops.add(dropReason(reason), 0, 1) }

// Run carries the device's packets to the room. It returns the error that ends
// the device's Read.
func (c *Core) Run() error {
	size := c.device.BatchSize()
	buffers, sizes, packets := make([][]byte, size), make([]int, size), make([][]byte, size)
	for i := range buffers {
		buffers[i] = make([]byte, bufferSize)
	}
	for {
		n, err := c.device.Read(buffers, sizes, deviceOffset)
		if err != nil {
			return err
		}
		for i := range n {
			packets[i] = buffers[i][deviceOffset : deviceOffset+sizes[i]]
		}
		c.outMu.Lock()
		c.carry(c.now(), packets[:n], false)
		c.outMu.Unlock()
	}
}

// Forward offers the room a broadcast or multicast packet that this PC has sent to
// its home network. The packet is left as it is.
func (c *Core) Forward(packet []byte) {
	c.outMu.Lock()
	defer c.outMu.Unlock()
	c.spareBatch[0] = c.spare[:copy(c.spare[:], packet)]
	c.carry(c.now(), c.spareBatch[:], true)
}

// Shared returns the counts so far.
func (c *Core) Shared() []SharedPort { return c.discovery.Shared() }

// refuseTooBig answers as a link of that MTU would.
func (c *Core) refuseTooBig(raw []byte, packet *ipv4.Packet, mtu uint16) {
	end := deviceOffset + ipv4.PutTooBig(c.icmp[deviceOffset:], raw, packet, mtu)
	c.icmpBatch[0] = c.icmp[:end:end]
	c.write(c.icmpBatch[:])
}

func (c *Core) write(packets [][]byte) {
	if len(packets) == 0 {
		return
	}
	if written, err := c.device.Write(packets, deviceOffset); err != nil {
		c.drops.add(dropDeviceFailed, 0, max(len(packets)-written, 1))
	}
}

// unwrap trusts the relay with nothing: a datagram must be from another room
// address, and for us or for all.
func (c *Core) unwrap(datagram []byte, self netip.Addr) (game ghost.Game, fromSecondLine, ok bool) {
	kind, payload, err := ghost.Split(datagram)
	if err == nil {
		game, err = ghost.DecodeGame(payload)
	}
	game.From, fromSecondLine = subnet.SplitLine(game.From)
	toAll := !game.To.IsValid() || subnet.IsBroadcast(game.To)
	switch {
	case err != nil || kind != ghost.TypeGame:
		c.drops.add(dropMalformed, 0, 1)
	case !subnet.IsMember(game.From) || game.From == self:
		c.drops.add(dropBadSender, 0, 1)
	case !self.IsValid():
		c.drops.add(dropNoSession, 0, 1)
	case game.To != self && !toAll:
		c.drops.add(dropNotForUs, 0, 1)
	default:
		return game, fromSecondLine, true
	}
	return game, false, false
}
