package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/internal/app/entry"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/fleet"
	"github.com/ghostlan/ghostlan/relayclient"
)

// examineRelay also makes the checks that need the relay's help.
func examineRelay(ctx context.Context, r *Report, e evidence) {
	relay, why := relayToExamine(e)
	if why != "" {
		r.skip(r.words.Say(why), checkRelay, checkUDP, checkNAT, checkMTU)
		return
	}
	switch reached := findRelay(ctx, r, e, relay); {
	case !reached.Works():
		r.skip("The relay does not answer the doctor's UDP.", checkUDP, checkNAT, checkMTU)
	case reached.Address.Addr().IsLoopback():
		r.skip("The relay is on this PC.", checkUDP, checkNAT, checkMTU)
	default:
		r.pass(checkUDP, "UDP gets to %s and back.", reached.Address)
		examinePath(ctx, r, e, reached)
	}
}

// findRelay judges the ways to the relay, and returns one that works over UDP if there is one.
func findRelay(ctx context.Context, r *Report, e evidence, relay relayclient.Relay) (reached relayclient.Attempt) {
	// The verdict is connect's own, which knows of tokens, versions and TLS.
	verdict := make(chan error, 1)
	go func() { verdict <- tryAsConnect(ctx, e) }()
	relay = oneOfFleet(ctx, e, relay)
	ways, surveyErr := relayclient.Survey(ctx, relay)
	daemonOnUDP := e.connected() && e.status.Relay != nil && e.status.Relay.Link == relayclient.LinkUDP
	tried := ways
	if daemonOnUDP && !slices.ContainsFunc(ways, relayclient.Attempt.Works) {
		// The daemon may remember an address that no way gives.
		tried, _ = relayclient.Survey(ctx, relayclient.Relay{Address: e.status.Relay.Address.String()})
	}
	if i := slices.IndexFunc(tried, relayclient.Attempt.Works); i >= 0 {
		reached = tried[i]
	}
	switch err := cmp.Or(<-verdict, surveyErr); {
	case err != nil:
		r.failed(checkRelay, Broken, err)
	case reached.Works() && ways[0].SystemDNS && !ways[0].Works():
		r.find(checkRelay, codeRelayNameFails, Warning,
			fmt.Sprintf("This PC's DNS does not lead to relay %s, which had to be found another way (%s).", relay.Address, describeWays(ways)),
			"Allow the name in your DNS filter, or use another DNS server. If the relay has moved, ask for its new address.")
	case reached.Works():
		r.pass(checkRelay, "%s answers (%s).", relay.Address, describeWays(ways))
	case daemonOnUDP:
		r.pass(checkRelay, "%s answers the service.", relay.Address)
	case e.inRoom() && !e.connected():
		r.skip(sentence(describeWays(ways)), checkRelay) // the room's finding says what to do
	default:
		r.pass(checkRelay, "%s answers over TLS or QUIC.", relay.Address)
		r.find(checkUDP, codeUDPBlocked, Warning,
			fmt.Sprintf("Relay %s does not answer UDP from here, so games go over TLS or QUIC, with more lag and no direct paths.", relay.Address),
			"Let UDP out in this PC's firewall or the router, or play from another network.")
	}
	return reached
}

// oneOfFleet returns the relay that the room is on, or else one that answers. A single relay stays as it is.
func oneOfFleet(ctx context.Context, e evidence, relay relayclient.Relay) relayclient.Relay {
	if e.connected() && e.status.Relay != nil && len(e.status.Relay.Seats) > 0 {
		return relayclient.Relay{Address: e.status.Relay.Address.String()}
	}
	relays := fleet.Expand(ctx, relay)
	if len(relays) == 1 {
		return relays[0]
	}
	answering := make(chan relayclient.Relay, len(relays))
	for _, one := range relays {
		go func() {
			if ways, _ := relayclient.Survey(ctx, one); slices.ContainsFunc(ways, relayclient.Attempt.Works) {
				answering <- one
			}
		}()
	}
	select {
	case one := <-answering:
		return one
	case <-time.After(time.Second):
		return relays[0]
	}
}

func relayToExamine(e evidence) (relay relayclient.Relay, whyNone fault.Text) {
	switch {
	case e.inRoom() && e.exam != nil && e.exam.Relay != nil:
		ways := e.exam.Relay
		return relayclient.Relay{Address: ways.Address, ID: ways.ID, Fallback: ways.Fallback, Resolvers: ways.Resolvers}, ""
	case e.inRoom():
		return relay, noEvidence
	case e.settings == nil || !e.settings.RelayNamed:
		return relay, fault.Textf("No relay is named: %s.", fault.NameARelay)
	default:
		return entry.Relay(*e.settings), ""
	}
}

func tryAsConnect(ctx context.Context, e evidence) error {
	if e.inRoom() {
		return nil // the daemon is doing so
	}
	_, err := fleet.ListRooms(ctx, entry.Relay(*e.settings))
	if err != nil && ctx.Err() != nil {
		return fault.Newf(fault.NoAnswer, "no answer from relay %s", e.settings.Relay).Fix("check the address, and that the relay is running")
	}
	return err
}

func describeWays(ways []relayclient.Attempt) string {
	var parts []string
	for _, way := range ways {
		parts = append(parts, way.String())
	}
	return strings.Join(parts, "; ")
}
