package ui

import (
	"context"

	"github.com/ghostlan/ghostlan/internal/app/entry"
	"github.com/ghostlan/ghostlan/internal/control"
)

// subject is whom or what a call is about. A member goes by fingerprint, since a name can change hands while a dialog is open.
type subject struct {
	Name string `json:"name"`
}

// change makes a call that the view shows the result of, by the time that it answers.
func change[Answer any](s *server, act func(context.Context, string) (Answer, error)) handler[subject, Answer] {
	return func(ctx context.Context, of subject) (Answer, error) {
		defer s.watcher.refresh(ctx, func(*view) {})
		return act(ctx, of.Name)
	}
}

// invitation is an invite, with all that the page says beside it.
type invitation struct {
	Invite   string   `json:"invite"`
	HomeOnly bool     `json:"home_only"`
	Advice   string   `json:"advice,omitempty"`
	Remedies []remedy `json:"remedies"`
	// Directions is nil for a room that only its invite leads to.
	Directions *entry.Directions `json:"directions"`
}

func (s *server) invite(ctx context.Context, _ nothing) (invitation, error) {
	return s.invitation(s.daemon.Invite(ctx))
}

// newInvite also removes the member, unless that is "".
func (s *server) newInvite(ctx context.Context, member string) (invitation, error) {
	if member == "" {
		return s.invitation(s.daemon.NewInvite(ctx, nil))
	}
	return s.invitation(s.daemon.NewInvite(ctx, []string{member}))
}

func (s *server) invitation(invite control.Invite, err error) (invitation, error) {
	return invitation{invite.Invite, invite.HomeOnly, words.Say(invite.Remedy), s.remedies.remediesFor("", invite.Remedy), entry.DirectionsTo(invite.Invite)}, err
}
