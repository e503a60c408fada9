package vnet

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/vnet/internal/firewall"
	"github.com/ghostlan/ghostlan/vnet/internal/nrpt"
)

const (
	methodSplit        = "nrpt"
	hostsPermissionFix = "let Ghostlan past the antivirus that guards that file"
)

func newSplitDNS(config NameConfig) splitDNS { return nrpt.NewRule(config.Server) }

func isDiskFull(err error) bool { return errors.Is(err, windows.ERROR_DISK_FULL) }

func isWriteProtected(err error) bool { return errors.Is(err, fs.ErrPermission) }

// cleanUpSystem removes the rules of a killed daemon, but not a running one's.
func cleanUpSystem() error {
	if adapterInUse() || !releaseTAPs() {
		return nil
	}
	// At boot the firewall may not be up yet. Open replaces its rules in any case.
	_ = firewall.Remove()
	return nrpt.Remove()
}
