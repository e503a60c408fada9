//go:build wine && linux

package wine

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/pe"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	environmentKey = `HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\Environment`
	serviceKey     = `HKLM\SYSTEM\CurrentControlSet\Services\Ghostlan`
	appsKey        = `HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall\Ghostlan`
	schemeKey      = `HKLM\SOFTWARE\Classes\ghostlan`
	nrptKey        = `HKLM\SYSTEM\CurrentControlSet\Services\Dnscache\Parameters\DnsPolicyConfig\{6B1F2E0C-8D4A-4C57-9E35-67686F73746C}`

	folder     = "Program Files/Ghostlan"
	installed  = `C:\Program Files\Ghostlan\ghostlan.exe`
	windowless = `C:\Program Files\Ghostlan\ghostlanw.exe`
	shortcut   = "ProgramData/Microsoft/Windows/Start Menu/Programs/Ghostlan.lnk"
	driver     = "stands in for wintun.dll"
)

// makers stands in for Wintun's site. It serves nothing until told to.
type makers struct {
	url     string
	archive []byte
	serving atomic.Pointer[[]byte]
}

func newMakers(t *testing.T) *makers {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	file, _ := writer.Create("wintun/bin/amd64/wintun.dll")
	_, _ = file.Write([]byte(driver))
	must(t, writer.Close())
	m := &makers{archive: archive.Bytes()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body := m.serving.Load(); body != nil {
			_, _ = w.Write(*body)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL + "/wintun-test.zip"
	return m
}

// build returns the setup program of a release that pins the stand-in's archive.
func (m *makers) build(t *testing.T, version string, bundle []byte) (setup string, err error) {
	out := t.TempDir()
	command := exec.Command("../../installers/windows/build.sh", version, out)
	command.Env = append(os.Environ(), "WINDOWS_ARCHES=amd64", "WINTUN_ZIP=", "WINTUN_URL="+m.url, fmt.Sprintf("WINTUN_SHA256=%x", sha256.Sum256(m.archive)))
	if bundle != nil {
		must(t, os.WriteFile(filepath.Join(out, "given.zip"), bundle, 0o644))
		command.Env = append(command.Env, "WINTUN_ZIP="+filepath.Join(out, "given.zip"))
	}
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return filepath.Join(out, "ghostlan_"+version+"_windows_amd64_setup.exe"), nil
}

func systemPath(t *testing.T) string {
	_, value, _ := strings.Cut(expect(t, 0, "REG_EXPAND_SZ", "reg", "query", environmentKey, "/v", "Path"), "REG_EXPAND_SZ")
	return strings.TrimSpace(value)
}

func expectDriver(t *testing.T, present bool) {
	t.Helper()
	if data, _ := os.ReadFile(onC(folder + "/wintun.dll")); (string(data) == driver) != present {
		t.Fatalf("wintun.dll holds %q", data)
	}
}

func removeDriver(t *testing.T) {
	must(t, os.Remove(onC(folder+"/wintun.dll")))
	must(t, os.Remove(onC(folder+"/wintun-test.zip")))
}

func expectMenuEntry(t *testing.T) {
	t.Helper()
	expect(t, 0, `"`+windowless+`" ui --detach -- "%1"`, "reg", "query", schemeKey+`\shell\open\command`)
	expect(t, 0, "URL Protocol", "reg", "query", schemeKey)
	for name, want := range map[string]uint16{"ghostlan.exe": pe.IMAGE_SUBSYSTEM_WINDOWS_CUI, "ghostlanw.exe": pe.IMAGE_SUBSYSTEM_WINDOWS_GUI} {
		program, err := pe.Open(onC(folder + "/" + name))
		must(t, err)
		if got := program.OptionalHeader.(*pe.OptionalHeader64).Subsystem; got != want {
			t.Errorf("%s is for subsystem %d", name, got)
		}
		must(t, program.Close())
	}
	expect(t, 0, `"running":true`, windowless, "service", "status", "--json")
	link, err := os.ReadFile(onC(shortcut))
	text := strings.ReplaceAll(string(link), "\x00", "") // it holds UTF-16
	for _, want := range []string{windowless, "ui --detach", "ghostlan.ico"} {
		if !strings.Contains(text, want) {
			t.Errorf("the entry in the Start menu lacks %q: %v", want, err)
		}
	}
}

func expectNoTrace(t *testing.T, path string) {
	t.Helper()
	eventually(t, "the entry in Apps is gone", func() bool {
		_, status := try(t, "reg", "query", appsKey)
		return status != 0
	})
	expect(t, 1, "", "reg", "query", serviceKey)
	expect(t, 1, "", "reg", "query", schemeKey)
	expectNoTray(t)
	if exists(onC(shortcut)) {
		t.Error("the entry in the Start menu is left")
	}
	expect(t, 1, "", "reg", "query", nrptKey)
	if entries, err := os.ReadDir(onC(folder)); err == nil {
		t.Errorf("the program's folder is left, with %v", entries)
	}
	if aside, _ := filepath.Glob(onC("ProgramData/ghostlan*")); len(aside) > 0 {
		t.Errorf("left in ProgramData: %v", aside)
	}
	if now := systemPath(t); now != path {
		t.Errorf("PATH had %d characters, and has %d", len(path), len(now))
	}
}

// The steps follow one PC, so the first failure ends the test.
func TestInstallUpgradeAndUninstall(t *testing.T) {
	site := newMakers(t)
	setup, err := site.build(t, "1.0.0", nil)
	must(t, err)
	// NSIS cuts its strings off at 1024 characters, or at 8192 in special builds.
	path := systemPath(t) + strings.Repeat(`;%SystemDrive%\Games\Some long name`, 250)
	expect(t, 0, "", "reg", "add", environmentKey, "/v", "Path", "/t", "REG_EXPAND_SZ", "/d", path, "/f")
	planted := onC("ProgramData/ghostlan/planted")
	must(t, os.MkdirAll(planted, 0o777))
	must(t, os.Chmod(filepath.Dir(planted), 0o777))

	t.Log("a silent install completes although Wintun cannot be fetched")
	expect(t, 0, "", setup, "/S")
	expect(t, 0, `{"installed":true,"running":true,"starts_at_boot":true}`, installed, "service", "status", "--json")
	expect(t, 0, `"state":"disconnected"`, installed, "status", "--json")
	expect(t, 0, "1.0.0", "reg", "query", appsKey, "/v", "DisplayVersion")
	expectMenuEntry(t)
	if exists(planted) {
		t.Error("a state folder that was open to all has been kept")
	}
	expect(t, 1, "Wintun is missing", installed, "host", "--open", "--listen", "127.0.0.1:40001")
	expect(t, 1, "Wintun is missing", installed, "doctor", "--self-test")
	expect(t, 1, "already running", installed, "daemon")

	t.Log("a start clears what a crash left")
	expect(t, 0, "stopped", installed, "service", "stop")
	expect(t, 3, "ghostlan service start", installed, "status")
	expect(t, 0, "", "reg", "add", nrptKey, "/v", "Version", "/d", "2", "/f")
	expect(t, 0, "running", installed, "service", "start")
	expect(t, 0, "", installed, "status")
	expect(t, 1, "", "reg", "query", nrptKey)

	t.Log("Wintun is taken only with the right hash")
	altered := append(bytes.Clone(site.archive), 0)
	site.serving.Store(&altered)
	if output := expect(t, 0, "SHA-256", installed, "service", "install"); !strings.Contains(output, "ghostlan service install --wintun") {
		t.Errorf("no command to run later in:\n%s", output)
	}
	must(t, os.WriteFile(onC("given.zip"), altered, 0o644))
	expect(t, 2, "SHA-256", installed, "service", "install", "--wintun", `C:\given.zip`)
	expectDriver(t, false)
	site.serving.Store(&site.archive)
	expect(t, 0, "Fetching", installed, "service", "install")
	expectDriver(t, true)
	site.serving.Store(nil)
	removeDriver(t)
	must(t, os.WriteFile(onC("given.zip"), site.archive, 0o644))
	expect(t, 0, "installed", installed, "service", "install", "--wintun", `C:\given.zip`)
	expectDriver(t, true)
	removeDriver(t)

	t.Log("an upgrade by the pages brings its own Wintun, and keeps the state")
	if _, err := site.build(t, "1.1.0", altered); err == nil || !strings.Contains(err.Error(), "SHA-256") {
		t.Errorf("bundling an altered archive: %v", err)
	}
	upgrade, err := site.build(t, "1.1.0", site.archive)
	must(t, err)
	screen := newScreen(t)
	screen.clickThrough(t, upgrade)
	expectDriver(t, true)
	expect(t, 0, "1.1.0", "reg", "query", appsKey, "/v", "DisplayVersion")
	eventually(t, "the last page has opened Ghostlan", func() bool { return isRunning(windowless, "ui") })
	screen.useTray(t)
	expect(t, 0, "", installed, "status")
	if log, _ := os.ReadFile(onC("ProgramData/ghostlan/logs/ghostlan.log")); !bytes.Contains(log, []byte("version=1.0.0")) || !bytes.Contains(log, []byte("version=1.1.0")) {
		t.Errorf("the log does not show both versions:\n%s", log)
	}
	if now := systemPath(t); now != path+`;C:\Program Files\Ghostlan` {
		t.Errorf("PATH has %d characters and ends in %q", len(now), now[max(0, len(now)-80):])
	}

	t.Log("the uninstaller leaves only the profiles")
	expect(t, 0, "", installed, "profile", "set", "doom", "game_port=2342")
	program, err := os.ReadFile(onC(folder + "/ghostlan.exe"))
	must(t, err)
	must(t, os.WriteFile(onC("bare.exe"), program, 0o755))
	screen.clickThrough(t, `C:\Program Files\Ghostlan\uninstall.exe`)
	expectNoTrace(t, path)
	expect(t, 0, "doom", `C:\bare.exe`, "profile", "list")

	t.Log("so does a silent one")
	expect(t, 0, "", upgrade, "/S")
	expect(t, 0, "", `C:\Program Files\Ghostlan\uninstall.exe`, "/S")
	expectNoTrace(t, path)

	t.Log("a bare binary installs itself, and the installed copy removes itself")
	expect(t, 0, "is in the group ghostlan-users", `C:\bare.exe`, "service", "install")
	expectMenuEntry(t)
	expect(t, 0, "", installed, "status")
	expect(t, 0, "Ghostlan is removed", installed, "service", "uninstall")
	expectNoTrace(t, path)
}
