package room

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
	"github.com/ghostlan/ghostlan/internal/room/group"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/qos"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel"
)

// private is a group of keys. The tunnel meets whoever holds the room's secret,
// and the group says which of them are members, and at which addresses.
type private struct {
	room    *Room
	self    roomkey.Identity
	id      roomkey.ID
	tunnel  *tunnel.Private
	group   *group.Group
	meeting *meeting
	hosted  hosted

	presence  tunnel.Presence
	admission admission
	relayLink string
	// older tells when each who must upgrade was last on the relay.
	older map[string]time.Time
	// full and copied are the members' word. wasCopied is from before this session.
	full, copied, wasCopied bool
}

// preparePrivate comes before the relay's client is made. The room's address is no business of the relay's.
// Each run is a new member there, so that a copy of this PC cannot take over its seat.
func (r *Room) preparePrivate() {
	if len(r.memory.StaticKey) != roomkey.SeedSize {
		r.memory.StaticKey = roomkey.NewIdentity().Seed
	}
	if r.memory.Copied {
		r.config.Address = netip.Addr{} // the first PC has it
	}
	if r.memory.Address = cmp.Or(r.config.Address, r.memory.Address); !subnet.IsMember(r.memory.Address) {
		r.memory.Address = subnet.Host(2 + rand.N[uint8](253)) // 10.80.0.1 is for those who ask for it
	}
	r.memory.Secret, r.memory.SessionID, r.config.Client.Address = nil, 0, netip.Addr{}
	// An invite's checksum leaves no doubt of its secret.
	r.memory.KnowsSecret = r.memory.KnowsSecret || r.config.Host || r.config.Ticket.Number != 0
}

func (r *Room) becomePrivate(config tunnel.Config) (err error) {
	settings, router := r.config, new(punch.Router)
	p := &private{room: r, self: roomkey.IdentityOf([roomkey.SeedSize]byte(r.memory.StaticKey)), wasCopied: r.memory.Copied}
	p.id, p.admission.began, r.memory.Copied = p.self.ID(), time.Now(), false
	r.prober = qos.New(p.sendProbe)
	p.tunnel, err = tunnel.NewPrivate(config, tunnel.PrivateConfig{
		Room: settings.Room, Secret: settings.Secret, Unsure: !r.memory.KnowsSecret, Self: p.self,
		Allow: settings.Allow, Only: settings.Only, Sockets: r.owners.on, Include: r.adapter.Include,
		Direct: !settings.NoDirect, Router: router, Redundancy: settings.Redundancy, Probe: p.receiveProbe, Games: p.hearOfGames,
	})
	if err != nil {
		return err
	}
	p.group = group.Open(time.Now(), group.Config{
		Self: p.self, Secret: settings.Secret, Ticket: settings.Ticket, Name: settings.Name, Stored: r.memory.Group,
		Address: r.memory.Address, Fixed: settings.Address.IsValid(), Settled: p.isFounder(),
	})
	r.receivers = udp.Receivers{Game: p.tunnel.Deliver, Bulk: udp.IsBulk} // no Probe: the relay's are not authenticated
	p.meeting = newMeeting(r, p.tunnel, router)
	p.listHomes()
	r.kind, r.Core, r.due, r.beside = p, &p.tunnel.Core, p.tunnel.Due(), []func(context.Context){p.meeting.run, p.tellOfGames}
	return nil
}

// listHomes asks the system, so it is not for the control goroutine.
func (p *private) listHomes() {
	if p.room.config.Networks == nil {
		return
	}
	const maxHomes = 16
	var homes []tunnel.Home
	var broadcasts []netip.AddrPort
	networks, _ := p.room.config.Networks() // with no list there is no home
	for _, network := range networks {
		switch broadcast, hasOthers := network.Broadcast(); {
		case !network.Prefix.Addr().Is4() || len(homes) == maxHomes:
		case hasOthers:
			homes, broadcasts = append(homes, network.Prefix), append(broadcasts, netip.AddrPortFrom(broadcast, link.HomePort))
		default:
			homes = append(homes, netip.PrefixFrom(network.Prefix.Addr(), 32))
		}
	}
	p.tunnel.SetHomes(homes)
	p.meeting.home.Store(&broadcasts)
}

func (p *private) isFounder() bool { return bytes.Equal(p.self.RoomSecret(), p.room.config.Secret) }

// expectsOthers is false in a room that this PC has made, until someone has come.
func (p *private) expectsOthers() bool {
	return len(p.group.Members()) > 1 || !p.isFounder() && (p.group.Owned() || !p.room.config.Host)
}

func (p *private) poll() (changed bool, within time.Duration) {
	if p.room.moved {
		p.room.moved, changed = false, true
		p.tunnel.NetworkChanged()
		p.meeting.moved()
	}
	callIn := p.meeting.poll()
	for {
		news, tunnelIn := p.tunnel.Poll()
		now := time.Now()
		p.takeNews(now, news)
		notes, listChanged, listAt := p.group.Poll(now)
		if listChanged {
			p.admitMembers() // before any answer, on which the other side may act at once
		}
		for _, note := range notes {
			p.tunnel.SendNote(note.To, note.Body)
		}
		if changed = changed || news.Changed || news.Copied || news.Full || listChanged; len(notes) == 0 && !listChanged {
			if at := p.admission.checkAt; !at.IsZero() && !now.Before(at) {
				p.admission.checkAt, changed = time.Time{}, true
			}
			return changed, soonest(callIn, tunnelIn, until(now, listAt), until(now, p.admission.checkAt))
		}
	}
}

