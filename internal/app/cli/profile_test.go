package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
)

const maskedSecret = "********"

const profileTestInvite = "ghostlan://relay.example.net/SK8ER42/cafacaqjezvbjjlo"

func runProfile(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var out strings.Builder
	root := &cobra.Command{Use: "ghostlan", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(newProfileCommand())
	root.SetIn(stdin)
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

func profileOutput(t *testing.T, stdin, line string) string {
	t.Helper()
	out, err := runProfile(t.Context(), strings.NewReader(stdin), strings.Split(line, " ")...)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return out
}

type shownJSON struct {
	Room, Password, Invite string
	GamePort               uint16 `json:"game_port"`
	Allow, Resolvers       []string
	Direct, Discovery      bool
}

func shownSettings(t *testing.T, stdin, args string) (settings shownJSON) {
	t.Helper()
	if err := json.Unmarshal([]byte(profileOutput(t, stdin, "profile show --json "+args)), &settings); err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestProfileLifecycle(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GHOSTLAN_CONFIG_DIR", dir)
	path := filepath.Join(dir, "doom.toml")
	profileOutput(t, "hunter2=x\r\n", "profile set doom room=sk8 password=-")
	if saved, err := os.ReadFile(path); string(saved) != "version = 1\npassword = \"hunter2=x\"\nroom = \"SK8\"\n" {
		t.Errorf("saved %q, %v", saved, err)
	}
	if got := shownSettings(t, "", "doom"); got.Room != "SK8" || got.Password != maskedSecret {
		t.Errorf("shown %+v", got)
	}
	shown := profileOutput(t, "", "profile show doom")
	for _, key := range config.Keys() {
		if !strings.Contains("\n"+shown, "\n"+key.Name+" ") || strings.Contains(shown, "hunter2") {
			t.Errorf("%s is missing, or the password shows:\n%s", key.Name, shown)
		}
	}
	for _, step := range [][2]string{
		{"profile list", "doom  " + path + "\n"},
		{"__completeNoDesc profile show d", "doom\n:4\n"},
		{"__completeNoDesc profile set doom ga", "game_port=\n:6\n"},
		{"__completeNoDesc profile set doom adapter=ta", "adapter=tap\n:4\n"},
		{"__completeNoDesc profile show --adapter ", "tun\ntap\n:4\n"},
		{"profile remove doom", "Removed " + path + "\n"},
		{"profile list --json", "[]\n"},
	} {
		if got := profileOutput(t, "", step[0]); got != step[1] {
			t.Errorf("%s printed %q, want %q", step[0], got, step[1])
		}
	}
}

func TestSettingFlags(t *testing.T) {
	t.Setenv("GHOSTLAN_CONFIG_DIR", t.TempDir())
	t.Setenv("GHOSTLAN_DISCOVERY", "false")
	got := shownSettings(t, "\xff\xfep\x00w\x00\r\x00\n\x00",
		"--game-port 7 --allow 1,2 --allow 3 --direct=false --discovery --resolvers= --password-file -")
	if got.GamePort != 7 || !slices.Equal(got.Allow, []string{"1", "2", "3"}) ||
		got.Direct || !got.Discovery || len(got.Resolvers) != 0 || got.Password != maskedSecret {
		t.Errorf("got %+v", got)
	}
}

func TestInviteArgument(t *testing.T) {
	t.Setenv("GHOSTLAN_CONFIG_DIR", t.TempDir())
	split := profileTestInvite[:5] + " " + profileTestInvite[5:40] + " " + profileTestInvite[40:]
	for _, args := range []string{profileTestInvite, "'" + split + "'", "-"} {
		if got := shownSettings(t, split+"\n", args); got.Room != "SK8ER42" || got.GamePort != 2342 || got.Invite != maskedSecret {
			t.Errorf("%s gave %+v", args, got)
		}
	}
}

func TestProfileUsageErrors(t *testing.T) {
	t.Setenv("GHOSTLAN_CONFIG_DIR", t.TempDir())
	for line, want := range map[string]string{
		"shwo":                          "list, show, set, repair, rename or remove",
		"set p":                         "KEY=VALUE",
		"set p password=my hunter2":     "word 2",
		"set p room=A Room=B":           "repeats a key",
		"show ":                         "empty",
		"show p --direct false":         "--direct=false",
		"show --game-port x":            "--game-port",
		"show --password-file hunter2":  "cannot be opened",
		"show --password-file -":        "is empty",
		"show - --password-file -":      "cannot both",
		"show ghostlan://a/B/hunter2":   "the invite",
		"show example.net/ROOM/hunter2": "not a profile's name",
	} {
		_, err := runProfile(t.Context(), strings.NewReader(""), strings.Split("profile "+line, " ")...)
		if fault.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}

func TestAnInviteIsFoundAmongWordsButNotBesideAProfile(t *testing.T) {
	t.Setenv("GHOSTLAN_CONFIG_DIR", t.TempDir())
	expectText(t, profileOutput(t, "", "profile show doom tonight: "+profileTestInvite+" at 8"), "room SK8ER42")
	expectText(t, profileOutput(t, "Bob, 20:15\r\nghostlan connect "+profileTestInvite+"\r\nsee you", "profile show -"), "room SK8ER42")
	profileOutput(t, "", "profile set doom direct=false")
	if _, err := runProfile(t.Context(), nil, "profile", "show", "doom", profileTestInvite); !fault.Is(err, fault.BadUsage) {
		t.Errorf("the profile was passed over: %v", err)
	}
}

func TestWaitForStdinIsCancelled(t *testing.T) {
	silent, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := runProfile(ctx, silent, "profile", "show", "-"); !fault.Is(err, fault.Cancelled) {
		t.Errorf("got %v", err)
	}
}
