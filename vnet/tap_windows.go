package vnet

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/songgao/water"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.zx2c4.com/wireguard/windows/tunnel/winipcfg"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	networkClassKey = `SYSTEM\CurrentControlSet\Control\Class\{4D36E972-E325-11CE-BFC1-08002BE10318}`
	addTAPFix       = `add one with OpenVPN's "tapctl create --hwid root\tap0901 --name Ghostlan-TAP"`
)

var families = []winipcfg.AddressFamily{windows.AF_INET, windows.AF_INET6}

// installedTAP is an adapter of the tap-windows6 driver. Unlike Wintun's, it is
// made by an installer and stays, so a room borrows it.
type installedTAP struct {
	component string
	id        windows.GUID
}

func borrowTAP(mtu int) (Adapter, error) {
	taps, err := installedTAPs(registry.LOCAL_MACHINE, networkClassKey)
	if err != nil {
		return nil, adapterError("find", err)
	}
	return borrowOneOf(taps, mtu)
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

func installedTAPs(root registry.Key, path string) (taps []installedTAP, err error) {
	class, err := registry.OpenKey(root, path, registry.READ)
	if err != nil {
		return nil, err
	}
	defer class.Close()
	names, err := class.ReadSubKeyNames(0)
	for _, name := range names {
		key, err := registry.OpenKey(class, name, registry.QUERY_VALUE)
		if err != nil {
			continue // "Properties" is closed even to administrators
		}
		component, _, _ := key.GetStringValue("ComponentId")
		instance, _, _ := key.GetStringValue("NetCfgInstanceId")
		_ = key.Close()
		// Newer installers put "root\" before the name, which water does not expect.
		if id, err := windows.GUIDFromString(instance); err == nil && strings.TrimPrefix(strings.ToLower(component), `root\`) == "tap0901" {
			taps = append(taps, installedTAP{component, id})
		}
	}
	return taps, err
}

// borrowOneOf takes the first free adapter. Those that are named after Ghostlan
// come first, so that a player can keep it off a VPN's.
func borrowOneOf(taps []installedTAP, mtu int) (Adapter, error) {
	type candidate struct {
		component string
		row       *winipcfg.MibIfRow2
	}
	var ours, others []candidate
	for _, tap := range taps {
		luid, err := winipcfg.LUIDFromGUID(&tap.id)
		if err != nil {
			continue // the registry remembers adapters that were removed
		}
		if row, err := luid.Interface(); err == nil && strings.HasPrefix(row.Alias(), adapterName) {
			ours = append(ours, candidate{tap.component, row})
		} else if err == nil {
			others = append(others, candidate{tap.component, row})
		}
	}
	var failure error = fault.New(fault.NoTAP, `adapter = "tap" needs the TAP-Windows6 driver, and this PC has no adapter of it`).
		Fix(`install OpenVPN from openvpn.net with "TAP-Windows6" ticked, or set adapter = "tun"`)
	for _, tap := range slices.Concat(ours, others) {
		file, err := water.New(water.Config{DeviceType: water.TAP, PlatformSpecificParams: water.PlatformSpecificParams{
			ComponentID: tap.component, InterfaceName: tap.row.Alias(),
		}})
		if err == nil {
			return newBorrowedTAP(file, tap.row, mtu), nil
		}
		failure = tapError(tap.row.Alias(), err)
	}
	return nil, failure
}

// releaseTAPs gives back the TAPs that a killed daemon had, which a room's address
// marks. It reports false if a living daemon has one.
func releaseTAPs() (free bool) {
	taps, _ := installedTAPs(registry.LOCAL_MACHINE, networkClassKey) // none found, none to give back
	addresses, _ := winipcfg.GetUnicastIPAddressTable(windows.AF_UNSPEC)
	free = true
	for _, tap := range taps {
		luid, err := winipcfg.LUIDFromGUID(&tap.id)
		if err != nil {
			continue
		}
		link, err := luid.Interface()
		isOurs := func(row winipcfg.MibUnicastIPAddressRow) bool {
			return row.InterfaceLUID == luid && subnet.Holds(row.Address.Addr())
		}
		switch {
		case err != nil || !slices.ContainsFunc(addresses, isOurs):
		case link.OperStatus == winipcfg.IfOperStatusUp:
			free = false
		default:
			_ = luid.FlushIPAddresses(windows.AF_UNSPEC) // a reboot does all this too
			for _, family := range families {
				_ = changeInterface(luid, family, func(row *winipcfg.MibIPInterfaceRow) {
					row.UseAutomaticMetric, row.NLMTU, row.WeakHostReceive = row.UseAutomaticMetric || hasOurMetric(row), link.MTU, false
					row.DadTransmits = max(row.DadTransmits, 1)
				})
			}
		}
	}
	return free
}

func tapError(name string, err error) error {
	switch {
	case errors.Is(err, windows.ERROR_GEN_FAILURE):
		return fault.Newf(fault.AdapterFailed, "another program is using the TAP adapter %q", name).Fix("disconnect that VPN, or %s", addTAPFix)
	case errors.Is(err, fs.ErrNotExist):
		return fault.Newf(fault.AdapterFailed, "the TAP adapter %q is disabled", name).Fix("enable it in Network Connections, or %s", addTAPFix)
	default:
		return adapterError("open", err)
	}
}

// borrowedTAP is an open TAP and its settings, which Close gives back.
type borrowedTAP struct {
	tapDevice
	*settings
	file   *tapFile
	before []*winipcfg.MibIPInterfaceRow
}

func newBorrowedTAP(file io.ReadWriteCloser, row *winipcfg.MibIfRow2, mtu int) *borrowedTAP {
	t := &borrowedTAP{file: &tapFile{ReadWriteCloser: file}, settings: newSettings(row, mtu)}
	t.tapDevice, t.mac = tapDevice{t.file}, row.PhysicalAddress()
	for _, family := range families {
		if before, err := t.luid.IPInterface(family); err == nil {
			t.before = append(t.before, before)
		}
	}
	return t
}

func (t *borrowedTAP) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	count, err := t.tapDevice.Read(buffers, sizes, offset)
	if count > 0 {
		t.detour.pass(ipv4In(buffers[0][offset:][:sizes[0]]))
	}
	return count, err
}

// Close ends a Read too: the driver cancels what is pending on a closed handle.
func (t *borrowedTAP) Close() error {
	if t.file.closed.Swap(true) {
		return nil
	}
	err := errors.Join(t.undo(), t.luid.FlushIPAddresses(windows.AF_UNSPEC))
	for _, before := range t.before {
		err = errors.Join(err, changeInterface(t.luid, before.Family, func(row *winipcfg.MibIPInterfaceRow) { restore(row, *before) }))
	}
	return errors.Join(err, t.file.Close())
}

// restore keeps a metric that the player has chosen since.
func restore(row *winipcfg.MibIPInterfaceRow, before winipcfg.MibIPInterfaceRow) {
	if !hasOurMetric(row) {
		before.UseAutomaticMetric, before.Metric = row.UseAutomaticMetric, row.Metric
	}
	*row = before
}

// tapFile keeps water from using its handle after Close, when Windows may have
// given the number to another file.
type tapFile struct {
	io.ReadWriteCloser
	closed atomic.Bool
}

func (f *tapFile) Read(frame []byte) (int, error) {
	for !f.closed.Load() {
		// The driver discards a frame that is larger than the buffer.
		if size, err := f.ReadWriteCloser.Read(frame); !errors.Is(err, windows.ERROR_MORE_DATA) && !f.closed.Load() {
			return size, err
		}
	}
	return 0, os.ErrClosed
}

func (f *tapFile) Write(frame []byte) (int, error) {
	if f.closed.Load() {
		return 0, os.ErrClosed
	}
	return f.ReadWriteCloser.Write(frame)
}
