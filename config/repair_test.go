package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestReadProfileShowsMistakesAndNoSecret(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(folderVariable, dir)
	const file = `version = 1
password = "secret"
token = "secret"
pasword = "secret"
relay = "ghostlan://example.net/ROOM/secret"
game_port = "doom"
allow = [445, 446]
resolvers = []
room = ""
`
	if err := os.WriteFile(filepath.Join(dir, "p.toml"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	draft, err := ReadProfile("p")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, draft.Values, map[string]string{"password": "", "token": "", "relay": "", "game_port": "doom", "allow": "445, 446", "resolvers": "none"})
}

func TestARepairKeepsEverySettingAndTheOldFile(t *testing.T) {
	for name, broken := range map[string]string{
		"misspelt.toml": "# ours\nrelai = 'club.example'\nroom = '007'\nroom_password = 'a b: c'\nallow = [445, 446]\nwibble = 1\n",
		"unquoted.toml": "[ghostlan]\r\nrelay = club.example\r\nroom = 007\r\npassword = a b: c\r\nallow = [\r\n 445, # files\r\n 446\r\n]\r\n",
		"chat.toml":     "```toml\nrelay = “club.example”\nroom: 007\npassword = “a b: c” # ours\nallow = 445, 446\nhave fun!\n```\n",
		"twice.toml":    "relay = 'club.example'\nroom = '007'\nroom = 'B'\npassword = \"a b\\u003a c\"\nallow = [445, 446]\n",
		"nested.yaml":   "ghostlan:\n  relay: club.example\n  room: 007\n  password: a b: c\n  allow:\n  - 445\n  - 446\n",
		"equals.yaml":   "relay = club.example\nroom = \"007\"\npassword = 'a b: c'\nallow = [445, 446]\n",
		"comma.json":    `{"relay": "club.example", "room": "007", "password": "a b: c", "allow": [445, 446],}`,
		"cut.json":      "{\n  // ours\n  relay: 'club.example',\n  \"room\": \"007\"\n  \"password\": \"a b: c\",\n  \"allow\": [\n445,\n446\n",
	} {
		t.Run(name, func(t *testing.T) {
			useFolder(t, texts{name: broken})
			saved, err := ReviseProfile(name, texts{"name": "Zoë"})
			if err != nil || saved.Problem != nil {
				t.Fatal(err, saved.Problem)
			}
			got := mustLoad(t, saved.Name, nil)
			wantEqual(t, []string{got.Relay, got.Room, got.Password, got.Name, strings.Join(got.Allow, " ")}, []string{"club.example:40001", "007", "a b: c", "Zoë", "445 446"})
			wantContents(t, saved.Kept, broken)
			if _, err = RemoveProfile(name); err != nil {
				t.Fatal(err)
			}
			wantContents(t, saved.Kept, "")
		})
	}
}

func TestARepairSaysWhatItChangesAndKeepsComments(t *testing.T) {
	useFolder(t, texts{"p.toml": "# ours\nrom = 'A'\nwibble = 1\n"})
	saved, _ := ReviseProfile("p", nil)
	wantEqual(t, saved.Notes, []string{"line 2 has a misspelt key, and is read as room", "line 3 is no setting, and is left out"})
	wantContents(t, saved.Path, "# ours\nroom = \"A\"\n")
}

func TestARepairOfAnEmptyFileSaysThatNothingIsLeft(t *testing.T) {
	for _, name := range []string{"p.toml", "p.yaml", "p.json"} {
		useFolder(t, texts{name: ""})
		if saved, err := ReviseProfile("p", nil); err != nil || saved.Problem != nil || len(saved.Notes) != 1 {
			t.Errorf("%s: %+v, %v", name, saved, err)
		}
	}
}

func TestARepairThatWouldHaveToGuessWritesNothing(t *testing.T) {
	for broken, want := range map[string]string{
		`password = "C:\games"`:               "password in the file cannot be read",
		`password = "cut off`:                 "password in the file cannot be read",
		"password = one # two\n":              "password in the file cannot be read",
		"password = 'a'\npassword = 'b'\n":    "password in the file cannot be read",
		"password = ''\n":                     "password in the file cannot be read",
		"game_port = doom\n":                  "is not a port",
		"version = 2\nroom = unquoted\n":      "not valid TOML",
		"version = 2\nsomething_new = true\n": "newer Ghostlan",
	} {
		dir := useFolder(t, texts{"p.toml": broken})
		if _, err := ReviseProfile("p", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", broken, err)
		}
		wantContents(t, filepath.Join(dir, "p.toml"), broken)
	}
}

func TestARepairTakesNoTokenToANewRelay(t *testing.T) {
	useFolder(t, texts{"p.toml": "relay = old.example\ntoken = theirs\ntls_port = off\n"})
	saved, _ := ReviseProfile("p", texts{"relay": "new.example"})
	if got := mustLoad(t, "p", nil); got.Token != "" || got.TLSPort != 0 || len(saved.Dropped) != 1 {
		t.Errorf("%+v, without %v", got, saved.Dropped)
	}
}

func TestARevisionOfADeletedProfileMakesNoStub(t *testing.T) {
	useFolder(t, nil)
	if _, err := ReviseProfile("p.toml", texts{"room": "A"}); !errors.Is(err, ErrNoProfile) || MissingProfile("p") == nil {
		t.Errorf("got %v", err)
	}
}

func TestMisnamedFilesAreListedAndCanBeRenamedOrRemoved(t *testing.T) {
	const odd = "a's game (2).toml"
	useFolder(t, texts{odd: "room = 'A'", "two.toml": "room = 'B'", "two.yaml": "room: C", "._two.toml": ""})
	profiles, _ := ListProfiles()
	for _, each := range profiles {
		wantEqual(t, each.Misnamed && each.Problem != nil, true)
	}
	wantEqual(t, len(profiles), 3)
	_, err := RenameProfile(odd, "TWO")
	wantError(t, err, fault.BadUsage, "has that name")
	_, err = RenameProfile(odd, "../game")
	wantError(t, err, fault.BadUsage)
	_, renaming := RenameProfile(odd, "game")
	_, removing := RemoveProfile("two.toml")
	wantEqual(t, errors.Join(renaming, removing), nil)
	wantEqual(t, mustLoad(t, "game", nil).Room+mustLoad(t, "two", nil).Room, "AC")
}

func TestAnOpenRoomTakesNoSavedSecret(t *testing.T) {
	invite, _ := Invite{Relay: "club.example", Room: "OURS", Secret: make([]byte, secretSize), Token: "club"}.Encode()
	for _, saved := range []texts{{"invite": invite}, {"relay": "club.example", "token": "club", "password": "four random words here"}} {
		useFolder(t, nil)
		mustSet(t, "default", saved)
		for relay, token := range (texts{"club.example": "club", "other.example": ""}) {
			if got, err := LoadOpen("", texts{"relay": relay, "room": "DOOM"}); err != nil || got.Secret != nil || got.Password != "" || got.Room != "DOOM" || got.Token != token {
				t.Errorf("at %s: %+v, %v", relay, got, err)
			}
		}
	}
}

func FuzzRepair(f *testing.F) {
	f.Add("room = A\nallow = [\n1,\n", 0)
	f.Add(`{"rom": "A", "password": "b",}`, 1)
	f.Add("a:\n  name: b\n", 2)
	f.Fuzz(func(t *testing.T, text string, kind int) {
		name := []string{"p.toml", "p.json", "p.yaml"}[uint(kind)%3]
		dir := useFolder(t, texts{name: text})
		if saved, err := ReviseProfile(name, nil); err != nil {
			wantContents(t, filepath.Join(dir, name), text)
		} else if saved.Problem != nil {
			t.Errorf("it is saved, and still broken: %v", saved.Problem)
		}
	})
}
