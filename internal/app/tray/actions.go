package tray

import (
	"context"
	"fmt"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/app/entry"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// action is what a click does. A menu has nowhere to answer, so it does that in a notice.
type action func(ctx context.Context)

// tell puts a member's text only in the lines, never in the title.
func (t *tray) tell(title string, lines ...string) {
	for i, line := range lines {
		lines[i] = plain(line, maxLine)
	}
	if err := t.desktop.notify(plain(title, maxLabel), lines); err != nil {
		fmt.Fprintf(t.Log, "The desktop did not show a notice (%v).\n", err)
	}
}

func (t *tray) failed(title string, err error) bool {
	if err != nil {
		t.tell(title, explain(fault.From(err)))
	}
	return err != nil
}

func (t *tray) openPage(context.Context) { t.failed("The page did not open", t.OpenPage()) }

func (t *tray) host(ctx context.Context) {
	t.enter(ctx, "No room was made", func(ctx context.Context, settings config.Settings) (control.ConnectRequest, error) {
		return entry.Host(ctx, t.Daemon, settings, entry.Hosting{})
	})
}

func (t *tray) returnTo(room control.SavedRoom) action {
	return func(ctx context.Context) {
		t.enter(ctx, "You are not in room "+room.Room, func(_ context.Context, settings config.Settings) (control.ConnectRequest, error) {
			return entry.Return(room.ID, settings)
		})
	}
}

// enter joins with the default profile, on a goroutine of its own, since that can take half a minute.
func (t *tray) enter(ctx context.Context, failure string, prepare func(context.Context, config.Settings) (control.ConnectRequest, error)) {
	ctx, t.cancelJoin = context.WithCancel(ctx)
	join := func() (status control.Status, err error) {
		settings, err := config.Load("", nil)
		if err != nil {
			return status, err
		}
		request, err := prepare(ctx, settings)
		if err != nil {
			return status, err
		}
		request.Switch = true
		status, err = t.Daemon.Connect(ctx, request, func(string) {})
		if request.Host {
			status.Warnings = append(status.Warnings, entry.Warnings(settings)...)
		}
		return status, err
	}
	go func() {
		status, err := join()
		t.joined <- func() {
			if err == nil {
				t.tell("You are in room "+status.Room, welcome(status)...)
			} else if ctx.Err() == nil {
				t.failed(failure, err)
			}
			t.cancelJoin()
			t.cancelJoin = nil
		}
	}()
}

func welcome(status control.Status) (lines []string) {
	if len(status.Warnings) > 0 {
		lines = append(lines, explain(status.Warnings[0]))
	} else if len(status.Peers) == 0 {
		lines = append(lines, words.Sayf("Choose %s, and send it to your friends.", fault.Invite))
	}
	lines = append(lines, fmt.Sprintf("Your address is %s.", status.Address))
	if status.DHT != nil {
		lines = append(lines, "Members meet on the public BitTorrent DHT, which sees your IP address.")
	}
	return lines
}

// leave only cancels a join that the menu began, so that the daemon goes back to any room that it left for it.
func (t *tray) leave(ctx context.Context) {
	if t.cancelJoin != nil {
		t.cancelJoin()
		return
	}
	_, err := t.Daemon.Disconnect(ctx)
	t.failed("You are still in the room", err)
}

func (t *tray) copyInvite(ctx context.Context) {
	invite, err := t.Daemon.Invite(ctx)
	if t.failed("There is no invite to copy", err) {
		return
	}
	if t.failed("The invite was not copied", t.desktop.copy(ctx, invite.Invite)) {
		t.openPage(ctx) // a browser can always copy it
		return
	}
	lines := []string{"Paste it to your friends. Anyone who has it can join."}
	if invite.Remedy != "" {
		lines = append(lines, sentence(words.Say(invite.Remedy)))
	}
	t.tell("Invite copied", lines...)
}

func (t *tray) copyAddress(address string) action {
	return func(ctx context.Context) {
		if !t.failed("The address was not copied", t.desktop.copy(ctx, address)) {
			t.tell("Address copied", "Paste "+address+" into the game.")
		}
	}
}

func (t *tray) allow(request control.Request) action {
	return func(ctx context.Context) {
		if _, err := t.Daemon.Allow(ctx, []string{request.Item()}, false); !t.failed(request.PortText()+" is still closed", err) {
			t.tell(request.PortText()+" is open to this room", "You can close it again on the page.")
		}
	}
}

func (t *tray) toggleLogin(context.Context) {
	t.failed("That was not changed", SetStartsAtLogin(t.scene.login != On))
}
