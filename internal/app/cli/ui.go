package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/app/service"
	"github.com/ghostlan/ghostlan/internal/app/tray"
	"github.com/ghostlan/ghostlan/internal/app/ui"
	"github.com/ghostlan/ghostlan/internal/control"
)

// Anything longer is no invite, and the page says so.
const maxLinkLength = 8 << 10

func newUICommand() *cobra.Command {
	var noBrowser, detach bool
	cmd := &cobra.Command{
		Use:   "ui [INVITE]",
		Short: "Open Ghostlan in the browser",
		Long: `Open a page for hosting, joining and watching a room. It is served on this PC
alone, and ends a minute after it is closed. The room does not end with it.

With an invite, the page shows its relay and room, and asks before joining.
With - as the argument, the invite is read from standard input.`,
		Example: "  ghostlan ui\n  ghostlan ui --no-browser",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			// A link with quotes in it can arrive as several words.
			invite := strings.Join(args, " ")
			if invite == fromStdin {
				if invite, err = readStdinSecret(cmd, "invite"); err != nil {
					return err
				}
			}
			invite = invite[:min(len(invite), maxLinkLength)]
			if detach {
				if tray.StartsAtLogin() == tray.On { // so that a new install needs no new login
					_ = startDetached("", "tray")
				}
				return startDetachedUI(invite)
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			return ui.Run(ctx, ui.Options{
				Socket: control.SocketPath(), Invite: invite,
				Remedies: ui.Remedies{Start: serviceStarter(ctx), Admit: service.Admitter()},
				Ready:    func(page ui.Page) { showPage(cmd, page, noBrowser) },
			})
		},
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the page's address")
	cmd.Flags().BoolVar(&detach, "detach", false, "return at once and print nothing, as the menu entry does")
	cmd.MarkFlagsMutuallyExclusive("no-browser", "detach")
	return cmd
}

func showPage(cmd *cobra.Command, page ui.Page, noBrowser bool) {
	fmt.Fprintln(cmd.OutOrStdout(), page.URL)
	if !page.Shared {
		cmd.PrintErrln("Keep that address to yourself. Close the page or press Ctrl-C to end this; you stay in the room.")
	}
	if noBrowser {
		return
	}
	if err := ui.OpenBrowser(page.LaunchURL); err != nil {
		cmd.PrintErrf("No browser was opened (%v): open the address yourself.\n", err)
	}
}

// serviceStarter returns nil unless the daemon in use is an installed service.
func serviceStarter(ctx context.Context) func(context.Context) error {
	if os.Getenv("GHOSTLAN_SOCKET") != "" {
		return nil
	}
	if state, err := service.Status(ctx); err != nil || !state.Installed {
		return nil
	}
	return service.AskToStart
}

// startDetachedUI leaves no invite on a command line, where other users could read it.
func startDetachedUI(invite string) error {
	args := []string{"ui"}
	if invite != "" {
		args = append(args, fromStdin)
	}
	if err := startDetached(invite, args...); err != nil {
		return fmt.Errorf("cannot start the page's server: %w: run `ghostlan ui` without --detach", err)
	}
	return nil
}

// startDetached runs this program again, without a console window.
func startDetached(input string, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.Command(self, args...)
	// On Windows, a folder cannot be removed while a program runs in it. The
	// browser inherits this one, so it must be none that other users write to.
	if home, err := os.UserHomeDir(); err == nil {
		if _, err := os.Stat(home); err == nil {
			child.Dir = home
		}
	}
	ui.Detach(child)
	pipe, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	if input != "" {
		_, err = io.WriteString(pipe, input)
	}
	err = errors.Join(err, pipe.Close())
	go func() { _ = child.Wait() }() // the tray outlives many
	return err
}
