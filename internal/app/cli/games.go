package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func newGamesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "games",
		Short: "List the games that are being hosted in the room",
		Long: `List who is hosting which game in this private room, with the address to type in the game.
A game that Ghostlan does not know is shown by its port.`,
		Example: "  ghostlan games",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := daemonClient().Status(cmd.Context())
			if err == nil && status.State == control.Disconnected {
				err = fault.New(fault.NotConnected, "not in a room").Fix("join one with %s, or make one with %s", fault.Join, fault.Host)
			}
			return report(cmd, status.Games, err, func(out io.Writer) {
				switch {
				case !status.Private:
					fmt.Fprintln(out, "An open room cannot show who is hosting what. A private room can: make one with `ghostlan host`.")
				case len(status.Games) == 0:
					fmt.Fprintln(out, "No hosted game has been seen. Some show only once a member has searched for them or joined.")
				default:
					printGames(out, status.Games)
				}
			})
		},
	}
	jsonFlag(cmd)
	return cmd
}

func printGames(out io.Writer, games []control.Game) {
	table := newTable(out)
	fmt.Fprintln(table, "HOST\tGAME\tADDRESS")
	for _, g := range games {
		name := cmp.Or(g.Game, fmt.Sprintf("a game on %s %d", strings.ToUpper(g.Protocol), g.Port))
		fmt.Fprintf(table, "%s\t%s\t%s:%d\n", nameText(g.Member), name, g.Address, g.Port)
	}
	table.Flush()
}
