package reach

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestWitnessesAreWeighed(t *testing.T) {
	list := func(text string) (addrs []netip.AddrPort) {
		for word := range strings.FieldsSeq(text) {
			addrs = append(addrs, netip.MustParseAddrPort("203.0.113."+word))
		}
		return addrs
	}
	for name, c := range map[string]struct{ before, seen, want string }{
		"one":                              {"", "1:7", "1:7"},
		"agreement":                        {"", "1:7 1:7", "1:7 1:7"},
		"liars are outvoted":               {"", "9:9 1:7 1:8 1:7 1:7", "1:7 1:7"},
		"a port for each":                  {"", "1:7 1:8 1:9", "1:7 1:8"},
		"new symmetric ports are no news":  {"1:7 1:8", "1:5 1:6", "1:7 1:8"},
		"one witness undoes no verdict":    {"1:7 1:8", "1:5", "1:7 1:8"},
		"a stable NAT's new port":          {"1:7 1:7", "1:9", "1:9 1:9"},
		"agreement undoes a wrong verdict": {"1:7 1:8", "1:7 1:7", "1:7 1:7"},
		"another address starts afresh":    {"1:7 1:8", "2:7", "2:7"},
		"nobody is left":                   {"1:7 1:7", "", "1:7 1:7"},
	} {
		if got := weigh(list(c.before), list(c.seen)); !slices.Equal(got, list(c.want)) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
