// Package reach gathers the addresses at which other members may reach this
// PC's socket: its own, those that the relay, STUN servers, DHT nodes and members
// see, and a port that the router forwards.
package reach

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"sync"

	"github.com/ghostlan/ghostlan/internal/meet/portmap"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
)

// Config describes the socket.
type Config struct {
	Port uint16
	// STUN holds servers as HOST[:PORT]. The first MaxServers are asked.
	STUN    []string
	MapPort bool
	// Send sends from the socket.
	Send func(datagram []byte, to netip.AddrPort)
	// Changed says that there is a new Snapshot. It must not block.
	Changed func()
	Log     *slog.Logger
	Machine Machine
}

// Machine is all that a Gatherer asks of the PC. A nil function is the real thing.
type Machine struct {
	// Addresses lists the PC's own, the one on the default route first.
	Addresses func() []netip.Addr
	Resolve   func(ctx context.Context, host string) []netip.Addr
	// Router is needed for MapPort.
	Router *portmap.Router
}

// Snapshot is what is known now. Its slices must not be changed.
type Snapshot struct {
	// Addresses holds at most MaxAddresses, best first: LAN, IPv6, public, mapped.
	Addresses []netip.AddrPort
	NAT       NAT
	Mapping   portmap.Status
}

// Gatherer keeps a Snapshot up to date. Its methods may be called from any goroutine.
type Gatherer struct {
	config  Config
	mapping *portmap.Mapping // nil if it is off

	mu        sync.Mutex
	own       []netip.Addr
	fromRelay netip.AddrPort
	// lastFromRelay outlasts an outage.
	lastFromRelay netip.AddrPort
	// witnessed is what SetWitnesses has come to.
	witnessed []netip.AddrPort
	servers   []*server
	strays    uint64
	snapshot  Snapshot
}

// New returns a Gatherer whose Snapshot has the PC's own addresses already.
func New(config Config) *Gatherer {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Changed == nil {
		config.Changed = func() {}
	}
	if config.Machine.Addresses == nil {
		config.Machine.Addresses = localnet.Addresses
	}
	if config.Machine.Resolve == nil {
		config.Machine.Resolve = localnet.Resolve
	}
	g := &Gatherer{config: config, own: config.Machine.Addresses()}
	for _, name := range config.STUN[:min(len(config.STUN), MaxServers)] {
		g.servers = append(g.servers, &server{name: name, again: make(chan struct{}, 1), answered: make(chan struct{}, 1)})
	}
	if config.MapPort {
		g.mapping = config.Machine.Router.Map(config.Port, config.Port, func() { g.update(func() {}) }).WithPinhole()
	}
	g.snapshot = g.gather()
	return g
}

// Run asks the STUN servers and the router until ctx ends, and then removes the mapping.
func (g *Gatherer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for _, s := range g.servers {
		workers.Go(func() { g.follow(ctx, s) })
	}
	if g.mapping != nil {
		g.mapping.Run(ctx)
	}
	<-ctx.Done()
	workers.Wait()
}

// SetObserved records the address that the relay sees, or zero if it does not tell.
func (g *Gatherer) SetObserved(seen netip.AddrPort) {
	seen = netip.AddrPortFrom(seen.Addr().Unmap(), seen.Port())
	g.update(func() {
		if seen == g.fromRelay {
			return
		}
		if seen.IsValid() && g.lastFromRelay.IsValid() && seen != g.lastFromRelay {
			g.rebound(nil)
		}
		g.fromRelay, g.lastFromRelay = seen, cmp.Or(seen, g.lastFromRelay)
		if !seen.IsValid() {
			for _, s := range g.servers {
				wake.Up(s.again) // now it is for them to watch
			}
		}
	})
}

// NetworkChanged has everything looked at again.
func (g *Gatherer) NetworkChanged() {
	own := g.config.Machine.Addresses()
	g.update(func() {
		moved := len(own) == 0 || len(g.own) == 0 || own[0] != g.own[0]
		if g.own = own; moved {
			g.witnessed = nil
		}
		for _, s := range g.servers {
			if moved {
				s.seen = netip.AddrPort{}
			}
			wake.Up(s.again)
		}
	})
	if g.mapping != nil {
		g.mapping.NetworkChanged()
	}
}

// Snapshot returns what is known now.
func (g *Gatherer) Snapshot() Snapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.snapshot
}

// rebound follows one observer's news of another address. What the others saw
// is stale, and would pass for a symmetric NAT.
func (g *Gatherer) rebound(witness *server) {
	for _, s := range g.servers {
		if s != witness && s.seen.IsValid() {
			s.seen = netip.AddrPort{}
			wake.Up(s.again)
		}
	}
	if g.mapping != nil {
		g.mapping.NetworkChanged() // the router may have restarted
	}
}

func (g *Gatherer) update(change func()) {
	g.mu.Lock()
	change()
	before, now := g.snapshot, g.gather()
	g.snapshot = now
	g.mu.Unlock()
	if now.NAT != before.NAT || now.Mapping != before.Mapping || !slices.Equal(now.Addresses, before.Addresses) {
		g.config.Log.Debug("this PC's addresses have changed", "addresses", now.Addresses, "nat", now.NAT, "mapping", now.Mapping.State)
		g.config.Changed()
	}
}

func (g *Gatherer) gather() Snapshot {
	observed := []netip.AddrPort{g.fromRelay}
	var asked []netip.AddrPort
	for _, s := range g.servers {
		if !slices.Contains(asked, s.addr) { // two names for one server are one observer
			observed, asked = append(observed, s.seen), append(asked, s.addr)
		}
	}
	if !g.fromRelay.IsValid() {
		observed = append(observed, g.witnessed...)
	}
	mapping := portmap.Status{State: portmap.Off}
	if g.mapping != nil {
		mapping = g.mapping.Status()
	}
	return Snapshot{
		Addresses: candidates(g.config.Port, g.own, observed, mapping.Outside),
		NAT:       classify(g.config.Port, g.own, observed),
		Mapping:   mapping,
	}
}
