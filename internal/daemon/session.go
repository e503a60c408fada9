package daemon

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room"
	"github.com/ghostlan/ghostlan/internal/room/names"
	"github.com/ghostlan/ghostlan/vnet"
)

// session is a room, and all that the system must be told of it. It lasts
// through relay outages, so a game keeps its adapter and its address. Its
// goroutine does the waiting, for the system and the disk, that the room's must not.
type session struct {
	system    system
	log       *slog.Logger
	room      *room.Room
	preferred bool

	dns        *names.Server // nil if it could not start, for the reason in dnsErr
	dnsErr     error
	capture    vnet.Capture // nil if it is off, or could not start for the reason in captureErr
	captureErr error

	// run owns these, which are what the system has been told.
	applied  room.View
	hosts    map[string]netip.Addr
	wasReady bool
	// closed is set once the last View has been stored. The connection's saving guards it.
	closed bool
	// ready says that traffic can flow. The connection's mutex guards it.
	ready bool

	mu      sync.Mutex
	names   vnet.Names // nil until there are names to publish
	overlap string
}

func openSession(system system, log *slog.Logger, request control.ConnectRequest, last visit, nodes []netip.AddrPort, restore bool) (s *session, err error) {
	s = &session{system: system, log: log, preferred: request.PreferRoom}
	if s.overlap, err = system.CheckOverlap(nil); err != nil {
		return nil, err
	}
	config := room.Config{
		ConnectRequest: request, Client: clientConfig(request), Memory: last.Memory, Nodes: nodes, Restore: restore,
		OpenAdapter: system.OpenTUN, Machine: system.machine(), Networks: system.networks, Lines: system.lines, Log: log,
	}
	if config.Allow = slices.Concat(request.Allow, last.Allowed); request.Adapter == adapterTAP {
		config.OpenAdapter = system.OpenTAP
	}
	if s.room, err = room.Open(config); err != nil {
		return nil, err
	}
	s.dns, s.dnsErr = names.Listen(s.room.Members(), request.GamePort, request.Private)
	if !request.NoDiscovery {
		include := s.room.Adapter().Include
		if !request.Private {
			include = nil // an open room carries nothing from a home address
		}
		s.capture, s.captureErr = system.StartCapture(s.room.Adapter(), s.room.Forward, include)
	}
	return s, nil
}

// run returns, with everything undone, when ctx ends or the session cannot go on.
func (s *session) run(ctx context.Context, network <-chan struct{}, moved *atomic.Bool, changed func(room.View)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var following, closing sync.WaitGroup
	defer closing.Wait()
	following.Go(func() { fail(s.follow(ctx, network, moved, changed)) })
	return s.room.Run(ctx, func() {
		fail(nil)
		following.Wait()
		if s.capture != nil {
			closing.Go(func() { _ = s.capture.Close() }) // the kernel takes its time
		}
		s.withdrawNames()
	})
}

func (s *session) follow(ctx context.Context, network <-chan struct{}, moved *atomic.Bool, changed func(room.View)) (err error) {
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-network:
			err = s.networkChanged(moved.Swap(false))
		case <-s.room.Changed():
			view := s.room.View()
			if err = s.apply(view); err == nil {
				changed(view)
			}
		}
	}
	return err
}

// networkChanged gives way to a home network that has come to overlap the room,
// and repairs an adapter that another program has changed.
func (s *session) networkChanged(moved bool) error {
	warning, err := s.system.CheckOverlap(s.room.Adapter())
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.overlap = warning
	s.mu.Unlock()
	if moved {
		s.room.NetworkChanged()
	}
	if s.capture != nil {
		s.capture.Refresh()
	}
	if !s.applied.Address.IsValid() {
		return nil
	}
	return s.room.Adapter().SetAddress(s.applied.Address, s.preferred)
}

// apply gives the system the room's address and names.
func (s *session) apply(now room.View) error {
	before := s.applied
	s.applied = now
	s.logChange(before, now)
	if !now.Address.IsValid() {
		return nil
	}
	if now.Address != before.Address {
		if err := s.room.Adapter().SetAddress(now.Address, s.preferred); err != nil {
			return err
		}
		s.room.UseAddress(now.Address)
	}
	// Stored names do not wait for the room, which may be long in coming back.
	if hosts := s.room.Members().Hosts(); s.dns != nil && !maps.Equal(hosts, s.hosts) {
		if s.names == nil {
			names := s.system.PublishNames(vnet.NameConfig{Interface: s.room.Adapter().Name(), Server: s.dns.Addr(), Log: s.log})
			s.mu.Lock()
			s.names = names
			s.mu.Unlock()
		}
		s.hosts = hosts
		s.names.Update(hosts)
	}
	return nil
}

func (s *session) withdrawNames() {
	if s.names != nil {
		if err := s.names.Close(); err != nil {
			s.log.Warn("cannot withdraw the members' names", "error", err)
		}
	}
	if s.dns != nil {
		s.dns.Close()
	}
}

func (s *session) logChange(before, now room.View) {
	switch {
	case now.Ready && (!before.Ready || before.Address != now.Address):
		s.log.Info("connected", "room", now.Room, "address", now.Address, "adapter", s.room.Adapter().Name())
	case now.Relay.Problem != nil && before.Relay.Problem == nil:
		s.log.Warn("reconnecting", "error", now.Relay.Problem)
	case now.Relay.Connected && before.Relay.Problem != nil:
		s.log.Info("the relay answers again")
	case now.Relay.Activity != before.Relay.Activity:
		s.log.Debug("connecting", "activity", now.Relay.Activity)
	}
}

func (s *session) describe(status *control.Status, ready bool) {
	s.mu.Lock()
	names, overlap, namesErr := s.names, s.overlap, s.dnsErr
	s.mu.Unlock()
	if names != nil {
		status.NameResolution, namesErr = names.Status()
	}
	if s.dns != nil {
		status.DNS = s.dns.Addr()
	}
	if namesErr != nil {
		status.Warn(fault.Wrap(fault.NamesUnavailable, "", namesErr))
	}
	if err := s.room.Adapter().Problem(); err != nil {
		status.Warn(fault.From(err))
	}
	if s.captureErr != nil {
		status.Warn(fault.Wrap(fault.NoDiscovery, "", s.captureErr))
	}
	if s.room.Describe(status, ready); overlap != "" {
		status.Warn(fault.New(fault.SubnetOverlap, overlap))
	}
}
