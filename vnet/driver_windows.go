package vnet

import (
	"io/fs"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

func checkDriver(tap bool) error {
	check := checkWintun
	if tap {
		check = checkTAP
	}
	if err := check(); err != nil {
		return err
	}
	if !windows.GetCurrentProcessToken().IsElevated() {
		return adapterError("create", fs.ErrPermission)
	}
	return nil
}

// checkWintun looks where Wintun's bindings do.
func checkWintun() error {
	library, err := windows.LoadLibraryEx("wintun.dll", 0, windows.LOAD_LIBRARY_SEARCH_APPLICATION_DIR|windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err == nil {
		_, err = windows.GetProcAddress(library, "WintunCreateAdapter")
		_ = windows.FreeLibrary(library)
	}
	if err != nil {
		return openError(err)
	}
	return nil
}

func checkTAP() error {
	taps, err := installedTAPs(registry.LOCAL_MACHINE, networkClassKey)
	if err != nil {
		return adapterError("find", err)
	}
	if len(taps) == 0 {
		_, err = borrowOneOf(nil, 0) // with none to borrow, it only says what to install
	}
	return err
}
