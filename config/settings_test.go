package config

import (
	"encoding/base64"
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/fault"
)

type texts = map[string]string

// useFolder gives the test its own profiles, and no variables.
func useFolder(t *testing.T, files texts) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv(folderVariable, dir)
	for _, key := range keys {
		t.Setenv(variable(key.Name), "")
		os.Unsetenv(variable(key.Name))
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustLoad(t *testing.T, profile string, flags texts) Settings {
	t.Helper()
	settings, err := Load(profile, flags)
	if err != nil {
		t.Fatal(err)
	}
	settings.Given = nil // it has a test of its own
	return settings
}

func wantError(t *testing.T, err error, code fault.Code, parts ...string) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Errorf("got %#v, want %s with %q", err, code, parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), privateText[len(privateText)-12:]) {
		t.Errorf("%q shows a secret", err)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	useFolder(t, nil)
	wantEqual(t, mustLoad(t, "", nil), Settings{
		Relay: "relay.mithraic.lol:40001", Fallback: []string{}, Name: defaultName(), DefaultName: true, GamePort: 3074,
		Resolvers: []string{"1.1.1.1:53", "9.9.9.9:53", "[2606:4700:4700::1111]:53", "[2620:fe::fe]:53"},
		Options: Options{Adapter: "tun", Allow: []string{}, Only: []string{}, Redundancy: "auto", Link: "auto", STUN: []string{},
			DHT: []string{"router.bittorrent.com:6881", "dht.transmissionbt.com:6881", "dht.libtorrent.org:25401", "router.utorrent.com:6881"}}, TLSPort: 443,
	})
}

// Launchers read these names. Never edit them to make the test pass.
func TestShownKeepsTheReleasedJSON(t *testing.T) {
	useFolder(t, nil)
	values, _ := mustLoad(t, "", texts{"name": "al", "relay": "r.example", "resolvers": "none", "direct": "no", "token": "hunter2"}).Shown()
	data, _ := json.Marshal(values)
	var got, released map[string]any
	_ = json.Unmarshal(data, &got)
	if err := json.Unmarshal([]byte(`{"relay": "r.example:40001", "fallback": [], "resolvers": [], "invite": "", "room": "", "name": "al",
		"password": "", "address": "", "game_port": 3074, "adapter": "tun", "allow": [], "only": [], "discovery": true, "direct": false,
		"redundancy": "auto", "stun": [], "port_mapping": true, "tls_port": 443, "tls_pin": "", "token": "********"}`), &released); err != nil {
		t.Fatal(err)
	}
	for key, want := range released {
		wantEqual(t, got[key], want)
	}
}

func TestEveryRowIsComplete(t *testing.T) {
	for _, key := range keys {
		if key.Name == "" || key.normalise == nil || key.List != (key.maxItems > 0) {
			t.Errorf("the tags of %s do not say how to read it", key.field)
		}
	}
	wantEqual(t, len(optionKeys), reflect.TypeFor[Options]().NumField())
}

func TestOptionsAreCheckedAndComparedByTheirRows(t *testing.T) {
	useFolder(t, nil)
	defaults, err := Options{}.Checked()
	wantEqual(t, err, nil)
	wantEqual(t, defaults, mustLoad(t, "", nil).Options)
	for _, key := range optionKeys {
		text := map[string]string{"allow": "TCP/22", "only": "7-7", "stun": "stun.example.net", "dht": "none"}[key.Name]
		for _, choice := range key.Choices {
			if choice != key.initial[0] {
				text = choice
			}
		}
		if text == "" {
			continue
		}
		loaded := mustLoad(t, "", texts{key.Name: text}).Options
		checked, err := loaded.Checked()
		wantEqual(t, err, nil)
		wantEqual(t, checked, loaded)
		wantEqual(t, checked.Difference(defaults), key.Name)
		wantEqual(t, checked.Difference(loaded), "")
	}
	for key, bad := range map[string]Options{
		"adapter": {Adapter: "tin"}, "redundancy": {Redundancy: "on"}, "only": {Only: []string{"9-1"}},
		"stun": {STUN: strings.Fields("a:1 a:2 a:3 a:4 a:5 a:6 a:7 a:8 a:9")},
	} {
		_, err := bad.Checked()
		wantError(t, err, fault.BadUsage, key)
	}
}

