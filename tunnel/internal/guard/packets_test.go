package guard

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

var self, bob, carol = subnet.Host(1), subnet.Host(2), subnet.Host(3)

func packet(protocol uint8, from, to netip.Addr, body []byte) []byte {
	b := slices.Concat([]byte{0x45, 0, 0, 0, 0, 7, 0, 0, 64, protocol, 0, 0}, from.AsSlice(), to.AsSlice(), body)
	be.PutUint16(b[2:], uint16(len(b)))
	return b
}

func portsBody(from, to uint16) []byte {
	body := make([]byte, 64)
	be.PutUint16(body, from)
	be.PutUint16(body[2:], to)
	return body
}

func udp(from netip.Addr, fromPort uint16, to netip.Addr, toPort uint16) []byte {
	return packet(ipv4.UDP, from, to, portsBody(fromPort, toPort))
}

func tcp(from netip.Addr, fromPort uint16, to netip.Addr, toPort uint16, flags uint8) []byte {
	body := portsBody(fromPort, toPort)
	body[tcpFlagsOffset] = flags
	return packet(ipv4.TCP, from, to, body)
}

func icmp(from netip.Addr, kind uint8, quoted []byte) []byte {
	return packet(ipv4.ICMP, from, self, slices.Concat([]byte{kind, 0, 0, 0, 0, 0, 0, 0}, quoted))
}

// fragment cuts bytes start to end out of a packet's body.
func fragment(whole []byte, start, end int) []byte {
	b := slices.Concat(whole[:ipv4.HeaderSize], whole[ipv4.HeaderSize+start:ipv4.HeaderSize+end])
	be.PutUint16(b[2:], uint16(len(b)))
	field := uint16(start / fragmentUnit)
	if ipv4.HeaderSize+end < len(whole) {
		field |= flagMoreFragments
	}
	be.PutUint16(b[6:], field)
	return b
}

// scene is a Guard and its clock.
type scene struct {
	*Guard
	t       testing.TB
	now     time.Duration
	sockets []Socket
	asked   []ports.Port
}

func newScene(t testing.TB, allow, only []string) *scene {
	t.Helper()
	g, err := New(allow, only)
	if err != nil {
		t.Fatal(err)
	}
	return &scene{Guard: g, t: t}
}

func closedScene(t testing.TB) *scene { return newScene(t, nil, []string{"27015"}) }

func (s *scene) send(packet []byte) { s.Outbound(s.now, packet) }

// round answers from the sockets that it asks for, and no others.
func (s *scene) round() {
	r := s.TakeInbound(s.now)
	s.TakeOutbound(r)
	r.Judge(self, func(wanted []ports.Port) []Socket {
		s.asked = append(s.asked, wanted...)
		return slices.DeleteFunc(slices.Clone(s.sockets), func(socket Socket) bool {
			return !slices.Contains(wanted, ports.Port{TCP: socket.TCP, Number: socket.Local.Port()})
		})
	})
	s.SettleOutbound(s.now, r)
	s.SettleInbound(s.now, r)
}

func (s *scene) judge(packet []byte) (drop string, port uint16) {
	if drop, port = s.Inbound(s.now, packet); drop == Undecided {
		s.round()
		drop, port = s.Inbound(s.now, packet)
	}
	return drop, port
}

func (s *scene) passes(packet []byte) bool {
	drop, _ := s.judge(packet)
	return drop == pass
}

func (s *scene) expect(want string, packet []byte) {
	s.t.Helper()
	if got, _ := s.judge(packet); got != want {
		s.t.Errorf("got %q, want %q for %.40x", got, want, packet)
	}
}

func (s *scene) connect(local uint16) {
	s.t.Helper()
	s.send(tcp(self, local, bob, 25565, flagSYN))
	s.expect(pass, tcp(bob, 25565, self, local, flagSYN|flagACK))
}

const flagMoreFragments, fragmentOffset = 0x2000, 0x1fff
