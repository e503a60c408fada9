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
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// maxMentioned keeps host's word on the saved rooms to one line.
const maxMentioned = 3

func newForgetCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "forget ROOM",
		Short: "Delete a saved room, with its secret and your keys",
		Long: `Delete a saved room from this PC. To return you will need an invite, and will be a new member.
If you own the room and it has other members, promote one of them first, and add --force.`,
		Example:           "  ghostlan forget SK8ER42",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRooms,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := daemonClient().Status(cmd.Context())
			if err == nil && !force {
				err = checkNotOwner(status.Saved, args[0])
			}
			if err != nil {
				return err
			}
			room, err := daemonClient().Forget(cmd.Context(), args[0])
			return report(cmd, room, err, func(out io.Writer) {
				fmt.Fprintf(out, "Forgot room %s.%s\n", room.ID, when(room.Owner, " You are no longer its owner."))
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "even if you own the room and it has other members")
	jsonFlag(cmd)
	return cmd
}

// checkNotOwner keeps a slip from leaving a group with no owner, which nothing can undo.
func checkNotOwner(rooms []control.SavedRoom, name string) error {
	code, _, _ := strings.Cut(name, "-")
	meant := []string{ghost.NormaliseRoom(name), ghost.NormaliseRoom(code)}
	for _, room := range rooms {
		if room.Owner && len(room.Members) > 0 && slices.Contains(meant, ghost.NormaliseRoom(room.ID)) {
			return fault.Newf(fault.BadUsage, "you own room %s, and without an owner its members can never remove anyone", room.ID).
				Fix("see that it has another, by `ghostlan promote NAME` in the room, and then add --force")
		}
	}
	return nil
}

func printSaved(out io.Writer, rooms []control.SavedRoom, now time.Time) {
	if len(rooms) == 0 {
		return
	}
	table := newTable(out)
	fmt.Fprintln(table, "\nSAVED ROOM\tYOU\tLAST VISIT\tWITH")
	for _, room := range rooms {
		fmt.Fprintf(table, "%s\t%s%s\t%s\t%s\n", room.ID, nameText(room.Name), when(room.Owner, " (owner)"), ago(room.LastVisit, now), cmp.Or(namesText(room.Members), unknown))
	}
	table.Flush()
	fmt.Fprintf(out, "\nReturn to one with `ghostlan connect %s`.\n", rooms[0].ID)
}

// mentionSaved is for a host who may have meant last week's room.
func mentionSaved(out io.Writer, s control.Status) {
	var ids []string
	for i, room := range s.Saved {
		if i > 0 || room.Room != s.Room || !s.Private {
			ids = append(ids, room.ID)
		}
	}
	if len(ids) == 0 {
		return
	}
	list := strings.Join(ids[:min(len(ids), maxMentioned)], ", ") + when(len(ids) > maxMentioned, fmt.Sprintf(" and %d more", len(ids)-maxMentioned))
	fmt.Fprintf(out, "\nAlso saved: %s. To return to an earlier group instead: `ghostlan connect %s`.\n", list, ids[0])
}

func completeRooms(cmd *cobra.Command, args []string, prefix string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	status, _ := daemonClient().Status(cmd.Context()) // a shell has nowhere to show an error
	for _, room := range status.Saved {
		if len(args) == 0 && strings.HasPrefix(strings.ToLower(room.ID), strings.ToLower(prefix)) {
			ids = append(ids, room.ID)
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func completeRoomsAndProfiles(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	rooms, _ := completeRooms(cmd, args, prefix)
	profiles, directive := completeProfiles(cmd, args, prefix)
	return append(rooms, profiles...), directive
}
