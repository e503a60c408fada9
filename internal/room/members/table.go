// Package members keeps the table of who is in the room, and gives each member
// a DNS label. DNS, QoS and status all read this one table.
package members

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// The DNS zones that describe a room, without the final dot.
const (
	Zone        = "ghost.internal"
	ReverseZone = "0.80.10.in-addr.arpa"
)

// ID says who a member is: the hash of its keys in a private room, and its session id in an open one.
type ID = roomkey.ID

// Session is the ID of an open room's member.
func Session(id uint32) (session ID) {
	binary.BigEndian.PutUint32(session[:], id)
	return session
}

// Member is one player in the room.
type Member struct {
	ID ID
	// SessionID is the relay's number for the member, as last listed.
	SessionID uint32
	// Name is the display name.
	Name string
	// Address is invalid when the member has none.
	Address netip.Addr
	Self    bool
	// Label is given in a private room, and filled by the table in an open one. It is empty without a room address.
	Label string
}

// DNSName returns a name such as "bob.ghost.internal", or "" without a label.
func (m Member) DNSName() string {
	if m.Label == "" {
		return ""
	}
	return m.Label + "." + Zone
}

// Table is the room's members. The zero value is an empty table. One goroutine
// changes it, and any may read it.
type Table struct {
	snapshot atomic.Pointer[[]Member]
	known    atomic.Pointer[[]string]
	claims   claims
}

// Update replaces the members, and reports whether Snapshot now differs. It
// neither keeps nor changes its argument.
//
// A label that is given is kept. Any other goes to whoever is seen first, then to
// whoever is listed first, and to this PC last: everyone in its first roster was
// there before it. So that PCs agree, list members in order of joining, and a
// whole roster from the start.
func (t *Table) Update(now time.Time, members []Member) (changed bool) {
	next := slices.Clone(members)
	if self := slices.IndexFunc(next, func(m Member) bool { return m.Self }); self >= 0 {
		next = append(slices.Delete(next, self, self+1), members[self])
	}
	t.claims = assignLabels(t.claims, now, next)
	slices.SortFunc(next, func(a, b Member) int {
		return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.SessionID, b.SessionID))
	})
	if slices.Equal(next, t.Snapshot()) {
		return false
	}
	var labels []string
	for _, member := range next {
		labels = append(labels, member.Label)
	}
	t.known.Store(new(mergeLabels(labels, t.Known())))
	next = slices.Clip(next)
	t.snapshot.Store(&next)
	return true
}

// Snapshot returns the members sorted by address, those without one first. It
// takes no lock. The slice is shared: callers must not change it.
func (t *Table) Snapshot() []Member {
	if current := t.snapshot.Load(); current != nil {
		return *current
	}
	return nil
}
