package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ghostlan/ghostlan/internal/fault"
)

func mustSet(t *testing.T, name string, values texts) Profile {
	t.Helper()
	profile, err := SetProfile(name, values)
	if err != nil {
		t.Fatal(err)
	}
	return profile
}

func wantContents(t *testing.T, path, want string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if string(data) != want {
		t.Errorf("got %q, %v\nwant %q", data, err, want)
	}
}

func TestSetKeepsTheRestOfTheFile(t *testing.T) {
	for name, c := range map[string][2]string{
		"p.toml": {
			"# Friday\r\n  Room = 1E5  # ours\r\nallow = [\r\n 1,\r\n]\r\nROOM = 'B'\r\nname = 'x' # me",
			"# Friday\r\n  room = \"007\"  # ours\r\nname = 'x' # me\r\ngame_port = 9\r\n",
		},
		"p.yaml": {
			"# Friday\nRoom: A # ours\nallow:\n  - 1\nname: 00123\n",
			"# Friday\nroom: \"007\" # ours\nname: 00123\ngame_port: 9\n",
		},
		"p.json": {
			`{"Room": "A", "allow": [1], "name": 1E5}`,
			"{\n  \"room\": \"007\",\n  \"name\": 1E5,\n  \"game_port\": 9\n}\n",
		},
	} {
		useFolder(t, texts{name: c[0]})
		wantContents(t, mustSet(t, "p", texts{"room": "007", "allow": "", "Game-Port": "9"}).Path, c[1])
	}
}

func TestSetResolvers(t *testing.T) {
	for _, name := range []string{"p.toml", "p.yaml", "p.json"} {
		useFolder(t, texts{name: ""})
		mustSet(t, "p", texts{"resolvers": ""})
		wantEqual(t, mustLoad(t, "p", nil).Resolvers, []string{})
		mustSet(t, "p", texts{"resolvers": "default"})
		wantEqual(t, mustLoad(t, "p", nil).Resolvers, publicResolvers)
	}
}

func TestSetRepairsOneMistakeAtATime(t *testing.T) {
	useFolder(t, texts{"p.toml": "game_port = 'abc'\nromm = 'A'\n"})
	wantError(t, mustSet(t, "p", texts{"game_port": "1"}).Problem, fault.BadProfile, "did you mean room?")
	profile := mustSet(t, "p", texts{"romm": ""})
	wantEqual(t, profile.Problem, nil)
	wantContents(t, profile.Path, "game_port = 1\n")
}

func TestRefusedSetWritesNothing(t *testing.T) {
	dir := useFolder(t, texts{"p.toml": "room = 'A'\n", "newer.toml": "version = 2\n"})
	for want, values := range map[string]texts{
		"not a port":       {"name": "ok", "game_port": "0"},
		"did you mean":     {"romm": ""},
		"given twice":      {"game_port": "1", "game-port": "2"},
		"room contradicts": {"invite": privateText},
	} {
		_, err := SetProfile("p", values)
		wantError(t, err, fault.BadUsage, want)
	}
	wantContents(t, filepath.Join(dir, "p.toml"), "room = 'A'\n")
	_, err := SetProfile("newer", texts{"room": "A"})
	wantError(t, err, fault.BadProfile, "upgrade")
	wantContents(t, mustSet(t, "p", texts{"invite": privateText, "room": ""}).Path, "invite = \""+privateText+"\"\n")
}

func TestProfileNames(t *testing.T) {
	useFolder(t, nil)
	for _, name := range []string{
		"", "..", "../p", `a\b`, "/p", "c:p", ".p", "p.", "p ", "-p", "a\nb", "NUL", "com1.x", "p.toml", privateText, strings.Repeat("a", 65),
	} {
		_, err := SetProfile(name, texts{"room": "A"})
		wantError(t, err, fault.BadUsage)
		if _, err = RemoveProfile(name); name != "p.toml" {
			wantError(t, err, fault.BadUsage)
		}
	}
	for _, name := range []string{"cs1.6", "Friday night", "игра", "console"} {
		wantContents(t, mustSet(t, name, texts{"room": "a"}).Path, "version = 1\nroom = \"A\"\n")
	}
}

func TestListAndRemove(t *testing.T) {
	dir := useFolder(t, texts{"doom.toml": "version = 1", "two.toml": "", "two.yaml": "", "notes.txt": "", ".doom.toml.1.tmp": ""})
	profiles, err := ListProfiles()
	if len(profiles) != 3 {
		t.Fatal(profiles, err)
	}
	wantEqual(t, profiles[0], Profile{Name: "doom", Path: filepath.Join(dir, "doom.toml")})
	_, err = Load("two", nil)
	wantError(t, err, fault.BadProfile, "two.toml", "two.yaml")
	wantEqual(t, profiles[1].Problem, err)

	_, err = RemoveProfile("dom")
	wantError(t, err, fault.BadProfile, "did you mean doom?")
	removed, _ := RemoveProfile("DOOM")
	wantEqual(t, removed, profiles[0])
	_, err = Load("doom", nil)
	wantError(t, err, fault.BadProfile, "no profile")
}

