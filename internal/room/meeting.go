package room

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/meet/call"
	"github.com/ghostlan/ghostlan/internal/meet/dht"
	"github.com/ghostlan/ghostlan/internal/meet/portmap"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
	"github.com/ghostlan/ghostlan/internal/meet/reach"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/tunnel"
)

const (
	// maxWhereabouts bounds the members' former addresses that are stored, and greeted.
	maxWhereabouts = 16
	// So many members watch the DHT for arrivals, and the rest leave it alone.
	watchers = 2
)

// A member's rank says how well it can watch.
const (
	rankNoDHT uint8 = iota
	rankBlocked
	rankSymmetric
	rankBehindNAT
	rankOpen
)

// meeting is every way of finding members, other than a relay's roster.
type meeting struct {
	room   *Room
	tunnel *tunnel.Private
	caller *call.Caller
	// reach is nil if direct paths are off, and dht unless the room uses it.
	reach *reach.Gatherer
	dht   *dht.Client
	// home holds the home networks' broadcast addresses. It is set by whoever may ask the system.
	home atomic.Pointer[[]netip.AddrPort]

	linesChanged chan struct{}
	// second is nil unless the PC has one.
	second *secondLine

	// blocked outlasts a rest from the DHT.
	blocked   bool
	answering []roomkey.ID
}

// newMeeting also adds to the room's receivers.
func newMeeting(r *Room, t *tunnel.Private, router *punch.Router) *meeting {
	m, settings := &meeting{room: r, tunnel: t, linesChanged: make(chan struct{}, 1)}, r.config
	m.home.Store(new([]netip.AddrPort))
	m.caller = call.New(call.Config{
		Router: router, Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Greet: t.Call,
		Mark: func(to netip.Addr, stance dht.Stance) { m.dht.Mark(to, stance) },
	})
	if r.receivers.Direct = !settings.NoDirect || !r.hasRelay(); settings.NoDirect {
		return m
	}
	changed := func() { wake.Up(r.news) }
	send := func(datagram []byte, to netip.AddrPort) { _, _ = r.link.WriteToUDPAddrPort(datagram, to) } // it is asked again
	m.reach = reach.New(reach.Config{
		Port: r.link.Port(), STUN: settings.STUN, MapPort: !settings.NoPortMapping, Changed: changed, Send: send, Log: settings.Log, Machine: settings.Machine,
	})
	r.receivers.STUN = m.reach.HandleSTUN
	if !r.hasRelay() && len(settings.DHT) > 0 {
		m.dht = dht.New(dht.Config{
			Key: roomkey.Derive(settings.Secret, settings.Room).DHT, Routers: settings.DHT, Nodes: settings.Nodes,
			Changed: changed, Send: send, Resolve: settings.Machine.Resolve, Log: settings.Log,
		})
		r.receivers.DHT = m.dht.Handle
	}
	return m
}

func (m *meeting) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	if m.room.config.Lines != nil {
		workers.Go(func() { m.watchLines(ctx) })
	}
	if m.reach == nil {
		return
	}
	if m.dht != nil {
		workers.Go(func() { m.dht.Run(ctx) })
	}
	if m.room.config.Networks != nil {
		workers.Go(func() {
			if err := m.room.link.ServeHome(ctx); err != nil {
				m.room.config.Log.Info("members on the home network must find this PC in another way", "error", err)
			}
		})
	}
	m.reach.Run(ctx)
}

func (m *meeting) moved() {
	m.caller.Restart(m.tunnel.Now())
	if m.blocked = false; m.dht != nil {
		m.dht.NetworkChanged()
	}
}

func (m *meeting) poll() time.Duration { return m.caller.Poll(m.tunnel.Now()) }

// hasLeads reports whether a member may answer without a relay.
func (m *meeting) hasLeads() bool {
	return m.reach != nil && len(m.room.config.Members)+len(m.room.memory.Whereabouts) > 0
}

func (m *meeting) isLooking() bool {
	if m.dht == nil {
		return false
	}
	known := m.dht.Snapshot()
	return !known.Searched && known.State != dht.Blocked || m.caller.Finding(m.tunnel.Now()).Looking
}

