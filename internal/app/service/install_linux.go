package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/vnet"
)

// Install makes this program the service, or upgrades the service to it. If a
// package has brought the files, it only sets the service going.
func Install(ctx context.Context, options InstallOptions) error {
	switch {
	case options.Wintun != "":
		return fault.New(fault.BadUsage, "--wintun is for Windows").Fix("leave it out")
	case !systemdRuns():
		return errNoSystemd
	}
	if err := checkRoot("install"); err != nil {
		return err
	}
	if packaged() {
		fmt.Fprintln(options.Out, "A package has installed Ghostlan, so the service runs the package's program.")
	} else if err := installFiles(ctx, options.Out); err != nil {
		return err
	}
	if err := addAccounts(ctx); err != nil {
		return err
	}
	return activate(ctx, options.Out)
}

// PackageInstalled finishes the installation of a package. An upgrade leaves a
// service stopped or disabled if it was.
func PackageInstalled(ctx context.Context, out io.Writer) error {
	upgrade := hasRun()
	if exists(string(recordDir)) {
		// The files of an earlier Install would override the package's.
		upgrade = false
		if err := errors.Join(systemctl(ctx, "disable", unit), removeFiles(ctx)); err != nil {
			return err
		}
	}
	if err := addAccounts(ctx); err != nil {
		return err
	}
	switch {
	case !upgrade:
		return activate(ctx, out)
	case !systemdRuns():
		return nil
	}
	if err := systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	return launch(ctx, "try-restart")
}

// hasRun reports whether systemd has given the service its state folder, which
// removal deletes. That the user exists proves less: a package trigger may make it.
func hasRun() bool {
	var folder unix.Stat_t
	account, err := user.Lookup(serviceUser)
	return err == nil && unix.Stat(stateDir, &folder) == nil && account.Uid == strconv.FormatUint(uint64(folder.Uid), 10)
}

func addAccounts(ctx context.Context) error {
	_, err := run(ctx, "systemd-sysusers", "ghostlan.conf")
	return err
}

func activate(ctx context.Context, out io.Writer) error {
	admitInstaller(ctx, out)
	// This also has systemd read the units again.
	if err := systemctl(ctx, "enable", unit); err != nil {
		return err
	}
	if !systemdRuns() {
		fmt.Fprintln(out, "The Ghostlan service will start at the next boot.")
		return nil
	}
	if err := launch(ctx, "restart"); err != nil {
		return err
	}
	fmt.Fprintln(out, "The Ghostlan service is running, and starts at boot.")
	return nil
}

// Uninstall removes all that Install and the daemon made.
func Uninstall(ctx context.Context, out io.Writer) error {
	if packaged() {
		return fault.New(fault.ServiceFailed, "a package has installed Ghostlan").Fix("remove it with `sudo apt remove ghostlan` or `sudo dnf remove ghostlan`")
	}
	if !installed() && !exists(string(recordDir)) {
		fmt.Fprintln(out, "The service is not installed.")
		return nil
	}
	if err := checkRoot("uninstall"); err != nil {
		return err
	}
	// The record of the files goes last, so that a second try finishes a failed one.
	if err := PackageRemoving(ctx); err != nil {
		return err
	}
	if err := removeFiles(ctx); err != nil {
		return err
	}
	if systemdRuns() {
		if err := systemctl(ctx, "daemon-reload"); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "Ghostlan is removed, with its saved rooms. Your profiles are kept.")
	return nil
}

// PackageRemoving stops the service, and removes all but the installed files.
func PackageRemoving(ctx context.Context) error {
	if installed() && systemdRuns() {
		// The daemon goes first, because it needs the helper to withdraw its names.
		if err := errors.Join(systemctl(ctx, "stop", unit), systemctl(ctx, "stop", "ghostlan-hosts*", "ghostlan-programs*")); err != nil {
			return err
		}
		_ = systemctl(ctx, "reset-failed", unit, hostsSocket, programsSocket) // fails if they are not loaded
	}
	var errs []error
	if installed() {
		errs = append(errs, systemctl(ctx, "disable", unit))
	}
	// A daemon that was started by hand keeps its socket.
	if _, err := control.NewClient(runtimeDir + "/ghostlan.sock").Status(ctx); err != nil {
		errs = append(errs, os.RemoveAll(runtimeDir))
	}
	return errors.Join(append(errs, vnet.Local().CleanUp(), os.RemoveAll(stateDir), removeAccounts(ctx))...)
}

func removeAccounts(ctx context.Context) error {
	if _, err := user.Lookup(serviceUser); err == nil {
		if _, err := run(ctx, "userdel", serviceUser); err != nil {
			return err
		}
	}
	// On some systems userdel takes the user's group along.
	for _, group := range []string{serviceUser, playerGroup} {
		if _, err := user.LookupGroup(group); err == nil {
			if _, err := run(ctx, "groupdel", group); err != nil {
				return err
			}
		}
	}
	return nil
}
