//go:build lab && linux

package dist_test

import (
	"archive/zip"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// Windows on Arm is left to the workflow, since it alone would take a minute to compile.
const makeDist = "make dist WINDOWS_ARCHES=amd64"

func TestRelease(t *testing.T) {
	first := newRepository(t)
	shell(t, first, makeDist)
	dist := filepath.Join(first, "dist")
	sums := shell(t, dist, "sha256sum --check --quiet SHA256SUMS; cat SHA256SUMS")
	if files := shell(t, dist, "ls"); strings.Count(files, "\n") != strings.Count(sums, "\n")+1 || !strings.Contains(sums, ".exe\n") {
		t.Errorf("the release is\n%s\nand SHA256SUMS is\n%s", files, sums)
	}

	t.Run("another clone gives the same bytes", func(t *testing.T) {
		script := `umask 077; git clone --quiet "$FIRST" elsewhere; cd elsewhere; ` + makeDist + ` >&2; cat dist/SHA256SUMS`
		if again := shell(t, t.TempDir(), script, "FIRST="+first, "TZ=Pacific/Auckland"); again != sums {
			t.Errorf("first:\n%s\nthen:\n%s", sums, again)
		}
	})

	t.Run("winget's manifest names the setup program", func(t *testing.T) { checkWinget(t, dist, sums) })

	for _, arch := range []architecture{{"amd64", "x86_64", elf.EM_X86_64}, {"arm64", "aarch64", elf.EM_AARCH64}} {
		for _, program := range []string{"ghostlan", "ghostlan-relay"} {
			t.Run(program+" for "+arch.name, func(t *testing.T) { checkPackages(t, dist, program, arch) })
		}
	}
}

func checkWinget(t *testing.T, dist, sums string) {
	number := strings.TrimPrefix(version, "v")
	archive, err := zip.OpenReader(filepath.Join(dist, "ghostlan_"+number+"_winget.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	var kinds, installers []string
	for _, file := range archive.File {
		var manifest struct {
			Identifier string              `yaml:"PackageIdentifier"`
			Version    string              `yaml:"PackageVersion"`
			Kind       string              `yaml:"ManifestType"`
			Installers []map[string]string `yaml:"Installers"`
		}
		text, err := fs.ReadFile(archive, file.Name)
		if err := errors.Join(err, yaml.Unmarshal(text, &manifest)); err != nil || manifest.Identifier != "Ghostlan.Ghostlan" || manifest.Version != number {
			t.Errorf("%s: %v\n%s", file.Name, err, text)
		}
		kinds = append(kinds, manifest.Kind)
		for _, installer := range manifest.Installers {
			name := strings.TrimPrefix(installer["InstallerUrl"], "https://github.com/ghostlan/ghostlan/releases/download/"+version+"/")
			if line := strings.ToLower(installer["InstallerSha256"]) + "  " + name + "\n"; !strings.Contains(sums, line) {
				t.Errorf("SHA256SUMS lacks %q", line)
			}
			installers = append(installers, installer["Architecture"])
		}
	}
	if got := fmt.Sprint(kinds, installers); got != "[installer defaultLocale version] [x64]" {
		t.Errorf("it holds %s", got)
	}
}

type architecture struct {
	name, rpmName string
	machine       elf.Machine
}

func checkPackages(t *testing.T, dist, program string, arch architecture) {
	dir, number := t.TempDir(), strings.TrimPrefix(version, "v")
	got := shell(t, dir, `dpkg-deb --extract "$BASE.deb" deb; tar -xf "$BASE.tar.gz"
		dpkg-deb --show --showformat '${Package} ${Version} ${Architecture}\n' "$BASE.deb"
		rpm() { command rpm --dbpath "$PWD/rpmdb" "$@" "$BASE.rpm"; }
		rpm --checksig --quiet
		rpm --query --queryformat '%{NAME} %{VERSION} %{ARCH}\n' --package

		# All three hold the same program, and the .rpm the same units and manuals as the .deb.
		cmp deb/usr/bin/$PROGRAM $PROGRAM/$PROGRAM
		rpm --query --queryformat '[%{FILEDIGESTS}  deb%{FILENAMES}\n]' --package | grep -v -e /zsh/ -e /licenses/ | sha256sum --check --quiet
		test -x $PROGRAM/install.sh
		zgrep -q "^.TH .*Ghostlan `+version+`" deb/usr/share/man/man1/$PROGRAM.1.gz
		bash -n deb/usr/share/bash-completion/completions/$PROGRAM
		test -s deb/usr/share/zsh/vendor-completions/_$PROGRAM -a -s deb/usr/share/fish/vendor_completions.d/$PROGRAM.fish`,
		"PROGRAM="+program, fmt.Sprintf("BASE=%s/%s_%s_linux_%s", dist, program, number, arch.name))
	if want := fmt.Sprintf("%s %s %s\n%[1]s %[2]s %[4]s\n", program, number, arch.name, arch.rpmName); got != want {
		t.Errorf("the packages say\n%swant\n%s", got, want)
	}

	if program == "ghostlan" {
		shell(t, dir, `cd deb/usr/share; desktop-file-validate applications/ghostlan.desktop ../../etc/xdg/autostart/ghostlan-tray.desktop; test -s icons/hicolor/scalable/apps/ghostlan.svg
			update-desktop-database applications; grep -q '^x-scheme-handler/ghostlan=ghostlan.desktop' applications/mimeinfo.cache`)
	}

	path := filepath.Join(dir, program, program)
	binary, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if binary.Machine != arch.machine || binary.Section(".interp") != nil {
		t.Errorf("want a static program for %v, got one for %v", arch.machine, binary.Machine)
	}
	if info, err := buildinfo.ReadFile(path); err != nil || strings.Contains(info.String(), "md2man") {
		t.Errorf("the man page generator is linked in, or %v", err)
	}
}
