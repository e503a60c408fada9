package daemon

import (
	"context"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/daemon/selftest"
	"github.com/ghostlan/ghostlan/internal/fault"
)

var errSelfTesting = fault.New(fault.AlreadyConnected, "a self-test has the room's adapter").Fix("try again in half a minute")

// SelfTest implements control.Service. It does not hold change while it runs, or the watchdog would take the daemon for hung.
func (d *Daemon) SelfTest(ctx context.Context) ([]control.Trial, error) {
	if err := d.beginSelfTest(); err != nil {
		return nil, err
	}
	defer d.selfTesting.Unlock()
	return selftest.Run(ctx, d.system), ctx.Err()
}

func (d *Daemon) beginSelfTest() error {
	d.change.Lock()
	defer d.change.Unlock()
	switch {
	case d.closed:
		return errCancelled
	case d.running() != nil:
		return fault.New(fault.AlreadyConnected, "the self-test needs the adapter that your room is using").Fix("%s", fault.LeaveFirst)
	case !d.selfTesting.TryLock():
		return errSelfTesting
	}
	if ended := d.connection(); ended != nil {
		ended.stop() // it may still be undoing its work
	}
	return nil
}

// isSelfTesting stays false for as long as the caller holds change.
func (d *Daemon) isSelfTesting() bool {
	if !d.selfTesting.TryLock() {
		return true
	}
	d.selfTesting.Unlock()
	return false
}
