package tunnel

import (
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
	"github.com/ghostlan/ghostlan/tunnel/internal/secure"
)

// This is the control side of a Private. One goroutine owns it: it calls Poll when Due
// signals, when the time that Poll gave has passed, and after any other method in this file.

type (
	// Roster is a relay's word on a private room. It only suggests whom to meet.
	Roster = secure.Roster
	// Presence is who has proved to hold a private room's secret.
	Presence = secure.Presence
	// Peer is one of them.
	Peer = secure.Peer
	// Offer is how members can reach this PC without a relay.
	Offer = paths.Offer
	// SecondLine is part of that.
	SecondLine = paths.SecondLine
	// Path describes the way to a member.
	Path = paths.Report
	// News is what has happened since the last Poll.
	News = secure.News
)

const dropOverBudget dropReason = "copy_over_budget"

// Due signals that the packet path has work for Poll.
func (p *Private) Due() <-chan struct{} { return p.mesh.Due() }

// Poll runs the handshakes and the paths, and sends what they have to say. It
// returns how soon it is due again, or 0 if not until Due.
func (p *Private) Poll() (news News, within time.Duration) {
	datagrams, news, within := p.mesh.Poll(p.now())
	for _, d := range datagrams {
		if d.Manner != (Manner{}) {
			p.transport.SendAs(d.Data, d.To, d.Manner)
		} else if p.transport.Send([][]byte{d.Data}, []link.Endpoint{d.To}) == 0 {
			p.drops.add(dropSendFailed, 0, 1)
		}
	}
	p.drops.add(dropOverBudget, 0, int(p.mesh.TakeOverBudget()))
	return news, within
}

// Now is the clock of PrivateConfig.Router.
func (p *Private) Now() time.Duration { return p.now() }

// SetRoster has whoever is new on the relay greeted.
func (p *Private) SetRoster(roster Roster) { p.mesh.SetRoster(p.now(), roster) }

// Call greets an address at which a member may be.
func (p *Private) Call(addr netip.AddrPort, manner Manner) { p.mesh.Call(p.now(), addr, manner) }

// SetMembers says who belongs to the room, and at which addresses. Packets pass only for them,
// and only while self is the adapter's address and not zero. It keeps the map.
func (p *Private) SetMembers(self netip.Addr, addresses map[ID]netip.Addr) {
	p.self.Store(&self)
	p.mesh.SetMembers(p.now(), addresses)
}

// SendNote sends a message about the list of members to a peer's News.
func (p *Private) SendNote(to ID, body []byte) { p.mesh.SendNote(to, body) }

// SetRank sets a number that the members see in Peer.Rank.
func (p *Private) SetRank(rank uint8) { p.mesh.SetRank(rank) }

// SetOffer tells the members of new addresses. Without PrivateConfig.Direct it tells only of a second line.
func (p *Private) SetOffer(offer Offer) { p.mesh.SetOffer(p.now(), offer) }

// NetworkChanged tries every path at once.
func (p *Private) NetworkChanged() { p.mesh.Recheck(p.now()) }

// Presence returns who is there now.
func (p *Private) Presence() Presence { return p.mesh.Presence(p.now()) }

// Path returns the way to the member at a room address.
func (p *Private) Path(member netip.Addr) Path { return p.mesh.Path(p.now(), member) }

// Close says goodbye to the members and forgets their keys. It leaves the
// device and the transport open.
func (p *Private) Close() {
	p.stopAsking()
	p.mesh.Leave()
	p.Poll()
}
