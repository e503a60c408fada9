package daemon

import (
	"context"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
)

// changePoll is how often a health check looks whether a join or leave has let go.
const changePoll = 50 * time.Millisecond

// Healthy reports whether a player could use the daemon now. It asks for the
// status as the CLI does, which takes the locks of every part of a connection,
// and sees that no connect or disconnect is stuck.
func (d *Daemon) Healthy(ctx context.Context) bool {
	if _, err := control.NewClient(d.listener.Addr().String()).Status(ctx); err != nil {
		return false
	}
	for !d.change.TryLock() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(changePoll):
		}
	}
	d.change.Unlock()
	return true
}

// Wake has the connection check its paths at once, as after a change of network.
func (d *Daemon) Wake() {
	if c := d.connection(); c != nil {
		c.networkChanged(true)
	}
}
