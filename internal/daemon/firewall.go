package daemon

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/vnet"
)

// maxBlockedPorts bounds what the doctor is told.
const maxBlockedPorts = 256

// listener is a program on a port.
type listener struct {
	port ports.Port
	sockets.Program
}

func listeners() (found []listener) {
	list, _ := sockets.All() // what cannot be listed is no evidence
	for i, program := range new(sockets.Finder).Programs(list) {
		found = append(found, listener{ports.Port{TCP: list[i].TCP, Number: list[i].Local.Port()}, program})
	}
	return found
}

// blockedListeners leaves out services: a player has no say over the rules against those.
func blockedListeners(all []listener, blocks []vnet.Block) []listener {
	return slices.DeleteFunc(slices.Clone(all), func(l listener) bool {
		return !sockets.IsPerson(l.User) || !slices.ContainsFunc(blocks, func(b vnet.Block) bool {
			return strings.EqualFold(b.Program, l.Path) && (b.TCP && l.port.TCP || b.UDP && !l.port.TCP)
		})
	})
}

// examineFirewall returns nil where the firewall has no rules for programs, or does not answer.
func (s system) examineFirewall(adapter vnet.Adapter) *control.Firewall {
	state, err := adapter.Firewall()
	if err != nil {
		return nil
	}
	found := &control.Firewall{Profile: state.Profile, On: state.On, Shut: state.Shut, Blocked: []string{}}
	for _, l := range blockedListeners(s.listeners(), state.Blocks) {
		if port := l.port.String(); len(found.Blocked) < maxBlockedPorts && !slices.Contains(found.Blocked, port) {
			found.Blocked = append(found.Blocked, port)
		}
	}
	return found
}

// Unblock implements control.Service. The caller names a port, so that only a running program's rules can change.
func (d *Daemon) Unblock(_ context.Context, port string) (control.Unblocked, error) {
	done := control.Unblocked{Programs: []string{}}
	named, err := ports.Parse([]string{port})
	if err != nil {
		return done, err
	} else if strings.Contains(port, "-") {
		return done, fault.Newf(fault.BadUsage, "%q is a range", port).Fix("give one port, such as 12345/udp")
	}
	_, s, err := d.activeSession()
	if err != nil {
		return done, err
	}
	state, err := s.room.Adapter().Firewall()
	if errors.Is(err, errors.ErrUnsupported) {
		return done, fault.New(fault.Unsupported, "only Windows Firewall has rules against programs").Fix("%s, which says how to open this PC's", fault.RunDoctor)
	}
	var paths []string
	for _, l := range blockedListeners(d.system.listeners(), state.Blocks) {
		if err == nil && named.Has(l.port) && !slices.Contains(paths, l.Path) {
			err = s.room.Adapter().Unblock(l.Path)
			paths, done.Programs = append(paths, l.Path), append(done.Programs, l.Name)
		}
	}
	switch {
	case err != nil:
		return done, fault.Newf(fault.Firewall, "Windows Firewall did not take the change (%v)", err).
			Fix("have an administrator allow the game under \"Allow an app through firewall\" in Windows Security")
	case len(paths) == 0:
		return done, fault.Newf(fault.Firewall, "no firewall rule blocks a program that listens on %s", port).Fix("start the game, and then %s", fault.RunDoctor)
	}
	d.log.Info("the firewall now lets the room reach a program", "programs", strings.Join(done.Programs, ", "))
	return done, nil
}
