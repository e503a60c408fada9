// Package fleet keeps a room on the relays behind one name. Relays know nothing of each
// other: DNS lists them, a hash of the room's code ranks them, and each says whether it has the room.
// A single relay is a fleet of one, which needs none of that.
package fleet

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"net/netip"
)

// MaxRelays bounds a list. Those of the lowest priority and rank are left out.
const MaxRelays = 64

// Relay is one of a list.
type Relay struct {
	// Name is HOST:PORT.
	Name      string           `json:"name"`
	Addresses []netip.AddrPort `json:"addresses"`
	// These are as in an SRV record.
	Priority uint16 `json:"priority,omitempty"`
	Weight   uint16 `json:"weight,omitempty"`
}

// Rank is lower for a relay that a room prefers. It is weighted rendezvous hashing, so a relay
// is the first of a share of all rooms that follows its weight, whichever others come and go.
func (r Relay) Rank(room string) float64 {
	sum := sha256.Sum256([]byte(room + " " + r.Name))
	uniform := (float64(binary.BigEndian.Uint64(sum[:])>>11) + 0.5) / (1 << 53)
	// A weight of 0 is to be chosen rarely, unless all have it.
	wait := -math.Log(uniform) / max(float64(r.Weight), 0.001)
	return float64(r.Priority) + wait/(1+wait)
}
