package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/app/entry"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/relay"
)

var errNotOpen = fault.New(fault.BadUsage, "that password or invite is for a private room").Fix("drop it, or --open")

func newConnectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "connect [INVITE|ROOM|PROFILE]",
		Aliases: []string{"join"},
		Short:   "Join a room, or return to a saved one",
		Long: `Join a room, and return once traffic can flow. The daemon stays in the room,
through outages and restarts, until you disconnect or join another.

Paste the whole message that holds an invite, or give - to read it from standard
input. Every private room is saved: its code takes you back, as you left it.

A code without a password leads to an open room. If nothing names a relay, that
is on the default one, which is public and not Ghostlan's. With a password, name
the relay.`,
		Example: `  ghostlan connect ghostlan://room/SK8ER42/TOKEN
  ghostlan connect SK8ER42
  ghostlan connect --relay relay.example.net --room SK8ER42 --game-port 2342
  sudo ghostlan connect --foreground doom`,
		ValidArgsFunction: completeRoomsAndProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && entry.MayBeSaved(args[0]) && !cmd.Flags().Changed("open") {
				if noProfile := config.MissingProfile(args[0]); noProfile != nil {
					return returnTo(cmd, args[0], noProfile)
				}
			}
			settings, err := loadSettings(cmd, args)
			if err != nil {
				return err
			}
			if open, _ := cmd.Flags().GetBool("open"); open && (settings.Password != "" || settings.Secret != nil) {
				return errNotOpen
			}
			request, err := entry.Join(settings)
			if err != nil {
				return err
			}
			return enterRoom(cmd, settings, request, printJoined)
		},
	}
	cmd.Flags().Bool("open", false, "join an open room, whatever password or invite the profile holds")
	addRoomFlags(cmd)
	return cmd
}

// returnTo enters a saved room. A name that leads nowhere fails as a missing profile does.
func returnTo(cmd *cobra.Command, room string, noProfile error) error {
	settings, err := loadSettings(cmd, nil)
	if err != nil {
		return err
	}
	request, err := entry.Return(room, settings)
	if err != nil {
		return err
	}
	switch err = enterRoom(cmd, config.Settings{}, request, printJoined); {
	case fault.Is(err, fault.UnknownRoom):
		return fault.Wrap(fault.BadProfile, "no saved room has that code, and ", noProfile).
			Explain([]string{"To join a room that is not saved, give its invite. `ghostlan status` lists the saved ones while you are in no room."})
	case fault.Is(err, fault.DaemonNotRunning):
		return fault.From(noProfile).Explain([]string{"If it is a saved room: " + err.Error()})
	}
	return err
}

func printJoined(_ context.Context, cmd *cobra.Command, status control.Status) error {
	return report(cmd, status, nil, func(out io.Writer) { printWelcome(out, status) })
}

func newHostCommand() *cobra.Command {
	var hosting entry.Hosting
	cmd := &cobra.Command{
		Use:   "host [PROFILE]",
		Short: "Make a room and print its invite",
		Long: `Make a room, join it, and print the invite for your friends. The room is
private, encrypted and good for any LAN game, unless you ask for --open.

It needs no server, unless a flag, a variable or the profile names a relay. With
--open, a password, --listen, --advertise or --direct=false, the daemon runs a
relay itself, which your friends must be able to reach.`,
		Example: `  ghostlan host
  ghostlan host --name Alice --room FRIDAY
  ghostlan host --relay relay.example.net
  ghostlan host --open --game-port 2342`,
		ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := loadSettings(cmd, args)
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("listen") {
				hosting.Listen = ""
			}
			request, err := entry.Host(cmd.Context(), daemonClient(), settings, hosting)
			if err != nil {
				return err
			}
			return enterRoom(cmd, settings, request, func(ctx context.Context, cmd *cobra.Command, status control.Status) error {
				return printHosted(ctx, cmd, status, settings)
			})
		},
	}
	cmd.Flags().BoolVar(&hosting.Open, "open", false, "make an open room: no secret, no encryption, one UDP port")
	cmd.Flags().StringVar(&hosting.Listen, "listen", relay.DefaultListen, "UDP `ADDRESS` of the relay inside the daemon")
	cmd.Flags().StringVar(&hosting.Advertise, "advertise", "", "the `HOST[:PORT]` at which friends reach the relay")
	addRoomFlags(cmd)
	cmd.Flags().Lookup("room").Usage = "the room's `CODE`, up to 8 letters and digits; that of your own saved room opens it again (default random)"
	cmd.Flags().Lookup("relay").Usage = "a relay to use, as `HOST[:PORT]` (default none)"
	leadWith(cmd, "name", "room", "relay")
	return cmd
}

// leadWith has the help show the flags that players need ahead of the rest.
func leadWith(cmd *cobra.Command, names ...string) {
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		main, rest := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if slices.Contains(names, flag.Name) {
				main.AddFlag(flag)
			} else {
				rest.AddFlag(flag)
			}
		})
		_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n\nFlags:\n%s\nFlags that few need:\n%s", cmd.UseLine(), cmd.Example, main.FlagUsages(), rest.FlagUsages())
		return err
	})
}

func addRoomFlags(cmd *cobra.Command) {
	addSettingFlags(cmd)
	jsonFlag(cmd)
	cmd.Flags().Bool("foreground", false, "run without the daemon, and stay in the room until Ctrl-C (needs root)")
}

// enterRoom connects, through a daemon of its own with --foreground, and calls welcome.
func enterRoom(cmd *cobra.Command, settings config.Settings, request control.ConnectRequest, welcome func(context.Context, *cobra.Command, control.Status) error) error {
	request.Switch = true
	ctx, stop := interruptible(cmd)
	defer stop()
	join := func(ctx context.Context) error {
		status, err := daemonClient().Connect(ctx, request, func(step string) {
			if !wantsJSON(cmd) {
				cmd.PrintErrln(sentence(step) + "...")
			}
		})
		if err != nil {
			return err
		}
		status.Warnings = append(status.Warnings, entry.Warnings(settings)...)
		return welcome(ctx, cmd, status)
	}
	if foreground, _ := cmd.Flags().GetBool("foreground"); foreground {
		return runForeground(ctx, cmd, join)
	}
	return join(ctx)
}

// printHosted treats a missing invite as a warning, since the room is up.
func printHosted(ctx context.Context, cmd *cobra.Command, status control.Status, settings config.Settings) error {
	invite, err := daemonClient().Invite(ctx)
	if err != nil {
		status.Warnings = append(status.Warnings, fault.From(err))
	}
	hosted := struct {
		control.Status
		control.Invite
	}{status, invite}
	return report(cmd, hosted, nil, func(out io.Writer) {
		printWelcome(out, status)
		if err == nil {
			printInvite(out, "Your friends join with:", invite)
			printDirections(out, entry.DirectionsTo(invite.Invite), settings)
		}
		mentionSaved(out, status)
	})
}

// printDirections is for a host who has chosen a code or a password, and may think that friends need no more.
func printDirections(out io.Writer, to *entry.Directions, settings config.Settings) {
	switch {
	case to == nil && settings.Room != "":
		fmt.Fprintln(out, "\nThey need that invite. The code alone leads to another room, an open one.")
	case to != nil && (settings.Password != "" || settings.Room != ""):
		last := fmt.Sprint("--game-port ", to.GamePort)
		if to.GamePort == 0 {
			last = "--password-file -"
		}
		fmt.Fprintf(out, "\nWithout the invite, they need all of this:\n\n  ghostlan connect --relay %s --room %s %s%s\n", to.Relay, to.Room, last, when(to.Token, " --token-file FILE"))
	}
}
