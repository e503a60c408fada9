package daemon

import (
	"context"
	"net"
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/localnet"
	"github.com/ghostlan/ghostlan/internal/portmap"
	"github.com/ghostlan/ghostlan/tunnel"
	"github.com/ghostlan/ghostlan/vnet"
)

// system is all that the daemon does to the machine, so that tests can run it
// without privileges.
type system struct {
	cleanUp      func() error
	checkOverlap func(own adapter) (warning string, err error)
	// openAdapter returns a hardware address for a TAP only.
	openAdapter  func(tap bool, mtu int) (adapter, net.HardwareAddr, error)
	startCapture func(copied func(packet []byte)) (capture, error)
	publishNames func(vnet.NameConfig) namePublisher
	watch        func(ctx context.Context, changed func(woke bool)) error
	fingerprint  func() string
	addresses    func() []netip.Addr
	resolve      func(ctx context.Context, host string) []netip.Addr
	router       *portmap.Router
}

type adapter interface {
	tunnel.Device
	Name() string
	SetAddress(netip.Addr) error
	Problem() error
	Close() error
}

type capture interface {
	Refresh()
	Close() error
}

type namePublisher interface {
	Update(hosts map[string]netip.Addr)
	Status() (method string, err error)
	Close() error
}

var realSystem = system{
	cleanUp: vnet.CleanUpNames,
	checkOverlap: func(own adapter) (string, error) {
		tun, _ := own.(*vnet.Adapter)
		return vnet.CheckOverlap(tun)
	},
	openAdapter: func(tap bool, mtu int) (adapter, net.HardwareAddr, error) {
		if !tap {
			tun, err := vnet.Open(mtu)
			return tun, nil, err
		}
		device, err := vnet.OpenTAP(mtu)
		if err != nil {
			return nil, nil, err
		}
		return device, device.HardwareAddr(), nil
	},
	startCapture: func(copied func([]byte)) (capture, error) {
		started, err := vnet.StartCapture(copied)
		if err != nil {
			return nil, err
		}
		return started, nil
	},
	publishNames: func(config vnet.NameConfig) namePublisher { return vnet.PublishNames(config) },
	watch:        vnet.Watch,
	fingerprint:  localnet.Fingerprint,
	addresses:    localnet.Addresses,
	resolve:      localnet.Resolve,
}
