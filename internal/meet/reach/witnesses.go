package reach

import (
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

// SetWitnesses takes the address that each of some DHT nodes or members sees. Any
// of them may lie, so the majority counts. A relay's word goes before theirs.
func (g *Gatherer) SetWitnesses(seen []netip.AddrPort) {
	g.update(func() {
		// Those who came by the forwarded port say nothing of the NAT's own mapping.
		forwarded := g.snapshot.Mapping.Outside
		g.witnessed = weigh(g.witnessed, slices.DeleteFunc(slices.Clone(seen), func(addr netip.AddrPort) bool {
			return !addr.Addr().Is4() || !localnet.IsPublic(addr.Addr()) || addr == forwarded && addr.Port() != g.config.Port
		}))
	})
}

// weigh returns one address if one witness has spoken, the same twice for a stable NAT,
// and two ports for a symmetric one. What many have shown stands when few are left.
func weigh(before, seen []netip.AddrPort) []netip.AddrPort {
	if len(seen) == 0 {
		return before
	}
	ip, _ := commonest(seen, netip.AddrPort.Addr)
	seen = slices.DeleteFunc(seen, func(addr netip.AddrPort) bool { return addr.Addr() != ip })
	top, count := commonest(seen, func(addr netip.AddrPort) netip.AddrPort { return addr })
	settled := len(before) == 2 && before[0].Addr() == ip
	switch wasSymmetric := settled && before[0] != before[1]; {
	case count > 1 && 2*count > len(seen), len(seen) == 1 && settled && !wasSymmetric:
		return []netip.AddrPort{top, top}
	case wasSymmetric:
		return before // its ports mean nothing, and members need not hear of each new one
	case len(seen) == 1:
		return seen
	default:
		return []netip.AddrPort{top, seen[slices.IndexFunc(seen, func(addr netip.AddrPort) bool { return addr != top })]}
	}
}

func commonest[Key comparable](seen []netip.AddrPort, key func(netip.AddrPort) Key) (best Key, most int) {
	counts := map[Key]int{}
	for _, addr := range seen {
		if counts[key(addr)]++; counts[key(addr)] > most {
			best, most = key(addr), counts[key(addr)]
		}
	}
	return best, most
}
