// Package cli is the ghostlan command.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/version"
)

// Main runs the command and returns its exit status.
func Main(args []string) int {
	root := NewCommand()
	if _, _, err := root.Find(args); err != nil && config.LooksLikeInvite(strings.Join(args, " ")) {
		args = slices.Concat([]string{"connect"}, args)
	}
	root.SetArgs(args)
	// An error from before any command ran is cobra's, and so one of usage.
	ran := false
	root.PersistentPreRun = func(*cobra.Command, []string) { ran = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if errors.Is(err, errReported) {
		return 1
	}
	if _, coded := errors.AsType[*fault.Error](err); !coded && !ran {
		err = fault.Newf(fault.BadUsage, "%v\nSee `%s --help`.", err, cmd.CommandPath())
	} else if errors.Is(err, context.Canceled) {
		err = fault.New(fault.Cancelled, "interrupted before it finished")
	}
	if wantsJSON(cmd) || (!ran && slices.Contains(args, "--json")) {
		_ = printJSON(cmd, control.Failure{Error: fault.From(err)})
	} else {
		cmd.PrintErrln("ghostlan:", err)
	}
	return fault.ExitCode(err)
}

// NewCommand returns the whole tree of commands.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ghostlan",
		Short: "Play LAN games with friends anywhere",
		Long: `Ghostlan puts this PC on a virtual LAN, 10.80.0.0/24, with everyone in the same room.
One player hosts and sends the invite; the others connect with it.`,
		Example: `  ghostlan ui
  ghostlan host
  ghostlan connect ghostlan://room/SK8ER42/TOKEN
  ghostlan status`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Playing", newUICommand(), newTrayCommand(), newHostCommand(), newConnectCommand(), newInviteCommand(), newStatusCommand(),
		newGamesCommand(), newAllowCommand(), newQoSCommand(), newDoctorCommand(), newRoomsCommand(), newDisconnectCommand())
	addGroup(root, "Keeping a group", newMembersCommand(), newRenameCommand(), newRemoveCommand(), newPromoteCommand(), newForgetCommand())
	addGroup(root, "Setting up", newProfileCommand(), newServiceCommand(), newLogCommand(), newDaemonCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil && !cmd.HasSubCommands() {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		root.AddCommand(cmd)
	}
}

// interruptible returns a context that Ctrl-C ends. A second Ctrl-C kills.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	signalled, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(signalled, stop)
	return signalled, stop
}

func daemonClient() *control.Client { return control.NewClient(control.SocketPath()) }
