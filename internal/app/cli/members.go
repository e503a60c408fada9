package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/control"
)

func newMembersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "members",
		Short:   "List everyone who belongs to the room, present or away",
		Long:    "List the room's members. A fingerprint is the same on every PC, so a friend can read theirs out to prove who they are.",
		Example: "  ghostlan members",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			members, err := daemonClient().Members(cmd.Context())
			return report(cmd, members, err, func(out io.Writer) { printMembers(out, members, time.Now()) })
		},
	}
	jsonFlag(cmd)
	return cmd
}

func newRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME...",
		Short: "Put members out of your room, and print its new invite",
		Long: `Put members out of a room that you own. The old invite then admits nobody new.
Everyone else stays, and needs no new invite. An address or a fingerprint will do for a name.`,
		Example:           "  ghostlan remove mallory\n  ghostlan remove \"Big Bob\" 3f9a-07c2-d41e",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeOthers,
		RunE: func(cmd *cobra.Command, args []string) error {
			invite, err := daemonClient().NewInvite(cmd.Context(), args)
			return report(cmd, invite, err, func(out io.Writer) {
				fmt.Fprintf(out, "Removed %s. The old invite admits nobody new, and the other members need no new one.\n", namesText(args))
				printInvite(out, "New friends join with:", invite)
			})
		},
	}
	jsonFlag(cmd)
	return cmd
}

func newPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "promote NAME",
		Short:             "Make another member an owner of your room",
		Long:              "Make a member an owner too, who can remove members and retire the invite. The group then outlasts the loss of your PC.",
		Example:           "  ghostlan promote bob",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeOthers,
		RunE: func(cmd *cobra.Command, args []string) error {
			members, err := daemonClient().Promote(cmd.Context(), strings.Join(args, " "))
			return report(cmd, members, err, func(out io.Writer) {
				var owners []string
				for _, m := range members {
					if m.Owner {
						owners = append(owners, m.Name)
					}
				}
				fmt.Fprintf(out, "The room's owners are now %s.\n", namesText(owners))
			})
		},
	}
	jsonFlag(cmd)
	return cmd
}

func newRenameCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rename NAME",
		Short:   "Change your name in a private room, without leaving it",
		Example: "  ghostlan rename Zoë",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			members, err := daemonClient().Rename(cmd.Context(), strings.Join(args, " "))
			return report(cmd, members, err, func(out io.Writer) {
				if i := slices.IndexFunc(members, func(m control.Member) bool { return m.Self }); i >= 0 {
					fmt.Fprintf(out, "You are now %s, at %s (%s).\n", nameText(members[i].Name), members[i].Address, members[i].DNSName)
				}
			})
		},
	}
	jsonFlag(cmd)
	return cmd
}

func printMembers(out io.Writer, members []control.Member, now time.Time) {
	table := newTable(out)
	fmt.Fprintln(table, "NAME\tADDRESS\tFINGERPRINT\tSEEN\t")
	for _, m := range members {
		seen := "away"
		if m.Present {
			seen = "present"
		} else if m.LastSeen != nil && !m.LastSeen.IsZero() {
			seen += ", last seen " + ago(*m.LastSeen, now)
		}
		notes := slices.DeleteFunc([]string{when(m.Self, "you"), when(m.Owner, "owner"), when(m.New, "new")}, func(note string) bool { return note == "" })
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", nameText(m.Name), addressText(m.Address), cmp.Or(m.Fingerprint, unknown), seen, strings.Join(notes, ", "))
	}
	table.Flush()
}

func when(applies bool, note string) string {
	if applies {
		return note
	}
	return ""
}

func ago(then, now time.Time) string {
	const day = 24 * time.Hour
	switch since := now.Sub(then); {
	case since < 2*time.Minute:
		return "just now"
	case since < 2*time.Hour:
		return fmt.Sprintf("%d minutes ago", since/time.Minute)
	case since < 2*day:
		return fmt.Sprintf("%d hours ago", since/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", since/day)
	}
}

func completeOthers(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	members, _ := daemonClient().Members(cmd.Context()) // a shell has nowhere to show an error
	for _, m := range members {
		if !m.Self && !slices.Contains(args, m.Name) {
			names = append(names, m.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
