package adverts

import (
	"bytes"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// An answer to a search may come from any port, so it is known by the port that it goes to.

const (
	// searchTime outlasts the longest wait that a search may ask for.
	searchTime = 15 * time.Second
	// unanswerable stands for the protocol of an SSDP search that stayed home, such as one for the router.
	unanswerable = 1
)

// searchers holds one PC's ports that have lately searched: | second at which it lapses 32 | protocol 16 | port 16 |
type searchers [16]atomic.Uint64

// note reports false if there is no room. None gives way, or its answers would cross unread.
func (s *searchers) note(now time.Duration, port, protocol uint16) bool {
	var slot *atomic.Uint64
	for i := range s {
		if word := s[i].Load(); uint16(word) == port {
			slot = &s[i]
			break
		} else if slot == nil && time.Duration(word>>32) <= now/time.Second {
			slot = &s[i]
		}
	}
	if slot != nil {
		slot.Store(uint64((now+searchTime)/time.Second)<<32 | uint64(protocol)<<16 | uint64(port))
	}
	return slot != nil
}

func (s *searchers) protocol(now time.Duration, port uint16) uint16 {
	for i := range s {
		if word := s[i].Load(); word == 0 {
			break
		} else if uint16(word) == port && now/time.Second < time.Duration(word>>32) {
			return uint16(word >> 16)
		}
	}
	return 0
}

func (f *Filter) searchersOf(member netip.Addr) *searchers {
	return &f.searchers[subnet.Number(member)]
}

// Protocol returns MDNS or SSDP for a packet that must go through Pass, or else 0. It takes no lock.
func (f *Filter) Protocol(now time.Duration, p *ipv4.Packet, outbound bool) uint16 {
	from, to := p.Ports()
	switch {
	case p.Protocol != ipv4.UDP || to == 0:
		return 0
	case to == MDNS || to == SSDP:
		return to
	case !subnet.IsMember(p.To):
		return 0
	case outbound && (from == MDNS || from == SSDP):
		return from
	}
	switch f.searchersOf(p.To).protocol(now, to) {
	case 0:
		return 0
	case MDNS:
		return MDNS
	}
	// A game may play on the socket that it searched from. Some clients take anything with a location for an answer.
	if payload := p.Body[ipv4.UDPHeaderSize:]; p.Partial || bytes.HasPrefix(payload, []byte("HTTP/")) || hasLocation(payload) {
		return SSDP
	}
	return 0
}

func hasLocation(payload []byte) bool {
	const name = "location"
	if !bytes.Contains(payload, []byte("://")) {
		return false // games have locations of their own
	}
	for i := 0; i+len(name) <= len(payload); i++ {
		if payload[i]|' ' == name[0] && bytes.EqualFold(payload[i:i+len(name)], []byte(name)) {
			return true
		}
	}
	return false
}
