// Package statedir keeps versioned JSON files in a program's state folder.
package statedir

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/atomicfile"
)

// maxFileSize holds every saved room with the longest list of members.
const maxFileSize = 32 << 20

// ErrDamaged is wrapped by the error for a file that cannot be understood.
var ErrDamaged = errors.New("damaged")

// Dir is a state folder. It is made, for its owner only, by the first Save.
type Dir string

// For returns a program's state folder: GHOSTLAN_STATE_DIR, else the system's
// for a privileged process, else the user's.
func For(program string) Dir {
	if dir := os.Getenv("GHOSTLAN_STATE_DIR"); dir != "" {
		return Dir(dir)
	}
	if runtime.GOOS == "windows" {
		return Dir(filepath.Join(os.Getenv("ProgramData"), program))
	}
	if os.Geteuid() != 0 {
		if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
			return Dir(filepath.Join(dir, program))
		}
		if home, err := os.UserHomeDir(); err == nil {
			return Dir(filepath.Join(home, ".local", "state", program))
		}
	}
	return Dir(filepath.Join("/var/lib", program))
}

// File returns the path of a file in the folder.
func (d Dir) File(name string) string { return filepath.Join(string(d), name) }

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Load reads a file of the given version, or an earlier one, whose fields T must still have. The error is fs.ErrNotExist for a
// missing file, and wraps ErrDamaged for an unreadable one.
func Load[T any](d Dir, name string, version int) (value T, err error) {
	path := d.File(name)
	text, err := readBounded(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, fs.ErrNotExist
	} else if err != nil {
		return value, failure("read", path, err)
	}
	var stored envelope[json.RawMessage]
	err = json.Unmarshal(text, &stored)
	if err == nil && stored.Version > version {
		return value, fault.Newf(fault.Storage, "%s was written by a newer Ghostlan", path).Fix("upgrade, or move the file away to start afresh")
	}
	if err != nil || stored.Version < 1 || json.Unmarshal(stored.Data, &value) != nil {
		var zero T
		return zero, fault.Newf(fault.Storage, "%s is damaged", path).Fix("restore it, or delete it to start afresh").Because(ErrDamaged)
	}
	return value, nil
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize))
}

// Save replaces a file atomically. Only the owner can read it.
func Save[T any](d Dir, name string, version int, value T) error {
	text, err := json.MarshalIndent(envelope[T]{Version: version, Data: value}, "", "  ")
	if err == nil {
		err = os.MkdirAll(string(d), 0o700)
	}
	if err == nil {
		err = d.asOwner(func() error { return atomicfile.Write(d.File(name), append(text, '\n'), 0o600) })
	}
	if err != nil {
		return failure("write", d.File(name), err)
	}
	return nil
}

// Remove deletes a file if it is there.
func (d Dir) Remove(name string) error {
	if err := atomicfile.Remove(d.File(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return failure("delete", d.File(name), err)
	}
	return nil
}

func failure(verb, path string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.Newf(fault.NoPermission, "no permission to %s %s", verb, path).Fix("run as root, or point GHOSTLAN_STATE_DIR at a folder of your own")
	}
	return fault.Newf(fault.Storage, "cannot %s %s (%v)", verb, path, err).Fix("check the disk's free space, or point GHOSTLAN_STATE_DIR at another folder")
}
