package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/go-ole/go-ole"
	"github.com/go-ole/go-ole/oleutil"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/ghostlan/ghostlan/installers/icon"
	"github.com/ghostlan/ghostlan/internal/fault"
)

const (
	iconName      = "ghostlan.ico"
	schemeKey     = `SOFTWARE\Classes\ghostlan`
	menuArguments = "ui --detach"
	// Every user's login runs this value of that key.
	runKey, runValue = `SOFTWARE\Microsoft\Windows\CurrentVersion\Run`, "Ghostlan"
)

// schemeKeys lists each key before those under it.
var schemeKeys = []string{schemeKey, schemeKey + `\DefaultIcon`, schemeKey + `\shell`, schemeKey + `\shell\open`, schemeKey + `\shell\open\command`}

func shortcutPath() (string, error) {
	programs, err := windows.KnownFolderPath(windows.FOLDERID_CommonPrograms, 0)
	return filepath.Join(programs, "Ghostlan.lnk"), err
}

// addMenuEntry also makes the page the handler of invites, and has the tray start at login.
func addMenuEntry(folder string) error {
	program, picture := filepath.Join(folder, windowlessName), filepath.Join(folder, iconName)
	return errors.Join(
		replaceFile(picture, icon.ICO),
		setMachineValue(schemeKey, "", "URL:Ghostlan invite"),
		setMachineValue(schemeKey, "URL Protocol", ""),
		setMachineValue(schemeKey+`\DefaultIcon`, "", picture),
		// A link can break out of its quotes, but after -- no word of it is a flag.
		setMachineValue(schemeKey+`\shell\open\command`, "", fmt.Sprintf(`"%s" %s -- "%%1"`, program, menuArguments)),
		setMachineValue(runKey, runValue, fmt.Sprintf(`"%s" tray --if-wanted`, program)),
		withCOM(func() error { return writeShortcut(program, picture) }))
}

func removeMenuEntry(folder string) error {
	shortcut, err := shortcutPath()
	if err == nil {
		err = discard(shortcut)
	}
	for _, key := range slices.Backward(schemeKeys) {
		if failure := registry.DeleteKey(registry.LOCAL_MACHINE, key); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	if run, failure := registry.OpenKey(registry.LOCAL_MACHINE, runKey, registry.SET_VALUE); failure == nil {
		defer run.Close()
		if failure := run.DeleteValue(runValue); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, discard(filepath.Join(folder, iconName)))
}

func setMachineValue(path, name, value string) error {
	key, _, err := registry.CreateKey(registry.LOCAL_MACHINE, path, registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	return key.SetStringValue(name, value)
}

// withCOM runs work on a thread that has COM as the shell wants it.
func withCOM(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if windows.CoInitializeEx(0, windows.COINIT_APARTMENTTHREADED|windows.COINIT_DISABLE_OLE1DDE) == nil {
		defer windows.CoUninitialize()
	}
	return work()
}

func writeShortcut(program, picture string) error {
	path, err := shortcutPath()
	if err != nil {
		return err
	}
	object, err := oleutil.CreateObject("WScript.Shell")
	if err != nil {
		return err
	}
	defer object.Release()
	shell, err := object.QueryInterface(ole.IID_IDispatch)
	if err != nil {
		return err
	}
	defer shell.Release()
	made, err := shell.CallMethod("CreateShortcut", path)
	if err != nil {
		return err
	}
	shortcut := made.ToIDispatch()
	defer shortcut.Release()
	for name, value := range map[string]string{
		"TargetPath": program, "Arguments": menuArguments, "IconLocation": picture + ",0", "Description": "Play LAN games with friends anywhere",
	} {
		if _, err := shortcut.PutProperty(name, value); err != nil {
			return fmt.Errorf("the shortcut's %s: %w", name, err)
		}
	}
	_, err = shortcut.CallMethod("Save")
	return err
}

// runElevated returns once Windows has an administrator's consent, and has started the program.
func runElevated(program, arguments string) error {
	err := withCOM(func() error {
		wide := windows.StringToUTF16Ptr
		return windows.ShellExecute(0, wide("runas"), wide(program), wide(arguments), nil, windows.SW_HIDE)
	})
	if err != nil {
		return fault.Newf(fault.NoPermission, "Windows did not allow it (%v)", err).Fix("try again, and answer Yes")
	}
	return nil
}

// AskToStart is Start for a player at the desktop, whom Windows asks to allow it.
func AskToStart(ctx context.Context) error {
	folder, err := programFolder()
	if err != nil {
		return managerError("find", err)
	}
	if err := runElevated(filepath.Join(folder, programName), "service start"); err != nil {
		return err
	}
	for deadline := time.Now().Add(changeTimeout); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(pollInterval) {
		if state, err := Status(ctx); err != nil || state.Running {
			return err
		}
	}
	return managerError("start", errors.New("it did not stay running"))
}
