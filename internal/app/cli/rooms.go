package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/app/entry"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/fleet"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/relayclient"
)

func newRoomsCommand() *cobra.Command {
	var lan bool
	cmd := &cobra.Command{
		Use:               "rooms [PROFILE]",
		Short:             "List the open rooms on a relay, or on the home network",
		Long:              "List a relay's open rooms, at most 16, or those hosted on the home network. It needs no daemon.",
		Example:           "  ghostlan rooms --relay relay.example.net\n  ghostlan rooms --lan",
		ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			rooms, err := findRooms(ctx, cmd, args, lan)
			return report(cmd, rooms, err, func(out io.Writer) { printRooms(out, rooms, lan) })
		},
	}
	cmd.Flags().BoolVar(&lan, "lan", false, "look for hosts on the home network instead of asking a relay")
	addSettingFlags(cmd, "relay", "fallback", "resolvers", "tls_port", "tls_pin", "relay_key", "token")
	jsonFlag(cmd)
	return cmd
}

func findRooms(ctx context.Context, cmd *cobra.Command, args []string, lan bool) ([]relayclient.Room, error) {
	if lan {
		if len(args) > 0 || cmd.Flags().Changed("relay") {
			return nil, fault.New(fault.BadUsage, "--lan looks for every host at home").Fix("leave out the relay or the profile")
		}
		return relayclient.FindLAN(ctx)
	}
	settings, err := loadSettings(cmd, args)
	if err != nil {
		return nil, err
	}
	return fleet.ListRooms(ctx, entry.Relay(settings))
}

func printRooms(out io.Writer, rooms []relayclient.Room, lan bool) {
	switch {
	case len(rooms) == 0 && lan:
		fmt.Fprintf(out, "Nobody on the home network is hosting on UDP %d, or their firewall blocks it.\n", ghost.DefaultPort)
		return
	case len(rooms) == 0:
		fmt.Fprintln(out, "The relay has no open rooms.")
		return
	}
	table := newTable(out)
	fmt.Fprintln(table, "ROOM\tRELAY\tPLAYERS\tNAMES")
	for _, room := range rooms {
		names := strings.Join(room.Names, ", ")
		if more := room.Members - len(room.Names); more > 0 && names != "" {
			names += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", room.Code, room.Relay, room.Members, names)
	}
	table.Flush()
	fmt.Fprintln(out, "\nJoin one with: ghostlan connect --open --relay RELAY --room ROOM --game-port PORT")
	if lan {
		fmt.Fprintf(out, "Private rooms are not listed, and need their invite. Their host shows as an empty %s.\n", ghost.LobbyRoom)
	}
}