func TestEveryKeyFromEverySource(t *testing.T) {
	values := texts{
		"relay": " Relay.Example.NET ", "fallback": "203.0.113.7, [2001:db8::7]:5", "resolvers": "192.0.2.53",
		"room": "sk8-er 42", "name": "Bob B", "password": "cafe\u0301 #1", "address": "10.80.0.9", "game_port": "02342",
		"adapter": "TAP", "allow": "445, TCP/22 6000-6010/udp", "only": "7-7", "discovery": "no", "direct": "False", "redundancy": "off", "link": "UDP",
		"stun": "stun:Stun.Example.NET, 192.0.2.9:19302", "dht": "none", "port_mapping": "off", "tls_port": "off", "tls_pin": strings.Repeat("AB:", 31) + "AB", "token": " a#b ",
	}
	want := Settings{
		Relay: "relay.example.net:40001", Fallback: []string{"203.0.113.7:40001", "[2001:db8::7]:5"},
		Resolvers: []string{"192.0.2.53:53"}, Room: "SK8ER42", Name: "Bob B", Password: "café #1", Address: "10.80.0.9",
		Options: Options{
			Adapter: "tap", Allow: []string{"445", "22/tcp", "6000-6010/udp"}, Only: []string{"7"}, Redundancy: "off", Link: "udp",
			STUN: []string{"stun.example.net:3478", "192.0.2.9:19302"}, DHT: []string{}, NoDiscovery: true, NoDirect: true, NoPortMapping: true,
		},
		GamePort: 2342, RelayNamed: true, TLSPortNamed: true, TLSPin: strings.Repeat("ab", 32), Token: "a#b",
	}
	for _, name := range []string{"p.toml", "p.yaml", "p.json"} {
		useFolder(t, texts{name: ""})
		mustSet(t, "p", values)
		wantEqual(t, mustLoad(t, "p", nil), want)
	}
	wantEqual(t, mustLoad(t, "", values), want)
	for key, text := range values {
		t.Setenv(variable(key), text)
	}
	wantEqual(t, mustLoad(t, "", nil), want)
}

func TestPrecedence(t *testing.T) {
	useFolder(t, texts{"default.toml": "room='FILE'\nname='file'\ngame_port=1\nresolvers=['192.0.2.1']", "other.toml": "version = 1"})
	t.Setenv("GHOSTLAN_ROOM", "VARIABLE")
	t.Setenv("GHOSTLAN_NAME", "variable")
	t.Setenv("GHOSTLAN_GAME_PORT", "")
	got := mustLoad(t, "", texts{"room": "FLAG"})
	wantEqual(t, Settings{Room: got.Room, Name: got.Name, GamePort: got.GamePort}, Settings{Room: "FLAG", Name: "variable", GamePort: 1})
	wantEqual(t, mustLoad(t, "other", nil).GamePort, 3074)
	wantEqual(t, mustLoad(t, "", texts{"room": ""}).Room, "")
	wantEqual(t, mustLoad(t, "", texts{"resolvers": ""}).Resolvers, []string{})
	wantEqual(t, mustLoad(t, "", texts{"resolvers": "default"}).Resolvers, publicResolvers)
	t.Setenv("GHOSTLAN_RESOLVERS", "")
	wantEqual(t, mustLoad(t, "", nil).Resolvers, []string{})
}

