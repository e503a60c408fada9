package dht

import (
	"crypto/rand"
	mathrand "math/rand/v2"
	"net/netip"
	"sync/atomic"

	"github.com/anacrolix/torrent/bencode"
)

// Reflector learns the public address of a socket that does nothing else on the DHT.
type Reflector struct{ transaction atomic.Pointer[string] }

// Ask pings two of the nodes.
func (r *Reflector) Ask(nodes []netip.AddrPort, send func(datagram []byte, to netip.AddrPort)) {
	var self id
	rand.Read(self[:])
	transaction := rand.Text()[:4]
	r.transaction.Store(&transaction)
	for _, i := range mathrand.Perm(len(nodes))[:min(2, len(nodes))] {
		send(bencode.MustMarshal(map[string]any{"t": transaction, "y": "q", "q": "ping", "a": map[string]any{"id": self[:]}, "ro": 1}), nodes[i])
	}
}

// Handle returns the address in the first answer to the last Ask. Like any other, it is only a hint.
func (r *Reflector) Handle(datagram []byte) (seen netip.AddrPort, ok bool) {
	awaited := r.transaction.Load()
	if awaited == nil {
		return seen, false
	}
	a, ok := parseAnswer(datagram)
	return a.seen, ok && a.transaction == *awaited && usable(a.seen) && r.transaction.CompareAndSwap(awaited, nil)
}
