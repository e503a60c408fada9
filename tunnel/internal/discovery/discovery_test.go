package discovery

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/checksum"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

var hello = []byte("hello")

func TestOutboundReaddressesWholeAndInFragments(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for _, c := range []struct{ from, to, want string }{
		{wired, toAll, toAll}, {wired, toWired, toRoom}, {wireless, toWireless, toRoom}, {wired, toGroup, toGroup},
		{inRoom, toRoom, toRoom}, {inRoom, toAll, toAll}, {inRoom, toGroup, toGroup},
	} {
		for size := 0; size < 4200; size += 1 + size/16 {
			payload := make([]byte, size)
			_, _ = random.Read(payload)
			packet, want := udp(c.from, c.to, payload), udp(inRoom, c.want, payload)
			f, wantParts := newFilter(), split(want, 1480)
			for i, part := range split(packet, 1480) {
				expectDrop(t, c.to, send(f, 0, part), carry)
				expectPacket(t, part, wantParts[i])
			}
			if c.from != inRoom { // left to the adapter
				_, _ = random.Read(packet[checksumAt:][:2])
				_, _ = random.Read(packet[ipv4.HeaderSize+udpChecksumAt:][:2])
			}
			expectDrop(t, c.to, send(f, 0, packet), carry)
			expectPacket(t, packet, want)
		}
	}
}

// Two bytes of payload give every checksum, the one that is sent as 0xffff included.
func TestEveryChecksumSurvives(t *testing.T) {
	f := newFilter()
	for word := range 1 << 16 {
		now, payload := time.Duration(word)*time.Second, be.AppendUint16(nil, uint16(word))
		out, in := udp(wired, toWired, payload), udp(friend, toGroup, payload)
		send(f, now, out)
		f.Inbound(now, in, friendAddr, netip.Addr{})
		expectPacket(t, out, udp(inRoom, toRoom, payload))
		expectPacket(t, in, udp(friend, toRoom, payload))
	}
	unsummed := udp(friend, toGroup, hello)
	clear(unsummed[ipv4.HeaderSize+udpChecksumAt:][:2])
	if f.Inbound(1<<16*time.Second, unsummed, friendAddr, netip.Addr{}) != carry || be.Uint16(unsummed[ipv4.HeaderSize+udpChecksumAt:]) != 0 {
		t.Error("a datagram without a checksum must pass as it is")
	}
}

func TestHomePortsStayUnlessAllowed(t *testing.T) {
	for _, port := range []uint16{67, 68, 137, 138, 1900, 3702, 5353, 5355, 17500, 21027, 27036, 57621} {
		for f, want := range map[*Filter]string{newFilter(4445): dropStaysHome, newFilter(port): carry} {
			for _, part := range split(udp(wired, toPort(port), make([]byte, 3000)), 1480) {
				expectDrop(t, "out to "+toPort(port), send(f, 0, part), want)
			}
			for _, part := range split(udp(friend, toPort(port), make([]byte, 3000)), 1480) {
				expectDrop(t, "in to "+toPort(port), f.Inbound(0, part, friendAddr, netip.Addr{}), want)
			}
		}
	}
	expectDrop(t, "a game that drew Spotify's port", send(newFilter(), 0, udp("192.168.1.5:57621", toAll, hello)), carry)
}

func TestRefusals(t *testing.T) {
	with := func(at int, value byte) []byte {
		packet := udp(friend, toAll, hello)
		packet[at] = value
		return packet
	}
	for name, c := range map[string]struct {
		packet []byte
		want   string
	}{
		"ping":              {with(9, ipv4.ICMP), dropStaysHome},
		"IGMP":              {with(9, protocolIGMP), dropStaysHome},
		"TTL 0":             {with(ttlAt, 0), dropStaysHome},
		"IPv6":              {with(0, 0x60), dropMalformed},
		"cut short":         {with(lengthAt, 1), dropMalformed},
		"UDP size too big":  {with(ipv4.HeaderSize+4, 1), dropMalformed},
		"ports not in head": {with(lengthAt+1, ipv4.HeaderSize+2), dropMalformed},
		"another's source":  {with(addressesAt+3, 9), dropForeignSource},
	} {
		expectDrop(t, name+" in", newFilter().Inbound(0, c.packet, friendAddr, netip.Addr{}), c.want)
		expectDrop(t, name+" out", newFilter().Outbound(0, c.packet, friendAddr, false), c.want)
	}
	expectDrop(t, "into the home", newFilter().Inbound(0, udp(friend, toWired, hello), friendAddr, netip.Addr{}), dropMalformed)
	expectDrop(t, "a tail alone", send(newFilter(), 0, split(udp(wired, toAll, make([]byte, 3000)), 1480)[1]), dropMalformed)
}