func TestBadValuesNameTheirSource(t *testing.T) {
	for _, bad := range [][2]string{
		{"relay", "a:0"}, {"relay", privateText}, {"fallback", "example.net"}, {"resolvers", "1.2.3"},
		{"room", "NINECHARS"}, {"room", "!!"}, {"room", privateText}, {"name", "\u200b"}, {"name", "seventeen-letters"},
		{"address", "10.80.0.255"}, {"address", "10.80.1.1"}, {"game_port", "abc"}, {"game_port", "0"}, {"game_port", "65536"},
		{"adapter", "tin"}, {"allow", "9-1"}, {"only", "tcp/1/udp"}, {"direct", "maybe"}, {"redundancy", "on"},
		{"stun", "a:0"}, {"port_mapping", "upnp"}, {"tls_port", "https"}, {"tls_pin", "abcd"},
		{"fallback", "192.0.2.1:1 192.0.2.1:2 192.0.2.1:3 192.0.2.1:4 192.0.2.1:5 192.0.2.1:6 192.0.2.1:7 192.0.2.1:8 192.0.2.1:9"},
	} {
		key, text := bad[0], bad[1]
		useFolder(t, texts{"p.toml": "\n" + key + " = '" + text + "'"})
		_, err := Load("p", nil)
		wantError(t, err, fault.BadProfile, "p.toml line 2: "+key)
		_, err = Load("", texts{key: text})
		wantError(t, err, fault.BadUsage, "--"+strings.ReplaceAll(key, "_", "-"))
		t.Setenv(variable(key), text)
		_, err = Load("", nil)
		wantError(t, err, fault.BadUsage, "GHOSTLAN_"+strings.ToUpper(key))
	}
}

func TestDoubtfulPasswordsAreRefused(t *testing.T) {
	useFolder(t, nil)
	for _, password := range []string{"", " ", "hunter2 ", "hunter\n2", "hunter\u200b2", "hunter\xff", "********", strings.Repeat("hunter", 43)} {
		_, err := Load("", texts{"password": password})
		wantError(t, err, fault.BadUsage, "the password")
	}
}

func TestInviteReplacesWeakerSources(t *testing.T) {
	useFolder(t, texts{
		"default.toml": "relay='old.example'\nfallback='192.0.2.1'\nroom='OLD'\npassword='hunter2'\ngame_port=7",
		"spare.toml":   "fallback=['192.0.2.1', '203.0.113.7:5000']",
		"saved.toml":   "invite='" + openText + "'\nroom='sk8er42'\ngame_port=7",
	})
	want := mustLoad(t, "", nil)
	want.Relay, want.Room, want.Password, want.Invite = privateInvite.Relay, "DOOM", "", privateText
	want.Fallback, want.Secret, want.RelayID = []string{"203.0.113.7:5000"}, privateInvite.Secret, privateInvite.RelayID
	wantEqual(t, mustLoad(t, "", texts{"invite": "<" + privateText + ">"}), want)

	spare := mustLoad(t, "spare", texts{"invite": privateText})
	wantEqual(t, spare.Fallback, []string{"192.0.2.1:40001", "203.0.113.7:5000"})
	wantEqual(t, spare.RelayNamed, true)
	wantEqual(t, mustLoad(t, "saved", texts{"invite": privateText}).Room, "DOOM")

	wantEqual(t, mustLoad(t, "", texts{"invite": openText}).GamePort, 2342)
	wantEqual(t, mustLoad(t, "", texts{"invite": openText, "game_port": "9"}).GamePort, 9)
	wantEqual(t, mustLoad(t, "saved", nil).GamePort, 7)
}

func TestDoubtfulTokensAreRefused(t *testing.T) {
	useFolder(t, nil)
	for _, token := range []string{"", "hunter\n2", "hunteré", "********", strings.Repeat("hunter", 11)} {
		_, err := Load("", texts{"token": token})
		wantError(t, err, fault.BadUsage, "the token")
	}
}

