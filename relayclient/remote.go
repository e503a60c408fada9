package relayclient

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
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

	// session is nil unless a relay with a key has accepted a join over this link. rosterAt is the counter of its latest member list.
	session  *seal.Session
	rosterAt uint64
	knock    *knock
	// foreignKey is set if it has answered with another key than the relay's, or with none.
	foreignKey *ghost.Fingerprint

	hellos        []hello // those that an answer may still be taken for
	rtt, leastRTT time.Duration
	// lost has the outcomes of the last hellos, the oldest first.
	lost    []bool
	sendErr error
}

// maxHellos covers a whole silence at the quickest rate of asking.
const maxHellos = int(lostAfter / confirmInterval)

// hello is a sent ExtHello. An answer must echo its nonce, which only those on
// the path know, and which gives the round trip.
type hello struct {
	nonce  uint64
	sentAt time.Time
	hints  int
}

func (r *remote) String() string {
	if r.stream != nil {
		return r.stream.target.Addr.String() + " over TLS"
	}
	return r.addr.String()
}

func (r *remote) hasKey() bool { return r.info.Key != ghost.RelayKey{} }

// believed reports whether info is as sure as this relay can make it.
func (r *remote) believed() bool { return r.session != nil || !r.hasKey() }

func (r *remote) send(datagram []byte) {
	if r.session != nil {
		datagram = r.session.Seal(datagram)
	}
	r.sendBare(datagram)
}

func (r *remote) sendBare(datagram []byte) {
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
	r.hellos = append(r.hellos[max(len(r.hellos)+1-maxHellos, 0):], hello{nonce: nonce, sentAt: now})
	r.send(ghost.ExtHello{Nonce: nonce}.Encode())
}

// takeInfo learns from an ExtInfo, if it answers one of our hellos and has not
// been overtaken by the answer to a later one.
func (r *remote) takeInfo(now time.Time, payload []byte) bool {
	info, err := ghost.DecodeExtInfo(payload)
	i := r.asked(info.Nonce)
	if err != nil || info.RelayID == (ghost.RelayID{}) || i < 0 {
		return false
	}
	r.learn(info)
	r.askedAt = r.hellos[i].sentAt
	r.hellos = slices.DeleteFunc(r.hellos, func(h hello) bool { return h.nonce == info.Nonce || h.sentAt.Before(r.askedAt) })
	r.measure(now.Sub(r.askedAt))
	r.record(now.Sub(r.askedAt), i)
	return true
}

// asked returns the place of a hello that awaits its answer, or -1.
func (r *remote) asked(nonce uint64) int {
	return slices.IndexFunc(r.hellos, func(h hello) bool { return h.nonce == nonce })
}

func (r *remote) learn(info ghost.ExtInfo) {
	r.extended, r.id, r.cookie, r.info = true, info.RelayID, info.Cookie, info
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
