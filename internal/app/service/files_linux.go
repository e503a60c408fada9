package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/installers/icon"
	"github.com/ghostlan/ghostlan/installers/linux"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/atomicfile"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
)

const (
	usualPrefix = "/usr/local"
	// sparePrefix is for systems whose /usr is read-only, such as SteamOS.
	sparePrefix = "/opt/ghostlan"
	// steamOSKeepDir lists what a system update must leave in /etc.
	steamOSKeepDir = "/etc/atomic-update.conf.d"

	// The record lists the files and folders that Install has made. Root deletes
	// what it names, so it is kept out of the daemon's own folder.
	recordDir     = statedir.Dir("/var/lib/ghostlan-install")
	recordFile    = "files.json"
	recordVersion = 1
)

// systemFolders says where each of linux.System's files goes.
var systemFolders = map[string]string{
	unit:                         ownUnitDir,
	hostsSocket:                  ownUnitDir,
	programsSocket:               ownUnitDir,
	"ghostlan-programs@.service": ownUnitDir,
	"ghostlan-hosts@.service":    ownUnitDir,
	"ghostlan.conf":              "/etc/sysusers.d/",
	"ghostlan-tray.desktop":      "/etc/xdg/autostart/",
	"50-ghostlan.rules":          "/etc/polkit-1/rules.d/",
}

func installFiles(ctx context.Context, out io.Writer) error {
	prefix := usualPrefix
	// SteamOS can have /usr unlocked, but its next update replaces all of it.
	if !writable(prefix+"/bin") || exists(steamOSKeepDir) {
		prefix = sparePrefix
	}
	program := prefix + "/bin/ghostlan"
	files, err := filesFor(prefix, program)
	if err == nil {
		err = writeFiles(files, program)
	}
	if err != nil {
		return fault.Newf(fault.ServiceFailed, "cannot install the service's files (%v)", err).
			Fix("check that the disk has room and can be written, and try again")
	}
	indexHandlers(ctx, prefix+menuFolder)
	fmt.Fprintf(out, "Installed %s.\n", program)
	if prefix == sparePrefix {
		fmt.Fprintln(out, "That folder is on the PATH, and Ghostlan in the menu, from your next login. Until then, type the whole path.")
	}
	return nil
}

// writable looks at the nearest folder that exists.
func writable(path string) bool {
	for !exists(path) {
		path = filepath.Dir(path)
	}
	return unix.Access(path, unix.W_OK) == nil
}

// filesFor returns the content of every file to install, by path.
func filesFor(prefix, program string) (map[string][]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	files, err := manualsIn(filepath.Dir(self), prefix)
	if err != nil {
		return nil, err
	}
	if files[program], err = os.ReadFile("/proc/self/exe"); err != nil {
		return nil, err
	}
	// Outside an icon theme, the picture needs no theme's cache brought up to date.
	picture := prefix + "/share/pixmaps/ghostlan.svg"
	files[picture] = icon.SVG
	relocate := strings.NewReplacer(linux.PackagedProgram, program, "Icon=ghostlan", "Icon="+picture)
	folders := maps.Clone(systemFolders)
	folders[menuEntry] = prefix + menuFolder + "/"
	for name, folder := range folders {
		content, err := linux.System.ReadFile("system/" + name)
		if err != nil {
			return nil, err
		}
		files[folder+name] = []byte(relocate.Replace(string(content)))
	}
	keep := []string{ownUnitDir + "multi-user.target.wants/" + unit}
	for _, name := range slices.Sorted(maps.Keys(systemFolders)) {
		keep = append(keep, systemFolders[name]+name)
	}
	if prefix == sparePrefix {
		const profile = "/etc/profile.d/ghostlan.sh"
		files[profile] = fmt.Appendf(nil, `export PATH="$PATH:%[1]s/bin"
export XDG_DATA_DIRS="${XDG_DATA_DIRS:-/usr/local/share:/usr/share}:%[1]s/share"
`, prefix)
		keep = append(keep, profile)
	}
	if exists(steamOSKeepDir) {
		files[steamOSKeepDir+"/ghostlan.conf"] = []byte(strings.Join(keep, "\n") + "\n")
	}
	return files, nil
}

// manualsIn returns the man pages and completions that a tarball has beside the
// program. It takes nothing from a folder such as /tmp, where anyone could leave a
// completion script for root to install, and follows no link out of the folder.
func manualsIn(dir, prefix string) (map[string][]byte, error) {
	files := map[string][]byte{}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat("."); err != nil || info.Mode()&0o002 != 0 {
		return files, err
	}
	source := root.FS()
	for _, pattern := range []string{
		"share/man/man1/ghostlan*.1.gz", "share/bash-completion/completions/ghostlan",
		"share/zsh/site-functions/_ghostlan", "share/fish/vendor_completions.d/ghostlan.fish",
	} {
		names, _ := fs.Glob(source, pattern) // fails only on a bad pattern
		for _, name := range names {
			if files[filepath.Join(prefix, name)], err = fs.ReadFile(source, name); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// writeFiles writes the record first, so that Uninstall can undo half an Install.
func writeFiles(files map[string][]byte, program string) error {
	// Everyone must be able to enter the new folders.
	defer unix.Umask(unix.Umask(0o022))
	record, err := loadRecord()
	if err != nil {
		return err
	}
	for path := range files {
		record = append(record, path)
		for dir := filepath.Dir(path); !exists(dir); dir = filepath.Dir(dir) {
			record = append(record, dir)
		}
	}
	// This puts each folder before what is in it.
	slices.Sort(record)
	if err := statedir.Save(recordDir, recordFile, recordVersion, slices.Compact(record)); err != nil {
		return err
	}
	for path, content := range files {
		mode := fs.FileMode(0o644)
		if path == program {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		// A link is replaced, not followed: a masked unit leads to /dev/null.
		if _, err := os.Readlink(path); err == nil {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
		if err := atomicfile.Write(path, content, mode); err != nil {
			return err
		}
	}
	return nil
}

func loadRecord() ([]string, error) {
	record, err := statedir.Load[[]string](recordDir, recordFile, recordVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return record, err
}

// removeFiles keeps a folder that others have come to use.
func removeFiles(ctx context.Context) error {
	record, err := loadRecord()
	if err != nil {
		return err
	}
	if len(record) == 0 {
		// The record is lost, but these are always in the same place.
		for name, folder := range systemFolders {
			record = append(record, folder+name)
		}
	}
	var stuck []string
	for _, path := range slices.Backward(record) {
		if err := os.Remove(path); err != nil && exists(path) && !errors.Is(err, unix.ENOTEMPTY) {
			stuck = append(stuck, err.Error())
		}
		if filepath.Base(path) == menuEntry {
			indexHandlers(ctx, filepath.Dir(path))
		}
	}
	if len(stuck) > 0 {
		return fault.Newf(fault.ServiceFailed, "some of the service's files remain (%s)", strings.Join(stuck, "; ")).
			Fix("make their disk writable, and try again")
	}
	return os.RemoveAll(string(recordDir))
}
