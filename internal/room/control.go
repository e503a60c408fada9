package room

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/relayclient"
)

// control is the room's one control goroutine. Each state machine gets its
// input here, and is then polled for its output and its next deadline.
func (r *Room) control(ctx context.Context) error {
	defer close(r.controlEnded)
	if r.client != nil {
		r.client.Start()
	}
	defer func() {
		r.kind.leave()
		if r.client != nil {
			r.client.Stop() // last, so that the goodbyes still get through
		}
	}()
	for timer := time.NewTimer(0); ; {
		var events <-chan func()
		if r.client != nil {
			events = r.client.Events()
		}
		select {
		case <-ctx.Done():
			return nil
		case datagram := <-r.inbox:
			if r.client != nil {
				r.client.Handle(datagram.From, datagram.Data)
			}
		case datagram := <-r.secondInbox:
			if r.client != nil {
				r.client.HandleSecond(datagram.From, datagram.Data)
			}
		case event := <-events:
			event()
		case call := <-r.calls:
			call()
		case <-r.news:
			r.stale = true
		case <-r.due:
		case <-timer.C:
		}
		within, err := r.poll()
		if err != nil {
			return err
		}
		timer.Reset(cmp.Or(within, time.Hour))
	}
}

// poll returns once no state machine has news for another. within is 0 if no timer is running.
func (r *Room) poll() (within time.Duration, err error) {
	for {
		kindChanged, kindIn := r.kind.poll()
		relayChanged, relayIn := r.pollRelay()
		if !kindChanged && !relayChanged && !r.stale {
			return soonest(kindIn, relayIn), nil
		}
		r.stale = false
		if err := r.follow(); err != nil {
			return 0, err
		}
	}
}

// pollRelay leaves a failed first join for the kind to judge: members may have let this PC in.
func (r *Room) pollRelay() (changed bool, within time.Duration) {
	if r.client == nil {
		return false, 0
	}
	next, changed, err := r.client.Poll()
	if err != nil {
		r.client.Stop()
		r.client, r.relayErr = nil, err
		return true, 0
	}
	return changed, until(time.Now(), next)
}

func (r *Room) relayStatus() relayclient.Status {
	if r.client == nil {
		return relayclient.Status{}
	}
	return r.client.Status()
}

// follow brings the members and the View up to date.
func (r *Room) follow() error {
	view := View{Relay: r.relayStatus()}
	if r.client != nil {
		view.Seats, view.Main = r.client.Seats()
		view.InFleet = r.client.IsFleet()
	}
	if relay := view.Relay; relay.Connected {
		address := r.memory.Address
		r.memory.Memory, r.memory.Fleet = r.client.Memory()
		r.hadRelay = true
		r.memory.Hearsay = relay.RelaySource == "fallback" || relay.RelaySource == "cache" && r.memory.Hearsay
		if r.config.Private { // see preparePrivate
			r.memory.Secret, r.memory.SessionID, r.memory.Address = nil, 0, address
		}
	}
	err := r.kind.follow(&view)
	if view.Ready && r.relayErr != nil && r.newClient(true) == nil {
		r.relayErr = nil
		r.client.Start()
	}
	r.memory.Labels = r.table.Known()
	view.Memory = r.memory
	r.view.Store(&view)
	wake.Up(r.changed)
	return err
}

// until is 0 for the zero Time, and otherwise never.
func until(now, at time.Time) time.Duration {
	if at.IsZero() {
		return 0
	}
	return max(at.Sub(now), 1)
}

// soonest leaves out zeros.
func soonest(waits ...time.Duration) (least time.Duration) {
	for _, wait := range waits {
		least = min(cmp.Or(least, wait), cmp.Or(wait, least))
	}
	return least
}

// receiveControl keeps half of the inbox for the relay. Other senders matter only while it is being looked for.
func (r *Room) receiveControl(from netip.AddrPort, datagram []byte) {
	crowding := len(r.inbox) >= cap(r.inbox)/2 && !r.view.Load().isRelay(from)
	if crowding || !r.inbox.Put(from, datagram) {
		r.backlog.Add(1)
	}
}

// call runs f on the control goroutine and waits for it, unless the room has ended.
func (r *Room) call(f func()) {
	done := make(chan struct{})
	select {
	case r.calls <- func() { f(); close(done) }:
		<-done
	case <-r.controlEnded:
	}
}
