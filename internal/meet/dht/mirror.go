package dht

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

const (
	maxWitnesses = 8
	// mappingLife is how long any NAT keeps an idle port. A new port after longer is no news.
	mappingLife = 30 * time.Second
	maxFormer   = 4
)

// mirror is our address as nodes see it (BEP 42).
type mirror struct {
	witnesses []witness
	// own holds the latest addresses that two nodes have agreed on. They linger in the DHT.
	own []netip.AddrPort
}

type witness struct {
	node        netip.Addr
	saw         netip.AddrPort
	at, movedAt time.Duration
}

func (m *machine) observe(node netip.Addr, saw netip.AddrPort) {
	r := &m.mirror
	before := r.ip()
	i := slices.IndexFunc(r.witnesses, func(w witness) bool { return w.node == node })
	if i < 0 {
		if len(r.witnesses) == maxWitnesses {
			oldest := slices.MinFunc(r.witnesses, func(a, b witness) int { return cmp.Compare(a.at, b.at) })
			r.witnesses = slices.DeleteFunc(r.witnesses, func(w witness) bool { return w == oldest })
		}
		i, r.witnesses = len(r.witnesses), append(r.witnesses, witness{node: node, saw: saw, movedAt: never})
	}
	w := &r.witnesses[i]
	moved := w.saw.Addr() != saw.Addr() || (w.saw != saw && m.now-w.at < mappingLife)
	w.saw, w.at = saw, m.now
	if moved {
		w.movedAt = m.now
		m.confirmMove(saw.Addr())
	}
	if count(r.witnesses, func(w witness) bool { return w.saw == saw }) >= quorum {
		r.own = pushed(r.own, saw)
	}
	m.stale = m.stale || r.ip() != before
}

// confirmMove believes in a new address once a second node has seen it change.
func (m *machine) confirmMove(to netip.Addr) {
	agreeing := slices.DeleteFunc(slices.Clone(m.mirror.witnesses), func(w witness) bool {
		return w.saw.Addr() != to || m.now-w.movedAt > mappingLife
	})
	if len(agreeing) < quorum {
		m.hurry()
		return
	}
	for i := range agreeing {
		agreeing[i].movedAt = never
	}
	m.mirror.witnesses, m.renewWanted = agreeing, true
}

// ip is what most witnesses say, or zero without a quorum.
func (r *mirror) ip() (ip netip.Addr) {
	most := quorum - 1
	for _, w := range r.witnesses {
		if votes := count(r.witnesses, func(other witness) bool { return other.saw.Addr() == w.saw.Addr() }); votes > most {
			ip, most = w.saw.Addr(), votes
		}
	}
	return ip
}

func (r *mirror) seen() (addrs []netip.AddrPort) {
	ip := r.ip()
	for _, w := range r.witnesses {
		if w.saw.Addr() == ip {
			addrs = append(addrs, w.saw)
		}
	}
	return addrs
}

// pushed adds to a short list of recent addresses.
func pushed(recent []netip.AddrPort, addr netip.AddrPort) []netip.AddrPort {
	if slices.Contains(recent, addr) {
		return recent
	}
	return slices.Insert(recent[:min(len(recent), maxFormer-1)], 0, addr)
}

// ips is every IP that a stored mark for us may have been made for.
func (r *mirror) ips() (ips []netip.Addr) {
	for _, addr := range slices.Concat(r.seen(), r.own) {
		if !slices.Contains(ips, addr.Addr()) {
			ips = append(ips, addr.Addr())
		}
	}
	return ips
}