func TestOneInviteIsEnoughForAGuardedRelay(t *testing.T) {
	useFolder(t, texts{
		"other.toml": "relay='old.example'\ntls_port=1\ntoken='old'\ntls_pin='" + strings.Repeat("11", 32) + "'",
		"off.toml":   "relay='old.example'\ntls_port='off'",
		"token.toml": "token='mine'",
		"same.toml":  "token='mine'\nrelay='relay.example.net'",
	})
	invite := privateInvite
	invite.TLSPort, invite.TLSPin, invite.Token = 8443, make([]byte, 32), strings.Repeat("T", maxAccessToken)
	// The largest invite that there can be must still fit.
	invite.GamePort, invite.Fallback = 1, slices.Repeat([]netip.AddrPort{netip.MustParseAddrPort("[2001:db8::1]:1")}, maxInviteFallbacks)
	text, err := invite.Encode()
	if err != nil {
		t.Fatal(err)
	}
	access := func(profile string, flags texts) Settings {
		got := mustLoad(t, profile, flags)
		return Settings{TLSPort: got.TLSPort, TLSPin: got.TLSPin, Token: got.Token}
	}
	pin := strings.Repeat("00", 32)
	wantEqual(t, access("other", texts{"invite": text}), Settings{TLSPort: 8443, TLSPin: pin, Token: invite.Token})
	wantEqual(t, access("off", texts{"invite": text, "token": "new"}), Settings{TLSPin: pin, Token: "new"})
	wantEqual(t, access("other", texts{"invite": openText}), Settings{TLSPort: 443})
	wantEqual(t, access("token", texts{"invite": openText}), Settings{TLSPort: 443})
	wantEqual(t, access("same", texts{"invite": openText}), Settings{TLSPort: 443, Token: "mine"})
	t.Setenv("GHOSTLAN_TOKEN", "typed")
	wantEqual(t, access("", texts{"invite": openText}), Settings{TLSPort: 443})
	wantEqual(t, access("other", texts{"invite": openText}), Settings{TLSPort: 443})
	wantEqual(t, access("same", texts{"invite": openText}), Settings{TLSPort: 443, Token: "typed"})
	wantEqual(t, access("", texts{"relay": "club.example"}), Settings{TLSPort: 443, Token: "typed"})
}

func TestAnInvitesAddressesGetOnlyItsOwnToken(t *testing.T) {
	useFolder(t, texts{"default.toml": "relay='" + privateInvite.Relay + "'\ntoken='mine'\nfallback='192.0.2.1'"})
	got := mustLoad(t, "", texts{"invite": privateText})
	wantEqual(t, append(got.Fallback, got.Token), []string{"192.0.2.1:40001", "mine"})
	invite := privateInvite
	invite.Token = "theirs"
	text, _ := invite.Encode()
	got = mustLoad(t, "", texts{"invite": text})
	wantEqual(t, append(got.Fallback, got.Token), []string{"192.0.2.1:40001", "203.0.113.7:5000", "theirs"})
}

func TestAccessToOneRelayIsKeptFromAnother(t *testing.T) {
	pin := strings.Repeat("11", 32)
	useFolder(t, texts{
		"club.toml": "relay='club.example'\nfallback='192.0.2.1'\ntls_port=8443\ntoken='club'\ntls_pin='" + pin + "'",
		"off.toml":  "relay='club.example'\ntls_port='off'",
	})
	access := func(profile string, flags texts) Settings {
		got := mustLoad(t, profile, flags)
		return Settings{TLSPort: got.TLSPort, TLSPin: got.TLSPin, Token: got.Token}
	}
	wantEqual(t, access("club", texts{"relay": "Club.example:40001"}), Settings{TLSPort: 8443, TLSPin: pin, Token: "club"})
	wantEqual(t, access("club", texts{"relay": "other.example"}), Settings{TLSPort: 443})
	wantEqual(t, access("off", texts{"relay": "other.example"}), Settings{})
	wantEqual(t, mustLoad(t, "club", texts{"relay": "other.example"}).Fallback, []string{})
	t.Setenv("GHOSTLAN_RELAY", "other.example")
	wantEqual(t, access("club", nil), Settings{TLSPort: 443})
}

