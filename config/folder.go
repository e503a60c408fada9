package config

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/ghostlan/ghostlan/config/internal/login"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/document"
)

const (
	folderVariable = "GHOSTLAN_CONFIG_DIR"
	folderName     = "ghostlan"
	maxFileSize    = 64 << 10
	maxFolderFiles = 4096
	maxProfileName = 64

	// The lock has a file of its own, because a save replaces the profile's.
	lockName     = ".lock"
	lockPatience = 10 * time.Second
	lockRetry    = 5 * time.Millisecond
)

var (
	// Notepad adds .txt, and Explorer hides it.
	fileName     = regexp.MustCompile(`(?i)^(.+)\.(toml|yaml|yml|json)(?:\.txt)?$`)
	profileName  = regexp.MustCompile(`^[\pL\pN_](?:[\pL\pM\pN_. -]*[\pL\pM\pN_-])?$`)
	reservedName = regexp.MustCompile(`(?i)^(?:con|prn|aux|nul|(?:com|lpt)[0-9¹²³]) *(?:\.|$)`)
)

// ErrNoProfile is the cause of an error about a profile that does not exist.
var ErrNoProfile = errors.New("no such profile")

// folder is where the profiles are, as it was when it was opened.
type folder struct {
	path  string
	files []file
	// close ends the file access that enterFolder began, on the same goroutine.
	close func()
}

type file struct {
	name   string
	path   string
	format document.Format
}

// locateFolder also returns whom to act as, if not the process's own user. A
// player who needs sudo to connect still means the profiles saved without it.
func locateFolder() (path string, owner *user.User, err error) {
	sudoer := login.Sudoer()
	if path = os.Getenv(folderVariable); path == "" {
		if sudoer != nil && os.Getenv("XDG_CONFIG_HOME") == "" {
			path = filepath.Join(sudoer.HomeDir, ".config")
		} else if path, err = os.UserConfigDir(); err != nil {
			return "", nil, err
		}
		path = filepath.Join(path, folderName)
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", nil, err
	}
	if sudoer != nil && strings.HasPrefix(path, filepath.Clean(sudoer.HomeDir)+string(filepath.Separator)) {
		owner = sudoer
	}
	return path, owner, nil
}

func openFolder() (*folder, error) { return enterFolder(false) }

// enterFolder makes the folder if it is for a change, and keeps other changes out until close.
func enterFolder(forChange bool) (*folder, error) {
	unusable := func(err error) error {
		return fault.Newf(fault.Storage, "cannot open the profiles' folder: %v", err).Fix("set %s to a folder of your own", folderVariable)
	}
	path, owner, err := locateFolder()
	if err != nil {
		return nil, unusable(err)
	}
	restore, err := login.As(owner)
	if err != nil {
		return nil, unusable(err)
	}
	lock := flock.New(filepath.Join(path, lockName))
	f := &folder{path: path, close: func() {
		_ = lock.Close()
		restore()
	}}
	if forChange {
		if err := takeTurn(lock); err != nil {
			f.close()
			return nil, err
		}
	}
	if f.files, err = listFiles(path); err != nil {
		f.close()
		return nil, unusable(err)
	}
	return f, nil
}

func takeTurn(lock *flock.Flock) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	err := os.MkdirAll(filepath.Dir(lock.Path()), 0o700)
	if err == nil {
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fault.Newf(fault.Storage, "another Ghostlan has held %s for %v, so nothing changed", lock.Path(), lockPatience).Fix("end it, and try again")
	case err != nil:
		return fault.Newf(fault.Storage, "cannot write to the profiles' folder, so nothing changed: %v", err).Fix("check its permissions and free space")
	}
	return nil
}

func listFiles(path string) ([]file, error) {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(maxFolderFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > maxFolderFiles {
		return nil, fmt.Errorf("%s holds more than %d files", path, maxFolderFiles)
	}
	slices.Sort(names)
	var files []file
	for _, name := range names {
		match := fileName.FindStringSubmatch(name)
		if match == nil || strings.ContainsAny(name[:1], ".~") { // an editor's own file
			continue
		}
		if format, ok := document.Formats[strings.ToLower(match[2])]; ok {
			files = append(files, file{name: match[1], path: filepath.Join(path, name), format: format})
		}
	}
	return files, nil
}

// checkProfileName applies Windows' rules everywhere, so that a folder can be copied there.
func checkProfileName(name string) error {
	switch {
	case len(name) > maxProfileName || !profileName.MatchString(name):
		// Not quoted: it may be part of an invite.
		return fault.New(fault.BadUsage, "that is not a profile's name").Fix("use up to %d letters, digits, spaces, dots, - and _, and no path", maxProfileName)
	case fileName.MatchString(name):
		return fault.Newf(fault.BadUsage, "%q is a file's name", name).Fix("leave out the ending")
	case reservedName.MatchString(name):
		return fault.Newf(fault.BadUsage, "%q cannot be a profile's name, because Windows keeps it for a device", name).Fix("choose another")
	}
	return nil
}

// find ignores case, as Windows does. It returns nil if there is no such profile.
func (f *folder) find(name string) (*file, error) {
	if err := checkProfileName(name); err != nil {
		return nil, err
	}
	var found *file
	for _, candidate := range f.files {
		if !strings.EqualFold(candidate.name, name) {
			continue
		}
		if found != nil {
			return nil, fault.Newf(fault.BadProfile, "both %s and %s are the profile %q", found.path, candidate.path, name).Fix("delete or rename one")
		}
		found = &candidate
	}
	return found, nil
}

// pick is need, but also takes a file's own name, which is the only way to one that is misnamed.
func (f *folder) pick(name string) (*file, error) {
	if i := slices.IndexFunc(f.files, func(each file) bool { return filepath.Base(each.path) == name }); i >= 0 {
		return &f.files[i], nil
	} else if fileName.MatchString(name) && !LooksLikeInvite(name) {
		return nil, fault.Newf(fault.BadProfile, "there is no file %q in %s", name, f.path).Fix("%s", fault.MakeProfile).Because(ErrNoProfile)
	}
	return f.need(name)
}

// need is find for a profile that must exist.
func (f *folder) need(name string) (*file, error) {
	if found, err := f.find(name); found != nil || err != nil {
		return found, err
	}
	names := make([]string, len(f.files))
	for i, candidate := range f.files {
		names[i] = candidate.name
	}
	advice := fault.Textf("%s", fault.MakeProfile)
	if guess := document.Nearest(strings.ToLower(name), names); guess != "" {
		advice = fault.Textf("did you mean %s?", guess)
	}
	return nil, fault.Newf(fault.BadProfile, "there is no profile %q in %s", name, f.path).Fix("%s", advice).Because(ErrNoProfile)
}

func (f *file) read() ([]byte, error) {
	data, err := document.ReadFile(f.path, maxFileSize)
	if err != nil {
		return nil, f.fail(err)
	}
	return data, nil
}

func (f *file) fail(cause error) error {
	return fault.Wrap(fault.BadProfile, fault.Plain(f.path+" "), cause)
}