func TestANewRelayLeavesTheOldOnesAccessBehind(t *testing.T) {
	access := "token = 'old'\nfallback = '192.0.2.1'\ntls_port = 8443\ntls_pin = '" + strings.Repeat("11", 32) + "'\n"
	const relay = "relay = 'club.example'\n"
	all := []string{"fallback", "tls_port", "tls_pin", "token"}
	for _, c := range []struct {
		file    string
		values  texts
		dropped []string
		token   string
	}{
		{relay + access, texts{"relay": "new.example"}, all, ""},
		{relay + access, texts{"relay": ""}, all, ""},
		{relay + access, texts{"relay": "", "invite": openText}, all, ""},
		{"invite = '" + privateText + "'\n" + access, texts{"invite": openText}, all, ""},
		{access, texts{"invite": openText}, all, ""},
		{relay + access, texts{"relay": "new.example", "token": "new"}, all[:3], "new"},
		{relay + "token = 'old'\ntls_port = 'off'", texts{"relay": "new.example"}, all[3:], ""},
		{relay + access, texts{"relay": "Club.example:40001", "room": "A"}, nil, "old"},
		{access, texts{"relay": "first.example"}, nil, "old"},
	} {
		useFolder(t, texts{"p.toml": c.file})
		wantEqual(t, mustSet(t, "p", c.values).Dropped, c.dropped)
		wantEqual(t, mustLoad(t, "p", nil).Token, c.token)
		draft, _ := ReadProfile("p")
		left := draft.Values
		for _, key := range all {
			if _, kept := left[key]; strings.Contains(c.file, key) && kept == slices.Contains(c.dropped, key) {
				t.Errorf("after %v, %s is kept: %v", c.values, key, kept)
			}
		}
	}
}

func TestChangesAtOnceAllLast(t *testing.T) {
	t.Setenv(folderVariable, filepath.Join(useFolder(t, nil), "new"))
	want := texts{"room": "A", "name": "B", "game_port": "1", "adapter": "tap", "direct": "false", "redundancy": "off"}
	var setting sync.WaitGroup
	for key, value := range want {
		setting.Go(func() {
			if _, err := SetProfile("p", texts{key: value}); err != nil {
				t.Error(err)
			}
		})
	}
	setting.Wait()
	draft, _ := ReadProfile("p")
	got := draft.Values
	wantEqual(t, got, want)
}

func TestSetKeepsComments(t *testing.T) {
	const (
		toml = "allow = [ # ports\n    # old games\n    1, # one\n    'TCP/2', # two\n    3, 4, # a pair\n    # 9,\n] # end\nroom = 'A'\n"
		yaml = "allow: # ports\n  # old games\n  - 1 # one\n  - TCP/2 # two\n  - 3 # three\n  # - 9\nroom: A\n"
	)
	for _, c := range [][5]string{
		{"p.toml", toml, "allow", "5,2/tcp,3", "allow = [ # ports\n    \"5\",\n    # old games\n    \"2/tcp\", # two\n    \"3\", # a pair\n    # 9,\n] # end\nroom = 'A'\n"},
		{"p.toml", toml, "allow", "none", "allow = [ # ports\n    # old games\n    # 9,\n] # end\nroom = 'A'\n"},
		{"p.toml", "allow = [1, # one\n  2]\n", "allow", "2,1", "allow = [\n  \"2\",\n  \"1\", # one\n]\n"},
		{"p.yaml", yaml, "allow", "5,2/tcp,3", "allow: # ports\n  - \"5\"\n  # old games\n  - \"2/tcp\" # two\n  - \"3\" # three\n# - 9\n\nroom: A\n"},
		{"p.yaml", yaml, "allow", "none", "allow: [] # ports\n# old games\n# - 9\n\nroom: A\n"},
		{"p.yaml", "allow: [\n  1, # one\n  2, # two\n]\n", "allow", "2,3", "allow:\n  - \"2\" # two\n  - \"3\"\n"},
		{"p.yaml", "# Friday\nroom: A\nname: B\n", "room", "", "# Friday\nname: B\n"},
		{"p.yaml", "# Friday\n---\nroom: A\nname: B\n", "room", "", "# Friday\nname: B\n"},
		{"p.yaml", "name: B\n# ours\nroom: A\n# the end\n", "room", "", "name: B\n\n# ours\n# the end\n"},
		{"p.yaml", "# Friday\nroom: A\n", "room", "", "# Friday\n\n{}\n"},
		{"p.yaml", "# Friday\n\n{}\n", "room", "A", "# Friday\n\nroom: \"A\"\n"},
		{"p.yaml", "# Friday\n", "room", "A", "# Friday\n\nroom: \"A\"\n"},
	} {
		useFolder(t, texts{c[0]: c[1]})
		saved := mustSet(t, "p", texts{c[2]: c[3]})
		wantContents(t, saved.Path, c[4])
		wantEqual(t, saved.Problem, nil)
	}
}
