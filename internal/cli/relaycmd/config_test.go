package relaycmd

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/relay"
)

const secret = "0123456789abcdef-secret"

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func sourceFrom(t *testing.T, usual string, args ...string) *source {
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	s := newSource(flags, usual)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestDefaults(t *testing.T) {
	got, err := sourceFrom(t, filepath.Join(t.TempDir(), "absent.toml")).load()
	want := settings{startup: startup{Listen: ":40001", Metrics: "127.0.0.1:9401"}, relay: relay.DefaultSettings(), tlsConnections: 2048}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	for name, text := range map[string]string{
		"a.toml": "\ufeffversion = 1\nmax_rooms = 1\nmax_members = 1\nmember_packets = 11\nstrict = true\nban = ['192.0.2.7', '::ffff:10.0.0.0/104']",
		"a.yaml": "max_rooms: 1\nmax_members: 1\nmember_packets: 11\nstrict: true\nban: [192.0.2.7, 10.0.0.0/8]",
		"a.json": `{"max_rooms": 1, "max_members": 1, "member_packets": 11, "strict": true, "ban": ["192.0.2.7", "10.0.0.0/8"]}`,
	} {
		t.Setenv("GHOSTLAN_RELAY_MAX_ROOMS", "2")
		t.Setenv("GHOSTLAN_RELAY_MAX_MEMBERS", "2")
		got, err := sourceFrom(t, "", "--config", write(t, name, text), "--max-rooms", "3", "--token-file", write(t, "token", secret+"\r\n")).load()
		want := relay.DefaultSettings()
		want.MaxRooms, want.MaxMembers, want.MemberPackets, want.Strict, want.Token = 3, 2, 11, true, secret
		want.Bans = []netip.Prefix{netip.MustParsePrefix("192.0.2.7/32"), netip.MustParsePrefix("10.0.0.0/8")}
		if err != nil || !reflect.DeepEqual(got.relay, want) {
			t.Errorf("%s: got %+v, %v", name, got.relay, err)
		}
	}
}

func TestABadFileSaysWhatIsWrongAndKeepsTheTokenToItself(t *testing.T) {
	const digits = "31415926535897932384626433832795"
	for _, test := range []struct{ name, text, want string }{
		{"a.toml", "max_room = 1", "unknown keys: max_room"},
		{"a.toml", "max_rooms = 0", "max_rooms is 0: use 1 to"},
		{"a.toml", "max_rooms = true", "max_rooms"},
		{"a.toml", "max_rooms = 'many'", "max_rooms"},
		{"a.toml", "strict = true\ntoken = " + secret, "line 2"},
		{"a.toml", "token = '" + secret + " '", "without spaces"},
		{"a.toml", "token = " + digits, ""},
		{"a.toml", "token = 1e" + digits, "quotes"},
		{"a.json", `{"token": 1e` + digits + "}", "quotes"},
		{"a.yaml", "token: *" + secret, "quotes"},
		{"a.yaml", "token: " + digits, "token"},
		{"a.toml", "token = 'short'", "16 to 64"},
		{"a.toml", "token = ['" + secret + "']", "token"},
		{"a.toml", "token = '" + secret + "'\ntoken_file = 'x'", "keep one"},
		{"a.toml", "token_file = '" + write(t, "token", "\n") + "'", "is empty"},
		{"a.toml", "ban = ['example.net']", `ban has "example.net"`},
		{"a.toml", "listen = 'example.net'", "cannot listen"},
		{"a.toml", "metrics = '9401'", "[ADDRESS]:PORT"},
		{"a.toml", "tls_cert = 'x'", "go together"},
		{"a.toml", "tls_cert = 'x'\ntls_key = 'y'", "without tls_listen"},
		{"a.toml", "version = 2\nnew_key = 1", "newer"},
		{"a.toml", strings.Repeat("#", maxFileSize+1), "1 MiB"},
		{"a.yaml", "token: 0012345670123456701", "token"},
	} {
		path := write(t, test.name, test.text)
		_, err := sourceFrom(t, path).load()
		if !fault.Is(err, fault.BadUsage) || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), path) ||
			strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), digits) {
			t.Errorf("%.40q gave %v, want %q", test.text, err, test.want)
		}
	}
}

func TestTheUsualFileMayAppearButNotVanish(t *testing.T) {
	path := filepath.Join(t.TempDir(), "relay.toml")
	s := sourceFrom(t, path)
	if _, err := s.load(); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(write(t, "new", "token = '"+secret+"'"), path); err != nil {
		t.Fatal(err)
	}
	if got, err := s.load(); err != nil || got.relay.Token != secret {
		t.Fatalf("the new file was not read: %v", err)
	}
	_ = os.Remove(path)
	if _, err := s.load(); err == nil {
		t.Error("losing the file dropped the token")
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(uint8(0), "max_rooms = 5\nban = ['192.0.2.0/24', '::ffff:1.2.3.4']\ntoken = '"+secret+"'\ntls_listen = ':443'")
	f.Add(uint8(1), "strict: true\nban:\n  - 2001:db8::/48\n")
	f.Add(uint8(2), `{"member_bytes": 1e6, "metrics": "off"}`)
	f.Fuzz(func(t *testing.T, format uint8, text string) {
		// The flag keeps the fuzzer from naming a file to read.
		got, err := sourceFrom(t, "", "--token-file=").merge([]string{"a.toml", "a.yaml", "a.json"}[format%3], []byte(text))
		s := got.relay
		if err == nil && min(s.MaxMembers, s.MaxRooms, s.MaxMembersPerAddress, s.MemberPackets, s.MemberBytes,
			s.UnprovenBytes, s.UnprovenBytesPerPrefix, s.UnprovenBytesPerAddress) < 1 {
			t.Errorf("took %+v", s)
		}
		for _, ban := range s.Bans {
			if !ban.IsValid() || ban.Addr().Is4In6() {
				t.Errorf("the ban %v can match nobody", ban)
			}
		}
	})
}