func TestInviteContradictions(t *testing.T) {
	useFolder(t, texts{"p.toml": "invite='" + privateText + "'", "both.toml": "invite='" + privateText + "'\nroom='X'"})
	_, err := Load("p", texts{"relay": "other.example"})
	wantError(t, err, fault.BadUsage, "--relay contradicts", "p.toml", "[2001:db8::7]:5000")
	_, err = Load("both", nil)
	wantError(t, err, fault.BadProfile, "both.toml line 2: room contradicts")
	_, err = Load("", texts{"invite": openText, "password": "hunter2"})
	wantError(t, err, fault.BadUsage, "the password cannot go with the invite")
	t.Setenv("GHOSTLAN_INVITE", privateText[:60])
	_, err = Load("", nil)
	wantError(t, err, fault.BadInvite, "GHOSTLAN_INVITE is cut off")
}

func TestNoFolderStopsOnlyNamedProfiles(t *testing.T) {
	useFolder(t, nil)
	for _, name := range []string{folderVariable, "HOME", "XDG_CONFIG_HOME", "AppData", "SUDO_USER"} {
		t.Setenv(name, "")
	}
	wantEqual(t, mustLoad(t, "", texts{"room": "A"}).Room, "A")
	_, err := Load("p", nil)
	wantError(t, err, fault.Storage, folderVariable)
}

func TestAnEmptySecretIsAnError(t *testing.T) {
	for _, key := range []string{"password", "invite", "token"} {
		for _, file := range [][2]string{
			{"p.toml", `KEY = ""`}, {"p.toml", `KEY = " "`}, {"p.yaml", "KEY:"}, {"p.yaml", "KEY: ''"}, {"p.json", `{"KEY": null}`},
		} {
			useFolder(t, texts{file[0]: strings.Replace(file[1], "KEY", key, 1)})
			_, err := Load("p", nil)
			wantError(t, err, fault.BadProfile, "line 1: "+key+" is empty")
			wantEqual(t, mustSet(t, "p", texts{key: ""}).Problem, nil)
		}
		code := fault.BadUsage
		if key == "invite" {
			code = fault.BadInvite
		}
		_, err := SetProfile("p", texts{key: " "})
		wantError(t, err, code, key+" is empty")
		_, err = Load("", texts{key: ""})
		wantError(t, err, code, key+" is empty")
		t.Setenv(variable(key), "")
		_, err = Load("", nil)
		wantError(t, err, code, variable(key)+" is empty")
	}
}

func TestARoomLosesOnlyPunctuation(t *testing.T) {
	useFolder(t, nil)
	for _, room := range []string{"игра1", "дом1", "café", "cafe\u0301", "A１", "A²", "A٣", "🎮1", "\xe4\xee\xec1", "NINE-CHARS"} {
		_, err := Load("", texts{"room": room})
		wantError(t, err, fault.BadUsage, "--room", "A-Z and 0-9")
	}
	for _, room := range []string{"sk8-er", "#sk8_er+", "“sk8–er”", "sk8\u00a0er\u200b"} {
		wantEqual(t, mustLoad(t, "", texts{"room": room}).Room, "SK8ER")
	}
}

func TestAnInviteWithoutARelayLeadsToNone(t *testing.T) {
	useFolder(t, texts{"default.toml": "relay='old.example'\ntoken='old'\nfallback='192.0.2.1'", "bare.toml": "version=1"})
	for _, profile := range []string{"", "bare"} {
		got := mustLoad(t, profile, texts{"invite": relaylessText})
		if got.Relay+got.Token != "" || got.RelayNamed || len(got.Fallback) > 0 {
			t.Errorf("%q: %+v", profile, got)
		}
		wantEqual(t, Invite{Room: got.Room, Secret: got.Secret, Ticket: got.Ticket, Members: got.Members}, relaylessInvite)
	}
	_, err := Load("", texts{"invite": relaylessText, "relay": "club.example"})
	wantError(t, err, fault.BadUsage, "--relay contradicts", "has no relay")
}

