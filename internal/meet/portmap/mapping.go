package portmap

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
)

const (
	// A renewal is also how a router's silent restart, or its new address, is noticed.
	maxRenewal = 2 * time.Minute
	// However often the network changes, and however short a lease is, the same
	// router is left alone for this long.
	minInterval = 2 * time.Second
	// Containers and IPv6 make some PCs report changes all day. After a few, the
	// same router is asked at this pace.
	recheckBurst    = 4
	recheckInterval = 30 * time.Second
	// Failures are retried ever less often, between these. A router that is
	// starting has its link up well before it takes requests.
	minRetry = 5 * time.Second
	maxRetry = 5 * time.Minute
	// A dead router holds up a disconnect for this long. It must outlast the second after which TCP repeats a lost packet.
	removeTime = 2500 * time.Millisecond
)

// Mapping keeps one port forwarded. Its methods may be called from any goroutine.
type Mapping struct {
	router  *Router
	port    uint16
	changed func()
	// pinhole is the same port in the IPv6 firewall, or nil.
	pinhole *Mapping
	// recheck signals a reason to ask again; urgent, that someone is waiting.
	recheck, urgent chan struct{}

	// Run owns these. held may have a mapping by route, the last that had a
	// gateway. seen is the route of the last attempt.
	route, seen localnet.Route
	held        protocol
	wanted      uint16
	rechecks    *rate.Limiter

	mu      sync.Mutex
	status  Status
	checked time.Time
	// settled is closed, and replaced, when an attempt ends.
	settled chan struct{}
}

// Map prepares to forward an outside port, the wanted one if it is free, to a
// port of this PC. Run must follow. It calls changed when there is a new Status.
func (r *Router) Map(port, wanted uint16, changed func()) *Mapping {
	return &Mapping{
		router: r, port: port, wanted: wanted, changed: changed, status: Status{State: Pending},
		recheck: make(chan struct{}, 1), urgent: make(chan struct{}, 1), settled: make(chan struct{}),
		rechecks: rate.NewLimiter(rate.Every(recheckInterval), recheckBurst),
	}
}

// WithPinhole has Run also keep the port open in the router's IPv6 firewall.
// That gives no new address, so Status ignores it, and nobody waits for it.
func (m *Mapping) WithPinhole() *Mapping {
	if m.router.ipv6 != nil {
		m.pinhole = m.router.ipv6.Map(m.port, m.port, func() {})
	}
	return m
}

// NetworkChanged has the mapping checked soon, and at once on another network.
func (m *Mapping) NetworkChanged() {
	wake.Up(m.recheck)
	if m.pinhole != nil {
		m.pinhole.NetworkChanged()
	}
}

// Status is the latest outcome.
func (m *Mapping) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status
}

// Settle is Status after the first attempt. It has a failure tried again, since
// the player may just have changed the router's settings.
func (m *Mapping) Settle(ctx context.Context) Status {
	m.mu.Lock()
	status, settled := m.status, m.settled
	retry := status.failed() && time.Since(m.checked) >= minInterval
	if retry {
		wake.Up(m.urgent)
	}
	m.mu.Unlock()
	if retry || status.State == Pending {
		select {
		case <-ctx.Done():
		case <-settled:
		}
	}
	return m.Status()
}

// Run keeps the mapping until ctx ends, and then removes it.
func (m *Mapping) Run(ctx context.Context) {
	if m.pinhole != nil {
		var pinhole sync.WaitGroup
		defer pinhole.Wait()
		pinhole.Go(func() { m.pinhole.Run(ctx) })
	}
	for retry := minRetry; ctx.Err() == nil; {
		status, lease := m.attempt(ctx)
		if ctx.Err() != nil {
			break
		}
		m.publish(status)
		var next <-chan time.Time
		switch {
		case status.Outside.IsValid():
			next, retry = time.After(min(max(lease/2, minInterval), maxRenewal)), minRetry
		case status.failed():
			next, retry = time.After(retry), min(2*retry, maxRetry)
		}
		if moved := m.wait(ctx, next); moved {
			retry = minRetry
		}
	}
	m.release(context.WithoutCancel(ctx))
	m.publish(Status{State: Off})
}

// wait returns when it is time to ask again, and reports whether the route is another.
func (m *Mapping) wait(ctx context.Context, next <-chan time.Time) (moved bool) {
	var listener sync.WaitGroup
	defer listener.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if m.held != nil && m.seen == m.route && m.held.name() != upnpName {
		listener.Go(func() { m.router.listen(ctx, m.route, m.NetworkChanged) })
	}
	var deferred <-chan time.Time
	var turn *rate.Reservation
	defer func() {
		if turn != nil {
			turn.Cancel()
		}
	}()
	for start := time.Now(); ; {
		select {
		case <-ctx.Done():
		case <-m.urgent:
		case <-next:
		case <-deferred:
			turn = nil
		case <-m.recheck:
			if m.router.route() != m.seen {
				return true
			}
			if deferred == nil {
				turn = m.rechecks.Reserve()
				deferred = time.After(max(turn.Delay(), minInterval-time.Since(start)))
			}
			continue
		}
		return false
	}
}

