package vnet

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/windows"
	"golang.zx2c4.com/wintun"

	"github.com/ghostlan/ghostlan/vnet/internal/firewall"
	"github.com/ghostlan/ghostlan/vnet/internal/netprofile"
	"github.com/ghostlan/ghostlan/vnet/internal/nrpt"
)

// system is Windows.
type system struct{}

func (system) OpenTUN(mtu int) (Adapter, error) { return openWintun(mtu) }
func (system) OpenTAP(mtu int) (Adapter, error) { return borrowTAP(mtu) }

func (system) CheckDriver(tap bool) error {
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

func (system) PublishNames(config NameConfig) Names {
	return publishNames(nrpt.NewRule(config.Server), systemHosts(), config.Log)
}

func (system) CleanUp() error {
	err := clearHosts(systemHosts())
	if adapterInUse() || !releaseTAPs() {
		return err
	}
	// At boot the firewall may not be up yet. A new adapter replaces its rules in any case.
	_ = firewall.Remove()
	return errors.Join(err, nrpt.Remove(), systemSenders.weaken(nil))
}

// Uninstall removes all that Windows keeps of the adapter between rooms. With
// driver set it loads the wintun.dll beside the program, and removes Wintun's
// driver unless another program is using it.
func Uninstall(driver bool) error {
	if driver {
		_ = wintun.Uninstall() // fails without wintun.dll, or while the driver is in use
	}
	_ = netprofile.Forget(adapterName) // a name in a list must not block a removal
	return Local().CleanUp()
}
