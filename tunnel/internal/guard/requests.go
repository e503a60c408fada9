package guard

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// A member who tries more closed ports than this is scanning, until a pause of scanPause.
	maxRequests = 4
	scanPause   = 10 * time.Second
	// Long enough for the player to leave a full-screen game and look.
	requestLifetime = 5 * time.Minute
	// A member is told of one closed port at most this often.
	noticeInterval = 500 * time.Millisecond
	// A little over TCP's longest pause between tries.
	waitLifetime = 70 * time.Second
)

// Request is a member's attempt at a closed port.
type Request struct {
	Member netip.Addr
	// Port's number is 0 for a scan.
	Port ports.Port
	// Holder is the socket on the port, and zero if the room could reach none.
	Holder Socket
}

type request struct {
	Request
	at, tellAt time.Duration
	// packet is the latest, which is delivered if the player opens the port.
	packet []byte
}

// Wait is a port that this PC has tried, and that the member has said is closed.
type Wait struct {
	Member netip.Addr
	Port   ports.Port
}

type wait struct {
	port ports.Port
	at   time.Duration
}

// attempts is what has been refused between this PC and one member. It belongs to Inbound.
type attempts struct {
	requests []request
	// scan is in use if its Member is set.
	scan      request
	lastTried ports.Port
	// tellUnheardAt paces the notices of UDP ports where nothing listens.
	tellUnheardAt time.Duration
	waits         []wait
}

// Refused notes a packet for which Inbound has returned a closed port, and
// reports whether to tell its sender. For TCP that does not depend on what
// listens, so a scan learns nothing from it.
func (g *Guard) Refused(now time.Duration, packet []byte) (tell bool) {
	p, _ := ipv4.View(packet)
	port := localPort(&p)
	a := &g.attempts[subnet.Number(p.From)]
	holder, toAll := g.In.known[Question{Port: port}].holder, !subnet.IsMember(p.To)
	switch {
	case port.Number == 0 || port.TCP && !opensConnection(&p):
		return false
	case toAll && (port.TCP || !holder.Local.IsValid()):
		return false // a search is meant only for those who host
	case !port.TCP && ports.IsService(port):
		return false // systems try these of their own accord
	case !port.TCP && !holder.Local.IsValid():
		// There is nothing to ask the player. A client's port is one whose game has quit.
		return port.Number < firstClientPort && pace.Due(&a.tellUnheardAt, now, noticeInterval)
	}
	// A scan does not try a port twice running.
	if repeated := port == a.lastTried; !repeated && a.scan.Member.IsValid() && now-a.scan.at < scanPause {
		a.scan.at, a.lastTried = now, port
		return false
	}
	a.lastTried = port
	a.requests = slices.DeleteFunc(a.requests, func(r request) bool { return now-r.at >= requestLifetime })
	i := slices.IndexFunc(a.requests, func(r request) bool { return r.Port == port })
	if i < 0 && len(a.requests) == maxRequests {
		a.requests = slices.DeleteFunc(a.requests, func(r request) bool { return now-r.at >= scanPause })
	}
	switch {
	case i >= 0:
	case len(a.requests) == maxRequests:
		a.requests, a.scan = nil, request{Request: Request{Member: p.From, Port: ports.Port{TCP: port.TCP}}, at: now}
		return false
	default:
		i, a.requests = len(a.requests), append(a.requests, request{})
	}
	r := &a.requests[i]
	r.Request, r.at, r.packet = Request{p.From, port, holder}, now, append(r.packet[:0], packet...)
	return !toAll && pace.Due(&r.tellAt, now, noticeInterval)
}

// Requests returns those that the player may want to act on. It must not overlap Inbound.
func (g *Guard) Requests(now time.Duration) (requests []Request) {
	for i := range g.attempts {
		a := &g.attempts[i]
		for _, r := range append(slices.Clip(a.requests), a.scan) {
			// With no listener, only a connection could be meant for a machine that this PC forwards to.
			matters := r.Holder.Local.IsValid() || r.Port.Number == 0 || !ports.IsService(r.Port)
			if r.Member.IsValid() && now-r.at < requestLifetime && matters {
				requests = append(requests, r.Request)
			}
		}
	}
	return requests
}

// Reconsider follows SetPorts. It returns the last refused packet of each
// request that is now granted. It must not overlap Inbound.
func (g *Guard) Reconsider(now time.Duration) (packets [][]byte) {
	for i := range g.attempts {
		for _, r := range g.attempts[i].requests {
			if g.policy.Load().isOpen(r.Port) && now-r.at < waitLifetime {
				packets = append(packets, bytes.Clone(r.packet))
			}
		}
		g.attempts[i].requests = slices.DeleteFunc(g.attempts[i].requests, func(r request) bool { return g.policy.Load().isOpen(r.Port) })
	}
	return packets
}

// Closed notes a member's word that one of its ports is closed. It must not overlap Inbound.
func (g *Guard) Closed(now time.Duration, member netip.Addr, port ports.Port) {
	a := &g.attempts[subnet.Number(member)]
	a.waits = slices.DeleteFunc(a.waits, func(w wait) bool { return w.port == port })
	a.waits = append(slices.Delete(a.waits, 0, max(0, len(a.waits)+1-maxRequests)), wait{port, now})
}

// Waits must not overlap Inbound.
func (g *Guard) Waits(now time.Duration) (waits []Wait) {
	for i := range g.attempts {
		for _, w := range g.attempts[i].waits {
			if now-w.at < waitLifetime {
				waits = append(waits, Wait{subnet.Host(uint8(i)), w.port})
			}
		}
	}
	return waits
}

// passed ends the request and the wait that a packet shows to be over.
func (a *attempts) passed(p *ipv4.Packet) {
	if len(a.requests) > 0 {
		a.requests = slices.DeleteFunc(a.requests, func(r request) bool { return r.Port == localPort(p) })
	}
	if len(a.waits) > 0 {
		remote, _ := p.Ports()
		a.waits = slices.DeleteFunc(a.waits, func(w wait) bool { return w.port == ports.Port{TCP: p.Protocol == ipv4.TCP, Number: remote} })
	}
}
