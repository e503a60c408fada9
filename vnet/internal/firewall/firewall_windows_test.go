package firewall

import (
	"errors"
	"slices"
	"testing"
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
	list := &fakeRules{rules: []rule{{name: roomRule}, {name: "Doom"}, {name: roomRule}, {name: daemonRule}}}
	for range 3 {
		if err := allow(list, `C:\ghostlan.exe`, "Ghostlan"); err != nil || len(list.rules) != 3 {
			t.Fatalf("%v, with the rules %+v", err, list.rules)
		}
	}
	if room := list.rules[list.find(roomRule)]; room.adapter != "Ghostlan" || room.remote != "10.80.0.0/24,fd67:686f:7374::/64,fe80::a50:0/120" {
		t.Errorf("the room's rule is %+v", room)
	}
	if daemon := list.rules[list.find(daemonRule)]; daemon.program != `C:\ghostlan.exe` {
		t.Errorf("the daemon's rule is %+v", daemon)
	}
	if err := removeAll(list); err != nil || !slices.Equal(list.rules, []rule{{name: "Doom"}}) {
		t.Errorf("%v, leaving %+v", err, list.rules)
	}
}

func TestAnUnknownAdapterIsNamedByItsAddress(t *testing.T) {
	list := &fakeRules{unknownAdapter: true}
	if err := allow(list, `C:\ghostlan.exe`, "Ghostlan"); err != nil {
		t.Fatal(err)
	}
	if room := list.rules[list.find(roomRule)]; room.local != members || room.remote != members {
		t.Errorf("the room's rule is %+v", room)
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
