// Package selftest tries, on this PC alone, all that a room assumes of the operating system.
// It makes a room's adapter, and plays both a game and the member at its other end.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/clock"
	"github.com/ghostlan/ghostlan/vnet"
)

const (
	mtu = 1500
	// A trial that works takes milliseconds. This allows for a busy PC, and for Windows to
	// classify a new network. Five rounds may wait so long, within the time that a caller waits.
	patience = 6 * time.Second
	pause    = 100 * time.Millisecond
)

// trial is one assumption. run says what it saw, or gives a skipped or a fault.Error.
type trial struct {
	name string
	// vital is set if no game works without it.
	vital bool
	run   func(context.Context) (string, error)
}

// skipped says why a trial does not apply to this PC.
type skipped string

func (s skipped) Error() string { return string(s) }

func failure(format string, args ...any) *fault.Error {
	return fault.Newf(fault.SelfTestFailed, format, args...).
		Fix("turn off any other VPN or firewall, and try again. If it still fails, please report it with all of this output")
}

// Run needs a daemon's privileges, and a PC that is in no room. It undoes all that it does.
func Run(ctx context.Context, system vnet.System) (results []control.Trial) {
	round := func(trials ...trial) (passed bool) {
		results = append(results, runAll(ctx, trials)...)
		return results[len(results)-1].Outcome == control.TrialPassed
	}
	r := newRig(system)
	round(trial{"clock", false, tryClock})
	if !round(trial{"adapter", true, r.open}) {
		_ = r.close() // the first failure is the one that matters
		return results
	}
	round(trial{"changes", false, r.tryChanges})
	round(
		trial{"firewall", false, r.tryFirewall}, trial{"sending", true, r.trySending},
		trial{"delivery", true, r.tryDelivery}, trial{"tcp", true, r.tryTCP}, trial{"ipv6", false, r.tryIPv6},
		trial{"closed_port", false, r.tryClosedPort}, trial{"home_address", false, r.tryHomeAddress}, trial{"owners", false, tryOwners},
		trial{"names", false, r.tryNames}, trial{"capture", true, r.tryCapture})
	round(trial{"detour", false, r.tryDetour})
	round(trial{"cleanup", false, r.tryCleanUp})
	return results
}

func runAll(ctx context.Context, trials []trial) []control.Trial {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	results := make([]control.Trial, len(trials))
	var running sync.WaitGroup
	for i, t := range trials {
		running.Go(func() {
			message, err := t.run(ctx)
			results[i] = control.Trial{Name: t.name, Vital: t.vital, Outcome: control.TrialPassed, Message: message}
			if why, ok := errors.AsType[skipped](err); ok {
				results[i].Outcome, results[i].Message = control.TrialSkipped, string(why)
			} else if err != nil {
				if fault.Is(err, fault.Internal) {
					err = failure("the trial %q could not be made (%v)", t.name, err)
				}
				results[i].Outcome, results[i].Message, results[i].Error = control.TrialFailed, "", fault.From(err)
			}
		})
	}
	running.Wait()
	return results
}

// eventually repeats a try, as a game would, until it works or the time is up.
func eventually(ctx context.Context, works func() bool) bool {
	for !works() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}

func tryClock(context.Context) (string, error) {
	// A bandwidth probe's packets are 100 µs apart at 100 Mbit/s.
	const coarsest, readings = 100 * time.Microsecond, 100_000
	step := time.Hour
	for last, n := clock.Now(), 0; n < readings; n++ {
		if now := clock.Now(); now.After(last) {
			step, last = min(step, now.Sub(last)), now
		}
	}
	if step > coarsest {
		return "", failure("the clock moves in steps of more than %v, so pings and bandwidth will be wrong", coarsest)
	}
	return fmt.Sprintf("It moves in steps of %v or less.", step), nil
}

// rig is the adapter, and all that is running on it.
type rig struct {
	system  vnet.System
	adapter vnet.Adapter
	capture vnet.Capture
	// captureErr is why there is no capture.
	captureErr error
	friend     *friend

	stop    context.CancelFunc
	running sync.WaitGroup
	changed atomic.Bool
}

func newRig(system vnet.System) *rig { return &rig{system: system, stop: func() {}} }

func (r *rig) open(ctx context.Context) (_ string, err error) {
	if _, err := r.system.CheckOverlap(nil); err != nil {
		return "", err
	}
	var watching context.Context
	watching, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.running.Go(func() { _ = r.system.Watch(watching, func(bool) { r.changed.Store(true) }) }) // tryChanges tells
	if r.adapter, err = r.system.OpenTUN(mtu); err != nil {
		return "", err
	}
	r.friend = newFriend(r.adapter)
	r.running.Go(r.friend.run)
	if err := r.adapter.SetAddress(self, false); err != nil {
		return "", err
	}
	r.capture, r.captureErr = r.system.StartCapture(r.adapter, func(packet []byte) { r.friend.note(packet, byCapture) }, nil)
	return fmt.Sprintf("%s was made, with the address %v.", r.adapter.Name(), self), nil
}

func (r *rig) close() (err error) {
	r.stop()
	if r.capture != nil {
		err = r.capture.Close()
	}
	if r.adapter != nil {
		err = errors.Join(err, r.adapter.Close())
	}
	r.running.Wait()
	return err
}

func (r *rig) tryCleanUp(ctx context.Context) (string, error) {
	if err := r.close(); err != nil {
		return "", failure("the room's settings could not all be undone (%v)", err)
	}
	if !eventually(ctx, func() bool { return !isOwn(self) }) {
		return "", failure("the adapter is still there after it was closed")
	}
	return "The adapter and its settings are gone.", nil
}

// tryChanges makes a change of its own, since the watch may have begun after the adapter's.
func (r *rig) tryChanges(ctx context.Context) (string, error) {
	addresses := [2]netip.Addr{self, self.Prev()}
	seen := eventually(ctx, func() bool {
		slices.Reverse(addresses[:])
		return r.changed.Load() || r.adapter.SetAddress(addresses[0], false) != nil
	})
	if err := r.adapter.SetAddress(self, false); err != nil {
		return "", err
	} else if !seen {
		return "", failure("the system does not tell of changes to its networks, so a room will be slow to follow them")
	}
	return "The system tells of changes to its networks.", nil
}

func (r *rig) tryFirewall(ctx context.Context) (string, error) {
	state, err := r.adapter.Firewall()
	if errors.Is(err, errors.ErrUnsupported) {
		return "", skipped("Ghostlan adds no firewall rule on this system. The trials of delivery show what yours lets in.")
	}
	eventually(ctx, func() bool {
		state, err = r.adapter.Firewall()
		return err == nil && r.adapter.Problem() == nil && state.Profile == "Private"
	})
	switch problem := r.adapter.Problem(); {
	case problem != nil:
		return "", problem
	case err != nil:
		return "", failure("Windows Firewall's rules cannot be read (%v), so the doctor will miss those against games", err)
	case state.Profile != "Private":
		return "", failure("Windows counts the room as a %s network, not a Private one, so games' own rules may block it", state.Profile)
	case !state.On:
		return "The room's rules were accepted, but Windows Firewall is off for Private networks.", nil
	}
	return fmt.Sprintf("The room's rules were accepted, and its network is Private. %d other rules block programs there.", len(state.Blocks)), nil
}
