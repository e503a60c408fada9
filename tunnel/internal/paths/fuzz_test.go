package paths

import (
	"bytes"
	"net/netip"
	"testing"
)

// A member sends any three messages, by the relay or from an address.
func FuzzMessages(f *testing.F) {
	endpoints := []netip.AddrPort{netip.MustParseAddrPort("10.80.0.9:5000"), netip.MustParseAddrPort("[2001:db8::1]:5000")}
	f.Add(message{kind: kindAsk, round: 1, offer: offer{direct: true, endpoints: endpoints}}.appendTo(nil),
		message{kind: kindPing, token: 1}.appendTo(nil), message{kind: kindPong, token: 1, frames: 9}.appendTo(nil), []byte{192, 168, 1, 2}, uint16(5000))
	f.Fuzz(func(t *testing.T, first, second, third, ip []byte, port uint16) {
		s := newSim(t, 1, Auto)
		var from netip.AddrPort
		if addr, ok := netip.AddrFromSlice(ip); ok {
			from = netip.AddrPortFrom(addr.Unmap(), port)
		}
		for _, raw := range [][]byte{first, second, third} {
			if m, _ := decode(raw); m.kind != 0 {
				encoded := m.appendTo(nil)
				if again, ok := decode(encoded); !ok || !bytes.Equal(again.appendTo(nil), encoded) || len(m.offer.endpoints) > MaxEndpoints {
					t.Fatalf("%x decoded as %+v, and then as %+v", raw, m, again)
				}
			}
			s.alice.Handle(s.now, Arrival{From: frame{from: from}.source(), At: s.now}, raw) // the network fails the test if an unusable address is sent to
			s.run(BusyTick)
		}
		if len(s.alice.direct) > maxDirectPaths || s.alice.IsDirect() && s.alice.Primary().Addr != s.bob.public {
			t.Errorf("Alice has %d paths, and %+v", len(s.alice.direct), s.alice.Report(s.now))
		}
	})
}
