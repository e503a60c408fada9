package room

import (
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/relayclient"
)

// A share of fewer packets than this would only mislead.
const leastLossSamples = 5

// Describe fills in the room's part of a status, which has empty lists.
// ready says that the caller has done all that the last ready View asked of it.
func (r *Room) Describe(status *control.Status, ready bool) {
	status.Interface = r.adapter.Name()
	status.Discovery, status.Drops = append(status.Discovery, r.Shared()...), append(status.Drops, r.Drops()...)
	countDrops(status, "not_from_relay", r.link.Strays())
	countDrops(status, "control_backlog", r.backlog.Load())
	countDrops(status, "bad_note", r.badNotes.Load())
	r.call(func() {
		now := r.relayStatus()
		status.Address, status.Activity, status.Error = r.View().Address, now.Activity, fault.From(now.Problem)
		if relay := status.Relay; relay != nil {
			describeRelay(relay, now)
			r.describeSeats(relay)
		}
		countDrops(status, "tls_backlog", now.TLSDrops)
		for _, m := range r.table.Snapshot() {
			if m.Self {
				status.Name, status.DNSName = m.Name, m.DNSName()
			} else {
				status.Peers = append(status.Peers, control.Peer{SessionID: m.SessionID, Name: m.Name, Address: m.Address, DNSName: m.DNSName(), Path: control.PathRelay})
			}
		}
		r.kind.describe(now, status, ready)
	})
	if private, ok := r.kind.(*private); ok {
		private.describeAttempts(status) // this waits for the packet path, as the control goroutine must not
		private.describeGames(status)
	}
}

func describeRelay(relay *control.Relay, now relayclient.Status) {
	relay.Key = now.RelayKey
	relay.Address, relay.Source, relay.Link, relay.ID, relay.RTT = now.RelayAddress, now.RelaySource, now.Link, now.RelayID, control.Measured(now.RTT)
}

func (r *Room) describeSeats(relay *control.Relay) {
	if r.client == nil || !r.client.IsFleet() {
		return
	}
	seats, _ := r.client.Seats()
	for _, seat := range seats {
		if seat.Connected {
			relay.Seats = append(relay.Seats, control.Relay{Name: seat.Name})
			describeRelay(&relay.Seats[len(relay.Seats)-1], seat.Status)
		}
	}
}

// errAlone is for a room whose code or password is typed: a mistake makes an empty room like any other.
func errAlone(code string) *fault.Error {
	return fault.Newf(fault.Alone, "you are alone in room %s, so the code or password may be wrong", code).
		Fix("if your friends are in already, compare your settings with theirs")
}

func countDrops(status *control.Status, reason string, count uint64) {
	for i, drop := range status.Drops {
		if drop.Reason == reason {
			status.Drops[i].Count += count
			return
		}
	}
	if count > 0 {
		status.Drops = append(status.Drops, control.Drop{Reason: reason, Count: count})
	}
}
