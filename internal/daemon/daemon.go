// Package daemon wires the parts together and owns their lifetimes. A Daemon
// has at most one connection, which runs one session at a time.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/meet/portmap"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
)

// A failed change of rooms is reported once the old one is back, or after this long.
const goBackTimeout = 5 * time.Second

// Options configure a Daemon.
type Options struct {
	Socket   string
	StateDir statedir.Dir
	// Transient daemons neither restore a connection nor leave one to be restored.
	Transient bool
	Log       *slog.Logger
	// LogLevel is the level that Log follows, if it can change.
	LogLevel *slog.LevelVar
}

// Daemon implements control.Service.
type Daemon struct {
	log      *slog.Logger
	listener *control.Listener
	store    *store
	system   system

	logLevel   *slog.LevelVar
	quietLevel slog.Level

	// change is held while a connection is being started or ended.
	change sync.Mutex
	closed bool
	// selfTesting is taken under change, and held until a self-test has undone its work.
	selfTesting sync.Mutex

	mu      sync.Mutex
	current *connection // may have ended
}

var (
	errNotConnected = fault.New(fault.NotConnected, "not in a room").Fix("join one with %s, or make one with %s", fault.Join, fault.Host)
	errNotYet       = fault.New(fault.NotConnected, "not in the room yet").Fix("%s says what it is waiting for", fault.Status)
	errCancelled    = fault.New(fault.Cancelled, "the join was cancelled by a disconnect, or because the daemon stopped")
)

// New claims the control socket. Run must follow.
func New(options Options) (*Daemon, error) {
	listener, err := control.Listen(options.Socket)
	if err != nil {
		return nil, err
	}
	if err := options.StateDir.Protect(); err != nil {
		listener.Release()
		return nil, err
	}
	store, err := openStore(options.StateDir, options.Transient, options.Log)
	if err != nil {
		listener.Release()
		return nil, err
	}
	level := cmp.Or(options.LogLevel, new(slog.LevelVar))
	system := realSystem
	system.router = portmap.New(portmap.Config{StateDir: options.StateDir, Log: options.Log})
	return &Daemon{
		log: options.Log, listener: listener, store: store, system: system,
		logLevel: level, quietLevel: max(level.Level(), slog.LevelInfo),
	}, nil
}

// Run restores the stored connection and serves until ctx ends. It then leaves
// the room and undoes everything, but keeps the connection stored.
func (d *Daemon) Run(ctx context.Context) error {
	defer d.listener.Release()
	if err := d.system.CleanUp(); err != nil {
		d.log.Warn("cannot clean up after an earlier run", "error", err)
	}
	var cleaning sync.WaitGroup
	defer cleaning.Wait()
	cleaning.Go(func() { d.system.router.CleanUp(ctx) })
	if request, ok := d.store.active(); ok {
		d.log.Info("restoring the connection", "room", request.Room)
		d.store.adopt(request)
		d.start(request, true, nil)
	}
	err := control.Serve(ctx, d.listener, d)
	d.change.Lock()
	defer d.change.Unlock()
	d.closed = true
	d.selfTesting.Lock()
	defer d.selfTesting.Unlock()
	if c := d.connection(); c != nil {
		c.stop()
	}
	_ = d.store.flush() // it logs a failure
	return err
}

func (d *Daemon) start(request control.ConnectRequest, restore bool, previous *control.ConnectRequest) *connection {
	c := startConnection(d.system, d.store, d.log, request, restore, previous)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.current = c
	return c
}

func (d *Daemon) connection() *connection {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.current
}

// running returns nil if the connection has ended.
func (d *Daemon) running() *connection {
	if c := d.connection(); c != nil && c.ctx.Err() == nil {
		return c
	}
	return nil
}

