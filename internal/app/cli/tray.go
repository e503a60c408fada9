package cli

import (
	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/app/tray"
)

func newTrayCommand() *cobra.Command {
	var atLogin, ifWanted bool
	cmd := &cobra.Command{
		Use:   "tray",
		Short: "Show Ghostlan's icon in the desktop's tray",
		Long: `Show an icon with a menu for hosting, returning to a saved room, copying the invite
and allowing a port, and notices of who arrives and what they host. It starts by
itself at login. Closing it does not leave the room.`,
		Example: "  ghostlan tray\n  ghostlan tray --at-login=false",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("at-login") {
				return tray.SetStartsAtLogin(atLogin)
			}
			if ifWanted && tray.StartsAtLogin() != tray.On {
				return nil
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			return tray.Run(ctx, tray.Options{Daemon: daemonClient(), OpenPage: func() error { return startDetachedUI("") }, Log: cmd.ErrOrStderr()})
		},
	}
	cmd.Flags().BoolVar(&atLogin, "at-login", true, "only set whether the icon starts when you log in")
	cmd.Flags().BoolVar(&ifWanted, "if-wanted", false, "do nothing unless the icon is set to start at login")
	return cmd
}
