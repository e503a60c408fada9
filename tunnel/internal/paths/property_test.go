package paths

import (
	"net/netip"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/ghostlan/ghostlan/test/seeded"
)

func TestMessagesRoundTripWithABoundedOffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := message{kind: rapid.ByteRange(kindPing, kindAnswer).Draw(t, "kind")}
		switch m.kind {
		case kindPong:
			m.arrived = rapid.Uint32().Draw(t, "arrived")
			fallthrough
		case kindPing:
			m.token, m.flags = rapid.Uint64().Draw(t, "token"), rapid.Byte().Draw(t, "flags")
			m.frames, m.packets = rapid.Uint32().Draw(t, "frames"), rapid.Uint32().Draw(t, "packets")
		default:
			flags := rapid.Make[[3]bool]().Draw(t, "flags")
			m.round, m.offer = rapid.Uint32().Draw(t, "round"), offer{direct: flags[0], symmetric: flags[1], hostsRelay: flags[2]}
			for range rapid.IntRange(0, 3*MaxEndpoints).Draw(t, "endpoints") {
				addr := netip.AddrFrom16(rapid.Make[[16]byte]().Draw(t, "address")).Unmap()
				m.offer.endpoints = append(m.offer.endpoints, netip.AddrPortFrom(addr, rapid.Uint16().Draw(t, "port")))
			}
		}
		wire := m.appendTo(nil)
		m.offer.endpoints = m.offer.endpoints[:min(len(m.offer.endpoints), MaxEndpoints)]
		if got, ok := decode(wire); !ok || !reflect.DeepEqual(got, m) {
			t.Fatalf("%+v came back as %+v", m, got)
		}
		if _, ok := decode(wire[:len(wire)-1]); ok {
			t.Fatalf("%x was taken without its last byte", wire)
		}
	})
}
