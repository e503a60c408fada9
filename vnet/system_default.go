//go:build !linux && !windows

package vnet

import (
	"context"
	"net/netip"
	"runtime"

	"github.com/ghostlan/ghostlan/internal/fault"
)

var errUnsupported = fault.New(fault.Unsupported, "this Ghostlan cannot make a network adapter on "+runtime.GOOS+": use Linux")

func open(int) (*Adapter, error)               { return nil, errUnsupported }
func (*Adapter) setAddress(netip.Addr) error   { return errUnsupported }
func otherRoutes(*Adapter) ([]route, error)    { return nil, errUnsupported }
func dnsServers() []netip.Addr                 { return nil }
func watchLinks(context.Context, func()) error { return errUnsupported }
func watchSleep(context.Context, func()) error { return errUnsupported }
