package doctor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

const (
	// Games stutter from about this much loss on.
	noticeableLoss = 0.1
	lossProbes     = 50
	namesTimeout   = 3 * time.Second
)

func nameOf(peer control.Peer) string { return cmp.Or(peer.Name, peer.Address.String()) }

func examineRoom(ctx context.Context, r *Report, e evidence) {
	if ended := e.lastFailure(); ended != nil {
		message, fix := r.apart(ended)
		r.find(checkRoom, ended.Code, Warning, message, "That is why this PC is in no room: "+fix)
	}
	if !e.inRoom() {
		r.skip(whyNoRoom(e), checkRoom)
		return
	}
	for _, warning := range e.status.Warnings {
		switch {
		case warning.Code == fault.SubnetOverlap, warning.Code == fault.NamesUnavailable, warning.Code == fault.DHTBlocked: // these have their own checks
		case warning.Code == fault.NoWayThrough && len(e.status.Peers) == 0:
			r.failed(checkRoom, Broken, warning)
		default:
			r.failed(checkRoom, Warning, warning)
		}
	}
	if !e.connected() {
		if e.status.Error != nil {
			r.failed(checkRoom, Broken, e.status.Error)
		} else {
			r.find(checkRoom, codeStillJoining, Warning, sentence("Ghostlan is still "+cmp.Or(e.status.Activity, string(e.status.State))),
				"Wait a few seconds, and run the doctor again.")
		}
		return
	}
	if len(e.status.Peers) == 0 {
		if e.homeOnly != "" {
			r.find(checkRoom, codeHomeOnly, Warning, "The invite works on the home network only, and nobody has joined.", e.homeOnly)
		}
		r.pass(checkRoom, "Nobody else is in room %s yet.", e.status.Room)
		return
	}
	var paths, lossy []string
	for _, peer := range e.status.Peers {
		paths = append(paths, r.describePeer(peer))
		switch {
		case peer.Reachable != nil && !*peer.Reachable:
			r.find(checkRoom, codeMemberUnreachable, Warning, fmt.Sprintf("%s is in the room, but does not answer.", nameOf(peer)),
				fault.Textf("Ask them to %s: their connection has probably dropped.", fault.RunDoctor))
		case peer.Loss != nil && *peer.Loss >= noticeableLoss, peer.LossIn != nil && *peer.LossIn >= noticeableLoss:
			lossy = append(lossy, peer.Address.String())
		}
	}
	confirmLoss(ctx, r, e, lossy)
	r.pass(checkRoom, "In room %s with %s.", e.status.Room, and(paths))
}

// confirmLoss measures anew, since the status may rest on a handful of packets, or on old ones.
func confirmLoss(ctx context.Context, r *Report, e evidence, members []string) {
	if len(members) == 0 {
		return
	}
	results, _ := e.daemon.QoS(ctx, control.QoSRequest{Members: members, Probes: lossProbes}) // what cannot be confirmed is no finding
	for _, result := range results {
		if result.Loss != nil && *result.Loss >= noticeableLoss {
			r.find(checkRoom, codePacketLoss, Warning,
				fmt.Sprintf("%.0f%% of the test packets to %s and back were lost.", *result.Loss*100, cmp.Or(result.Name, result.Address.String())),
				fault.Textf("On both PCs, pause downloads and use a cable rather than Wi-Fi. %s shows whether other members are affected.", fault.QoS))
		}
	}
}

func (r *Report) describePeer(peer control.Peer) string {
	about := string(peer.Path)
	if peer.Via != "" {
		about = "via " + peer.Via
	}
	if peer.RTT != nil {
		about += fmt.Sprintf(", %.0f ms", *peer.RTT)
	}
	if peer.WhyRelayed != nil {
		about += "; " + peer.WhyRelayed.In(r.words).Message
	}
	return nameOf(peer) + " (" + about + ")"
}

func whyNoRoom(e evidence) string {
	switch {
	case e.status == nil:
		return noService
	case e.inRoom():
		return "The room is not up."
	default:
		return noRoom
	}
}

// examineNames looks up one name, since all are published together.
func examineNames(ctx context.Context, r *Report, e evidence) {
	if !e.connected() {
		r.skip(whyNoRoom(e), checkNames)
		return
	}
	if warning := e.warning(fault.NamesUnavailable); warning != nil {
		r.failed(checkNames, Warning, warning)
		return
	}
	name, address := e.status.DNSName, e.status.Address
	if name == "" {
		r.skip("This PC has no name in the room.", checkNames)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, namesTimeout)
	defer cancel()
	found := localnet.ResolveAsAGame(ctx, name)
	if found == address {
		r.pass(checkNames, "%s resolves to %s, through %s.", name, address, e.status.NameResolution)
		return
	}
	result := "does not resolve"
	if found.IsValid() {
		result = fmt.Sprintf("resolves to %s instead of %s", found, address)
	}
	r.find(checkNames, fault.NamesUnavailable, Warning, fmt.Sprintf("Members' names do not work in programs: %s %s.", name, result),
		fault.Textf("Give games the addresses that %s shows. %s", fault.Status, namesFix))
}
