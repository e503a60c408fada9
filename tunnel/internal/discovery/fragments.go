package discovery

import (
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

const (
	// A datagram's fragments leave together, so few are ever under way.
	maxFragmented   = 16
	fragmentTimeout = 2 * time.Second
)

// verdict is the fate of a datagram: a reason to drop it, or its new destination.
type verdict struct {
	drop string
	to   netip.Addr
}

// fragments gives the tails of a datagram, which have no ports, its head's verdict.
type fragments struct {
	heads table[datagram, head]
}

type datagram struct {
	from, to netip.Addr
	id       uint16
}

type head struct {
	verdict verdict
	// missing is how many bytes the head paid the limiter for, and are yet to come.
	missing int
}

func newFragments() fragments {
	return fragments{heads: make(table[datagram, head], 0, maxFragmented)}
}

func datagramOf(p *ipv4.Packet) datagram { return datagram{p.From, p.To, p.ID} }

// lead remembers the verdict if p is the first of several fragments.
func (f *fragments) lead(now time.Duration, p *ipv4.Packet, v verdict) {
	if p.Partial && !p.Tail {
		e := f.heads.claim(datagramOf(p))
		e.value, e.until = head{v, ipv4.UDPHeaderSize + p.UDPPayloadSize() - len(p.Body)}, now+fragmentTimeout
	}
}

// follow returns the verdict if p is a tail that some head has promised.
func (f *fragments) follow(now time.Duration, p *ipv4.Packet) (v verdict, known bool) {
	if !p.Tail {
		return verdict{}, false
	}
	e := f.heads.find(datagramOf(p))
	if e == nil || now >= e.until || e.value.missing < max(len(p.Body), 1) {
		return verdict{}, false
	}
	// No link makes tinier fragments but the last, so those use up more than their size.
	e.value.missing -= max(len(p.Body), unitSize)
	return e.value.verdict, true
}
