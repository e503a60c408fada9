package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/ghost"
)

func TestTheDoctorTriesTheDefaultRelayOnlyWhenAsked(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("GHOSTLAN_CONFIG_DIR", folder)
	if err := os.WriteFile(filepath.Join(folder, "doom.toml"), []byte("game_port = 2342\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if options, err := doctorOptions(newDoctorCommand(), nil); err != nil || options.Settings.Relay != "" {
		t.Errorf("with no argument: %+v, %v", options.Settings, err)
	}
	if options, err := doctorOptions(newDoctorCommand(), []string{"doom"}); err != nil || !strings.HasPrefix(options.Settings.Relay, ghost.DefaultRelay) {
		t.Errorf("with a profile: %+v, %v", options.Settings, err)
	}
}
