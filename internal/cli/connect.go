package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/roomkey"
)

func newConnectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect [PROFILE|INVITE]",
		Short: "Join a room",
		Long: `Join a room, and return once traffic can flow. The daemon stays in the room,
through outages and restarts, until you disconnect.

With - as the argument, the invite is read from standard input.`,
		Example: `  ghostlan connect ghostlan://relay.example.net/SK8ER42/TOKEN
  ghostlan connect --relay relay.example.net --room SK8ER42 --game-port 2342
  ghostlan connect doom
  sudo ghostlan connect --foreground doom`,
		ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, request, err := loadRequest(cmd, args)
			if err != nil {
				return err
			}
			if settings.Password != "" && settings.Room == "" {
				return fault.New(fault.BadUsage, "a password needs the room's code: add --room, or make a room with `ghostlan host`")
			}
			return enterRoom(cmd, request, settings.Password, func(_ context.Context, status control.Status) error {
				if wantsJSON(cmd) {
					return printJSON(cmd, status)
				}
				printWelcome(cmd.OutOrStdout(), status)
				return nil
			})
		},
	}
	addRoomFlags(cmd)
	return cmd
}

func newHostCommand() *cobra.Command {
	var open bool
	var listen, advertise string
	cmd := &cobra.Command{
		Use:   "host [PROFILE]",
		Short: "Make a room and print its invite",
		Long: `Make a room, join it, and print the invite for your friends. The room is
private, encrypted and good for any LAN game, unless you ask for --open.

The room is on the relay that a flag, a variable or the profile names. If none
does, the daemon runs a relay itself, which your friends must be able to reach.`,
		Example: `  ghostlan host
  ghostlan host --relay relay.example.net
  ghostlan host --advertise me.example.net
  ghostlan host --relay relay.example.net --room SK8ER42 --password-file -
  ghostlan host --open --game-port 2342`,
		ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, request, err := loadRequest(cmd, args)
			switch {
			case err != nil:
				return err
			case open && settings.Password != "":
				return fault.New(fault.BadUsage, "an open room has no password: drop --open, or the password")
			case settings.Invite != "":
				return fault.New(fault.BadUsage, "an invite is for a room that exists: join it with `ghostlan connect`, or host with a profile that has none")
			case settings.RelayNamed && cmd.Flags().Changed("listen"):
				return fault.New(fault.BadUsage, fmt.Sprintf(
					"--listen is for a relay inside the daemon, but the settings name relay %s: drop one of the two", settings.Relay))
			case !settings.RelayNamed:
				request.Relay, request.Fallback, request.Resolvers = "", nil, nil
				request.TLSPort, request.TLSPin, request.Token = 0, "", "" // they describe some other relay
				request.Listen = cmp.Or(listen, relay.DefaultListen)
			}
			request.Host, request.Private, request.Advertise = true, !open, advertise
			if settings.Password != "" && request.Room == "" {
				request.Room = codeToHost(cmd.Context())
			}
			return enterRoom(cmd, request, settings.Password, func(ctx context.Context, status control.Status) error { return printHosted(ctx, cmd, status) })
		},
	}
	cmd.Flags().BoolVar(&open, "open", false, "make an open room: no secret, no encryption, one UDP port")
	cmd.Flags().StringVar(&listen, "listen", relay.DefaultListen, "UDP `ADDRESS` of the relay inside the daemon")
	cmd.Flags().StringVar(&advertise, "advertise", "", "the `HOST[:PORT]` at which friends reach the relay")
	addRoomFlags(cmd)
	return cmd
}

// codeToHost chooses the code that a password is salted with. It is the present
// room's if there is one, so that the same command twice changes nothing.
func codeToHost(ctx context.Context) string {
	if status, err := daemonClient().Status(ctx); err == nil && status.Room != "" {
		return status.Room
	}
	code, _ := roomkey.NewRoom()
	return code
}

func addRoomFlags(cmd *cobra.Command) {
	addSettingFlags(cmd)
	jsonFlag(cmd)
	cmd.Flags().Bool("foreground", false, "run without the daemon, and stay in the room until Ctrl-C (needs root)")
}

func loadRequest(cmd *cobra.Command, args []string) (config.Settings, control.ConnectRequest, error) {
	settings, err := loadSettings(cmd, args)
	address, _ := netip.ParseAddr(settings.Address) // empty means automatic
	request := control.ConnectRequest{
		Relay: settings.Relay, RelayID: settings.RelayID, Fallback: endpoints(settings.Fallback), Resolvers: endpoints(settings.Resolvers),
		Room: settings.Room, Name: settings.Name, Address: address, GamePort: settings.GamePort, Secret: settings.Secret,
		Adapter: settings.Adapter, Allow: settings.Allow, Only: settings.Only, NoDiscovery: !settings.Discovery,
		NoDirect: !settings.Direct, STUN: settings.STUN, NoPortMapping: !settings.PortMapping,
		TLSPort: namedTLSPort(settings), TLSPin: settings.TLSPin, NoTLS: settings.TLSPort == 0, Token: settings.Token,
	}
	if settings.Redundancy != "auto" {
		request.Redundancy = settings.Redundancy
	}
	return settings, request, err
}

// namedTLSPort is 0 for the default, which gives way to the port that the relay announces.
func namedTLSPort(settings config.Settings) uint16 {
	if !settings.TLSPortNamed {
		return 0
	}
	return settings.TLSPort
}

// endpoints converts a list that config has checked.
func endpoints(list []string) (addrs []netip.AddrPort) {
	for _, text := range list {
		if addr, err := netip.ParseAddrPort(text); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// enterRoom connects, through a daemon of its own with --foreground, and calls report.
func enterRoom(cmd *cobra.Command, request control.ConnectRequest, password string, report func(context.Context, control.Status) error) error {
	if password != "" {
		request.Secret = roomkey.Stretch(password, request.Room) // the daemon never sees the password
	}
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
		if password != "" && roomkey.IsWeak(password) {
			status.Warnings = append(status.Warnings, fault.New(fault.WeakPassword,
				"the password is weak, and anyone who reaches the room can guess at it offline: use four or more random words, or host without a password and share the invite"))
		}
		return report(ctx, status)
	}
	if foreground, _ := cmd.Flags().GetBool("foreground"); foreground {
		return runForeground(ctx, cmd, join)
	}
	return join(ctx)
}

// printHosted treats a missing invite as a warning, since the room is up.
func printHosted(ctx context.Context, cmd *cobra.Command, status control.Status) error {
	invite, err := daemonClient().Invite(ctx)
	if err != nil {
		status.Warnings = append(status.Warnings, fault.From(err))
	}
	if wantsJSON(cmd) {
		return printJSON(cmd, struct {
			control.Status
			control.Invite
		}{status, invite})
	}
	out := cmd.OutOrStdout()
	printWelcome(out, status)
	if err == nil {
		fmt.Fprintf(out, "\nYour friends join with:\n\n  ghostlan connect %s\n", invite.Invite)
		if note := inviteNote(invite); note != "" {
			fmt.Fprintf(out, "\n%s\n", note)
		}
	}
	return nil
}
