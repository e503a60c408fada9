package vnet

import (
	"errors"
	"net/netip"
	"slices"
	"sync"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// Further addresses are not watched. The oldest adapters, which are the
	// physical ones, come first.
	maxHomeAddresses = 64
	maxPacketSize    = 65535
	// captureBuffer holds a game's burst while the daemon waits for a processor.
	captureBuffer = 1 << 20
)

// capture sees what the PC sends. Each system has its own captureSockets, a watch
// that makes them follow a list of addresses, and a start that judges the first try.
type capture struct {
	room     Adapter
	captured func([]byte)
	include  func(netip.Addr) (undo func())
	turn     sync.Mutex // held during a call of captured
	workers  sync.WaitGroup

	mu      sync.Mutex
	sockets captureSockets // nil once closed
}

func (system) StartCapture(room Adapter, captured func([]byte), include func(netip.Addr) (undo func())) (Capture, error) {
	homes, err := homeAddresses()
	if err != nil {
		return nil, captureError(err)
	}
	c := &capture{room: room, captured: captured, include: include, sockets: captureSockets{}}
	if err := c.start(homes); err != nil {
		_ = c.Close()
		return nil, captureError(err)
	}
	return c, nil
}

func (c *capture) deliver(packet []byte) {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.captured(packet)
}

func (c *capture) Refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if homes, err := homeAddresses(); err == nil && c.sockets != nil {
		_ = c.watch(homes)
	}
}

func (c *capture) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.watch(nil)
	c.sockets = nil
	c.workers.Wait()
	return err
}

func captureError(err error) error {
	if errors.Is(err, errCaptureDenied) {
		return fault.New(fault.NoDiscovery, "no permission to watch for games' LAN searches, so lobbies may not appear").Fix(captureDeniedFix)
	}
	return fault.Newf(fault.NoDiscovery, "cannot watch for games' LAN searches (%v), so lobbies may not appear", err).
		Fix("reconnect, or join games by address")
}

// homeAddress is an address of this PC outside the room.
type homeAddress struct {
	adapter int
	running bool
	addr    netip.Addr
	// broadcast is not valid if the network is too small to have one.
	broadcast netip.Addr
}

func homeAddresses() ([]homeAddress, error) {
	networks, err := localnet.All()
	var homes []homeAddress
	for _, n := range networks {
		isRoom := func(o localnet.Network) bool {
			return o.Adapter == n.Adapter && subnet.Prefix.Contains(o.Prefix.Addr())
		}
		if len(homes) < maxHomeAddresses && !slices.ContainsFunc(networks, isRoom) {
			n.CanBroadcast = true // a game may try it on any adapter
			broadcast, _ := n.Broadcast()
			homes = append(homes, homeAddress{n.Adapter, n.Running, n.Prefix.Addr(), broadcast})
		}
	}
	return homes, err
}
