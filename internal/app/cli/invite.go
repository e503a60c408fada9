package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/control"
)

func newInviteCommand() *cobra.Command {
	var retire bool
	cmd := &cobra.Command{
		Use:     "invite",
		Short:   "Print the room's invite",
		Long:    "Print the invite of the room you are in. It is alone on standard output, ready for a pipe.\nAn owner can retire it with --new: the old one then admits nobody new, and every member stays.",
		Example: "  ghostlan invite\n  ghostlan invite | wl-copy\n  ghostlan invite --new",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			fetch := daemonClient().Invite
			if retire {
				fetch = func(ctx context.Context) (control.Invite, error) { return daemonClient().NewInvite(ctx, nil) }
			}
			invite, err := fetch(cmd.Context())
			if err != nil {
				return err
			}
			if wantsJSON(cmd) {
				return printJSON(cmd, invite)
			}
			fmt.Fprintln(cmd.OutOrStdout(), invite.Invite)
			if retire {
				cmd.PrintErrln("The old invite admits nobody new, and the members need no new one.")
			}
			if note := inviteNote(invite); note != "" {
				cmd.PrintErrln(note)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&retire, "new", false, "retire the invite, and print a new one")
	jsonFlag(cmd)
	return cmd
}

func printInvite(out io.Writer, heading string, invite control.Invite) {
	fmt.Fprintf(out, "\n%s\n\n  ghostlan connect %s\n", heading, invite.Invite)
	if note := inviteNote(invite); note != "" {
		fmt.Fprintf(out, "\n%s\n", note)
	}
}

func inviteNote(invite control.Invite) string {
	if invite.HomeOnly {
		return "This invite is home network only. " + invite.Advice
	}
	return invite.Advice
}
