package room

import (
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link/quality"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/relayclient"
	"github.com/ghostlan/ghostlan/tunnel"
)

// whyRelayed words the codes of tunnel.Path.
var whyRelayed = map[string]struct {
	problem string
	remedy  fault.Text
}{
	"searching":           {"looking for a direct path", ""},
	"direct_off_here":     {"direct paths are turned off on this PC", ""},
	"direct_off_there":    {"they have turned direct paths off", ""},
	"relay_is_better":     {"a direct path works, but this way is faster or loses less", ""},
	"hosts_relay":         {"the relay runs on one of your two PCs, so it is no detour", ""},
	"symmetric_nats":      {"both routers seem to be symmetric NATs, which use another port for each destination", "turn on UPnP or IPv6 on them"},
	"symmetric_nat_here":  {"your router seems to be a symmetric NAT, which uses another port for each destination", "turn on UPnP on either router"},
	"symmetric_nat_there": {"their router seems to be a symmetric NAT, which uses another port for each destination", "turn on UPnP on either router"},
	"no_public_address":   {"one of you does not know their public address", "on a plain v5 relay, one at home or without the DHT, name a STUN server with " + fault.Setting("stun")},
	"no_answer":           {"nothing answers directly", "a firewall on either side may block UDP"},
}

var errUDPBlocked = fault.New("udp_blocked", "this network blocks UDP, which a direct path needs")

func (p *private) describe(relay relayclient.Status, status *control.Status, ready bool) {
	p.describeState(relay, status, ready)
	table := p.room.table.Snapshot()
	at := func(address netip.Addr) members.Member {
		if i := slices.IndexFunc(table, func(m members.Member) bool { return m.Address == address }); i >= 0 {
			return table[i]
		}
		return members.Member{Name: address.String()}
	}
	for i := range status.Peers {
		peer := &status.Peers[i]
		path := p.tunnel.Path(peer.Address)
		if peer.Fingerprint = at(peer.Address).ID.Fingerprint(); path.Via != 0 {
			peer.Via = at(subnet.Host(path.Via)).Name
		}
		describePath(relay, path, peer)
	}
	if p.meeting.reach != nil {
		countDrops(status, "stun_unasked", p.meeting.reach.Strays())
	}
	if client := p.meeting.dht; client != nil {
		status.DHT = &control.DHT{State: client.Snapshot().State.String()}
		countDrops(status, "dht_unasked", client.Strays())
	}
	p.warn(relay, status)
}

// describeState counts the loss of a relay as an outage. One that this session has never had is only missed.
func (p *private) describeState(relay relayclient.Status, status *control.Status, ready bool) {
	switch r := p.room; {
	case ready && (relay.Connected || !r.hasRelay() || !r.hadRelay && len(status.Peers) > 0):
		if status.Error != nil {
			status.Warn(status.Error)
		}
		status.State, status.Activity, status.Error = control.Connected, "", nil
	case relay.Connected || !p.admission.done && len(p.presence.Peers) > 0:
		status.Activity = "exchanging keys with the members"
	case !r.hasRelay() && p.expectsOthers():
		status.Activity = "looking for the room's members"
	}
}

func share(loss quality.Tally) *float64 {
	if loss.Sent < leastLossSamples {
		return nil
	}
	return control.Share(loss.Rate())
}

func describePath(now relayclient.Status, path tunnel.Path, peer *control.Peer) {
	switch {
	case path.Via != 0:
		peer.Path = control.PathMember
	case path.Endpoint.IsValid() && path.Relayed:
		peer.Path = control.PathBoth
	case path.Endpoint.IsValid():
		peer.Path = control.PathDirect
	}
	peer.Reachable, peer.Endpoint, peer.Redundant, peer.RTT = new(!path.Lost), path.Endpoint, path.Redundant, control.Measured(path.RTT)
	peer.Loss, peer.LossIn, peer.GameLoss, peer.GameLossIn = share(path.Out), share(path.In), share(path.GameOut), share(path.GameIn)
	if path.OnSecondLine {
		peer.SecondLine = "in_use"
	} else if path.SecondStandsBy {
		peer.SecondLine = "standby"
	}
	if path.MTU > 0 {
		peer.MTU = new(path.MTU)
	}
	switch why := path.WhyRelayed; {
	case why == "":
	case (now.Link == relayclient.LinkTLS || now.Link == relayclient.LinkQUIC) && !slices.Contains([]string{"searching", "direct_off_here", "direct_off_there", "relay_is_better"}, why):
		peer.WhyRelayed = errUDPBlocked
	default:
		peer.WhyRelayed = fault.New(fault.Code(why), whyRelayed[why].problem).Fix("%s", whyRelayed[why].remedy)
	}
}
