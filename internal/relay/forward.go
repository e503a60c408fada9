package relay

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// The unearned budget has twice the rate of that for replies, so half its burst.
const unearnedBurst = urgent / 2

func (w *worker) forwardGame(sender *member, bySecond bool, datagram, payload []byte) error {
	game, err := ghost.DecodeGame(payload)
	if err != nil || !w.withinLimits(sender, len(game.Data)) {
		return err
	}
	datagram = datagram[:ghost.GameHeaderSize+len(game.Data)]
	from := sender.address
	if bySecond && subnet.IsMember(from) {
		from = subnet.OnLine(subnet.Number(from), true)
	}
	switch to := sender.room.byAddress[game.To]; {
	case to != nil:
		w.forward(sender, to, ghost.WrapGame(datagram, game.To, from, to.form()))
	case w.forwardToSecond(sender, from, game.To, datagram):
	// v5 broadcasts to 0, but a game may pass on the address that it was given.
	case !game.To.IsValid() || subnet.IsBroadcast(game.To):
		for _, to := range sender.room.members {
			if to != sender {
				w.forward(sender, to, ghost.WrapGame(datagram, netip.Addr{}, sender.address, to.form()))
			}
		}
	default:
		w.drop(dropNoSuchMember)
	}
	return nil
}

// forwardPose passes a pose to the games in the room. Ghostlan members have no
// use for one, and a full room's poses are megabits a second.
func (w *worker) forwardPose(sender *member, datagram []byte) error {
	datagram, err := ghost.StampPose(datagram, sender.id)
	if err != nil || !w.withinLimits(sender, len(datagram)) {
		return err
	}
	for _, to := range sender.room.members {
		if to != sender && !to.extended {
			w.forward(sender, to, datagram)
		}
	}
	return nil
}

// forwardProbe passes a probe between two Ghostlan members of one room.
func (w *worker) forwardProbe(sender *member, datagram, payload []byte) error {
	probe, err := ghost.DecodeProbe(payload)
	if err != nil || !w.withinLimits(sender, len(payload)) {
		return err
	}
	datagram = datagram[:ghost.HeaderSize+len(payload)]
	switch to := w.byID[probe.Peer]; {
	case !sender.extended || (probe.Kind != ghost.ProbeRequest && probe.Kind != ghost.ProbeReply):
		w.drop(dropUnknownType)
	case to == nil || to.room != sender.room:
		w.drop(dropNoSuchMember)
	case to.extended:
		probe.Peer = sender.id
		probe.Put(datagram)
		w.forward(sender, to, datagram)
	case probe.Kind == ghost.ProbeRequest:
		probe.Kind = ghost.ProbeUnreachable
		probe.Put(datagram)
		w.forward(sender, sender, datagram)
	}
	return nil
}

func (w *worker) forward(sender, to *member, datagram []byte) {
	switch w.charge(sender, datagram); {
	case !to.listens():
		w.drop(dropPortClosed)
	case to.room.private() && ghost.Type(datagram[4]) == ghost.TypeGame:
		w.send(to.route, datagram) // its sender has sealed the frame, which may fill the path
	case to.extended || w.affordsTraffic(sender, to, len(datagram)):
		w.sendUnder(to.forTraffic(), to.route, datagram)
	default:
		w.drop(dropNoCredit)
	}
}

// affordsTraffic reports whether a datagram may go to a plain member. Nothing in
// v5 tells a spectator from a forger's victim, so what a member has not earned
// comes from a budget. As that runs out, floods and silent members lose first.
func (w *worker) affordsTraffic(sender, to *member, size int) bool {
	return to.credit.spend(w.now, sender.seat, size, func(flooding bool) bool {
		burst := unearnedBurst
		if flooding || to.silent(w.now) {
			burst /= 2
		}
		return w.unearned.spend(w.now, burst, to.addr.Addr(), size, w.rules.unearned)
	})
}
