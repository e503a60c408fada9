package tunnel

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
	"github.com/ghostlan/ghostlan/tunnel/internal/secure"
)

var throughRelay = []Endpoint{link.Through(0)}

// end is one member of a private room of two. What it sends waits in outbox.
type end struct {
	*Private
	rig
	other *end

	mu      sync.Mutex // held packets are sent by another goroutine
	outbox  [8][ghost.MaxDatagram]byte
	pending [][]byte
	batch   [1][]byte
	scratch [Headroom + ghost.MaxDatagram]byte
}

func (*end) TakesTrimmed() bool { return true }

func (e *end) Send(datagrams [][]byte, _ []Endpoint) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, datagram := range datagrams {
		if len(e.pending) < len(e.outbox) {
			e.pending = append(e.pending, append(e.outbox[len(e.pending)][:0], datagram...))
		}
	}
	return len(datagrams)
}

// flush delivers the outbox, and reports whether it held anything.
func (e *end) flush() bool {
	e.Poll()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, datagram := range e.pending {
		e.batch[0] = append(e.scratch[:Headroom], datagram...)
		e.other.Deliver(e.batch[:], throughRelay, Headroom)
	}
	held := len(e.pending) > 0
	e.pending = e.pending[:0]
	return held
}

func identity(address netip.Addr) roomkey.Identity {
	return roomkey.IdentityOf([32]byte{1: subnet.Number(address)})
}

func privatePair(t testing.TB) (a, b *end) {
	a, b = &end{rig: rig{t: t}}, &end{rig: rig{t: t}}
	a.other, b.other = b, a
	for address, e := range map[netip.Addr]*end{self: a, bob: b} {
		var err error
		e.Private, err = NewPrivate(Config{Device: &e.rig, Transport: e}, PrivateConfig{
			Room: "SK8", Secret: make([]byte, 16), Self: identity(address),
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Close)
		e.SetRoster(Roster{Self: address, Marked: []netip.Addr{self, bob}, Online: true})
		e.SetMembers(address, map[roomkey.ID]netip.Addr{identity(self).ID(): self, identity(bob).ID(): bob})
	}
	for more := true; more; {
		more = a.flush()
		more = b.flush() || more
	}
	if len(a.Presence().Peers) != 1 || len(b.Presence().Peers) != 1 {
		t.Fatal("they did not meet")
	}
	return a, b
}

func (e *end) fromGame(packet []byte) {
	e.send(e.Private.now(), [][]byte{slices.Clone(packet)}, false)
	e.flush()
}

// asInsider sends what an altered Ghostlan could.
func (e *end) asInsider(packet []byte) {
	e.sender.Queue(e.Private.now(), bob, secure.KindPacket, paths.Game, packet)
	e.sender.Flush()
	e.flush()
}

func TestAPrivateRoomCarriesWholePackets(t *testing.T) {
	a, b := privatePair(t)
	for i, size := range []int{0, 1, 1160, 1161, 1400, 1472} {
		packet := udpPacket(self, 5000, bob, 27015, bytes.Repeat([]byte{byte(size)}, size))
		if a.fromGame(packet); len(b.written) != i+1 || !bytes.Equal(b.written[i], packet) {
			t.Fatalf("size %d did not arrive intact; drops %v and %v", size, a.Drops(), b.Drops())
		}
	}
	a.fromGame(udpPacket(self, 5000, bob, 27015, make([]byte, 1473)))
	if len(a.written) != 1 || binary.BigEndian.Uint16(a.written[0][26:]) != PrivateMTU {
		t.Errorf("an oversized packet was answered with %x", a.written)
	}
}

func TestAMemberReachesNothingButThisPCFromItsOwnAddress(t *testing.T) {
	home := netip.MustParseAddr("192.168.1.1")
	sourceRouted := with(slices.Insert(udpPacket(self, 1, bob, 27015, nil), 20, 131, 7, 4, 192, 168, 1, 1, 0), 0, 0x47, 0, 0, 36)
	for want, packets := range map[Drop][][]byte{
		{"forged_source", 0, 3}: {udpPacket(carol, 1, bob, 27015, nil), udpPacket(home, 1, bob, 27015, nil), udpPacket(bob, 1, subnet.Broadcast, 27015, nil)},
		{"not_for_us", 0, 4}: {
			udpPacket(self, 1, home, 27015, nil), udpPacket(self, 1, carol, 27015, nil),
			udpPacket(self, 1, netip.MustParseAddr("192.168.1.255"), 27015, nil), udpPacket(self, 1, netip.MustParseAddr("127.0.0.1"), 27015, nil),
		},
		{"ip_options", 0, 1}:    {sourceRouted},
		{"malformed", 0, 3}:     {with(make([]byte, 48), 0, 0x60), udpPacket(self, 1, bob, 27015, []byte{1})[:28], append(udpPacket(self, 1, bob, 27015, nil), 0)},
		{"blocked_tcp", 445, 1}: {tcpSYN(445, nil)},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := privatePair(t)
			for _, packet := range packets {
				a.asInsider(packet)
			}
			if synctest.Wait(); len(b.written) > 0 || !slices.Equal(b.Drops(), []Drop{want}) {
				t.Errorf("want %v; got %v, and %d delivered", want, b.Drops(), len(b.written))
			}
		})
	}
}

