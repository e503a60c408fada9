package relayclient

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// source is where an address of the relay came from.
type source string

const (
	fromNumeric  source = "numeric"
	fromSystem   source = "system_dns"
	fromCache    source = "cache"
	fromFallback source = "fallback"
	fromResolver source = "resolver"
	// fromProxy has no address: the proxy is given the name.
	fromProxy source = "proxy"
)

// standIn reports whether the address is only remembered or hinted at, so that
// by now it may belong to another relay.
func (s source) standIn() bool { return s == fromCache || s == fromFallback }

// remote is one way to an address that is, or may be, the relay.
type remote struct {
	conn   Conn
	random *rand.Rand
	addr   netip.AddrPort
	source source
	// stream is nil for UDP. addr is the relay's UDP address either way.
	stream *stream

	// extended is set, with id and cookie, once it has answered an ExtHello.
	extended bool
	id       ghost.RelayID
	cookie   ghost.Cookie
	// info is the latest answer, to the hello sent at askedAt.
	info    ghost.ExtInfo
	askedAt time.Time

	hellos        []hello // those that an answer may still be taken for
	rtt, leastRTT time.Duration
	// lost has the outcomes of the last hellos, the oldest first.
	lost    []bool
	sendErr error
}

// maxHellos covers a whole silence at the quickest rate of asking.
const maxHellos = int(lostAfter / confirmInterval)

// hello is a sent ExtHello. An answer must echo its nonce, which proves that it
// is no forgery and gives the round trip.
type hello struct {
	nonce  uint64
	sentAt time.Time
}

func (r *remote) String() string {
	if r.stream != nil {
		return r.stream.target.Addr.String() + " over TLS"
	}
	return r.addr.String()
}

func (r *remote) send(datagram []byte) {
	switch {
	case r.stream == nil && !r.addr.IsValid():
	case r.stream == nil:
		_, r.sendErr = r.conn.WriteToUDPAddrPort(datagram, r.addr)
	case r.stream.send != nil:
		r.stream.send(datagram)
	}
}

func (r *remote) sendHello(now time.Time) {
	nonce := r.random.Uint64()
	r.hellos = append(r.hellos[max(len(r.hellos)+1-maxHellos, 0):], hello{nonce, now})
	r.send(ghost.ExtHello{Nonce: nonce}.Encode())
}

// takeInfo learns from an ExtInfo, if it answers one of our hellos and has not
// been overtaken by the answer to a later one.
func (r *remote) takeInfo(now time.Time, payload []byte) bool {
	info, err := ghost.DecodeExtInfo(payload)
	i := slices.IndexFunc(r.hellos, func(h hello) bool { return h.nonce == info.Nonce })
	if err != nil || info.RelayID == (ghost.RelayID{}) || i < 0 {
		return false
	}
	r.extended, r.id, r.cookie = true, info.RelayID, info.Cookie
	r.info, r.askedAt = info, r.hellos[i].sentAt
	r.hellos = slices.DeleteFunc(r.hellos, func(h hello) bool { return h.nonce == info.Nonce || h.sentAt.Before(r.askedAt) })
	r.measure(now.Sub(r.askedAt))
	r.record(now.Sub(r.askedAt), i)
	return true
}

func (r *remote) measure(sample time.Duration) {
	if r.rtt == 0 {
		r.rtt = sample
	}
	r.rtt += (sample - r.rtt) / 4
}

// patience is how long to wait for an answer before asking again.
func (r *remote) patience() time.Duration {
	return min(max(retryInterval, 2*r.rtt), keepaliveInterval)
}
