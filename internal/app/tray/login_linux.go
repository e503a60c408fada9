package tray

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/sys/atomicfile"
)

// loginEntry is in the system's configuration. A user's own file of that name replaces it.
const loginEntry = "autostart/ghostlan-tray.desktop"

// StartsAtLogin returns this user's setting.
func StartsAtLogin() Login {
	if !slices.ContainsFunc(filepath.SplitList(cmp.Or(os.Getenv("XDG_CONFIG_DIRS"), "/etc/xdg")), func(folder string) bool {
		_, err := os.Stat(filepath.Join(folder, loginEntry))
		return err == nil
	}) {
		return NotInstalled
	}
	if folder, err := os.UserConfigDir(); err == nil {
		own, _ := os.ReadFile(filepath.Join(folder, loginEntry))
		// The desktops' own settings write either of these.
		if lines := strings.Split(string(own), "\n"); slices.Contains(lines, "Hidden=true") || slices.Contains(lines, "X-GNOME-Autostart-enabled=false") {
			return Off
		}
	}
	return On
}

func setLogin(on bool) error {
	folder, err := os.UserConfigDir()
	if err != nil {
		return err
	}
	path := filepath.Join(folder, loginEntry)
	if on {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte("[Desktop Entry]\nType=Application\nName=Ghostlan\nHidden=true\n"), 0o644)
}
