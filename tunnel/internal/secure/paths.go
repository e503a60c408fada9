package secure

import (
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// pathWire carries the messages of one peer's paths.
type pathWire struct {
	mesh *Mesh
	peer *peer
}

func (w pathWire) Send(path *paths.Path, message []byte) {
	if s, session := w.mesh.control, w.peer.sendable(); session != nil {
		s.pushCounted(w.peer, path, s.seal(session, session.next(1), []byte{byte(kindPath)}, message), w.mesh.form())
	}
}

func (w pathWire) SendAs(to link.Endpoint, message []byte, manner link.Manner) {
	if s, session := w.mesh.control, w.peer.sendable(); session != nil {
		w.mesh.sendAs(w.peer, to, s.seal(session, session.next(1), []byte{byte(kindUncountedPath)}, message), manner)
	}
}

func (m *Mesh) whole(path *paths.Path) int {
	if path.IsRelay() && m.form() == ghost.Full {
		return paths.MaxRelayWhole // the datagram is full size whatever it holds
	}
	return path.Whole()
}

// Whole returns the largest body that goes to a member in one frame now.
func (m *Mesh) Whole(address netip.Addr) int {
	if p := m.member(address); p != nil {
		return m.whole(p.paths.Primary())
	}
	return paths.SafeWhole
}

// SetOffer tells the members how this PC can be reached, if that has changed.
func (m *Mesh) SetOffer(now time.Duration, own paths.Offer) {
	if m.local.SetOffer(own) {
		for _, p := range m.peers {
			p.paths.Reoffer(now)
		}
	}
}

// Recheck tries every path at once, as is due when the network has changed.
func (m *Mesh) Recheck(now time.Duration) {
	for _, p := range m.peers {
		if p.isMember() && p.sendable() != nil {
			p.paths.Recheck(now)
		}
	}
}

// Path describes the way to a member.
func (m *Mesh) Path(now time.Duration, address netip.Addr) paths.Report {
	if p := m.member(address); p.sendable() != nil {
		return p.paths.Report(now)
	}
	return paths.Report{Lost: true}
}

// TakeOverBudget counts the duplicates that were left out since the last call.
func (m *Mesh) TakeOverBudget() uint64 { return m.local.TakeOverBudget() }

// BulkRate is that of paths.Local. The packet path calls it.
func (m *Mesh) BulkRate() int { return m.local.BulkRate() }
