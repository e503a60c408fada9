//go:build lab && linux

package dist_test

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestRelease(t *testing.T) {
	first := newRepository(t)
	shell(t, first, "make dist")
	dist := filepath.Join(first, "dist")
	sums := shell(t, dist, "sha256sum --check --quiet SHA256SUMS; cat SHA256SUMS")
	if files := shell(t, dist, "ls"); strings.Count(files, "\n") != strings.Count(sums, "\n")+1 || !strings.Contains(sums, ".exe\n") {
		t.Errorf("the release is\n%s\nand SHA256SUMS is\n%s", files, sums)
	}

	t.Run("another clone gives the same bytes", func(t *testing.T) {
		script := `umask 077; git clone --quiet "$FIRST" elsewhere; cd elsewhere; make dist >&2; cat dist/SHA256SUMS`
		if again := shell(t, t.TempDir(), script, "FIRST="+first, "TZ=Pacific/Auckland"); again != sums {
			t.Errorf("first:\n%s\nthen:\n%s", sums, again)
		}
	})

	for _, arch := range []architecture{{"amd64", "x86_64", elf.EM_X86_64}, {"arm64", "aarch64", elf.EM_AARCH64}} {
		for _, program := range []string{"ghostlan", "ghostlan-relay"} {
			t.Run(program+" for "+arch.name, func(t *testing.T) { checkPackages(t, dist, program, arch) })
		}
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
		shell(t, dir, `cd deb/usr/share; desktop-file-validate applications/ghostlan.desktop; test -s icons/hicolor/scalable/apps/ghostlan.svg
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
