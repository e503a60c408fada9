package fleet

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/relayclient"
)

// A first join that no relay has taken in this time, from when their list came, has failed.
const firstJoinWait = 12 * time.Second

// Config says which room, and on which relays.
type Config struct {
	// Client's Relay.Address may be a list, with commas.
	Client relayclient.Config
	// Hints are the relays that an invite names, and Memory is from the last visit.
	Hints  []config.FleetRelay
	Memory []Known
}

// Known is what to store of a relay.
type Known struct {
	Relay
	Memory relayclient.Memory `json:"memory,omitzero"`
}

// Fleet is a member's seats, one for each of a Link's relays. It is driven as a relayclient.Client is.
type Fleet struct {
	link   *udp.Link
	config relayclient.Config
	names  []hostport.Endpoint
	hints  []Relay
	// invited has the keys that the invite gives, by address.
	invited map[netip.AddrPort]string
	known   map[string]relayclient.Memory
	start   time.Time

	events  chan func()
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	// plan is nil while the name stands for a single relay, which then has the first seat.
	plan    *Plan
	listing listing
	query   ghost.ExtHello
	seats   [link.MaxRelays]*seat
	// main is the seat that Status describes.
	main   int
	second relayclient.Conn
	// failure ends a first join, and lastErr is why the last relay has failed.
	failure, lastErr error
	giveUpAt         time.Duration
	changed          bool
}

// Check reports what is wrong with a config.
func Check(config relayclient.Config) error {
	names, err := hostport.ParseList(config.Relay.Address, ghost.DefaultPort)
	if err != nil {
		return fault.Wrap(fault.BadUsage, "the relay ", err)
	}
	for _, name := range names {
		config.Relay.Address = name.String()
		if _, err := relayclient.New(nil, config); err != nil {
			return err
		}
	}
	return nil
}

// New returns one that does nothing until Start. In an open room the Link needs one relay, and else link.MaxRelays.
func New(through *udp.Link, config Config) (*Fleet, error) {
	if err := Check(config.Client); err != nil {
		return nil, err
	}
	f := &Fleet{link: through, config: config.Client, known: map[string]relayclient.Memory{}, events: make(chan func())}
	f.names, _ = hostport.ParseList(f.config.Relay.Address, ghost.DefaultPort)
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.config.Events = f.events
	f.invited = map[netip.AddrPort]string{}
	for _, hint := range config.Hints {
		f.hints, f.invited[hint.Address] = append(f.hints, Relay{Name: hint.Address.String(), Addresses: []netip.AddrPort{hint.Address}}), hint.Key
	}
	for _, known := range config.Memory {
		if f.config.Relay.Key == relayclient.AnyKey && !f.config.Restore { // later seats count as restored
			known.Memory.RelayKey = ""
		}
		f.listing.list, f.known[known.Name] = append(f.listing.list, known.Relay), known.Memory
	}
	for slot := 1; slot < through.Relays(); slot++ {
		f.route(slot, relayclient.Status{})
	}
	return f, nil
}

func (f *Fleet) now() time.Duration { return time.Since(f.start) }

// Start begins to join the room. Stop must follow.
func (f *Fleet) Start() {
	f.start = time.Now()
	f.beginListing()
}

// becomeFleet gives up any seat on what was taken for a single relay.
func (f *Fleet) becomeFleet() {
	if single := f.seats[0]; single != nil {
		f.config.Room = cmp.Or(f.config.Room, single.client.Status().Room)
		f.vacate(0)
	}
	if f.config.Room == "" { // it decides the relay, so no relay can assign it
		f.config.Room = ghost.NewRoomCode(rand.IntN)
	}
	f.query.Room, f.config.Movable = f.config.Room, true
	if f.config.Secret != nil {
		f.query.Tag = ghost.RoomTag(roomkey.Derive(f.config.Secret, f.config.Room).Relay[ed25519.SeedSize:])
	}
	f.plan, f.giveUpAt = NewPlan(f.config.Room, f.config.Secret != nil), f.now()+firstJoinWait
}

// IsFleet is false while the name stands for a single relay.
func (f *Fleet) IsFleet() bool { return f.plan != nil }

// Events brings the results of lookups and streams, for the owner to call.
func (f *Fleet) Events() <-chan func() { return f.events }

