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
	// Listed is set for a room from the lobby, which is open whatever password or invite is saved.
	Listed bool `json:"listed"`
	// Leave says that the player has agreed to leave the present room for this one.
	Leave bool `json:"leave"`
	// Again repeats the request that has failed, and Amend is for the present room. Settings are then the changes.
	Again bool `json:"again"`
	Amend bool `json:"amend"`
}

func (asked enterRequest) load() (config.Settings, error) {
	if asked.Listed {
		return config.LoadOpen(asked.Profile, asked.Settings)
	}
	return config.Load(asked.Profile, asked.Settings)
}

// entered has the Problem of a join that was begun. The view has it too, unless the player cancelled.
type entered struct {
	Problem *fault.Error `json:"problem"`
}

// enter fails only for a request that was not passed on to the daemon.
func (s *server) enter(_ context.Context, asked enterRequest) (entered, error) {
	ctx, cancel := context.WithCancel(s.lifetime)
	defer cancel()
	asked, err := s.complete(asked)
	if err != nil {
		return entered{}, err
	}
	settings, request, err := s.prepare(ctx, asked)
	if fault.Is(err, fault.BadProfile) {
		s.watcher.change(func(v *view) { v.fail(asked, s.remedies.advise(err)) })
		return entered{worded(err)}, nil
	} else if err != nil {
		return entered{}, err
	}
	var busy bool
	s.watcher.change(func(v *view) {
		if busy = v.Steps != nil; !busy {
			v.Steps, v.cancelJoin, v.Failure = []string{}, cancel, nil
		}
	})
	if busy {
		return entered{}, fault.New(fault.AlreadyConnected, "another join is under way").Fix("wait for it, or cancel it")
	}
	request.Rejoin = request.Rejoin || asked.Leave
	_, err = s.daemon.Connect(ctx, request, func(step string) { s.watcher.change(func(v *view) { v.addStep(step) }) })
	if ctx.Err() != nil {
		err = fault.New(fault.Cancelled, "the join was cancelled")
	}
	s.watcher.refresh(s.lifetime, func(v *view) {
		switch v.Steps, v.cancelJoin = nil, nil; {
		case err == nil && !asked.Amend:
			v.own, v.tried = entry.Warnings(settings), enterRequest{}
		case err != nil && !fault.Is(err, fault.Cancelled):
			v.fail(asked, s.remedies.advise(err))
		}
	})
	return entered{worded(err)}, nil
}

// complete fills in what the page is never told: a clicked invite, and the secrets of a request that it repeats.
func (s *server) complete(asked enterRequest) (_ enterRequest, err error) {
	changes, settings := asked.Settings, map[string]string{}
	if asked.Again {
		leave := asked.Leave
		asked = s.lastTry()
		asked.Leave = leave
		maps.Copy(settings, asked.Settings)
	} else if asked.Offer != "" {
		settings["invite"], err = s.accept(asked.Offer)
	}
	maps.Copy(settings, changes)
	asked.Settings = settings
	return asked, err
}

func (s *server) prepare(ctx context.Context, asked enterRequest) (settings config.Settings, request control.ConnectRequest, err error) {
	switch settings, err = asked.load(); {
	case err != nil:
	case asked.Amend:
		request, err = entry.Amend(settings)
	case asked.Saved != "":
		request, err = entry.Return(asked.Saved, settings)
	case asked.Hosting != nil:
		if asked.Leave && settings.Room == "" { // without a code, the daemon would take a host's present room for the one that is meant
			settings.Room, _ = roomkey.NewRoom()
		}
		request, err = entry.Host(ctx, s.daemon, settings, *asked.Hosting)
	case settings.Room == "" && settings.Password == "": // a relay would make a room of its own choosing
		err = entry.ErrNoRoom
	default:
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