// Connect implements control.Service.
func (d *Daemon) Connect(ctx context.Context, asked control.ConnectRequest, progress func(string)) (control.Status, error) {
	c, left, err := d.begin(asked)
	if err != nil {
		return control.Status{}, err
	}
	if left != "" {
		progress("leaving room " + left)
	}
	status, err := c.await(ctx, progress)
	c.removeCaller()
	if back := d.goBack(c); back != nil {
		progress("going back to room " + c.previous.Room)
		ctx, cancel := context.WithTimeout(ctx, goBackTimeout)
		defer cancel()
		_, _ = back.await(ctx, func(string) {}) // it keeps trying
	}
	return status, err
}

// begin returns the connection for the request, with one more caller, and the code of any room that it has left for it.
func (d *Daemon) begin(asked control.ConnectRequest) (c *connection, left string, err error) {
	d.change.Lock()
	defer d.change.Unlock()
	if d.closed {
		return nil, "", errCancelled
	} else if d.isSelfTesting() {
		return nil, "", errSelfTesting
	}
	present := d.running()
	request, err := d.store.recall(asked, present)
	if err != nil {
		return nil, "", err
	}
	var previous *control.ConnectRequest
	if present != nil {
		have := present.settings()
		if present.isAt(request) {
			takeRelay(&request, have)
			request.Host = have.Host
		}
		switch differs := conflict(have, request); {
		case amends(asked), present.needsKeyOf(request), asked.Rejoin && differs != nil, (asked.Switch || asked.Rejoin) && leadsElsewhere(have, request):
			present.stop()
			previous, left = present.fallBack(), have.Room
		case differs != nil:
			return nil, "", differs
		case present.addCaller():
			return present, "", nil
		}
	}
	if ended := d.connection(); ended != nil {
		ended.stop() // it may still be undoing its work
		take(&previous, ended.previous, !ended.isEstablished())
	}
	c = d.start(request, false, previous)
	c.addCaller()
	return c, left, nil
}

// goBack returns to the room that was left for a join that has failed, unless something else has been asked for since.
func (d *Daemon) goBack(failed *connection) *connection {
	if failed.previous == nil || failed.ctx.Err() == nil {
		return nil
	}
	d.change.Lock()
	defer d.change.Unlock()
	if d.closed || d.isSelfTesting() || d.connection() != failed || failed.isEstablished() {
		return nil
	}
	failed.stop()
	return d.start(*failed.previous, true, nil)
}

// Disconnect implements control.Service.
func (d *Daemon) Disconnect(context.Context) (control.Status, error) {
	d.change.Lock()
	defer d.change.Unlock()
	c := d.connection()
	before := c.status()
	if c != nil {
		c.stop()
	}
	d.mu.Lock()
	d.current = nil
	d.mu.Unlock()
	if before.State != control.Disconnected {
		d.log.Info("disconnected", "room", before.Room)
	}
	if err := d.store.clearActive(); err != nil {
		return before, fmt.Errorf("disconnected, but the daemon would rejoin at its next start: %w", err)
	}
	return before, nil
}

// Status implements control.Service.
func (d *Daemon) Status(context.Context) (control.Status, error) {
	c := d.connection()
	status := c.status()
	if status.State != control.Disconnected {
		status.Warnings = append(status.Warnings, c.forwarded.warnings()...)
		c.online.describe(&status)
	}
	status.Warnings, status.Saved = append(status.Warnings, d.store.warnings()...), d.store.saved()
	return status, nil
}

// QoS implements control.Service.
func (d *Daemon) QoS(ctx context.Context, request control.QoSRequest) ([]control.QoSResult, error) {
	c, s, err := d.activeSession()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	results, err := s.room.QoS(ctx, request)
	if errors.Is(err, context.Canceled) {
		return nil, errNotConnected
	}
	return results, err
}

func (d *Daemon) activeSession() (*connection, *session, error) {
	if c := d.connection(); c != nil {
		if s := c.currentSession(); s != nil {
			if now := s.room.View(); now.Room != "" && (now.Ready || now.Relay.RelayAddress.IsValid() || !hasRelay(c.settings())) {
				return c, s, nil
			}
		}
		if c.ctx.Err() == nil {
			return nil, nil, errNotYet
		}
	}
	return nil, nil, errNotConnected
}