func TestOnlyThisPCsRoomAddressSendsAndOnlyToMembers(t *testing.T) {
	a, b := privatePair(t)
	a.fromGame(udpPacket(netip.MustParseAddr("192.168.1.20"), 5000, bob, 27015, nil))
	a.fromGame(udpPacket(self, 5000, carol, 27015, nil))
	if want := []Drop{{"foreign_source", 27015, 1}, {"no_such_member", 27015, 1}}; !slices.Equal(a.Drops(), want) || len(b.Drops()) > 0 {
		t.Errorf("the drops are %v and %v", a.Drops(), b.Drops())
	}
}

func tcpSYN(port uint16, options []byte) []byte {
	packet := with(udpPacket(self, 50000, bob, port, append(make([]byte, 12), options...)), 9, ipv4.TCP)
	with(packet, 24, 0, 0, 0, 0)
	with(packet, 32, byte(5+len(options)/4)<<4, 2)
	var sum uint32
	for i, b := range slices.Concat([]byte{0, ipv4.TCP, 0, byte(len(packet) - 20)}, packet[12:]) {
		sum += uint32(b) << (8 * (1 - i%2))
	}
	binary.BigEndian.PutUint16(packet[36:], ^uint16(sum%0xffff))
	return packet
}

func TestMSSIsClampedSoThatSegmentsGoWhole(t *testing.T) {
	for _, c := range []struct{ options, want []byte }{
		{[]byte{2, 4, 5, 180}, []byte{2, 4, 4, 124}},
		{[]byte{3, 3, 7, 2, 4, 5, 180, 0}, []byte{3, 3, 7, 2, 4, 4, 124, 0}},
		{[]byte{1, 1, 2, 4, 2, 0, 0, 0}, []byte{1, 1, 2, 4, 2, 0, 0, 0}},
		{[]byte{9, 0, 9, 200}, []byte{9, 0, 9, 200}},
	} {
		a, b := privatePair(t)
		a.fromGame(tcpSYN(25565, c.options))
		if p := b.written[0]; !bytes.Equal(p[40:], c.want) || !sumsRight([]byte{0, ipv4.TCP, 0, byte(len(p) - 20)}, p[12:]) {
			t.Errorf("%v became %x", c.options, p[20:])
		}
	}
}

func TestAForwardedBroadcastComesFromTheRoomAddress(t *testing.T) {
	a, b := privatePair(t)
	packet := udpPacket(netip.MustParseAddr("192.168.1.20"), 5000, netip.MustParseAddr("192.168.1.255"), 27015, []byte("anyone?"))
	original := slices.Clone(packet)
	a.Forward(packet)
	if a.flush(); !bytes.Equal(packet, original) || !bytes.Equal(b.written[0], udpPacket(self, 5000, subnet.Broadcast, 27015, []byte("anyone?"))) {
		t.Errorf("got %x", b.written)
	}
	if got := a.Shared(); !slices.Equal(got, []SharedPort{{Port: 27015, Count: 1}}) {
		t.Errorf("shared %v", got)
	}
}

func TestTheTimerRekeysAndStopsWithTheLastPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := privatePair(t)
		run := func(d time.Duration) {
			for range d / paths.BusyTick {
				time.Sleep(paths.BusyTick)
				synctest.Wait()
				a.flush()
				b.flush()
			}
		}
		run(10 * time.Minute) // long after the first keys have expired
		if a.fromGame(udpPacket(self, 5000, bob, 27015, nil)); len(b.written) != 1 {
			t.Errorf("nothing arrived; drops %v and %v", a.Drops(), b.Drops())
		}
		b.Close()
		a.SetRoster(Roster{Self: self, Online: true})
		run(2 * time.Second)
		if _, within := a.Poll(); within != 0 {
			t.Error("the timer still runs")
		}
	})
}

func TestAProbeNeedsNoReceiver(t *testing.T) {
	a, b := privatePair(t)
	a.SendProbe(bob, []byte("probe"))
	if a.flush(); len(b.written) > 0 || len(b.Drops()) > 0 {
		t.Errorf("wrote %x, and dropped %v", b.written, b.Drops())
	}
}

func TestTrafficPassesWhileTheControlSideIsBehind(t *testing.T) {
	a, b := privatePair(t)
	junk := ghost.Game{From: self, To: bob, Data: append([]byte{1, 1}, make([]byte, 80)...)}.Encode(ghost.Trimmed)
	for range 1030 {
		b.Deliver([][]byte{append(make([]byte, Headroom), junk...)}, throughRelay, Headroom)
	}
	a.fromGame(udpPacket(self, 5000, bob, 27015, nil))
	if len(b.written) != 1 || !slices.Contains(b.Drops(), Drop{"other_version", 0, 1030}) {
		t.Errorf("%d delivered; the drops are %v", len(b.written), b.Drops())
	}
}

func privateCrossing(t testing.TB, size int) func() {
	a, b := privatePair(t)
	b.discard = true
	packets := [][]byte{udpPacket(self, 5000, bob, 27015, make([]byte, size))}
	return func() {
		a.send(a.Private.now(), packets, false)
		a.flush()
	}
}

func TestNoAllocationPerPrivatePacket(t *testing.T) {
	for _, size := range []int{200, 1472} {
		if allocs := testing.AllocsPerRun(200, privateCrossing(t, size)); allocs != 0 {
			t.Errorf("%v allocations at size %d", allocs, size)
		}
	}
}

func BenchmarkPrivateCrossing(b *testing.B) {
	for cross := privateCrossing(b, 200); b.Loop(); {
		cross()
	}
}
