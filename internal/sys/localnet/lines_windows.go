package localnet

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.zx2c4.com/wireguard/windows/tunnel/winipcfg"
)

func listLines(netip.Addr) (lines []Line) {
	adapters, _ := winipcfg.GetAdaptersAddresses(windows.AF_INET, winipcfg.GAAFlagIncludeGateways) // then there are none
	slices.SortStableFunc(adapters, func(a, b *winipcfg.IPAdapterAddresses) int { return cmp.Compare(a.Ipv4Metric, b.Ipv4Metric) })
	for _, adapter := range adapters {
		if adapter.FirstGatewayAddress == nil || adapter.OperStatus != winipcfg.IfOperStatusUp {
			continue
		}
		// A VPN's TAP adapter passes for Ethernet, but not for hardware.
		if row, err := adapter.LUID.Interface(); err != nil || row.InterfaceAndOperStatusFlags&winipcfg.IAOSFHardwareInterface == 0 {
			continue
		}
		for own := adapter.FirstUnicastAddress; own != nil; own = own.Next {
			if local, ok := netip.AddrFromSlice(own.Address.IP()); ok {
				lines = append(lines, Line{Local: local.Unmap(), Adapter: int(adapter.IfIndex)})
			}
		}
	}
	return lines
}

var connectivityHint = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetNetworkConnectivityHintForInterface")

// Metered takes a line for that if Windows cannot say, as before version 2004.
func (l Line) Metered(context.Context) bool {
	const unrestricted = 1
	var hint struct {
		level, cost                   uint32
		nearLimit, overLimit, roaming bool
	}
	if connectivityHint.Find() != nil {
		return true
	}
	status, _, _ := connectivityHint.Call(uintptr(l.Adapter), uintptr(unsafe.Pointer(&hint)))
	return status != 0 || hint.cost != unrestricted
}
