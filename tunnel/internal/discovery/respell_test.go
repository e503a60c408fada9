package discovery

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

var homesForRespelling = []netip.Addr{netip.MustParseAddr("192.168.1.2"), netip.MustParseAddr("10.0.0.7")}

func TestRespelling(t *testing.T) {
	long := strings.Repeat("x", 30)
	for name, c := range map[string]struct{ payload, want string }{
		"nothing":                  {"a lobby at 192.168.1.3", ""},
		"part of another address":  {"192.168.1.20 110.0.0.7", ""},
		"both byte orders":         {"\xc0\xa8\x01\x02|\x02\x01\xa8\xc0", "\x0a\x50\x00\x18|\x18\x00\x50\x0a"},
		"text, twice":              {`{"a":"192.168.1.2:7777","b":"10.0.0.7"}`, `{"a":"10.80.0.24:7777","b":"10.80.0.24"}`},
		"a string ended by a zero": {"\x01192.168.1.2\x00\x05", "\x0110.80.0.24\x00\x05"},
		"a field that shrinks":     {"\x01192.168.1.2:80\x00\x00\x05", "\x0110.80.0.24:80\x00\x00\x00\x05"},
		"a field that grows":       {"\x0110.0.0.7\x00\x00\x00\x00\x05", "\x0110.80.0.24\x00\x00\x05"},
		"after its length":         {"\x00\x0b192.168.1.2\x05", "\x00\x0a10.80.0.24\x05"},
		"after a wide length":      {"\x09\x00\x00\x0010.0.0.7\x00\x00\x00\x00", "\x0b\x00\x00\x0010.80.0.24\x00\x00\x00\x00"},
		"after a printable length": {"\x01\x29" + long + "192.168.1.2\x05", "\x01\x28" + long + "10.80.0.24\x05"},
		"text that only looks so":  {")" + long + "192.168.1.2", ")" + long + "10.80.0.24"},
	} {
		if got := new(Respeller).Respell([]byte(c.payload), homesForRespelling, subnet.Host(24)); string(got) != c.want {
			t.Errorf("%s became %q", name, got)
		}
	}
}

func FuzzRespell(f *testing.F) {
	f.Add([]byte("\x0b192.168.1.2\x00\x00\x07\x00\x00\x0a10.0.0.7"))
	var r Respeller
	f.Fuzz(func(t *testing.T, payload []byte) {
		original := bytes.Clone(payload)
		if got := r.Respell(payload, homesForRespelling, subnet.Host(24)); !bytes.Equal(payload, original) || len(got) > 2*len(payload) {
			t.Errorf("%q became %q, and was left as %q", original, got, payload)
		}
	})
}
