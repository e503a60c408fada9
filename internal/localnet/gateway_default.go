//go:build !linux && !windows

package localnet

import "net/netip"

func gatewayOf(netip.Addr) netip.Addr { return netip.Addr{} }