func (m *Mapping) publish(status Status) {
	m.mu.Lock()
	before := m.status
	m.status, m.checked = status, time.Now()
	close(m.settled)
	m.settled = make(chan struct{})
	select {
	case <-m.urgent: // whoever asked has the answer
	default:
	}
	m.mu.Unlock()
	if status == before {
		return
	}
	if status.Outside.IsValid() || (before.Outside.IsValid() && status.State != Off) {
		m.router.log.Info("port mapping", "port", m.port, "outcome", status.String())
	} else {
		m.router.log.Debug("port mapping", "port", m.port, "outcome", status.String())
	}
	m.changed()
}

func (m *Mapping) attempt(ctx context.Context) (Status, time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	// A mapping is remembered while the cable is out, so that it can still be removed.
	switch m.seen = m.router.route(); {
	case !m.router.firewall && localnet.IsPublic(m.seen.Local):
		return Status{State: NotNeeded}, 0
	case m.router.firewall && (!m.seen.Gateway.IsValid() || !localnet.IsPublic(m.seen.Local)):
		return Status{State: Off}, 0
	case !m.seen.Gateway.IsValid():
		return Status{State: NoGateway}, 0
	case m.seen != m.route:
		m.release(ctx) // it leads to our old address, and holds the port that invites name
		m.route = m.seen
	}
	if m.held != nil {
		if status, lease := m.request(ctx, m.held); status.Outside.IsValid() {
			return status, lease
		}
	}
	return m.search(ctx) // a router that has restarted may listen elsewhere
}

// search looks for all protocols at once, and tries them as they answer.
func (m *Mapping) search(ctx context.Context) (status Status, lease time.Duration) {
	var finders sync.WaitGroup
	defer finders.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found := make(chan protocol, len(m.router.finders))
	for _, find := range m.router.finders {
		finders.Go(func() {
			p, err := find(ctx, m.route)
			if err != nil && !errors.Is(err, errSilent) && ctx.Err() == nil {
				m.router.log.Debug("cannot use the router's answer", "error", err)
			}
			found <- p
		})
	}
	status = Status{State: NoAnswer, Gateway: m.route.Gateway}
	for range m.router.finders {
		if p := <-found; p != nil && ctx.Err() == nil {
			if status, lease = m.request(ctx, p); status.Outside.IsValid() {
				break
			}
		}
	}
	return status, lease
}

func (m *Mapping) request(ctx context.Context, p protocol) (Status, time.Duration) {
	status := Status{State: DoubleNAT, Gateway: m.route.Gateway, Method: p.name()}
	addr, err := p.outside(ctx)
	tellsLate := p.name() == pcpName
	if err == nil && !tellsLate && !addr.IsGlobalUnicast() {
		return status, 0
	}
	var port uint16
	var lease time.Duration
	renewal := p == m.held
	if err == nil {
		if !renewal {
			m.release(ctx) // one protocol's mapping would take the port from the other's
		}
		m.held = p
		port, lease, err = p.add(ctx, m.port, m.wanted)
	}
	if err != nil {
		reason, refused := errors.AsType[refusal](err)
		if refused && !renewal && p == m.held {
			m.drop() // there is nothing to remove
		}
		status.State, status.Refusal = Refused, cmp.Or(string(reason), errSilent.Error())
		return status, 0
	}
	if tellsLate {
		if addr, _ = p.outside(ctx); !addr.IsGlobalUnicast() {
			return status, 0
		}
	}
	m.wanted, status.Outside = port, netip.AddrPortFrom(addr, port)
	if localnet.IsPublic(addr) {
		status.State = Mapped
	}
	return status, lease
}

// release sends nothing to a router that is no longer this PC's.
func (m *Mapping) release(ctx context.Context) {
	if m.held != nil && m.router.route().Gateway == m.route.Gateway {
		ctx, cancel := context.WithTimeout(ctx, removeTime)
		defer cancel()
		if err := m.held.remove(ctx); err != nil {
			m.router.log.Debug("cannot remove a port mapping", "port", m.port, "error", err)
		}
	}
	m.drop()
}

func (m *Mapping) drop() {
	if m.held != nil {
		m.router.upnp.ledger.abandon(m.port)
	}
	m.held = nil
}
