package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/app/service"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/daemon"
	"github.com/ghostlan/ghostlan/internal/sys/fastpath"
	"github.com/ghostlan/ghostlan/internal/sys/resident"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
	"github.com/ghostlan/ghostlan/internal/version"
)

func newDaemonCommand() *cobra.Command {
	var verbose, managed bool
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Run the daemon that the other commands talk to",
		Long: `Run the daemon, which owns the network adapter and stays in the room. It needs
root, logs to standard error, and rejoins the room it was in when it last stopped.
Usually the service runs it: see "ghostlan service --help".`,
		Example: "  sudo ghostlan daemon",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			return service.Run(ctx, managed, cmd.ErrOrStderr(), func(log io.Writer) (service.Daemon, error) {
				fastpath.WakePromptly()
				resident.Trim()
				options := daemonOptions(log, level)
				d, err := daemon.New(options)
				if err != nil {
					return nil, err
				}
				options.Log.Info("listening", "socket", options.Socket, "version", version.String())
				return d, nil
			})
		},
	}
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "log each step of a connection")
	cmd.Flags().BoolVar(&managed, "service", false, "run under the system's service manager")
	cmd.Flags().Lookup("service").Hidden = true
	return cmd
}

func daemonOptions(log io.Writer, level slog.Level) daemon.Options {
	var switchable slog.LevelVar
	switchable.Set(level)
	return daemon.Options{
		Socket: control.SocketPath(), StateDir: statedir.For("ghostlan"),
		Log: daemon.NewLog(log, &switchable), LogLevel: &switchable,
	}
}

// runForeground runs a daemon for as long as one connection lasts. It serves
// the usual socket, so the other commands work from a second terminal.
func runForeground(ctx context.Context, cmd *cobra.Command, join func(context.Context) error) error {
	options := daemonOptions(cmd.ErrOrStderr(), slog.LevelError)
	options.Transient = true
	fastpath.WakePromptly()
	d, err := daemon.New(options)
	if err != nil {
		return err
	}
	daemonCtx, stopDaemon := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error)
	go func() { stopped <- d.Run(daemonCtx) }()
	if err = join(ctx); err == nil {
		cmd.PrintErrln("\nPress Ctrl-C to leave the room.")
		err = narrate(ctx, cmd, d)
	}
	stopDaemon()
	return errors.Join(err, <-stopped)
}

// narrate tells of outages and of who comes and goes, until the connection ends. It returns why, if the room ended it.
func narrate(ctx context.Context, cmd *cobra.Command, source *daemon.Daemon) error {
	before, _ := source.Status(ctx) // the daemon's own never fails
	for before.State != control.Disconnected {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
		now, _ := source.Status(ctx)
		if now.State == control.Disconnected && now.Error != nil {
			return now.Error
		}
		for _, line := range describeChange(before, now) {
			cmd.PrintErrln(line)
		}
		before = now
	}
	return nil
}
