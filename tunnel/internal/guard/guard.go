// Package guard decides what a private room sees of this PC: the player's
// games, and nothing else. It does no I/O, takes no lock, and allocates nothing
// for a flow that it has judged. docs/games.md gives the rules.
package guard

import (
	"encoding/binary"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Undecided is said of a packet that must wait for a Round, and then be offered again.
const Undecided = "undecided"

// What else is said of a packet.
const (
	notAGame        = "not_a_game"
	pass            = ""
	blockedTCP      = "blocked_tcp"
	blockedUDP      = "blocked_udp"
	blockedICMP     = "blocked_icmp"
	blockedProtocol = "blocked_protocol"
	badFragment     = "bad_fragment"
	malformed       = "malformed"
)

const (
	tcpHeaderSize  = 20
	icmpHeaderSize = 8
	maxPacketSize  = 65535

	fragmentUnit = 8

	icmpEchoReply        = 0
	icmpUnreachable      = 3
	icmpEcho             = 8
	icmpTimeExceeded     = 11
	icmpParameterProblem = 12
	// IPv6 numbers its errors up to this one, and then its echoes.
	icmp6LastError, icmp6Echo, icmp6EchoReply = 4, 128, 129
)

var be = binary.BigEndian

// Guard is the filter of one room. One goroutine at a time may call Outbound
// and Broadcast, and one other Inbound. Their times count from the same moment.
type Guard struct {
	policy atomic.Pointer[policy]
	// Each protocol has its own table, so that a burst of UDP ends no connection.
	tcpFlows, udpFlows flowTable
	In, Out            Verdicts
	announcements      announcements
	attempts           [256]attempts
	homes              homes
}

// New returns a Guard for a profile's allow and only, as SetPorts takes them.
func New(allow, only []string) (*Guard, error) {
	g := &Guard{In: newVerdicts(), Out: newVerdicts()}
	g.homes.addresses.Store(new([]netip.Addr))
	return g, g.SetPorts(allow, only)
}

// Broadcast says whether the room may hear a UDP broadcast or multicast, by who sends it.
func (g *Guard) Broadcast(now time.Duration, from, to uint16, payload []byte) (drop string) {
	if g.Named(to) || ports.IsGame(ports.UDP(to)) || from < firstClientPort && ports.IsGame(ports.UDP(from)) {
		return pass
	}
	return g.Out.decide(now, Question{Port: ports.UDP(from), SearchTo: to}, payload, notAGame)
}

// Outbound notes what this PC starts or announces, so that members may follow
// it up. A packet for anything but a member's address counts as a broadcast.
// It reports whether the packet is one, or may answer a member's.
func (g *Guard) Outbound(now time.Duration, packet []byte) (announces bool) {
	p, ok := ipv4.View(packet)
	if !ok || p.Tail || len(p.Body) < headerSize(&p) {
		return false
	}
	switch p.Protocol {
	case ipv4.TCP:
		g.noteTCP(now, &p)
	case ipv4.UDP:
		g.noteUDP(now, &p)
		from, to := p.Ports()
		if !subnet.IsMember(p.To) {
			g.announcements.note(now, from, to, p.Body[ipv4.UDPHeaderSize:])
			return true
		}
		answers, mayAnswer := g.announcements.answers(now, &p)
		if answers {
			g.announcements.note(now, from, 0, p.Body[ipv4.UDPHeaderSize:])
		}
		return mayAnswer
	default:
		g.noteRefusal(now, &p)
	}
	return false
}

// Inbound judges a packet or fragment from a member, whose addresses the caller
// has checked. drop is "" if it may pass; port is the closed port, if that is why not.
func (g *Guard) Inbound(now time.Duration, packet []byte) (drop string, port uint16) {
	p, ok := ipv4.View(packet)
	if !ok || p.Size > len(packet) || !subnet.IsMember(p.From) {
		return malformed, 0
	}
	header := headerSize(&p)
	switch {
	case header == 0:
		return blockedProtocol, 0
	case p.Partial && !isSafeFragment(&p, header):
		return badFragment, 0
	case p.Tail:
		// Fragments may come in any order. Without its first, which is judged
		// like a whole packet, the system never assembles the rest.
		return pass, 0
	case len(p.Body) < header:
		return malformed, 0
	}
	if p.IsICMP() {
		if !isSafeICMP(&p) {
			return blockedICMP, 0
		}
		return pass, 0
	}
	if drop = g.judgePort(now, &p); drop != pass {
		return drop, localPort(&p).Number
	}
	if subnet.IsMember(p.To) {
		g.attempts[subnet.Number(p.From)].passed(&p)
	} else {
		g.announcements.noteSearch(now, &p)
	}
	return pass, 0
}

func (g *Guard) judgePort(now time.Duration, p *ipv4.Packet) (drop string) {
	port := localPort(p)
	switch {
	case g.policy.Load().isOpen(port), port.TCP && g.isTCPReply(now, p), !port.TCP && g.isUDPReply(now, p):
		return pass
	case port.TCP:
		return g.In.decide(now, Question{Port: port}, nil, blockedTCP)
	case ports.IsService(port):
		return blockedUDP
	default:
		return g.In.decide(now, Question{Port: port}, nil, blockedUDP)
	}
}

func localPort(p *ipv4.Packet) ports.Port {
	_, number := p.Ports()
	return ports.Port{TCP: p.Protocol == ipv4.TCP, Number: number}
}

// headerSize is how much of a packet's body decides its fate, or 0 for a
// protocol that never passes.
func headerSize(p *ipv4.Packet) int {
	switch {
	case p.Protocol == ipv4.TCP:
		return tcpHeaderSize
	case p.Protocol == ipv4.UDP:
		return ipv4.UDPHeaderSize
	case p.IsICMP():
		return icmpHeaderSize
	default:
		return 0
	}
}

// isSafeFragment requires that the first fragment hold the whole header and no
// other touch it, so that the system assembles the header that was judged.
func isSafeFragment(p *ipv4.Packet, header int) bool {
	start, size := p.Offset, len(p.Body)
	switch {
	case size == 0 || ipv4.HeaderSize+start+size > maxPacketSize:
		return false
	case p.More && size%fragmentUnit != 0:
		return false
	case start == 0:
		return size >= header
	default:
		return start >= header
	}
}

func isSafeICMP(p *ipv4.Packet) bool {
	switch kind := p.Body[0]; {
	case !p.Six && (kind == icmpEcho || kind == icmpEchoReply), p.Six && (kind == icmp6Echo || kind == icmp6EchoReply):
		return true
	case !p.Six && (kind == icmpUnreachable || kind == icmpTimeExceeded || kind == icmpParameterProblem), p.Six && kind <= icmp6LastError:
		// A member speaks only for what was sent to it, or it could cut this PC's
		// other connections. A later fragment could rewrite the quoted addresses.
		quoted, ok := ipv4.View(p.Body[icmpHeaderSize:])
		return ok && !p.Partial && quoted.Six == p.Six && quoted.From == p.To && quoted.To == p.From
	default:
		return false
	}
}