// follow passes on all that is known of the ways to this PC and to the others.
// expecting says that the room has had other members.
func (m *meeting) follow(view *View, self roomkey.ID, presence tunnel.Presence, expecting bool) {
	answering := slices.DeleteFunc(slices.Clone(presence.Peers), func(peer tunnel.Peer) bool { return !peer.Answers })
	var leads call.Leads
	var offer tunnel.Offer
	var onDHT dht.Snapshot
	if m.dht != nil {
		onDHT = m.dht.Snapshot()
	}
	witnesses := slices.Clone(onDHT.Seen)
	for _, peer := range answering {
		witnesses, leads.Met = append(witnesses, peer.SeesUs), append(append(leads.Met, peer.Endpoint), peer.Offered...)
	}
	if m.room.receivers.Direct && !view.Relay.Connected { // a relay introduces members better
		leads.Invited = m.room.config.Members
	}
	if m.reach != nil {
		m.reach.SetObserved(view.Relay.Observed)
		m.reach.SetWitnesses(witnesses)
		view.Reach, view.Nodes = m.reach.Snapshot(), onDHT.Nodes
		leads.Symmetric = view.Reach.NAT == reach.Symmetric || view.Reach.NAT == reach.LikelySymmetric
		offer = tunnel.Offer{Addresses: view.Reach.Addresses, SymmetricNAT: leads.Symmetric, HostsRelay: view.Relay.RelayAddress.Addr().IsLoopback()}
		m.noteWhereabouts(answering)
		if leads.Met, leads.Sightings = append(leads.Met, view.Reach.Addresses...), onDHT.Sightings; !view.Relay.Connected {
			leads.Home = *m.home.Load()
			for _, last := range m.room.memory.Whereabouts {
				leads.Known = append(leads.Known, last.Address)
			}
		}
	}
	if onDHT.Nodes == nil && m.dht != nil {
		onDHT.Nodes = m.room.config.Nodes
	}
	m.offerSecond(&offer, view.Relay, onDHT.Nodes, len(answering))
	m.tunnel.SetOffer(offer)
	m.caller.SetLeads(m.tunnel.Now(), leads)
	if m.dht != nil {
		m.blocked = onDHT.State == dht.Blocked || m.blocked && onDHT.State != dht.Working
		var forwarded uint16
		if mapping := view.Reach.Mapping; leads.Symmetric && mapping.State == portmap.Mapped {
			forwarded = mapping.Outside.Port()
		}
		m.dht.SetForwarded(forwarded)
		m.takeRole(tunnel.Peer{ID: self, Rank: m.rank(view.Reach)}, answering, expecting)
	}
}

func (m *meeting) noteWhereabouts(peers []tunnel.Peer) {
	known := &m.room.memory.Whereabouts
	for _, peer := range peers[:min(len(peers), maxWhereabouts)] {
		if now := (Whereabout{peer.ID.Fingerprint(), peer.Endpoint}); peer.Endpoint.IsValid() && !slices.Contains(*known, now) {
			m.forget(func(member string) bool { return member == now.Member })
			*known = append([]Whereabout{now}, (*known)[:min(len(*known), maxWhereabouts-1)]...)
		}
	}
}

// forget keeps this PC from calling on those members, who would learn its address.
func (m *meeting) forget(unwanted func(member string) bool) {
	fits := func(last Whereabout) bool { return unwanted(last.Member) }
	if known := &m.room.memory.Whereabouts; slices.ContainsFunc(*known, fits) {
		*known = slices.DeleteFunc(slices.Clone(*known), fits) // a View has the old slice
	}
}

func (m *meeting) rank(own reach.Snapshot) uint8 {
	switch {
	case m.blocked:
		return rankBlocked
	case own.NAT == reach.None || own.Mapping.State == portmap.Mapped:
		return rankOpen
	case own.NAT == reach.Symmetric:
		return rankSymmetric
	default:
		return rankBehindNAT
	}
}

// takeRole needs no election, since every member ranks the same members in the same way.
func (m *meeting) takeRole(self tunnel.Peer, answering []tunnel.Peer, expecting bool) {
	m.tunnel.SetRank(self.Rank)
	var ids []roomkey.ID
	better := 0
	for _, peer := range answering {
		if ids = append(ids, peer.ID); cmp.Or(cmp.Compare(peer.Rank, self.Rank), self.ID.Compare(peer.ID)) > 0 {
			better++
		}
	}
	if !slices.Equal(ids, m.answering) {
		m.answering = ids
		m.dht.Stir()
	}
	switch {
	case len(answering) == 0 && expecting:
		m.dht.SetRole(dht.Seek)
	case better < watchers:
		m.dht.SetRole(dht.Watch)
	default:
		m.dht.SetRole(dht.Rest)
	}
}
