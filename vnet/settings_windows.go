package vnet

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/windows"
	"golang.zx2c4.com/wireguard/windows/tunnel/winipcfg"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/vnet/internal/firewall"
	"github.com/ghostlan/ghostlan/vnet/internal/netprofile"
)

const (
	// Windows sends unbound broadcasts and multicast by the adapter with the
	// lowest metric. Left to itself it would pick Wintun, for its claimed speed,
	// and the home's printers and TVs would vanish.
	adapterMetric = 9000
	// preferredMetric is below any that Windows gives, or lets a player type.
	preferredMetric = 0

	// IPv4 attaches itself to a new adapter a moment later, and slowly at boot.
	attachAttempts = 100
	attachPause    = 50 * time.Millisecond

	// The firewall and the list of networks may start a minute after we do.
	serviceAttempts = 120
	servicePause    = 500 * time.Millisecond
)

// settings is all that Windows is told about an adapter.
type settings struct {
	identity
	luid winipcfg.LUID
	id   windows.GUID
	mtu  uint32

	ctx          context.Context
	cancel       context.CancelFunc
	firewallWork sync.WaitGroup
	addressed    sync.Once
	// These are the outcomes of the latest tries to add each of our rules.
	daemonErr, roomErr atomic.Pointer[error]

	detour detour

	mu sync.Mutex
	// Either gives the adapter the lowest metric: the player's wish, and the detour's.
	preferred, attracting bool
	included              map[netip.Addr]int // how many ask for each
	weakened              bool
}

func newSettings(adapter *winipcfg.MibIfRow2, mtu int) *settings {
	s := &settings{luid: adapter.InterfaceLUID, id: adapter.InterfaceGUID, mtu: uint32(mtu), included: map[netip.Addr]int{}}
	s.name, s.index = adapter.Alias(), int(adapter.InterfaceIndex)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.detour.attract, s.detour.open = s.attract, openEcho
	s.allowDaemon()
	return s
}

func (s *settings) keepTrying(failure string, try func() error) {
	var err error
	for range serviceAttempts {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(servicePause):
		}
		if err = try(); err == nil {
			return
		}
	}
	slog.Warn(failure, "error", err)
}

// undo removes what would outlast the adapter.
func (s *settings) undo() error {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.firewallWork.Wait()
	return errors.Join(systemSenders.weaken(nil), firewall.Remove())
}

// SetAddress changes nothing that is already so: each change comes back through Watch.
func (s *settings) SetAddress(addr netip.Addr, preferred bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.preferred = preferred
	configure := func(family winipcfg.AddressFamily, prefixes ...netip.Prefix) error {
		if err := s.tune(family); err != nil {
			return err
		}
		return s.assign(family, prefixes)
	}
	four := netip.PrefixFrom(addr, subnet.Prefix.Bits())
	err := configure(windows.AF_INET, four)
	for n := 1; n < attachAttempts && isAbsent(err); n++ {
		time.Sleep(attachPause)
		err = configure(windows.AF_INET, four)
	}
	if err != nil {
		return adapterError("configure", err)
	}
	// IPv6 may be turned off. If it is only late, its coming is a change.
	_ = configure(windows.AF_INET6, netip.PrefixFrom(subnet.LinkLocal(addr), subnet.Prefix6.Bits()), netip.PrefixFrom(subnet.Six(addr), subnet.Prefix6.Bits()))
	s.followInclusions()
	// Only an adapter with an address has a network.
	s.addressed.Do(func() {
		s.allowRoom()
		go s.keepTrying("cannot mark the room's network as Private", func() error { return netprofile.MakePrivate(s.id) })
	})
	return nil
}

func (s *settings) tune(family winipcfg.AddressFamily) error {
	first := s.preferred || s.attracting && family == windows.AF_INET
	return changeInterface(s.luid, family, func(row *winipcfg.MibIPInterfaceRow) { tune(row, s.mtu, first) })
}

func (s *settings) attract(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attracting = on; s.ctx.Err() == nil {
		_ = s.tune(windows.AF_INET) // if IPv4 has yet to attach, SetAddress does it
	}
}

func isAbsent(err error) bool {
	return errors.Is(err, windows.ERROR_NOT_FOUND) || errors.Is(err, windows.ERROR_FILE_NOT_FOUND)
}

// changeInterface lasts until Windows restarts.
func changeInterface(luid winipcfg.LUID, family winipcfg.AddressFamily, change func(*winipcfg.MibIPInterfaceRow)) error {
	row, err := luid.IPInterface(family)
	if err != nil {
		return err
	}
	before := *row
	if change(row); *row == before {
		return nil
	}
	return row.Set()
}

func hasOurMetric(row *winipcfg.MibIPInterfaceRow) bool {
	return !row.UseAutomaticMetric && (row.Metric == adapterMetric || row.Metric == preferredMetric)
}

// tune leaves a metric that the player has chosen. One that Windows has kept from an earlier room yields only to preferred.
func tune(row *winipcfg.MibIPInterfaceRow, mtu uint32, preferred bool) {
	if fresh := row.NLMTU != mtu || row.DadTransmits != 0; hasOurMetric(row) || fresh && (row.UseAutomaticMetric || preferred) {
		if row.UseAutomaticMetric, row.Metric = false, adapterMetric; preferred {
			row.Metric = preferredMetric
		}
	}
	row.NLMTU = mtu
	row.DadTransmits = 0 // or the address is unusable for three seconds
	row.RouterDiscoveryBehavior = winipcfg.RouterDiscoveryDisabled
}

// assign makes wanted the family's only addresses. Windows adds the routes to their networks.
func (s *settings) assign(family winipcfg.AddressFamily, wanted []netip.Prefix) error {
	rows, err := winipcfg.GetUnicastIPAddressTable(family)
	if err != nil {
		return err
	}
	unwanted, missing := compareAddresses(rows, s.luid, wanted)
	for _, row := range unwanted {
		if failure := row.Delete(); !isAbsent(failure) {
			err = errors.Join(err, failure)
		}
	}
	for _, prefix := range missing {
		err = errors.Join(err, s.luid.AddIPAddress(prefix))
	}
	return err
}

// compareAddresses counts Windows' own link-local address as unwanted: programs would send from it, and no member knows it.
func compareAddresses(rows []winipcfg.MibUnicastIPAddressRow, adapter winipcfg.LUID, wanted []netip.Prefix) (unwanted []winipcfg.MibUnicastIPAddressRow, missing []netip.Prefix) {
	missing = slices.Clone(wanted)
	for _, row := range rows {
		switch i := slices.Index(missing, netip.PrefixFrom(row.Address.Addr(), int(row.OnLinkPrefixLength))); {
		case row.InterfaceLUID != adapter:
		case i < 0:
			unwanted = append(unwanted, row)
		default:
			missing = slices.Delete(missing, i, i+1)
		}
	}
	return unwanted, missing
}
