package vnet

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

func TestOwnPacketsAreGroupPacketsFromThisAddressOnce(t *testing.T) {
	own := ownPackets{home: homeAddress{addr: netip.MustParseAddr("192.168.1.5"), broadcast: netip.MustParseAddr("192.168.1.255")}}
	for _, c := range []struct {
		from, to   string
		id, offset byte
		taken      bool
	}{
		{"192.168.1.5", "255.255.255.255", 1, 0, true},
		{"192.168.1.5", "255.255.255.255", 1, 0, false},
		{"192.168.1.5", "255.255.255.255", 1, 185, true},
		{"192.168.1.5", "255.255.255.255", 2, 0, true},
		{"192.168.1.5", "192.168.1.255", 3, 0, true},
		{"192.168.1.5", "224.0.2.60", 4, 0, true},
		{"192.168.1.5", "192.168.2.255", 5, 0, false},
		{"192.168.1.6", "255.255.255.255", 6, 0, false},
	} {
		packet := slices.Concat([]byte{0x45, 0, 0, 20, 0, c.id, 0, c.offset, 1, 17, 0, 0},
			netip.MustParseAddr(c.from).AsSlice(), netip.MustParseAddr(c.to).AsSlice())
		if own.takes(packet[:19]) || own.takes(packet) != c.taken {
			t.Errorf("%+v", c)
		}
	}
}

func TestAHomeAddressThatSendsToAMemberIsIncludedOnce(t *testing.T) {
	included := 0
	own := ownPackets{home: homeAddress{addr: netip.MustParseAddr("192.168.1.5")}, include: func(netip.Addr) func() { included++; return nil }}
	for _, c := range []struct {
		from, to string
		want     int
	}{{"192.168.1.5", "192.168.1.1", 0}, {"192.168.1.6", "10.80.0.2", 0}, {"192.168.1.5", "10.80.0.2", 1}, {"192.168.1.5", "10.80.0.3", 1}} {
		packet := slices.Concat([]byte{0x45, 0, 0, 20, 0, 0, 0, 0, 1, 17, 0, 0}, netip.MustParseAddr(c.from).AsSlice(), netip.MustParseAddr(c.to).AsSlice())
		if own.takes(packet) || included != c.want {
			t.Errorf("%+v: included %d times", c, included)
		}
	}
}

func TestAnIPv6MulticastGetsItsHeaderBackOnce(t *testing.T) {
	source, group, now := netip.MustParseAddr("fe80::5"), netip.MustParseAddr("ff02::1234"), time.Now()
	control := func(to netip.Addr) []byte {
		return slices.Concat([]byte{20, 0, 0, 0, 0, 0, 0, 0, 41, 0, 0, 0, 21, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0},
			[]byte{36, 0, 0, 0, 0, 0, 0, 0, 41, 0, 0, 0, 19, 0, 0, 0}, to.AsSlice(), make([]byte, 8))
	}
	var own ownSix
	packet := append(make([]byte, ipv4.Header6Size), 0, 1, 0, 2, 0, 10, 0, 0, 'h', 'i')
	if own.takes(now, packet, source, control(source)) || own.takes(now, packet[:49], source, control(group)) || own.takes(now, packet, source, control(group)[:50]) {
		t.Error("took a unicast, what is not UDP, or what has no destination")
	}
	if !own.takes(now, packet, source, control(group)) || own.takes(now, packet, source, control(group)) || !own.takes(now.Add(time.Second), packet, source, control(group)) {
		t.Error("each announcement is to be taken once")
	}
	if p, ok := ipv4.View(packet); !ok || p.From != source || p.To != group || p.TTL != 7 || p.Partial || p.UDPPayloadSize() != 2 {
		t.Errorf("it reads as %+v", p)
	}
}
