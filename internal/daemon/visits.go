package daemon

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"reflect"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// maxVisits bounds the saved rooms and the other visits separately, so that open rooms never crowd out a saved one.
const maxVisits = 64

// place names a room. Two private rooms may share a code.
type place struct {
	Relay string `json:"relay"`
	Room  string `json:"room"`
	// Tag is a private room's, as the relay sees it.
	Tag string `json:"tag,omitempty"`
	// Owned rooms are the same on any relay, or none.
	Owned bool `json:"owned,omitempty"`
}

func placeOf(request control.ConnectRequest) place {
	p := place{Relay: relayAddress(request), Room: request.Room, Owned: hasOwner(request)}
	if request.Private {
		p.Tag = hex.EncodeToString(roomkey.Derive(request.Secret, request.Room).Relay[ed25519.SeedSize:])
	}
	return p
}

func (p place) key() place {
	if p.Owned {
		p.Relay = ""
	}
	return p
}

func (p place) is(other place) bool { return p.key() == other.key() }

// visit is what the daemon remembers of a room that it has been in.
type visit struct {
	place
	room.Memory
	// Allowed is what `ghostlan allow` has opened. Only amend changes it.
	Allowed []string `json:"allowed,omitempty"`
	// Request makes it a saved room. Owner, Others and Last are for the list of those.
	Request *control.ConnectRequest `json:"request,omitempty"`
	Owner   bool                    `json:"owner,omitempty"`
	Others  []string                `json:"others,omitempty"`
	Last    time.Time               `json:"last_visit,omitzero"`
}

func (v visit) ticket() []byte {
	if v.Request == nil {
		return nil
	}
	return v.Request.Ticket.Secret
}

// ownsGroup reports whether others depend on this PC's key.
func (v visit) ownsGroup() bool { return v.Owner && len(v.Others) > 0 }

// toStore leaves out the default DHT nodes, so that a stored room gets those of a later version.
func toStore(request control.ConnectRequest) *control.ConnectRequest {
	if defaults, _ := (config.Options{}).Checked(); slices.Equal(request.DHT, defaults.DHT) {
		request.DHT = nil
	}
	return &request
}

// visit returns what is known of the room, or else just of its relay.
func (s *store) visit(to place) visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found visit
	if i := s.index(to); i >= 0 {
		if found = s.visits[i]; found.Relay != to.Relay {
			found.TLSPort, found.TLSPin, found.RelayKey = 0, nil, ""
		}
	}
	var relay visit
	if i := slices.IndexFunc(s.visits, func(v visit) bool { return v.Relay == to.Relay && (v.is(to) || !v.Hearsay) }); i >= 0 {
		relay = s.visits[i]
	}
	found.RelayAddress, found.RelayID, found.RelayAliases, found.Hearsay = relay.RelayAddress, relay.RelayID, relay.RelayAliases, relay.Hearsay
	found.RelayKey = cmp.Or(relay.RelayKey, found.RelayKey)
	return found
}

// setTried keeps the key of a join that failed, or drops it for nil. The members may have
// listed it already, and under another the next try would find its own name taken.
func (s *store) setTried(in place, key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key != nil || s.tried.is(in) {
		s.tried.place, s.tried.StaticKey = in, key
	}
}

func (s *store) triedKey(in place) (key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	take(&key, s.tried.StaticKey, s.tried.is(in))
	return key
}

// remember writes a new room, or a new key, at once. Too frequent changes to one room wait for a timer.
func (s *store) remember(latest visit) {
	s.mu.Lock()
	var before visit
	i := s.index(latest.place)
	if i >= 0 {
		before = s.visits[i]
	}
	if latest.Allowed = before.Allowed; i != 0 || !reflect.DeepEqual(before, latest) {
		s.visits, s.unsaved = slices.Insert(s.without(latest.place), 0, latest), true
		s.trim()
	}
	due := s.unsaved && (i != 0 || !bytes.Equal(before.StaticKey, latest.StaticKey) || s.writes.Allow())
	if !bytes.Equal(before.ticket(), latest.ticket()) {
		s.flushWithin(ticketWriteDelay)
	} else if s.unsaved {
		s.flushWithin(visitWriteInterval)
	}
	s.mu.Unlock()
	if due {
		_ = s.flush()
	}
}

// trim drops the oldest visit of the latest one's kind if there are too many. A group that the player owns goes last.
func (s *store) trim() {
	count, oldest := 0, 0
	for i, v := range s.visits {
		if (v.Request == nil) == (s.visits[0].Request == nil) {
			if count++; oldest == 0 || !v.ownsGroup() || s.visits[oldest].ownsGroup() {
				oldest = i
			}
		}
	}
	if count <= maxVisits {
		return
	}
	if gone := s.visits[oldest]; gone.ownsGroup() {
		s.crowdedOut = fault.Newf(fault.Storage, "your room %s, which you visited longest ago, was forgotten to keep %d saved rooms", gone.Room, maxVisits).
			Fix("to choose for yourself, %s", fault.Forget)
		s.log.Warn("a saved room has made way", "room", gone.Room)
	}
	s.visits = slices.Delete(s.visits, oldest, oldest+1)
}

func (s *store) index(of place) int {
	return slices.IndexFunc(s.visits, func(v visit) bool { return v.is(of) })
}

// without returns a copy, since a flush may be writing the list.
func (s *store) without(p place) []visit {
	return slices.DeleteFunc(slices.Clone(s.visits), func(v visit) bool { return v.is(p) })
}

// amend changes a visit and writes it. It reports false for a room that has not been entered.
func (s *store) amend(in place, change func(*visit)) bool {
	defer func() { _ = s.flush() }()
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.index(in)
	if i >= 0 {
		s.visits, s.unsaved = slices.Clone(s.visits), true
		change(&s.visits[i])
	}
	return i >= 0
}
