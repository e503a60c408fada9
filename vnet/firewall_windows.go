package vnet

import (
	"errors"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/vnet/internal/firewall"
	"github.com/ghostlan/ghostlan/vnet/internal/netprofile"
)

// allow adds one of the rules, now or as soon as the firewall takes it. Failing at that does
// not fail the room, since a PC with another firewall has that of Windows turned off.
func (s *settings) allow(outcome *atomic.Pointer[error], add func() error) {
	try := func() error {
		err := add()
		outcome.Store(&err)
		return err
	}
	if err := try(); err != nil {
		slog.Info("the firewall has not taken a rule yet", "error", err)
		s.firewallWork.Go(func() { s.keepTrying("the firewall has not taken a rule", try) })
	}
}

func (s *settings) allowDaemon() {
	s.allow(&s.daemonErr, func() error {
		program, err := os.Executable()
		if err != nil {
			return err
		}
		return firewall.AllowDaemon(program)
	})
}

// allowRoom is for when IPv4 has attached. Until then the firewall does not know the adapter.
func (s *settings) allowRoom() {
	s.allow(&s.roomErr, func() error { return firewall.AllowRoom(s.name) })
}

func (s *settings) Problem() error {
	for _, outcome := range []*error{s.daemonErr.Load(), s.roomErr.Load()} {
		if outcome != nil && *outcome != nil && !errors.Is(*outcome, firewall.ErrStandIn) {
			return fault.Newf(fault.Firewall, "Windows Firewall has not taken the room's rules (%v), so members may not reach your game", *outcome).
				Fix("allow inbound traffic from %s in the firewall that you use", subnet.Prefix)
		}
	}
	return nil
}

// profile is Public for a network that Windows has not identified, as the firewall takes it.
func (s *settings) profile() (firewall.Profile, string) {
	switch category, _ := netprofile.CategoryOf(s.id); category {
	case netprofile.Private:
		return firewall.Private, "Private"
	case netprofile.Domain:
		return firewall.Domain, "Domain"
	default:
		return firewall.Public, "Public"
	}
}

func (s *settings) Firewall() (Firewall, error) {
	profile, name := s.profile()
	state, err := firewall.Inspect(profile)
	found := Firewall{Profile: name, On: state.On, Shut: state.Shut}
	for _, block := range state.Blocks {
		found.Blocks = append(found.Blocks, Block(block))
	}
	return found, err
}

func (s *settings) Unblock(program string) error {
	profile, _ := s.profile()
	return firewall.Unblock(profile, program)
}
