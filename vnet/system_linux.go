package vnet

import (
	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/vnet/internal/resolved"
)

// system is Linux.
type system struct{}

func (system) OpenTUN(mtu int) (Adapter, error) { return openAdapter(createTUN, mtu) }
func (system) OpenTAP(mtu int) (Adapter, error) { return openAdapter(createTAP, mtu) }

// CheckDriver is the same for a TAP, which comes from the same device.
func (system) CheckDriver(bool) error {
	fd, err := unix.Open(clonePath, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return openError(err)
	}
	defer unix.Close(fd)
	if _, err := unix.IoctlGetUint32(fd, unix.TUNGETFEATURES); err != nil {
		return openError(err)
	}
	var held [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]) == nil && held[0].Effective&(1<<unix.CAP_NET_ADMIN) == 0 {
		return openError(unix.EPERM)
	}
	return nil
}

func (system) PublishNames(config NameConfig) Names {
	return publishNames(resolved.NewLink(config.Interface, config.Server), systemHosts(), config.Log)
}

// CleanUp has only the filters and the hosts file to see to: all else goes with the adapter.
func (system) CleanUp() error {
	const noRoom = -1
	_ = divert(noRoom, nil) // they are harmless, and a kernel may have no tc
	return clearHosts(systemHosts())
}
