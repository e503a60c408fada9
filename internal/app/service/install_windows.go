package service

import (
	"context"
	"debug/pe"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/winacl"
	"github.com/ghostlan/ghostlan/internal/sys/wintunzip"
	"github.com/ghostlan/ghostlan/vnet"
)

const (
	programName = "ghostlan.exe"
	// windowlessName is the same program without a console, for all that the desktop starts.
	windowlessName = "ghostlanw.exe"
	driverName     = "wintun.dll"
	// appsEntry is written by the setup program.
	appsEntry = `SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall\Ghostlan`
)

// programFolder is fixed: whoever could write to it would run as the system.
func programFolder() (string, error) {
	programs, err := windows.KnownFolderPath(windows.FOLDERID_ProgramFiles, 0)
	return filepath.Join(programs, "Ghostlan"), err
}

// defaultState is not stateDir: GHOSTLAN_STATE_DIR may name a folder that holds other things.
func defaultState() (string, error) {
	data, err := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0)
	return filepath.Join(data, "ghostlan"), err
}

// replaceState keeps a first install from trusting a folder that any user could have put there.
func replaceState() error {
	state, err := defaultState()
	if err == nil {
		err = winacl.ReplaceFolder(state)
	}
	if err != nil {
		return fault.Newf(fault.Storage, "cannot make %s afresh (%v)", state, err).Fix("delete that folder, and try again")
	}
	return nil
}

// Install copies this program and Wintun into Program Files, and starts the
// service from there. Over an earlier install it is an upgrade.
func Install(ctx context.Context, options InstallOptions) error {
	if !winacl.IsAdministrator() {
		return needsAdministrator("install")
	}
	folder, errFolder := programFolder()
	self, errSelf := os.Executable()
	if err := errors.Join(errFolder, errSelf); err != nil {
		return fault.Newf(fault.ServiceFailed, "cannot find this program or Program Files (%v)", err).Fix("try again from a local disk")
	}
	// Wintun comes first, so that a running room waits for no download.
	release := wintunzip.Pinned()
	driver, errDriver := findWintun(ctx, release, options, filepath.Dir(self), folder)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if errDriver != nil && options.Wintun != "" {
		return fault.Newf(fault.BadUsage, "cannot use %s as Wintun (%v)", options.Wintun, errDriver).Fix("give the unchanged zip from %s", release.URL)
	}
	if err := stop(ctx); isMissing(err) {
		if err := replaceState(); err != nil {
			return err
		}
	} else if err != nil {
		return managerError("stop", err)
	}
	if err := copyFiles(folder, self, release, driver); err != nil {
		_ = start(ctx) // an earlier version, if there is one, carries on
		return fault.Newf(fault.ServiceFailed, "cannot copy Ghostlan to %s (%v)", folder, err).
			Fix("check the disk's free space and the antivirus, and try again")
	}
	if err := stateDir().Protect(); err != nil {
		return err
	}
	admitInstaller(options.Out)
	if err := register(filepath.Join(folder, programName)); err != nil {
		return managerError("install", err)
	}
	if err := Start(ctx); err != nil {
		return err
	}
	fmt.Fprintf(options.Out, "Ghostlan is installed in %s. Its service is running, and starts with Windows.\n", folder)
	if added, err := editSystemPath(func(path string) string { return withFolder(path, folder) }); err != nil {
		fmt.Fprintf(options.Out, "That folder could not be added to PATH (%v): add it yourself, or give the program's whole path.\n", err)
	} else if added {
		fmt.Fprintln(options.Out, "Open a new terminal to use `ghostlan`.")
	}
	if err := addMenuEntry(folder); err != nil {
		fmt.Fprintf(options.Out, "The Start menu's entry, or the handler of invites, could not be added (%v): run `ghostlan ui` instead.\n", err)
	}
	if errDriver != nil {
		fmt.Fprintf(options.Out, missingWintunAdvice, errDriver, release.URL, release.FileName())
	}
	return nil
}

const missingWintunAdvice = `
The network driver Wintun could not be fetched (%v).
No room can be joined without it. When this PC is online, run this in a terminal opened as administrator:

  ghostlan service install

Or download %s on another PC, and run:

  ghostlan service install --wintun %s
`