func TestMulticastArrivesAsBroadcastUnlessJoinedHere(t *testing.T) {
	f, now := newFilter(1900), time.Duration(0)
	arrives := func(to, want string) {
		t.Helper()
		payload := bytes.Repeat(hello, 700)
		parts, wantParts := split(udp(friend, to, payload), 1480), split(udp(friend, want, payload), 1480)
		for _, order := range [][]int{{0, 1, 2}, {2, 0, 1}} {
			if now += time.Minute; order[0] != 0 && to == "239.255.255.250:1900" {
				continue // only its port tells it from a game's
			}
			for _, i := range order {
				part := slices.Clone(parts[i])
				expectDrop(t, to, f.Inbound(now, part, friendAddr, netip.Addr{}), carry)
				expectPacket(t, part, wantParts[i])
			}
		}
	}
	report := func(message ...byte) { expectDrop(t, "IGMP", send(f, now, igmp(message...)), dropStaysHome) }

	arrives(toAll, toAll)
	arrives(toGroup, toRoom)
	f.Outbound(now, igmp(igmpV2Report, 0, 0, 0, 224, 0, 2, 60), self, true) // at home
	arrives(toGroup, toRoom)
	report(igmpV2Report, 0, 0, 0, 224, 0, 2, 60)
	report(igmpV2Report, 0, 0, 0, 224, 0, 2, 60)
	arrives(toGroup, toGroup)
	report(igmpV2Leave, 0, 0, 0, 224, 0, 2, 60)
	arrives(toGroup, toRoom)

	report(igmpV3Report, 0, 0, 0, 0, 0, 0, 2,
		changeToExclude, 0, 0, 1, 239, 255, 255, 250, 1, 2, 3, 4,
		changeToExclude, 0, 0, 0, 224, 0, 2, 60)
	arrives(toGroup, toGroup)
	arrives("239.255.255.250:1900", "239.255.255.250:1900")
	arrives("239.255.255.250:4445", toRoom)
	report(igmpV3Report, 0, 0, 0, 0, 0, 0, 1, changeToInclude, 0, 0, 0, 224, 0, 2, 60)
	arrives(toGroup, toRoom)
}

func TestSharedCountsCopiesAndKeepsTheLatestPorts(t *testing.T) {
	f := newFilter()
	for _, packet := range slices.Concat(split(udp(wired, toAll, make([]byte, 3000)), 1480), [][]byte{
		udp(wired, toAll, hello), udp(wireless, toAll, hello), udp(wired, toPort(2342), hello),
		udp(wired, toPort(5353), hello), udp(inRoom, toPort(9000), hello),
	}) {
		send(f, 0, packet)
	}
	if got, want := f.Shared(), []SharedPort{{2342, 1}, {4445, 2}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for i := range uint16(100) {
		send(f, time.Duration(1+i)*time.Second, udp(wired, toPort(10000+i), hello))
	}
	if got := f.Shared(); len(got) != maxSharedPorts || got[0].Port != 10100-maxSharedPorts {
		t.Errorf("got %v", got)
	}
}

func TestNoAllocation(t *testing.T) {
	f, now, packet := newFilter(), time.Duration(0), make([]byte, 1500)
	out, in := split(udp(wired, toWired, make([]byte, 3000)), 1480), split(udp(friend, toGroup, make([]byte, 3000)), 1480)
	if count := testing.AllocsPerRun(200, func() {
		now += time.Second
		for i := range out {
			expectDrop(t, "out", send(f, now, packet[:copy(packet, out[i])]), carry)
			expectDrop(t, "in", f.Inbound(now, packet[:copy(packet, in[i])], friendAddr, netip.Addr{}), carry)
		}
	}); count != 0 {
		t.Errorf("%v allocations", count)
	}
}

func BenchmarkOutbound(b *testing.B) {
	f, now, original := newFilter(), time.Duration(0), udp(wired, toWired, make([]byte, 200))
	packet := slices.Clone(original)
	for b.Loop() {
		now += outboundUnit
		copy(packet, original)
		be.PutUint64(packet[ipv4.UDPOverhead:], uint64(now))
		if drop := send(f, now, packet); drop != carry {
			b.Fatal(drop)
		}
	}
}

// Whatever passes must be sound UDP from the right member to a group, on no home
// port, with its payload untouched. The first packet sets the scene for the second.
func FuzzFilter(f *testing.F) {
	parts := split(udp(inRoom, toGroup, make([]byte, 40)), 24)
	f.Add(parts[0], parts[1], false)
	f.Add(udp(wired, toWired, hello), udp(wireless, toPort(5353), hello), true)
	f.Add(igmp(igmpV3Report, 0, 0, 0, 0, 0, 0, 1, changeToExclude, 0, 0, 0, 224, 0, 2, 60), udp(inRoom, toGroup, hello), false)
	f.Fuzz(func(t *testing.T, first, second []byte, captured bool) {
		filter := newFilter()
		for _, original := range [][]byte{first, second} {
			out, in := slices.Clone(original), slices.Clone(original)
			checkFate(t, original, out, filter.Outbound(0, out, self, captured))
			checkFate(t, original, in, filter.Inbound(0, in, self, netip.Addr{}))
		}
	})
}

func checkFate(t *testing.T, original, packet []byte, drop string) {
	t.Helper()
	if drop != carry {
		expectPacket(t, packet, original)
		return
	}
	p, ok := ipv4.Parse(packet)
	_, port := p.Ports()
	if !ok || p.Protocol != ipv4.UDP || p.From != self || IsHomePort(port) || checksum.Sum(0, packet[:p.BodyOffset]) != 0xffff ||
		(!p.To.IsMulticast() && p.To != subnet.LimitedBroadcast && p.To != subnet.Broadcast) {
		t.Fatalf("carried %x", packet)
	}
	payloadAt := p.BodyOffset
	if !p.Tail {
		payloadAt += ipv4.UDPHeaderSize
	}
	expectPacket(t, packet[payloadAt:], original[payloadAt:])
}