func TestNoDHTSurvivesJSONAndAnAbsentOneIsTheDefault(t *testing.T) {
	useFolder(t, texts{"empty.toml": "dht = []", "none.yaml": "dht: none"})
	defaults, _ := Options{}.Checked()
	wantEqual(t, defaults.DHT, dhtRouters)
	for _, profile := range []string{"empty", "none"} {
		data, _ := json.Marshal(mustLoad(t, profile, nil).Options)
		var sent Options
		wantEqual(t, json.Unmarshal(data, &sent), nil)
		checked, _ := sent.Checked()
		wantEqual(t, checked.DHT, []string{})
		wantEqual(t, checked.Difference(defaults), "dht")
	}
}

func TestNamesInAnyScriptAreForPrivateRooms(t *testing.T) {
	useFolder(t, nil)
	for typed, want := range (texts{"Zoe\u0308": "Zoë", "Zo\u200bë": "Zoë", strings.Repeat("山", 16): strings.Repeat("山", 16)}) {
		settings := mustLoad(t, "", texts{"name": typed})
		wantEqual(t, settings.Name, want)
		_, err := settings.OpenRoomName()
		wantError(t, err, fault.BadUsage, "open room", "try --name")
	}
	for _, bad := range []string{strings.Repeat("山", 17), "a\x1b[2J", "Zo\xeb"} {
		_, err := ParseName(bad)
		wantError(t, err, fault.BadUsage, "try")
	}
	name, err := Settings{Name: "Zoë", DefaultName: true}.OpenRoomName()
	if err != nil || name != asciiName(name) {
		t.Errorf("a default name became %q, %v", name, err)
	}
}

func TestOnlyWhatIsChosenForTheOccasionIsGiven(t *testing.T) {
	useFolder(t, texts{"default.toml": "name='al'", "p.toml": "address='10.80.0.9'"})
	t.Setenv("GHOSTLAN_RELAY", "club.example")
	t.Setenv("GHOSTLAN_DIRECT", "false")
	for profile, want := range map[string][]string{"": {"game_port", "direct"}, "p": {"address", "game_port", "direct"}} {
		got, _ := Load(profile, texts{"game_port": "1"})
		wantEqual(t, got.Given, want)
	}
}

// The released program wrote these files. Never edit them to make the test pass.
func TestReleasedProfilesAndInvitesOpenWhole(t *testing.T) {
	useFolder(t, nil)
	want := mustLoad(t, "", texts{
		"relay": "relay.example.net", "room": "SK8ER42", "game_port": "2342", "name": "Big  Bob", "resolvers": "none",
		"direct": "false", "allow": "445/tcp 6000-6010", "tls_port": "off",
	})
	wantEqual(t, os.CopyFS(os.Getenv(folderVariable), os.DirFS("testdata/released/profiles")), nil)
	wantEqual(t, mustLoad(t, "doom", nil), want)
	wantEqual(t, want.Name, "Big  Bob")

	secret, _ := base64.StdEncoding.DecodeString("Q4dtMQuTlCkCV9FeCkjdsw==")
	wantEqual(t, mustLoad(t, "friday", nil).Secret, secret)
	for file, invite := range map[string]Invite{"open.txt": {Room: "DOOM", GamePort: 2342}, "private.txt": {Room: "FRIDAY", Secret: secret}} {
		invite.Relay, invite.RelayID = "198.51.100.1:40001", "9b951909aa5caa8c"
		text, _ := os.ReadFile("testdata/released/" + file)
		got, err := ParseInvite(string(text))
		wantEqual(t, err, nil)
		wantEqual(t, got, invite)
	}
}
