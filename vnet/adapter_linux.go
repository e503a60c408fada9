package vnet

import (
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/netip"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	clonePath = "/dev/net/tun"
	// The kernel fills in the first free number.
	namePattern = "ghost%d"
	// IN6_ADDR_GEN_MODE_NONE: the room gives the link-local address.
	noIPv6Address = 1
)

// adapter is a TUN or a TAP. The kernel removes it when its file is closed.
type adapter struct {
	identity
	device

	including sync.Mutex
	loopbacks map[netip.Addr]*loopback

	closing, warning sync.Once
}

func openAdapter(create func() (_ device, name string, _ error), mtu int) (Adapter, error) {
	device, name, err := create()
	if err != nil {
		return nil, openError(err)
	}
	a := &adapter{identity: identity{name: name}, device: device, loopbacks: map[netip.Addr]*loopback{}}
	if err := a.setUp(mtu); err != nil {
		_ = a.Close()
		return nil, adapterError("set up", err)
	}
	return a, nil
}

func (a *adapter) setUp(mtu int) error {
	link, err := netlink.LinkByName(a.name)
	if err != nil {
		return err
	}
	a.index, a.mac = link.Attrs().Index, link.Attrs().HardwareAddr
	_ = netlink.LinkSetIP6AddrGenMode(link, noIPv6Address) // fails where there is no IPv6
	if a.mac == nil {
		// A TUN has a queue of its own, and never lets one before it fill.
		_ = netlink.QdiscReplace(&netlink.GenericQdisc{QdiscType: "noqueue", QdiscAttrs: netlink.QdiscAttrs{LinkIndex: a.index, Parent: netlink.HANDLE_ROOT}})
	} else {
		// udev replaces a MAC address that the kernel chose, but not one that was set.
		err = netlink.LinkSetHardwareAddr(link, a.mac)
	}
	return errors.Join(err, netlink.LinkSetMTU(link, mtu))
}

func openError(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ENXIO) || errors.Is(err, unix.ENOTTY) {
		return fault.Newf(fault.NoTUN, "this system has no TUN device at %s", clonePath).
			Fix("run `sudo modprobe tun`, or reboot if the kernel was just upgraded; in a container, add --device %s", clonePath)
	}
	return adapterError("create", err)
}

func adapterError(verb string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.Newf(fault.NoPermission, "no permission to %s a network adapter", verb).
			Fix("run the daemon with sudo, or give it CAP_NET_ADMIN and access to %s", clonePath)
	}
	return fault.Newf(fault.AdapterFailed, "cannot %s the network adapter (%v)", verb, err).Fix("try again, and see `sudo dmesg` if it keeps failing")
}

func (*adapter) Problem() error { return nil }

func (*adapter) Firewall() (Firewall, error) { return Firewall{}, errors.ErrUnsupported }
func (*adapter) Unblock(string) error        { return errors.ErrUnsupported }

func (a *adapter) SetAddress(addr netip.Addr, preferred bool) error {
	if err := a.configure(netip.PrefixFrom(addr, subnet.Prefix.Bits()), preferred); err != nil {
		return adapterError("configure", err)
	}
	if err := divertHomes(a.index); err != nil {
		a.warning.Do(func() {
			slog.Warn("a game under Wine that binds to the home address may not reach the room: give it the room's address", "error", err)
		})
	}
	return nil
}

func (a *adapter) Close() error {
	a.closing.Do(func() { _ = divert(a.index, nil) }) // what stays is harmless, and CleanUp tries again
	return a.device.Close()
}

func (a *adapter) configure(prefix netip.Prefix, preferred bool) error {
	link, err := netlink.LinkByIndex(a.index)
	if err != nil {
		return err
	}
	present, err := netlink.AddrList(link, netlink.FAMILY_V4)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return err
	}
	if len(present) != 1 || present[0].IPNet.String() != prefix.String() {
		// The old address goes first: removing it later would take the new one along.
		for _, old := range present {
			if err := netlink.AddrDel(link, &old); err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) {
				return err
			}
		}
		if err := netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(prefix)}); err != nil {
			return err
		}
	}
	if link.Attrs().Flags&net.FlagUp == 0 {
		if err := netlink.LinkSetUp(link); err != nil {
			return err
		}
	}
	// Before Linux 5.14, 10.80.0.0 is a broadcast address too, and so the name of a
	// member who has left would lead to this PC. Later there is no such route.
	_ = netlink.RouteDel(&netlink.Route{
		LinkIndex: a.index, Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_BROADCAST, Scope: netlink.SCOPE_LINK,
		Dst: ipNet(netip.PrefixFrom(subnet.Prefix.Addr(), 32)),
	})
	a.routeGroups(preferred)
	a.configureSix(link, prefix.Addr(), preferred)
	return nil
}
