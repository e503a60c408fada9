package ui

import (
	"context"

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

func (s *server) invite(ctx context.Context, _ nothing) (control.Invite, error) {
	return advised(s.daemon.Invite(ctx))
}

// newInvite also removes the member, unless that is "".
func (s *server) newInvite(ctx context.Context, member string) (control.Invite, error) {
	if member == "" {
		return advised(s.daemon.NewInvite(ctx, nil))
	}
	return advised(s.daemon.NewInvite(ctx, []string{member}))
}

func advised(invite control.Invite, err error) (control.Invite, error) {
	invite.Advice = words.Say(invite.Remedy)
	return invite, err
}
