package vnet

import (
	"errors"
	"io/fs"
	"sync"

	"golang.org/x/sys/windows"
	"golang.zx2c4.com/wireguard/tun"
	"golang.zx2c4.com/wireguard/windows/tunnel/winipcfg"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/vnet/internal/stealth"
)

const adapterName = "Ghostlan"

// adapterID never changes, so Windows keeps one network profile for all rooms.
var adapterID = windows.GUID{Data1: 0x3c5d7a41, Data2: 0x92be, Data3: 0x4f60, Data4: [8]byte{0xa1, 0x8e, 0x67, 0x68, 0x6f, 0x73, 0x74, 0x6c}}

// wintunAdapter is wireguard-go's device and its settings.
type wintunAdapter struct {
	*stealth.Device
	*settings
	once sync.Once
}

func openWintun(mtu int) (Adapter, error) {
	if adapterInUse() {
		return nil, fault.New(fault.AdapterFailed, "another Ghostlan on this PC has the network adapter").
			Fix("disconnect that one, or wait a moment if it has just stopped")
	}
	tun.WintunTunnelType = adapterName
	device, err := tun.CreateTUNWithRequestedGUID(adapterName, &adapterID, mtu)
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) || errors.Is(err, windows.ERROR_FILE_NOT_FOUND) {
		// After a crash the first try only clears away the old adapter.
		device, err = tun.CreateTUNWithRequestedGUID(adapterName, &adapterID, mtu)
	}
	if err != nil {
		return nil, openError(err)
	}
	row, err := winipcfg.LUID(device.(*tun.NativeTun).LUID()).Interface()
	if err != nil {
		_ = device.Close()
		return nil, adapterError("start", err)
	}
	return &wintunAdapter{Device: stealth.Wrap(device), settings: newSettings(row, mtu)}, nil
}

func (a *wintunAdapter) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	count, err := a.Device.Read(buffers, sizes, offset)
	if count > 0 {
		a.detour.pass(buffers[0][offset:][:sizes[0]])
	}
	return count, err
}

// Close removes the firewall rules first, while the adapter that they name exists.
func (a *wintunAdapter) Close() (err error) {
	a.once.Do(func() { err = errors.Join(a.undo(), a.Device.Close()) })
	return err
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

// adapterInUse reports whether a living daemon has the adapter. Windows
// removes a dead one's, but remembers its id.
func adapterInUse() bool {
	luid, err := winipcfg.LUIDFromGUID(&adapterID)
	if err != nil {
		return false
	}
	row, err := luid.Interface()
	return err == nil && row.OperStatus == winipcfg.IfOperStatusUp
}

func openError(err error) error {
	switch {
	case errors.Is(err, windows.ERROR_MOD_NOT_FOUND):
		return fault.New(fault.NoTUN, "the network driver Wintun is missing (there is no wintun.dll beside ghostlan.exe)").
			Fix("run `ghostlan service install` in a terminal opened as administrator, which fetches it")
	case errors.Is(err, windows.ERROR_BAD_EXE_FORMAT), errors.Is(err, windows.ERROR_PROC_NOT_FOUND):
		return fault.New(fault.NoTUN, "the wintun.dll beside ghostlan.exe is damaged or of the wrong kind").
			Fix("run `ghostlan service install` in a terminal opened as administrator, which replaces it")
	default:
		return adapterError("create", err)
	}
}

func adapterError(verb string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.Newf(fault.NoPermission, "no permission to %s a network adapter", verb).Fix("use the service, or a terminal opened as administrator")
	}
	return fault.Newf(fault.AdapterFailed, "cannot %s the network adapter (%v)", verb, err).Fix("try again, and restart the PC if it keeps failing")
}
