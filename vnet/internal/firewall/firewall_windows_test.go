package firewall

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/go-ole/go-ole"
)

// fakeRules lets rules share a name and removes one at a time, as Windows does.
type fakeRules struct {
	rules          []rule
	unknownAdapter bool
}

func (f *fakeRules) find(name string) int {
	return slices.IndexFunc(f.rules, func(r rule) bool { return r.name == name })
}

func (f *fakeRules) has(name string) bool { return f.find(name) >= 0 }

func (f *fakeRules) add(r rule) error {
	if f.unknownAdapter && r.adapter != "" {
		return errors.New("element not found")
	}
	f.rules = append(f.rules, r)
	return nil
}

func (f *fakeRules) remove(name string) error {
	i := f.find(name)
	f.rules = slices.Delete(f.rules, i, i+1)
	return nil
}

func TestRulesNeverPileUp(t *testing.T) {
	list := &fakeRules{rules: []rule{{name: roomRule}, {name: "Doom"}, {name: roomRule}, {name: daemonRule}, {name: standInRule}}}
	for range 3 {
		if err := errors.Join(allowDaemon(list, `C:\ghostlan.exe`), allowRoom(list, "Ghostlan")); err != nil || len(list.rules) != 3 {
			t.Fatalf("%v, with the rules %+v", err, list.rules)
		}
	}
	if room := list.rules[list.find(roomRule)]; room.adapter != "Ghostlan" || room.remote != "10.80.0.0/24,fd67:686f:7374::/64,fe80::a50:0/120" {
		t.Errorf("the room's rule is %+v", room)
	}
	if daemon := list.rules[list.find(daemonRule)]; daemon.program != `C:\ghostlan.exe` || daemon.remote != strangers {
		t.Errorf("the daemon's rule is %+v", daemon)
	}
	if err := removeAll(list); err != nil || !slices.Equal(list.rules, []rule{{name: "Doom"}}) {
		t.Errorf("%v, leaving %+v", err, list.rules)
	}
}

// covers reads a rule's list of addresses.
func covers(list, address string) bool {
	addr := netip.MustParseAddr(address)
	return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
		if first, last, isRange := strings.Cut(item, "-"); isRange {
			return !addr.Less(netip.MustParseAddr(first)) && !netip.MustParseAddr(last).Less(addr)
		}
		return netip.MustParsePrefix(item).Contains(addr)
	})
}

func TestEverySenderIsAMemberOrAStranger(t *testing.T) {
	for address, member := range map[string]bool{
		"10.79.255.255": false, "10.80.0.0": true, "10.80.0.255": true, "10.80.1.0": false, "203.0.113.7": false, "2001:db8::1": false,
		"fd67:686f:7374::a50:2": true, "fd67:686f:7374:1::": false, "fe80::a4f:ffff": false, "fe80::a50:2": true, "fe80::a50:100": false,
	} {
		if covers(members, address) != member || covers(strangers, address) == member {
			t.Errorf("%s is misplaced in %s and %s", address, members, strangers)
		}
	}
}

func TestTheStandInLetsInSearchesAndGivesWay(t *testing.T) {
	list := &fakeRules{unknownAdapter: true}
	for range 2 {
		if err := allowRoom(list, "Ghostlan"); !errors.Is(err, ErrStandIn) || len(list.rules) != 1 || list.rules[0].remote != members {
			t.Fatalf("%v, with the rules %+v", err, list.rules)
		}
	}
	for to, want := range map[string]bool{"10.80.0.2": true, "10.80.0.255": true, "255.255.255.255": true, "224.0.2.60": true, "ff02::1": true, "192.168.1.5": false} {
		if covers(list.rules[0].local, to) != want {
			t.Errorf("to %s: want %v", to, want)
		}
	}
	list.unknownAdapter = false
	if err := allowRoom(list, "Ghostlan"); err != nil || len(list.rules) != 1 || list.rules[0].adapter != "Ghostlan" {
		t.Errorf("%v, with the rules %+v", err, list.rules)
	}
}

func TestWhichRulesBlockAGame(t *testing.T) {
	t.Setenv("GAMES", `C:\games`)
	const doom = `C:\games\doom.exe`
	for _, c := range []struct {
		property string
		value    any
		profile  Profile
		want     Block
	}{
		{"", nil, Public, Block{doom, false, true}}, {"", nil, Private, Block{}},
		{"Profiles", int32(allProfiles), Domain, Block{doom, false, true}},
		{"Protocol", int32(6), Public, Block{doom, true, false}}, {"Protocol", int32(anyProtocol), Public, Block{doom, true, true}},
		{"Action", int32(actionAllow), Public, Block{}}, {"Action", nil, Public, Block{}},
		{"Enabled", false, Public, Block{}}, {"Direction", int32(2), Public, Block{}}, {"ApplicationName", "", Public, Block{}},
		{"RemoteAddresses", strangers, Public, Block{}}, {"Interfaces", ole.VT_ARRAY, Public, Block{}},
	} {
		// As Windows makes it when its question is cancelled.
		properties := map[string]any{
			"Action": int32(0), "Direction": int32(1), "Enabled": true, "Profiles": int32(4), "Protocol": int32(17), "ApplicationName": `%GAMES%\doom.exe`,
			"LocalPorts": "*", "RemotePorts": "*", "LocalAddresses": "*", "RemoteAddresses": "*", "ServiceName": "", "InterfaceTypes": "All",
		}
		properties[c.property] = c.value
		if got, ok := blockOf(func(name string) any { return properties[name] }, c.profile); ok != (c.want != Block{}) || ok && got != c.want {
			t.Errorf("%+v: got %+v, %v", c, got, ok)
		}
	}
}

func TestAdapterNamesBecomeAnArrayOfVariants(t *testing.T) {
	array, err := variantArray("Ghostlan 2")
	if err != nil {
		t.Fatal(err)
	}
	defer release(array)
	if values := array.ToArray().ToValueArray(); len(values) != 1 || values[0] != "Ghostlan 2" {
		t.Errorf("the array holds %v", values)
	}
}
