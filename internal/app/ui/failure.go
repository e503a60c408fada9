package ui

import (
	"context"
	"maps"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// failure is why this PC is not in the room that was asked for. The server keeps it, so that it
// outlasts a reload, and leaves every tab as soon as it is no longer true.
type failure struct {
	advice
	// Tried is the request without its secrets. It is nil if the room ended by itself, or another program asked for it.
	Tried *enterRequest `json:"tried"`
}

// whereabouts changes when this PC enters or leaves a room.
func whereabouts(status *control.Status) string {
	if status == nil || status.State == control.Disconnected {
		return ""
	}
	return "in " + status.Room
}

// followFailure comes before the view takes the status. A join that a page began reports for itself.
func (v *view) followFailure(now *control.Status) {
	if where := whereabouts(now); v.Steps == nil && where != v.failedIn {
		v.Failure, v.tried, v.failedIn = nil, enterRequest{}, where
	}
	v.mended(fault.DaemonNotRunning)
	ended := now.Error
	if now.State != control.Disconnected || ended == nil || ended.Code == fault.Cancelled || v.Steps != nil {
		return
	}
	if v.Status == nil || v.Status.State != control.Disconnected || v.Status.Error == nil || v.Status.Error.Problem != ended.Problem {
		v.Failure, v.tried = &failure{advice: advice{*worded(ended), []remedy{}}}, enterRequest{}
	}
}

// mended takes a failure away whose cause has gone.
func (v *view) mended(code fault.Code) {
	if v.Failure != nil && v.Failure.Code == code {
		v.Failure = nil
	}
}

// mending makes a call that changes the profiles.
func mending[Answer any](s *server, act handler[profileChange, Answer]) handler[profileChange, Answer] {
	return func(ctx context.Context, change profileChange) (Answer, error) {
		answer, err := act(ctx, change)
		if _, still := s.lastTry().load(); still == nil {
			s.watcher.change(func(v *view) { v.mended(fault.BadProfile) })
		}
		return answer, err
	}
}

func (v *view) fail(asked enterRequest, why advice) {
	shown := asked
	shown.Settings = maps.Clone(asked.Settings)
	for _, key := range config.Keys() {
		if key.Secret {
			delete(shown.Settings, key.Name)
		}
	}
	v.Failure, v.tried, v.failedIn = &failure{why, &shown}, asked, whereabouts(v.Status)
}

// lastTry returns the request that has failed, or the zero one.
func (s *server) lastTry() enterRequest {
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	return s.watcher.view.tried
}

// dismiss leaves the request for the doctor.
func (s *server) dismiss(context.Context, nothing) (nothing, error) {
	s.watcher.change(func(v *view) { v.Failure = nil })
	return nothing{}, nil
}
