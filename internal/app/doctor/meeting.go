package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

// examineMeeting judges the ways in which the room's members find each other.
func examineMeeting(ctx context.Context, r *Report, e evidence) {
	switch {
	case !e.withoutRelay():
		examineRelay(ctx, r, e)
	case e.inRoom():
		examineDHT(r, e)
		examineHome(r, e)
		if forwarded := relayedByOurNAT(e); len(forwarded) > 0 {
			r.find(checkNAT, codeSymmetricNAT, Warning, fmt.Sprintf("%s, so games with %s go through another member, with more lag.", symmetricNAT, and(forwarded)),
				"Turn on UPnP, PCP or NAT-PMP in the router.")
		}
	default:
		examineInvite(r, e)
	}
}

// examineInvite contacts nobody, since a PC that is in no room stays off the DHT.
func examineInvite(r *Report, e evidence) {
	const homeOnly = " on this PC, and the invite names no public address, so only members on your home network can be found."
	switch public := slices.ContainsFunc(e.settings.Members, func(at netip.AddrPort) bool { return localnet.IsPublic(at.Addr()) }); {
	case public:
	case e.settings.NoDirect:
		r.find(checkDHT, codeHomeOnly, Warning, "Direct paths are off"+homeOnly, fault.Textf("Join with %s.", fault.Set("direct", true)))
	case len(e.settings.DHT) == 0:
		r.find(checkDHT, codeHomeOnly, Warning, "The DHT is off"+homeOnly, fault.Textf("Join with %s.", fault.Set("dht", "default")))
	}
	r.skip(fmt.Sprintf("The members of room %s are looked for only from inside it. Join it, and run the doctor again.", e.settings.Room), checkDHT, checkHome)
}

func examineDHT(r *Report, e evidence) {
	if blocked := e.warning(fault.DHTBlocked); blocked != nil {
		r.failed(checkDHT, Warning, blocked)
		return
	}
	switch dht := e.status.DHT; {
	case dht == nil && !e.connected():
		r.skip(whyNoRoom(e), checkDHT)
	case dht == nil:
		r.skip("It is turned off on this PC.", checkDHT)
	case dht.State == "working":
		r.pass(checkDHT, "The BitTorrent DHT answers, so members can find this PC from anywhere.")
	case dht.State == "resting":
		r.pass(checkDHT, "Other members watch the BitTorrent DHT for arrivals.")
	case dht.State == "blocked":
		r.skip("The BitTorrent DHT does not answer.", checkDHT)
	default:
		r.skip("The BitTorrent DHT has not answered yet. Run the doctor again in half a minute.", checkDHT)
	}
}

// examineHome makes no finding while members are here, since most PCs with a firewall never need the port.
func examineHome(r *Report, e evidence) {
	dropped := fmt.Sprintf("This PC's firewall drops UDP %d, so two PCs in this home cannot find each other without the internet.", link.HomePort)
	switch {
	case e.exam == nil:
		r.skip(noEvidence, checkHome)
	case e.exam.Home == control.Passed:
		r.pass(checkHome, "Members on the home network can find this PC, at UDP %d.", link.HomePort)
	case e.exam.Home != control.Dropped:
		r.skip(fmt.Sprintf("For two PCs in one home to find each other without the internet, their firewalls must let in UDP %d.", link.HomePort), checkHome)
	case len(e.status.Peers) > 0:
		r.skip(dropped, checkHome)
	default:
		r.find(checkHome, codeFirewallDrops, Warning, dropped, fault.Textf("If a member is in this home, %s. Do the same on their PC.", thisFirewall(e.status.Interface).letInHome))
	}
}
