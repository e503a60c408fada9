package daemon

import (
	"slices"
	"sync"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

var errOffline = fault.New(fault.Offline, "this PC is offline").Fix("check its cable or Wi-Fi, and Ghostlan carries on by itself")

// online follows what the system knows of this PC's own line. A room with no relay,
// or with one on this PC, has nobody whose silence would show that the line is gone.
type online struct {
	mu        sync.Mutex
	now, best localnet.Outlook
}

func (o *online) look(system system) {
	now := system.outlook()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now, o.best = now, max(o.best, now)
}

// describe leaves a LAN party alone: it never had a way out, or plays on without one.
func (o *online) describe(status *control.Status) {
	o.mu.Lock()
	defer o.mu.Unlock()
	answers := func(peer control.Peer) bool { return peer.Reachable == nil || *peer.Reachable }
	playing := status.State == control.Connected && slices.ContainsFunc(status.Peers, answers)
	if status.State != control.Connecting && (o.now == localnet.Unplugged || o.now < o.best && !playing) {
		status.State, status.Activity, status.Error = control.Reconnecting, "waiting for a network", errOffline
	}
}