// findWintun takes the archive that was named, else one that came with the
// program or with an earlier install, else the makers'.
func findWintun(ctx context.Context, release wintunzip.Release, options InstallOptions, folders ...string) (*wintunzip.Archive, error) {
	if options.Wintun != "" {
		return release.Open(options.Wintun)
	}
	for _, folder := range folders {
		if archive, err := release.Open(filepath.Join(folder, release.FileName())); err == nil {
			return archive, nil
		}
	}
	fmt.Fprintf(options.Out, "Fetching the network driver from %s\n", release.URL)
	return release.Fetch(ctx)
}

// copyFiles keeps Wintun's whole archive too, for its licence and for the next
// upgrade. driver may be nil.
func copyFiles(folder, self string, release wintunzip.Release, driver *wintunzip.Archive) error {
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	console, errConsole := withSubsystem(program, pe.IMAGE_SUBSYSTEM_WINDOWS_CUI)
	windowless, errWindowless := withSubsystem(program, pe.IMAGE_SUBSYSTEM_WINDOWS_GUI)
	if err := errors.Join(errConsole, errWindowless, os.MkdirAll(folder, 0o755)); err != nil {
		return err
	}
	if driver != nil {
		if err := errors.Join(replaceFile(filepath.Join(folder, release.FileName()), driver.Zip), replaceFile(filepath.Join(folder, driverName), driver.DLL)); err != nil {
			return err
		}
	}
	return errors.Join(replaceFile(filepath.Join(folder, windowlessName), windowless), replaceFile(filepath.Join(folder, programName), console))
}

// Uninstall removes everything but the users' profiles. It goes on after a
// failure, so as to leave as little as it can.
func Uninstall(ctx context.Context, out io.Writer) error {
	if !winacl.IsAdministrator() {
		return needsAdministrator("uninstall")
	}
	if err := stop(ctx); err != nil && !isMissing(err) {
		return managerError("stop", err)
	}
	if err := unregister(); err != nil && !isMissing(err) {
		return managerError("remove", err)
	}
	state, err := defaultState()
	if err == nil {
		err = os.RemoveAll(state)
	}
	err = errors.Join(err, winacl.Players.Delete(), vnet.Uninstall(runsFromProgramFolder()))
	done := "The service is removed. Remove the program itself in Settings, under Apps."
	if err == nil && !belongsToSetup() { // after a failure it is needed for the next try
		err = removeProgram()
		done = "Ghostlan is removed, with its saved rooms. Your profiles are kept."
	}
	if err != nil {
		return fault.Newf(fault.ServiceFailed, "the service is removed, but not all of its traces (%v)", err).Fix("restart the PC, and uninstall again")
	}
	fmt.Fprintln(out, done)
	return nil
}

// runsFromProgramFolder says that a wintun.dll beside this program is the one
// we checked, and not whatever lies in a downloads folder.
func runsFromProgramFolder() bool {
	folder, errFolder := programFolder()
	self, errSelf := os.Executable()
	inside, err := filepath.Rel(folder, self)
	return errors.Join(errFolder, errSelf, err) == nil && filepath.IsLocal(inside)
}

// belongsToSetup reports whether the setup program put the files there. Its
// uninstaller gives them up by deleting this value.
func belongsToSetup() bool {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, appsEntry, registry.QUERY_VALUE)
	if err != nil {
		return false
	}
	defer key.Close()
	_, _, err = key.GetStringValue("InstallLocation")
	return err == nil
}

func removeProgram() error {
	folder, err := programFolder()
	if err != nil {
		return err
	}
	_, err = editSystemPath(func(path string) string { return withoutFolder(path, folder) })
	err = errors.Join(err, removeMenuEntry(folder))
	archives, _ := filepath.Glob(filepath.Join(folder, "wintun-*.zip"))
	for _, file := range append(archives, filepath.Join(folder, driverName), filepath.Join(folder, windowlessName), filepath.Join(folder, programName)) {
		err = errors.Join(err, discard(file))
	}
	_ = os.Remove(folder) // stays while it holds anything else
	return err
}
