package vnet

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/ghostlan/ghostlan/vnet/internal/resolved"
)

const (
	methodSplit        = "systemd-resolved"
	hostsPermissionFix = "let the daemon write that file, or use systemd-resolved"
)

func newSplitDNS(config NameConfig) splitDNS {
	return resolved.NewLink(config.Interface, config.Server)
}

// cleanUpSystem has nothing to do: all else goes with the adapter.
func cleanUpSystem() error { return nil }

func isDiskFull(err error) bool { return errors.Is(err, syscall.ENOSPC) }

func isWriteProtected(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}
