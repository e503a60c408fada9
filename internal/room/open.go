package room

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/qos"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/relayclient"
	"github.com/ghostlan/ghostlan/tunnel"
)

// open is what protocol v5 makes a room: whoever one relay lists is a member.
type open struct {
	room          *Room
	tunnel        *tunnel.Tunnel
	unknownSender atomic.Bool
}

func (r *Room) becomeOpen(config tunnel.Config) error {
	o, due := &open{room: r}, make(chan struct{}, 1)
	config.UnknownSender = func() {
		o.unknownSender.Store(true)
		wake.Up(due)
	}
	o.tunnel = tunnel.New(config)
	r.prober = qos.New(func(probe []byte) { r.link.Send([][]byte{probe}, []link.Endpoint{link.Through(0)}) })
	r.kind, r.Core, r.due, r.beside = o, &o.tunnel.Core, due, []func(context.Context){r.prober.Run}
	r.receivers = udp.Receivers{Game: o.tunnel.Deliver, Probe: r.prober.Handle}
	return nil
}

func (o *open) poll() (changed bool, within time.Duration) {
	if o.unknownSender.Swap(false) && o.room.client != nil {
		o.room.client.Refresh()
	}
	return false, 0
}

func (o *open) follow(view *View) error {
	r, relay := o.room, view.Relay
	if view.Room, view.Address = relay.Room, relay.Address; !relay.Address.IsValid() || relay.Address != r.address {
		return r.relayErr
	}
	var addresses []netip.Addr
	var probed []uint32
	for _, m := range relay.Members {
		addresses = append(addresses, m.Address)
		if id, err := o.probeID(relay, m); err == nil {
			probed = append(probed, id)
		}
	}
	o.room.prober.SetPeers(probed)
	o.tunnel.SetRoom(relay.Address, addresses)
	// Labels are only fair when they are handed out to the whole room at once.
	if view.Ready = relay.Connected; view.Ready {
		self := members.Member{ID: members.Session(relay.SessionID), SessionID: relay.SessionID, Name: r.config.Name, Address: relay.Address, Self: true}
		r.table.Update(time.Now(), append(slices.Clone(relay.Members), self))
	}
	return nil
}

func (o *open) describe(relay relayclient.Status, status *control.Status, ready bool) {
	if ready && relay.Connected {
		status.State = control.Connected
	}
	for i := range status.Peers {
		peer := &status.Peers[i]
		peer.RTT = control.Measured(o.room.prober.Ping(peer.SessionID))
		if lost, sent := o.room.prober.Loss(peer.SessionID); sent >= leastLossSamples {
			peer.Loss = control.Share(float64(lost) / float64(sent))
		}
		if peer.RTT != nil || peer.Loss != nil {
			peer.Reachable = new(peer.RTT != nil)
		}
	}
	if status.State == control.Connected && len(status.Peers) == 0 && !o.room.config.Host {
		status.Warn(errAlone(relay.Room).Fix("if your friends are in already, their room may be a private one, so ask them for the invite"))
	}
	if relay.Contested {
		status.Warn(fault.Newf(fault.AddressTaken, "a member who came later also uses %s, and may get some of your traffic", relay.Address).
			Fix("ask them to change their address"))
	}
	if relay.PrivateTwin {
		status.Warn(fault.New(fault.PrivateTwin, "a private room has this code too, and you are not in it").
			Fix("if your friends are, %s and use their invite or password", fault.Leave))
	}
}

func (*open) probeID(relay relayclient.Status, member members.Member) (uint32, error) {
	switch {
	case !relay.Connected:
		return 0, fault.New(fault.NotConnected, "the relay is out of reach, so nothing can be measured").Fix("see %s", fault.Status)
	case relay.RelayID == "":
		return 0, errPlainRelay
	default:
		return member.SessionID, nil
	}
}

func (*open) leave() {}
