//go:build !linux && !windows

package service

import (
	"context"
	"io"
	"runtime"

	"github.com/ghostlan/ghostlan/internal/fault"
)

var errUnsupported = fault.New(fault.Unsupported, "this Ghostlan has no service for "+runtime.GOOS+": use Linux or Windows")

// Install fails: there is no service for this system.
func Install(context.Context, InstallOptions) error { return errUnsupported }

// Uninstall fails: there is no service for this system.
func Uninstall(context.Context, io.Writer) error { return errUnsupported }

// Start fails: there is no service for this system.
func Start(context.Context) error { return errUnsupported }

// AskToStart fails: there is no service for this system.
func AskToStart(context.Context) error { return errUnsupported }

// Stop fails: there is no service for this system.
func Stop(context.Context) error { return errUnsupported }

// Status reports that nothing is installed.
func Status(context.Context) (State, error) { return State{}, nil }

// Run starts a daemon that logs to stderr, and runs it until ctx ends.
func Run(ctx context.Context, _ bool, stderr io.Writer, start func(log io.Writer) (Daemon, error)) error {
	daemon, err := start(stderr)
	if err != nil {
		return err
	}
	return daemon.Run(ctx)
}