func (p *private) takeNews(now time.Time, news tunnel.News) {
	if news.RelaysQuiet && p.room.client != nil {
		p.room.client.NetworkChanged()
	}
	if news.Changed {
		var ids []roomkey.ID
		for _, peer := range p.tunnel.Presence().Peers {
			ids = append(ids, peer.ID)
		}
		p.group.SetPeers(now, ids)
	}
	for _, id := range news.Met {
		p.group.Greet(now, id)
	}
	for _, note := range news.Notes {
		if !p.group.Handle(now, note.From, note.Body) {
			p.room.badNotes.Add(1)
		}
	}
	p.full, p.copied = p.full || news.Full, p.copied || news.Copied
}

// admitMembers lets packets pass only while the adapter has the address that the others know.
func (p *private) admitMembers() {
	addresses := map[roomkey.ID]netip.Addr{}
	for _, m := range p.group.Members() {
		addresses[m.ID] = m.Address
	}
	self := p.room.address
	if self != addresses[p.id] {
		self = netip.Addr{}
	}
	p.tunnel.SetMembers(self, addresses)
}

func (p *private) member(id roomkey.ID) group.Member {
	list := p.group.Members()
	if i := slices.IndexFunc(list, func(m group.Member) bool { return m.ID == id }); i >= 0 {
		return list[i]
	}
	return group.Member{}
}

func (p *private) follow(view *View) (err error) {
	r, relay := p.room, view.Relay
	p.followRelays(view)
	p.admitMembers()
	p.presence = p.tunnel.Presence()
	p.noteOlder()
	p.tellFleet()
	p.meeting.forget(func(member string) bool {
		return !slices.ContainsFunc(p.group.Members(), func(m group.Member) bool { return m.ID.Fingerprint() == member })
	})
	p.meeting.follow(view, p.id, p.presence, p.expectsOthers())
	self := p.member(p.id)
	r.memory.Group, r.memory.KnowsSecret = p.group.Stored(), r.memory.KnowsSecret || len(p.presence.Peers) > 0
	if err = p.checkStanding(); err == nil {
		err = p.admit(relay, self)
	}
	if view.Room = r.config.Room; p.admission.done || p.group.Returning() || r.config.Restore {
		view.Address, r.memory.Address = self.Address, self.Address
	}
	if view.Ready = err == nil && p.admission.done && r.address == self.Address; p.group.Owned() {
		view.Ticket, _ = p.group.Ticket()
	}
	if view.Ready {
		p.updateTable(view)
	}
	return err
}

func (p *private) followRelays(view *View) {
	for i, seat := range view.Seats[:p.room.link.Relays()] {
		roster := tunnel.Roster{Relay: i, Self: seat.Address, Online: seat.Connected, ID: seat.ID, Leaving: seat.Leaving, Vacant: !seat.Taken && (i > 0 || view.InFleet)}
		for _, m := range seat.Members {
			switch {
			case !m.Address.IsValid():
			case m.Name == roomkey.Marker:
				roster.Marked = append(roster.Marked, m.Address)
			default:
				roster.Strangers = append(roster.Strangers, m.Address)
			}
		}
		p.tunnel.SetRoster(roster)
	}
	if p.relayLink != view.Relay.Link {
		p.relayLink = view.Relay.Link
		p.tunnel.NetworkChanged()
	}
}

func (p *private) tellFleet() {
	var members [][]ghost.RelayID
	for _, peer := range p.presence.Peers {
		if peer.Answers {
			members = append(members, peer.Relays)
		}
	}
	if p.room.client != nil {
		p.room.client.SetMembers(members)
	}
}

// updateTable also has the names of those who are away kept from the home's DNS server.
func (p *private) updateTable(view *View) {
	relay := view.Relay
	var present []members.Member
	var labels []string
	for _, m := range p.group.Members() {
		member := members.Member{ID: m.ID, Name: m.Name, Label: m.Label, Address: m.Address, Self: m.ID == p.id, SessionID: relay.SessionID}
		if peer, ok := p.peer(m.ID); ok {
			member.SessionID = p.sessionID(view, peer)
			present = append(present, member)
		} else if member.Self {
			present = append(present, member)
		}
		labels = append(labels, m.Label)
	}
	p.room.table.Recall(labels)
	p.room.table.Update(time.Now(), present)
}

// peer returns a member who is present.
func (p *private) peer(id roomkey.ID) (tunnel.Peer, bool) {
	for _, peer := range p.presence.Peers {
		if peer.ID == id {
			return peer, peer.Address.IsValid()
		}
	}
	return tunnel.Peer{}, false
}

// sessionID outlasts a member's absence from the roster.
func (p *private) sessionID(view *View, peer tunnel.Peer) uint32 {
	for _, m := range view.Relay.Members {
		if m.Address == peer.Seats[view.Main] && m.Name == roomkey.Marker {
			return m.SessionID
		}
	}
	for _, m := range p.room.table.Snapshot() {
		if m.ID == peer.ID {
			return m.SessionID
		}
	}
	return 0
}

func (p *private) leave() { p.tunnel.Close() }
