package observe

import (
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Both ends have the same port, so only the order tells them apart.
func TestWhoSpeaksFirstIsTheGuest(t *testing.T) {
	const port = 27960
	for script, serves := range map[string]bool{
		"hear say hear say":              true,
		"sought say":                     true,
		"search sought say":              true,
		"search pause hear say":          true,
		"say hear pause hear say":        true,
		"say hear say":                   false,
		"search hear say":                false,
		"search hear pause say hear say": false,
		"hear say pause say hear":        false,
	} {
		o, now := new(Observer), time.Second
		for step := range strings.FieldsSeq(script) {
			switch now += time.Microsecond; step {
			case "say":
				o.Outbound(now, parsed(udpPacket(self, port, bob, port)), false, Carried)
			case "search":
				o.Outbound(now, parsed(udpPacket(self, port, subnet.Broadcast, port)), true, Carried)
			case "hear", "sought":
				o.Inbound(now, parsed(udpPacket(bob, port, self, port)), step == "sought", Carried)
			default:
				now += pause
			}
		}
		if role := o.Roles(now)[ports.UDP(port)]; role.Served > 0 != serves || role.Asked > 0 == serves {
			t.Errorf("%s: got %+v", script, role)
		}
		if roles := o.Roles(now + Memory); len(roles) > 0 {
			t.Errorf("%s: still %+v", script, roles)
		}
	}
}
