package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
)

func first(relays []Relay, room string) string {
	return slices.MinFunc(relays, func(a, b Relay) int { return cmp.Compare(a.Rank(room), b.Rank(room)) }).Name
}

func TestRoomsFollowWeightsAndOnlyANewRelayGainsAny(t *testing.T) {
	relays := []Relay{{Name: "a", Weight: 10}, {Name: "b", Weight: 30}, {Name: "spare"}, {Name: "backup", Priority: 1, Weight: 1000}}
	counts := map[string]int{}
	for i := range 8000 {
		room := fmt.Sprint("ROOM", i)
		before, after := first(relays, room), first(append(relays, Relay{Name: "new", Weight: 40}), room)
		if counts[before]++; after == "new" {
			counts[after]++
		} else if after != before {
			t.Fatalf("%s has moved from %s to %s", room, before, after)
		}
	}
	for name, want := range map[string]int{"a": 2000, "b": 6000, "new": 4000, "spare": 0, "backup": 0} {
		if got := counts[name]; got < want*19/20 || got > want*21/20+2 {
			t.Errorf("%s is first for %d rooms, not about %d", name, got, want)
		}
	}
}

// Members of other versions must rank alike. The value is from docs/protocol.md's formula.
func TestTheRankIsAsDocumented(t *testing.T) {
	if got := fmt.Sprintf("%.6f", Relay{Name: "a.example.net:40001", Priority: 1, Weight: 2}.Rank("SK8")); got != "1.184082" {
		t.Errorf("got %s", got)
	}
}
