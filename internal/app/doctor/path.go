package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/meet/reach"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/relayclient"
)

const (
	stunTimeout  = 1500 * time.Millisecond
	symmetricNAT = "The router gives this PC another port for each destination (a symmetric NAT)"
)

// examinePath measures the NAT and the MTU on the way to a relay that answers.
func examinePath(ctx context.Context, r *Report, e evidence, relay relayclient.Attempt) {
	socket, err := udp.NewLink(0, 0)
	if err != nil {
		r.skip(fmt.Sprintf("No UDP socket can be opened (%v).", err), checkNAT, checkMTU)
		return
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	defer socket.Close()
	p := &prober{link: socket, relay: relay.Address, open: map[uint64]chan ghost.ExtInfo{}}
	servers := stunServers(e)
	gatherer := reach.New(reach.Config{Port: socket.Port(), STUN: servers, Send: p.send})
	answers := make(chan struct{}, min(len(servers), reach.MaxServers))
	workers.Go(func() { // a failure shows as silence
		_ = socket.Serve(0, udp.Receivers{Control: p.handle, STUN: func(from netip.AddrPort, datagram []byte) {
			gatherer.HandleSTUN(from, datagram)
			wake.Up(answers)
		}})
	})
	if relay.RelayID == "" {
		examineNAT(ctx, r, e, gatherer, answers)
		r.skip("A plain relay does not answer large test packets.", checkMTU)
		return
	}
	info, _ := p.ask(ctx, 0, answerTimeout, p.send)
	gatherer.SetObserved(info.Observed)
	examineNAT(ctx, r, e, gatherer, answers)
	examineMTU(ctx, r, e, p)
}

func stunServers(e evidence) []string {
	switch {
	case e.inRoom():
		return e.exam.STUN
	case e.settings.NoDirect:
		return nil
	}
	return e.settings.STUN
}

// measureNAT waits for as many answers as the channel has room for, which is one from each server.
func measureNAT(ctx context.Context, gatherer *reach.Gatherer, answers <-chan struct{}) reach.NAT {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, stunTimeout)
	defer cancel()
	asking.Go(func() { gatherer.Run(ctx) })
	for range cap(answers) {
		select {
		case <-answers:
		case <-ctx.Done():
		}
	}
	return gatherer.Snapshot().NAT
}

// examineNAT compares the addresses that the relay and the player's STUN servers see.
func examineNAT(ctx context.Context, r *Report, e evidence, gatherer *reach.Gatherer, answers <-chan struct{}) {
	const fix = "Turn on UPnP, PCP or NAT-PMP in the router, or use a relay that is close to the players."
	if relayed := relayedByOurNAT(e); len(relayed) > 0 {
		r.find(checkNAT, codeSymmetricNAT, Warning, fmt.Sprintf("%s, so games with %s go through the relay or another member, with more lag.", symmetricNAT, and(relayed)), fix)
		return
	}
	switch measureNAT(ctx, gatherer, answers) {
	case reach.None:
		r.pass(checkNAT, "This PC has a public address.")
	case reach.Stable:
		r.pass(checkNAT, "The router keeps this PC's port the same, which suits direct paths.")
	case reach.Symmetric:
		if !e.inRoom() {
			r.find(checkNAT, codeSymmetricNAT, Warning, symmetricNAT+", so games may go through the relay, with more lag.", fix)
		}
		r.pass(checkNAT, symmetricNAT+", which costs nothing at present.")
	case reach.LikelySymmetric:
		r.skip("The router changes this PC's port. To learn whether that hinders direct paths, name a server in `stun`.", checkNAT)
	case reach.Unknown:
		r.skip("This relay cannot tell your public address. To learn the kind of NAT, name a server in `stun`.", checkNAT)
	}
}

// relayedByOurNAT names the members to whom the daemon has found no direct path for that reason.
func relayedByOurNAT(e evidence) (names []string) {
	if e.connected() {
		for _, peer := range e.status.Peers {
			if why := peer.WhyRelayed; why != nil && (why.Code == "symmetric_nat_here" || why.Code == "symmetric_nats") {
				names = append(names, nameOf(peer))
			}
		}
	}
	return names
}

// The MTUs of Ethernet, PPPoE, and common tunnels and VPNs, down to the least that IPv6 allows.
var commonMTUs = []int{1500, 1492, 1480, 1460, 1440, 1420, 1400, 1380, 1340, 1280}

// A size that fits is answered at once, on one of four tries.
const sizeTimeout = time.Second

// examineMTU measures the way to the relay. The answers are small, so the way back is not measured.
func examineMTU(ctx context.Context, r *Report, e evidence, p *prober) {
	headers := 20 + 8
	if p.relay.Addr().Is6() {
		headers = 40 + 8
	}
	fitsWhole := func(mtu int, timeout time.Duration) bool {
		_, answered := p.ask(ctx, mtu-headers, timeout, func(datagram []byte, to netip.AddrPort) {
			p.link.SendAs(datagram, link.At(to), link.Manner{Whole: true})
		})
		return answered
	}
	if fitsWhole(commonMTUs[0], resendInterval) {
		r.pass(checkMTU, "Packets of %d bytes reach the relay whole.", commonMTUs[0])
		return
	}
	var trying sync.WaitGroup
	fit, largestArrives := make([]bool, len(commonMTUs)), false
	for i, mtu := range commonMTUs {
		trying.Go(func() { fit[i] = fitsWhole(mtu, sizeTimeout) })
	}
	trying.Go(func() { _, largestArrives = p.ask(ctx, ghost.FullGameSize, answerTimeout, p.send) })
	trying.Wait()
	best := slices.Index(fit, true)
	switch {
	case ctx.Err() != nil:
		r.skip("There was no time left to measure it.", checkMTU)
	case best >= 0 && (largestArrives || commonMTUs[best]-headers >= ghost.FullGameSize):
		r.pass(checkMTU, "Packets of %d bytes reach the relay whole, and a game's largest get through.", commonMTUs[best])
	case best >= 0 && e.private():
		r.pass(checkMTU, "Packets of %d bytes reach the relay whole, and a private room splits larger ones.", commonMTUs[best])
	case best >= 0:
		r.find(checkMTU, codeSmallMTU, Warning,
			fmt.Sprintf("Packets of more than about %d bytes are lost on the way to the relay, so a game may connect and then stall.", commonMTUs[best]),
			fault.Textf("%s, which splits them, or set the MTU of this PC's own adapter to %d.", fault.GoPrivate, commonMTUs[best]))
	case largestArrives:
		r.pass(checkMTU, "Large packets reach the relay in fragments.")
	default:
		r.find(checkMTU, codeSmallMTU, Warning,
			fmt.Sprintf("Even packets of %d bytes are lost on the way to the relay, so a game may connect and then stall.", slices.Min(commonMTUs)),
			"Turn off any other VPN, and check the MTU in the router's settings.")
	}
}
