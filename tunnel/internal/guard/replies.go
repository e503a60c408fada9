package guard

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// How long a flow outlives its last packet. Those of ports that are open to all are not kept.
const (
	// Games wait a second or two for answers to a search, and meanwhile any member can reach the port.
	broadcastLifetime = 5 * time.Second
	// A game that is quiet for longer does not survive a home router either.
	udpLifetime = 3 * time.Minute
	// TCP need never send a keepalive.
	connectedLifetime = 365 * 24 * time.Hour
	// For a connection that is unanswered or closing. It outlasts TCP's longest
	// pause between retries, and makes these the first to leave a full table.
	passingLifetime = 10 * time.Minute
	// For one that a member has yet to complete, so that a flood of those pushes out no other.
	acceptingLifetime = 2 * time.Minute
)

const (
	tcpFlagsOffset = 13
	flagFIN        = 0x01
	flagSYN        = 0x02
	flagRST        = 0x04
	flagACK        = 0x10

	// Linux gives clients their ports from here up, and Windows from 49152.
	firstClientPort = 32768
)

func (g *Guard) noteUDP(now time.Duration, p *ipv4.Packet) {
	local, remote := p.Ports()
	switch {
	case g.policy.Load().isOpen(ports.UDP(local)):
	case ports.IsService(ports.UDP(local)):
		// Services announce themselves and answer unasked, which must not open them.
	case subnet.IsMember(p.To):
		g.udpFlows.start(now, keyOf(local, subnet.Number(p.To), remote), udpLifetime)
	default:
		g.udpFlows.start(now, keyOf(local, anyMember, 0), broadcastLifetime)
	}
}

// noteRefusal ends the flow of a socket that has closed, or the member could keep
// it up until some service takes the port.
func (g *Guard) noteRefusal(now time.Duration, p *ipv4.Packet) {
	if rejected, ok := p.Rejected(); ok && subnet.IsMember(rejected.From) {
		remote, local := rejected.Ports()
		key := keyOf(local, subnet.Number(rejected.From), remote)
		g.udpFlows.end(now, key)
		g.homes.flows.end(now, key)
	}
}

func (g *Guard) isUDPReply(now time.Duration, p *ipv4.Packet) bool {
	remote, local := p.Ports()
	if f := g.udpFlows.find(now, keyOf(local, subnet.Number(p.From), remote)); f != nil {
		f.touch(now)
		return true
	}
	return g.udpFlows.find(now, keyOf(local, anyMember, 0)) != nil
}

func (g *Guard) noteTCP(now time.Duration, p *ipv4.Packet) {
	local, remote := p.Ports()
	if g.policy.Load().isOpen(ports.TCP(local)) || !subnet.IsMember(p.To) {
		return
	}
	key := keyOf(local, subnet.Number(p.To), remote)
	flags := p.Body[tcpFlagsOffset] & (flagFIN | flagSYN | flagRST | flagACK)
	if flags == flagSYN {
		g.tcpFlows.start(now, key, passingLifetime)
	} else if f := g.tcpFlows.find(now, key); f != nil {
		follow(now, f, flags)
	} else if flags == flagSYN|flagACK && g.policy.Load().canOpen(ports.TCP(local)) {
		// A game's connections outlive its listener.
		g.tcpFlows.start(now, key, acceptingLifetime)
	} else if flags == flagACK && local >= firstClientPort && !ports.IsService(ports.TCP(local)) {
		// A client's connection outlives a restart of the daemon.
		g.tcpFlows.start(now, key, connectedLifetime)
	}
}

func (g *Guard) isTCPReply(now time.Duration, p *ipv4.Packet) bool {
	remote, local := p.Ports()
	flags := p.Body[tcpFlagsOffset]
	// No flow lets a new connection in: a listener may have taken the port since.
	if opensConnection(p) {
		return false
	}
	f := g.tcpFlows.find(now, keyOf(local, subnet.Number(p.From), remote))
	if f == nil {
		return false
	}
	if flags&flagSYN != 0 || f.lifetime.Load() == int64(acceptingLifetime) {
		f.setLifetime(connectedLifetime)
	}
	follow(now, f, flags)
	return true
}

func opensConnection(p *ipv4.Packet) bool { return p.Body[tcpFlagsOffset]&(flagSYN|flagACK) == flagSYN }

func follow(now time.Duration, f *flow, flags uint8) {
	f.touch(now)
	if flags&(flagFIN|flagRST) != 0 {
		f.setLifetime(passingLifetime)
	}
}
