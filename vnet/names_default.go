//go:build !linux && !windows

package vnet

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
)

const (
	methodSplit        = "systemd-resolved"
	hostsPermissionFix = "run the daemon as an administrator, and let it past any antivirus that guards that file"
)

func newSplitDNS(NameConfig) splitDNS { return noSplitDNS{} }

// cleanUpSystem has nothing to do: all else goes with the adapter.
func cleanUpSystem() error { return nil }

func isDiskFull(err error) bool { return errors.Is(err, syscall.ENOSPC) }

func isWriteProtected(err error) bool { return errors.Is(err, fs.ErrPermission) }

// noSplitDNS leaves names to the hosts file.
type noSplitDNS struct{}

func (noSplitDNS) InUse() bool                     { return false }
func (noSplitDNS) Configure(context.Context) error { return errors.ErrUnsupported }
func (noSplitDNS) Changed() <-chan struct{}        { return nil }
func (noSplitDNS) Close(context.Context) error     { return nil }
