package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/room"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
)

const (
	// A session that the machine has ended is tried again when the network
	// changes, within these limits.
	minSessionRetry = 500 * time.Millisecond
	maxSessionRetry = 5 * time.Second
	// A room that keeps asking for new keys is failing like any other.
	newKeyBurst = 3
)

// connection is the player's wish to be in a room, from connect to disconnect.
// Once it has worked, it outlasts any failure by starting another session.
type connection struct {
	system system
	store  *store
	log    *slog.Logger

	ctx     context.Context
	cancel  context.CancelFunc
	done    chan struct{}
	network chan struct{} // signals that the machine's network has changed
	moved   atomic.Bool   // set before the signal, if the way out may be another
	online  online
	workers sync.WaitGroup
	// stopRelay is nil unless the embedded relay runs. run owns it.
	stopRelay func()
	// forwarded is nil unless the router is to forward the embedded relay's port.
	forwarded *forwardedPort

	// previous is the room that was left for this one, to return to if the join fails.
	previous *control.ConnectRequest
	// founder is the key of a room that this connection has made.
	founder []byte
	// savedBefore is the saved room's request from before this connection, which a retired invite must not replace.
	savedBefore *control.ConnectRequest
	// present is who was there at the last look. The session's goroutine owns it.
	present []control.Peer

	// saving keeps an older View from being stored over a newer, and guards the two below.
	saving sync.Mutex
	// active is the request that a restart would restore.
	active control.ConnectRequest
	// unstored has new keys for a join that has not yet succeeded.
	unstored *room.Memory

	// allowing is held while the allowed ports change, and while a session takes them up.
	allowing sync.Mutex

	mu sync.Mutex
	// request has its Room filled in once the relay has assigned one.
	request control.ConnectRequest
	// established is set once there has been a membership to return to.
	established bool
	callers     int
	session     *session
	events      []control.Event
	// failure is why the last session ended, until another is running.
	failure error
	// changed is closed, and replaced, when the status changes.
	changed chan struct{}
}

func startConnection(system system, store *store, log *slog.Logger, request control.ConnectRequest, restore bool, previous *control.ConnectRequest) *connection {
	c := &connection{
		system: system, store: store, log: log, request: request, established: restore, previous: previous,
		done: make(chan struct{}), network: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	if founds(request) {
		founder := roomkey.NewIdentity()
		code, _ := roomkey.NewRoom()
		c.request.Room, c.request.Secret, c.request.Ticket = cmp.Or(request.Room, code), founder.RoomSecret(), roomkey.NewTicket(1)
		c.founder = founder.Seed
	}
	if c.savedBefore = store.visit(placeOf(c.request)).Request; restore {
		c.active = request
	}
	c.forwarded = newForwardedPort(system, request)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	go c.run()
	return c
}

func (c *connection) run() {
	defer close(c.done)
	defer c.workers.Wait()
	defer c.cancel()
	first := c.system.fingerprint() // before any session looks at the network
	c.online.look(c.system)
	c.workers.Go(func() { c.watchNetwork(first) })
	defer func() {
		if c.stopRelay != nil {
			c.stopRelay()
		}
	}()
	for newKeys := rate.NewLimiter(rate.Every(maxSessionRetry), newKeyBurst); ; {
		err := c.runSession()
		if c.ctx.Err() != nil {
			return
		} else if errors.Is(err, room.ErrNewKey) && newKeys.Allow() {
			continue
		}
		var retry bool
		c.update(func() {
			if c.failure == nil || c.failure.Error() != err.Error() {
				c.log.Warn("cannot be in the room", "error", err)
			}
			c.failure, retry = err, c.established && !isFinal(err)
			if !retry {
				c.cancel()
			}
		})
		if !retry || !c.pause() {
			return
		}
	}
}

// watchNetwork tells a move from the chatter of containers, Wi-Fi scans and IPv6 routers.
func (c *connection) watchNetwork(last string) {
	// The event after a move counts too: the session looks a moment later, and may
	// have seen a state that was gone by the next fingerprint.
	settling := false
	err := c.system.Watch(c.ctx, func(woke bool) {
		now := c.system.fingerprint()
		c.online.look(c.system)
		moved := woke || now != last
		c.networkChanged(moved || settling)
		last, settling = now, moved
	})
	if err != nil {
		c.log.Warn("cannot watch for network changes", "error", err)
	}
}

// networkChanged has the adapter looked at. Only a move is worth sending anything.
func (c *connection) networkChanged(moved bool) {
	if moved {
		c.moved.Store(true)
		c.forwarded.networkChanged()
	}
	wake.Up(c.network)
}

func (c *connection) pause() bool {
	select {
	case <-c.ctx.Done():
	case <-time.After(minSessionRetry):
	}
	select {
	case <-c.ctx.Done():
	case <-c.network:
	case <-time.After(maxSessionRetry - minSessionRetry):
	}
	return c.ctx.Err() == nil
}

func (c *connection) runSession() (err error) {
	c.mu.Lock()
	request, restore := c.request, c.established
	c.mu.Unlock()
	if request.Listen != "" && c.stopRelay == nil {
		if c.stopRelay, err = c.runRelay(); err != nil {
			return err
		}
	}
	c.allowing.Lock()
	s, err := openSession(c.system, c.log, request, c.memory(request), c.store.knownNodes(), restore)
	if err == nil {
		c.update(func() { c.session, c.failure = s, nil })
	}
	c.allowing.Unlock()
	if err != nil {
		return err
	}
	defer c.update(func() { c.session = nil })
	err = s.run(c.ctx, c.network, &c.moved, func(view room.View) { c.record(s, view) })
	c.conclude(s, err)
	return err
}

func (c *connection) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *connection) nextChange() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

// await returns when traffic can flow, or with the first reason that it cannot.
func (c *connection) await(ctx context.Context, progress func(string)) (control.Status, error) {
	for last := ""; ; {
		changed := c.nextChange()
		switch status := c.status(); {
		case status.State == control.Connected:
			status.Warnings, status.Saved = append(status.Warnings, c.store.warnings()...), c.store.saved()
			return status, nil
		case status.State == control.Disconnected:
			if status.Error != nil {
				return status, status.Error
			}
			return status, errCancelled
		case status.Error != nil:
			return status, status.Error
		case status.Activity != last && status.Activity != "":
			last = status.Activity
			progress(last)
		}
		select {
		case <-changed:
		case <-c.done:
		case <-ctx.Done():
			return control.Status{}, errCancelled
		}
	}
}

// addCaller counts a connect that waits, and reports whether the connection still runs.
func (c *connection) addCaller() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.callers++
	return c.ctx.Err() == nil
}

// removeCaller ends a join that nobody waits for any more, unless it has succeeded.
func (c *connection) removeCaller() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.callers--; c.callers == 0 && !c.established {
		c.cancel()
	}
}

// stop returns when everything has been undone.
func (c *connection) stop() {
	c.cancel()
	<-c.done
}

func (c *connection) settings() control.ConnectRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.request
}

func (c *connection) currentSession() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

func (c *connection) isEstablished() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.established
}

// fallBack returns the room to be in if the next join fails, or nil.
func (c *connection) fallBack() *control.ConnectRequest {
	if c.isEstablished() {
		return new(c.settings())
	}
	return c.previous
}

// needs reports whether the connection is in the room, is joining it, or may have to return to it.
func (c *connection) needs(p place) bool {
	back := c.fallBack()
	return placeOf(c.settings()).is(p) || back != nil && placeOf(*back).is(p)
}
