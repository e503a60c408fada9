package tunnel

import (
	"net/netip"
	"testing"
)

func TestAKnockStaysInTheRoom(t *testing.T) {
	r := newRig(t)
	from, to := netip.AddrPortFrom(bob, 9), netip.AddrPortFrom(self, 5000)
	for _, outside := range []netip.AddrPort{{}, netip.MustParseAddrPort("192.168.1.1:53"), netip.MustParseAddrPort("[::1]:53")} {
		r.Knock(outside, to)
		r.Knock(from, outside)
	}
	r.Knock(from, to)
	if len(r.written) != 1 || portOf(r.written[0]) != to.Port() || len(r.Flows()) > 0 {
		t.Errorf("wrote %x, and saw %v", r.written, r.Flows())
	}
}
