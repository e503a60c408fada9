package ui

import (
	"context"
	"maps"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/app/entry"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// enterRequest is `ghostlan connect` or `ghostlan host`, with Settings for its flags.
type enterRequest struct {
	offerAnswer
	// Saved is the id of a saved room to return to.
	Saved    string            `json:"saved"`
	Profile  string            `json:"profile"`
	Settings map[string]string `json:"settings"`
	// Hosting is nil for a join.
	Hosting *entry.Hosting `json:"hosting"`
	// Listed is set for a room from the lobby, which is open whatever password is saved.
	Listed bool `json:"listed"`
	// Leave says that the player has agreed to leave the present room for this one.
	Leave bool `json:"leave"`
}

func (s *server) enter(_ context.Context, asked enterRequest) (nothing, error) {
	ctx, cancel := context.WithCancel(s.lifetime)
	defer cancel()
	settings, request, err := s.prepare(ctx, asked)
	if err != nil {
		return nothing{}, err
	}
	var busy bool
	s.watcher.change(func(v *view) {
		if busy = v.Steps != nil; !busy {
			v.Steps, v.cancelJoin = []string{}, cancel
		}
	})
	if busy {
		return nothing{}, fault.New(fault.AlreadyConnected, "another join is under way").Fix("wait for it, or cancel it")
	}
	request.Switch = asked.Leave
	err = s.connect(ctx, request)
	// The daemon does not switch to the same room with other settings.
	if asked.Leave && fault.Is(err, fault.AlreadyConnected) {
		if _, err = s.daemon.Disconnect(ctx); err == nil {
			err = s.connect(ctx, request)
		}
	}
	if ctx.Err() != nil {
		err = fault.New(fault.Cancelled, "the join was cancelled")
	}
	s.watcher.refresh(s.lifetime, func(v *view) {
		if v.Steps, v.cancelJoin = nil, nil; err == nil {
			v.Warnings, v.accepted = entry.Warnings(settings), nil
		}
	})
	return nothing{}, err
}

func (s *server) connect(ctx context.Context, request control.ConnectRequest) error {
	_, err := s.daemon.Connect(ctx, request, func(step string) { s.watcher.change(func(v *view) { v.addStep(step) }) })
	return err
}

func (s *server) prepare(ctx context.Context, asked enterRequest) (settings config.Settings, request control.ConnectRequest, err error) {
	flags := map[string]string{}
	maps.Copy(flags, asked.Settings)
	if asked.Offer != "" {
		if flags["invite"], err = s.accept(asked.Offer); err != nil {
			return settings, request, err
		}
	}
	switch settings, err = config.Load(asked.Profile, flags); {
	case err != nil:
	case asked.Saved != "":
		request, err = entry.Return(asked.Saved, settings)
	case asked.Hosting != nil:
		if asked.Leave && settings.Room == "" { // without a code, the daemon would take a host's present room for the one that is meant
			settings.Room, _ = roomkey.NewRoom()
		}
		request, err = entry.Host(ctx, s.daemon, settings, *asked.Hosting)
	default:
		if asked.Listed {
			settings.Password = ""
		}
		request, err = entry.Join(settings)
	}
	return settings, request, err
}

// leave only cancels a join that a page began, so that the daemon goes back to any room that it left for it.
func (s *server) leave(context.Context, nothing) (nothing, error) {
	var cancel context.CancelFunc
	if s.watcher.change(func(v *view) { cancel = v.cancelJoin }); cancel != nil {
		cancel()
		return nothing{}, nil
	}
	_, err := s.daemon.Disconnect(s.lifetime)
	s.watcher.refresh(s.lifetime, func(*view) {})
	return nothing{}, err
}

type allowRequest struct {
	Port   string `json:"port"`
	Remove bool   `json:"remove"`
}

func (s *server) allow(ctx context.Context, asked allowRequest) (nothing, error) {
	_, err := s.daemon.Allow(ctx, []string{asked.Port}, asked.Remove)
	s.watcher.refresh(ctx, func(*view) {})
	return nothing{}, err
}
