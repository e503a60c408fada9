package relayclient

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/ghost"
)

// source is where an address of the relay came from.
type source string

const (
	fromNumeric  source = "numeric"
	fromSystem   source = "system_dns"
	fromCache    source = "cache"
	fromFallback source = "fallback"
	fromResolver source = "resolver"
)

// standIn reports whether the address is only remembered or hinted at, so that
// by now it may belong to another relay.
func (s source) standIn() bool { return s == fromCache || s == fromFallback }

// remote is one address that is, or may be, the relay.
type remote struct {
	conn   Conn
	random *rand.Rand
	addr   netip.AddrPort
	source source

	// extended is set, with id and cookie, once it has answered an ExtHello.
	extended bool
	id       ghost.RelayID
	cookie   ghost.Cookie
	observed netip.AddrPort

	hellos  hellos
	rtt     time.Duration
	sendErr error
}

func (r *remote) send(datagram []byte) {
	_, r.sendErr = r.conn.WriteToUDPAddrPort(datagram, r.addr)
}

func (r *remote) sendHello(now time.Time) {
	nonce := r.random.Uint64()
	r.hellos.record(now, nonce)
	r.send(ghost.ExtHello{Nonce: nonce}.Encode())
}

// takeInfo learns from an ExtInfo, if it answers one of our hellos.
func (r *remote) takeInfo(now time.Time, payload []byte) (ghost.ExtInfo, bool) {
	info, err := ghost.DecodeExtInfo(payload)
	if err != nil || info.RelayID == (ghost.RelayID{}) {
		return info, false
	}
	sent, ok := r.hellos.match(info.Nonce)
	if ok {
		r.extended, r.id, r.cookie = true, info.RelayID, info.Cookie
		r.observed = info.Observed
		r.measure(now.Sub(sent))
	}
	return info, ok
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