// Handle takes a received datagram.
func (f *Fleet) Handle(from netip.AddrPort, datagram []byte) {
	if t, payload, err := ghost.Split(datagram); err == nil && t == ghost.TypeExtInfo && f.plan != nil {
		if info, err := ghost.DecodeExtInfo(payload); err == nil && info.Nonce == f.query.Nonce {
			for _, site := range f.plan.Sites() {
				if slices.ContainsFunc(site.Addresses, func(addr netip.AddrPort) bool { return udp.SameEndpoint(addr, from) }) {
					f.plan.Heard(f.now(), site, from, info.RelayID, info.FleetNews)
				}
			}
			return
		}
	}
	f.each(func(c *relayclient.Client) { c.Handle(from, datagram) })
}

// Poll runs the timers, and returns when it is next due. Once the first join has failed, it returns why.
func (f *Fleet) Poll() (next time.Time, changed bool, err error) {
	due := f.pollListing()
	if f.plan != nil {
		f.pollSeats()
		if f.plan.Sweep(f.now()) {
			f.sweep()
		}
		due = min(due, f.plan.Decide(f.now()))
		f.followPlan()
	}
	due = min(due, f.pollSeats())
	if f.plan != nil && !f.config.Restore && f.failure == nil {
		if due = min(due, f.giveUpAt); f.now() >= f.giveUpAt {
			f.failure = cmp.Or[error](f.lastErr, fault.Newf(fault.NoAnswer, "no relay of %s answers", f.config.Relay.Address).Fix("check the name, and this PC's connection"))
		}
	}
	changed, f.changed = f.changed, false
	return f.start.Add(due), changed, f.failure
}

func (f *Fleet) sweep() {
	f.query.Nonce = rand.Uint64() //nolint:gosec // it is ChaCha8, seeded by the system
	if f.config.Relay.OnlyTLS {
		return
	}
	hello := f.query.Encode()
	for _, site := range f.plan.Sites() {
		for _, addr := range site.Addresses {
			_, _ = f.link.WriteToUDPAddrPort(hello, addr) // it is asked again
		}
	}
}

// SetMembers takes the relays that each present member says it is on.
func (f *Fleet) SetMembers(members [][]ghost.RelayID) {
	if f.plan == nil {
		return
	}
	f.plan.SetMembers(members)
	for _, id := range slices.Concat(members...) {
		if !slices.ContainsFunc(f.plan.Sites(), func(s *Site) bool { return s.ID == id }) {
			f.listAgain() // only DNS can add a relay: a member could name its own, to learn our address
		}
	}
}

func (f *Fleet) each(do func(*relayclient.Client)) {
	for _, s := range f.seats {
		if s != nil {
			do(s.client)
		}
	}
}

// Refresh is that of each seat's client.
func (f *Fleet) Refresh() { f.each((*relayclient.Client).Refresh) }

// NetworkChanged is too.
func (f *Fleet) NetworkChanged() {
	if f.each((*relayclient.Client).NetworkChanged); f.plan != nil {
		f.plan.NetworkChanged(f.now())
	}
}

// SetSecondLine is too.
func (f *Fleet) SetSecondLine(conn relayclient.Conn) {
	f.second = conn
	f.each(func(c *relayclient.Client) { c.SetSecondLine(conn) })
}

// HandleSecond is too.
func (f *Fleet) HandleSecond(from netip.AddrPort, datagram []byte) {
	f.each(func(c *relayclient.Client) { c.HandleSecond(from, datagram) })
}

// Memory returns what a later Config should be given.
func (f *Fleet) Memory() (memory relayclient.Memory, relays []Known) {
	if f.plan == nil {
		return f.config.Memory, nil
	}
	for _, site := range f.plan.Sites() {
		if len(relays) < keptRelays || site.Seated {
			relays = append(relays, Known{site.Relay, f.known[site.Name]})
		}
	}
	return relayclient.Memory{Secret: f.config.Memory.Secret, Address: f.config.Memory.Address}, relays
}

// Stop leaves every relay, and returns when all streams have closed.
func (f *Fleet) Stop() {
	for slot := range f.seats {
		f.vacate(slot)
	}
	f.cancel()
	f.workers.Wait()
}
