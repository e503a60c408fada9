package vnet

import (
	"errors"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.zx2c4.com/wireguard/windows/tunnel/winipcfg"
)

type ipInterface = winipcfg.MibIPInterfaceRow

func TestOurMetricIsSetOnceAndThePlayersStays(t *testing.T) {
	const automatic, mtu = -1, 1500
	for _, c := range []struct {
		what             string
		fresh, preferred bool
		has, wants       int
	}{
		{"a new adapter", true, false, automatic, adapterMetric},
		{"a new adapter, preferred", true, true, automatic, preferredMetric},
		{"lowered in the room", false, false, 1, 1},
		{"made automatic in the room", false, false, automatic, automatic},
		{"raised in a preferred room", false, true, 50, 50},
		{"kept from an earlier room", true, false, 1, 1},
		{"kept, but now preferred", true, true, 50, preferredMetric},
		{"no longer preferred", false, false, preferredMetric, adapterMetric},
	} {
		row := ipInterface{NLMTU: mtu, UseAutomaticMetric: c.has == automatic, Metric: uint32(max(c.has, 0))}
		if c.fresh {
			row.DadTransmits = 3
		}
		tune(&row, mtu, c.preferred)
		again := row
		if tune(&again, mtu, c.preferred); again != row || row.UseAutomaticMetric != (c.wants == automatic) || int(row.Metric) != max(c.wants, 0) {
			t.Errorf("%s: %+v, then %+v", c.what, row, again)
		}
	}
}

func TestATAPIsGivenBackWithThePlayersMetric(t *testing.T) {
	before := ipInterface{UseAutomaticMetric: true, Metric: 25, NLMTU: 1500, DadTransmits: 3}
	for metric, want := range map[uint32]ipInterface{adapterMetric: before, preferredMetric: before, 1: {Metric: 1, NLMTU: 1500, DadTransmits: 3}} {
		row := ipInterface{Metric: metric, NLMTU: 1428, WeakHostReceive: true}
		if restore(&row, before); row != want {
			t.Errorf("with %d: %+v", metric, row)
		}
	}
}

func TestWindowsOwnLinkLocalAddressGivesWay(t *testing.T) {
	row := func(adapter winipcfg.LUID, addr string) winipcfg.MibUnicastIPAddressRow {
		r := winipcfg.MibUnicastIPAddressRow{InterfaceLUID: adapter, OnLinkPrefixLength: 64}
		if err := r.Address.SetAddr(netip.MustParseAddr(addr)); err != nil {
			t.Fatal(err)
		}
		return r
	}
	rows := []winipcfg.MibUnicastIPAddressRow{row(1, "fe80::1234%7"), row(1, "fe80::a50:2%7"), row(2, "fe80::5%8")}
	wanted := []netip.Prefix{netip.MustParsePrefix("fe80::a50:2/64"), netip.MustParsePrefix("fd67:686f:7374::a50:2/64")}
	if unwanted, missing := compareAddresses(rows, 1, wanted); !slices.Equal(unwanted, rows[:1]) || !slices.Equal(missing, wanted[1:]) {
		t.Errorf("would delete %v and add %v", unwanted, missing)
	}
}

func TestAnAdapterBeneathAVPNIsNotWeakened(t *testing.T) {
	const home, vpn, virtualMachines = 1, 2, 3
	routes := []winipcfg.MibIPforwardRow2{{InterfaceIndex: home}, {InterfaceIndex: virtualMachines, DestinationPrefix: winipcfg.IPAddressPrefix{PrefixLength: 24}}}
	if !mayWeaken(home, home, routes) || mayWeaken(home, vpn, routes) || !mayWeaken(virtualMachines, vpn, routes) {
		t.Error("only an adapter whose default route is overridden is to be spared")
	}
}

func TestWeakHostSendIsPutBackEvenAfterACrash(t *testing.T) {
	const home, weakBefore, unplugged = 1 << 50, 2, 3
	adapters := map[winipcfg.LUID]*ipInterface{home: {}, weakBefore: {WeakHostSend: true}, unplugged: {}}
	// It holds no state, so each call is also a new daemon's.
	senders := weakSenders{registry.CURRENT_USER, `Software\Ghostlan test senders`, func(luid winipcfg.LUID, _ winipcfg.AddressFamily, change func(*ipInterface)) error {
		if adapters[luid] == nil {
			return windows.ERROR_FILE_NOT_FOUND
		}
		change(adapters[luid])
		return nil
	}}
	for range 2 {
		if err := senders.weaken([]winipcfg.LUID{home, weakBefore, unplugged}); err != nil || !adapters[home].WeakHostSend {
			t.Fatalf("not turned on: %v", err)
		}
	}
	delete(adapters, unplugged)
	if err := errors.Join(senders.weaken(nil), senders.weaken(nil)); err != nil || adapters[home].WeakHostSend || !adapters[weakBefore].WeakHostSend {
		t.Errorf("not put back: %v", err)
	}
	if _, err := registry.OpenKey(senders.root, senders.path, registry.READ); !errors.Is(err, registry.ErrNotExist) {
		t.Errorf("the note is still there: %v", err)
	}
}
