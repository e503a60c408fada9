package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/control"
)

func newDisconnectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "disconnect",
		Aliases: []string{"leave"},
		Short:   "Leave the room",
		Long:    "Leave the room, and remove the adapter and the members' names from this PC.\nA private room stays saved, with its secret, until you forget it.",
		Example: "  ghostlan disconnect",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ended, err := daemonClient().Disconnect(cmd.Context())
			out := cmd.OutOrStdout()
			switch {
			case err != nil:
				return err
			case wantsJSON(cmd):
				return printJSON(cmd, struct {
					State control.State `json:"state"`
					Left  string        `json:"left"`
				}{control.Disconnected, ended.Room})
			case ended.State == control.Disconnected:
				fmt.Fprintln(out, "Not in a room.")
			case ended.State == control.Connecting:
				fmt.Fprintln(out, "Stopped joining.")
			case ended.Relay != nil && ended.Relay.Embedded && len(ended.Peers) > 0 && !ended.Private:
				fmt.Fprintf(out, "Left room %s. Its relay was on this PC, so the others have lost it too.\n", ended.Room)
			case ended.Relay != nil && ended.Relay.Embedded && len(ended.Peers) > 0:
				fmt.Fprintf(out, "Left room %s. Its relay was on this PC: only members who reach each other without it play on.\n", ended.Room)
			default:
				fmt.Fprintf(out, "Left room %s.\n", ended.Room)
			}
			return nil
		},
	}
	jsonFlag(cmd)
	return cmd
}
