package tunnel

import (
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/games"
	"github.com/ghostlan/ghostlan/tunnel/internal/secure"
)

// Survey returns this PC's ports that members can reach, with what they have said and done. list returns
// the sockets that matter, given those that have shown signs of hosting. last is the previous result.
func (p *Private) Survey(last []games.Socket, list func(active func(Port) bool) []Socket) (now time.Duration, found []games.Socket) {
	p.outMu.Lock()
	now = p.now()
	round := p.guard.TakeSurvey(now)
	p.outMu.Unlock()
	roles, announcing, announced := p.observer.Roles(now), round.Announcing(), map[Port]uint32{}
	for _, s := range last {
		if s.Announced {
			announced[s.Port] = s.Process
		}
	}
	sockets := list(func(port Port) bool { return p.guard.Named(port.Number) || announcing[port.Number] })
	found = round.Reachable(*p.self.Load(), sockets, announced)
	for i := range found {
		found[i].Role = roles[found[i].Port]
	}
	return now, found
}

// SendGames sends up to 1500 bytes to a member's PrivateConfig.Games. They do not count as
// traffic, so a server that waits for players leaves the paths idle.
func (p *Private) SendGames(to netip.Addr, list []byte) { p.sendAside(to, secure.KindGames, 0, list) }
