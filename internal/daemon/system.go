package daemon

import (
	"context"
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/meet/portmap"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/vnet"
)

// system is all that the daemon does to the machine, so that tests can run it
// without privileges.
type system struct {
	vnet.System
	fingerprint func() string
	addresses   func() []netip.Addr
	lines       func() []localnet.Line
	networks    func() ([]localnet.Network, error)
	outlook     func() localnet.Outlook
	resolve     func(ctx context.Context, host string) []netip.Addr
	listeners   func() []listener
	router      *portmap.Router
	serveRelay  func(*relay.Server) error
}

var realSystem = system{
	System:      vnet.Local(),
	fingerprint: localnet.Fingerprint,
	addresses:   localnet.Addresses,
	networks:    localnet.List,
	lines:       localnet.Lines,
	outlook:     localnet.Look,
	resolve:     localnet.Resolve,
	listeners:   listeners,
	serveRelay:  (*relay.Server).Serve,
}
