package tray

import (
	"fmt"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// scene is all that the icon and the menu show.
type scene struct {
	control.Status
	// down is set while the daemon does not answer.
	down    *fault.Error
	joining bool
	login   Login

	// requests keep their places, and a new one takes the next in turn. Members
	// choose them, and must not be able to put another port under the pointer.
	requests  [maxRequests]control.Request
	nextPlace int
}

func (s *scene) update(status control.Status, err error, joining bool, login Login) {
	s.Status, s.down, s.joining, s.login = status, fault.From(err), joining, login
	find := func(among []control.Request, r control.Request) int {
		return slices.IndexFunc(among, func(other control.Request) bool { return other.Item() == r.Item() })
	}
	var free []int
	for i := range maxRequests {
		place := (s.nextPlace + i) % maxRequests
		if s.requests[place].Port == 0 {
			free = append(free, place)
		} else if same := find(status.Requests, s.requests[place]); same >= 0 {
			s.requests[place] = status.Requests[same]
		} else {
			s.requests[place] = control.Request{}
		}
	}
	for _, r := range status.Requests {
		if r.Port != 0 && len(free) > 0 && find(s.requests[:], r) < 0 {
			s.requests[free[0]], s.nextPlace, free = r, free[0]+1, free[1:]
		}
	}
}

func (s *scene) inRoom() bool { return s.down == nil && s.State != control.Disconnected }

var errNobodyAnswers = fault.New(fault.NoAnswer, "nobody answers")

// problem is the one that matters most. To be first in a room is none.
func (s *scene) problem() *fault.Error {
	for _, problem := range slices.Concat([]*fault.Error{s.down, s.Error}, s.Warnings) {
		if problem != nil && problem.Code != fault.Alone {
			return problem
		}
	}
	if len(s.Peers) > 0 && !slices.ContainsFunc(s.Peers, func(p control.Peer) bool { return p.Reachable == nil || *p.Reachable }) {
		return errNobodyAnswers
	}
	return nil
}

func (s *scene) badge() badge {
	switch {
	case s.down != nil:
		return badgeDown
	case s.joining || s.State == control.Connecting || s.State == control.Reconnecting:
		return badgeBusy
	case !s.inRoom():
		return badgeNone
	case s.problem() != nil || s.requests != [maxRequests]control.Request{}:
		return badgeAttention
	default:
		return badgeConnected
	}
}

func (s *scene) headline() string {
	switch {
	case s.down != nil:
		return "The service does not answer"
	case s.joining || s.State == control.Connecting:
		return "Joining a room…"
	case s.State == control.Reconnecting:
		return "Reconnecting to room " + s.Room + "…"
	case s.inRoom():
		return fmt.Sprintf("In room %s at %s", s.Room, s.Address)
	default:
		return "Not in a room"
	}
}
