//go:build lab && wine && linux

package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

const wineFolder = "/usr/lib/wine/"

// withWine gives a PC a Wine of its own, which ends with the test.
func withWine(t *testing.T, pc *lab.Host, prefix string) *lab.Host {
	pc = pc.WithEnv("WINEPREFIX="+prefix, "WINEARCH=win64", "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree=;mshtml=;winemenubuilder.exe=")
	t.Cleanup(func() { pc.Run(wineFolder+"wineserver", "-k") })
	// Wine's services keep whatever output they start with, so they get none.
	pc.MustRun("sh", "-c", `mkdir -p "$WINEPREFIX" && "$0" -p120 >/dev/null 2>&1 && "$1" cmd /c exit >/dev/null 2>&1`, wineFolder+"wineserver", wine())
	return pc
}

func wine() string {
	if _, err := os.Stat(wineFolder + "wine64"); err != nil {
		return wineFolder + "wine"
	}
	return wineFolder + "wine64"
}

func TestAWinsockGameIsFoundAndJoinedUnderWine(t *testing.T) {
	dir := t.TempDir()
	game, model := filepath.Join(dir, "game.exe"), filepath.Join(dir, "prefix")
	if output, err := exec.Command("x86_64-w64-mingw32-gcc", "-Wall", "-o", game, "testdata/winsock_game.c", "-lws2_32").CombinedOutput(); err != nil {
		t.Fatalf("cannot compile the game (`make setup` installs the compiler): %v\n%s", err, output)
	}
	// A prefix is slow to make, so each PC gets links to one.
	maker := withWine(t, lab.New(t).Host("maker"), model)
	maker.MustRun("sh", "-c", `"$0" -k && "$0" -w`, wineFolder+"wineserver")

	onALANAndInARoom(t, func(d duel) {
		install := func(pc *lab.Host) *lab.Host {
			prefix := filepath.Join(dir, fmt.Sprint(pc.Name(), d.inRoom))
			pc.MustRun("sh", "-c", `mkdir "$1" && cd "$0" && cp -a *.reg .update-timestamp dosdevices "$1" && cp -al drive_c "$1"`, model, prefix)
			return withWine(d.t, pc, prefix)
		}
		host, guest := install(d.host), install(d.guest)
		address := func(pc *lab.Host, manner string) netip.Addr {
			return map[string]netip.Addr{"any": netip.IPv4Unspecified(), "home": pc.IPv4()}[manner]
		}
		for i, hostBinds := range []string{"any", "home"} {
			port := fmt.Sprint(oddPort + 2*i)
			server := host.Start(wine(), game, "host", hostBinds, port)
			server.WaitForOutput(fmt.Sprint("hosting on ", address(host, hostBinds)))
			for _, guestBinds := range []string{"any", "home"} {
				want := fmt.Sprint("joined ", d.hostAt, " from ", address(guest, guestBinds))
				if got := guest.Run(wine(), game, "guest", guestBinds, port); strings.TrimSpace(got.Stdout) != want {
					d.t.Errorf("with the host on %s and the guest on %s: %v", hostBinds, guestBinds, got)
				}
			}
			server.Kill()
		}
	})
}
