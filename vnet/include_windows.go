package vnet

import (
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.zx2c4.com/wireguard/windows/tunnel/winipcfg"
)

// Windows keeps each address to its own adapter. For a game that is bound to a home address, the room's
// adapter needs weak host receive, and the home's weak host send: that goes by the source's adapter.
// The firewall gets no rule for that address, since one would also let in a forged source from the home network.

// Include has nothing for a group: no Windows socket can bind to one, and a join counts only for the socket that made it.
func (s *settings) Include(at netip.Addr) (undo func()) {
	if at.IsMulticast() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.included[at]++; !slices.Contains(s.followInclusions(), at) {
		s.exclude(at)
		return nil
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.exclude(at)
	}
}

func (s *settings) exclude(at netip.Addr) {
	if s.included[at]--; s.included[at] == 0 {
		delete(s.included, at)
		s.followInclusions()
	}
}

// followInclusions sets the flags that are needed and safe now, and returns the addresses that work. The caller holds mu.
func (s *settings) followInclusions() (working []netip.Addr) {
	if s.ctx.Err() != nil || len(s.included) == 0 && !s.weakened {
		return nil
	}
	addresses, addressErr := winipcfg.GetUnicastIPAddressTable(windows.AF_INET)
	routes, routeErr := winipcfg.GetIPForwardTable2(windows.AF_INET)
	var wayOut uint32
	_ = windows.GetBestInterfaceEx(&windows.SockaddrInet4{Addr: [4]byte{192, 0, 2, 1}}, &wayOut) // a PC may have none
	var senders []winipcfg.LUID
	for _, row := range addresses {
		if at := row.Address.Addr(); s.included[at] > 0 && routeErr == nil && mayWeaken(row.InterfaceIndex, wayOut, routes) {
			working, senders = append(working, at), append(senders, row.InterfaceLUID)
		}
	}
	s.weakened = len(senders) > 0
	receiveErr := changeInterface(s.luid, windows.AF_INET, func(row *winipcfg.MibIPInterfaceRow) { row.WeakHostReceive = s.weakened })
	if err := errors.Join(addressErr, routeErr, receiveErr, systemSenders.weaken(senders)); err != nil {
		slog.Warn("a game that binds to the home address may not reach the room", "error", err)
		return nil
	}
	return working
}

// mayWeaken is false for an adapter whose way to the internet another overrides. What is bound
// to it would take that other way, and so a VPN would send its own packets into itself.
func mayWeaken(adapter, wayOut uint32, routes []winipcfg.MibIPforwardRow2) bool {
	return adapter == wayOut || !slices.ContainsFunc(routes, func(r winipcfg.MibIPforwardRow2) bool {
		return r.InterfaceIndex == adapter && r.DestinationPrefix.PrefixLength == 0
	})
}

// weakSenders notes in the registry each adapter on which we turn weak host send on, for
// after a crash. Windows itself forgets the flag when it restarts.
type weakSenders struct {
	root   registry.Key
	path   string
	change func(winipcfg.LUID, winipcfg.AddressFamily, func(*winipcfg.MibIPInterfaceRow)) error
}

var systemSenders = weakSenders{registry.LOCAL_MACHINE, `SOFTWARE\Ghostlan weak host send`, changeInterface}

// weaken turns the flag on for these adapters, and off for any other where it was we who turned it on.
func (w weakSenders) weaken(adapters []winipcfg.LUID) error {
	key, err := registry.OpenKey(w.root, w.path, registry.READ|registry.WRITE)
	if errors.Is(err, registry.ErrNotExist) {
		if len(adapters) == 0 {
			return nil
		}
		key, _, err = registry.CreateKey(w.root, w.path, registry.READ|registry.WRITE)
	}
	if err != nil {
		return err
	}
	defer key.Close()
	names, err := key.ReadValueNames(0)
	for _, name := range names {
		if luid, _ := strconv.ParseUint(name, 16, 64); !slices.Contains(adapters, winipcfg.LUID(luid)) {
			failure := w.change(winipcfg.LUID(luid), windows.AF_INET, func(row *winipcfg.MibIPInterfaceRow) { row.WeakHostSend = false })
			if failure == nil || isAbsent(failure) {
				failure = key.DeleteValue(name)
			}
			err = errors.Join(err, failure)
		}
	}
	for _, luid := range adapters {
		var noteErr error
		failure := w.change(luid, windows.AF_INET, func(row *winipcfg.MibIPInterfaceRow) {
			if !row.WeakHostSend {
				noteErr = key.SetDWordValue(strconv.FormatUint(uint64(luid), 16), 1)
				row.WeakHostSend = noteErr == nil
			}
		})
		err = errors.Join(err, noteErr, failure)
	}
	if err == nil && len(adapters) == 0 {
		return registry.DeleteKey(w.root, w.path)
	}
	return err
}
