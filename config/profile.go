package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/atomicfile"
	"github.com/ghostlan/ghostlan/internal/wire/document"
)

const defaultProfile = "default"

// Profile is a saved file of settings.
type Profile struct {
	Name string
	Path string
	// Problem is why Load would refuse it, or nil.
	Problem error
	// Dropped holds the keys that SetProfile removed along with their relay.
	Dropped []string
}

// ListProfiles returns the player's profiles, sorted by file name.
func ListProfiles() ([]Profile, error) {
	folder, err := openFolder()
	if err != nil {
		return nil, err
	}
	defer folder.close()
	profiles := make([]Profile, len(folder.files))
	for i, file := range folder.files {
		profiles[i] = file.describe()
		if _, err := folder.find(file.name); err != nil {
			profiles[i].Problem = err
		}
	}
	return profiles, nil
}

// SetProfile changes keys of a profile, and makes it if need be. Empty text
// removes a key, except that it turns resolvers and dht off: "default" removes those.
// A change of relay removes the keys that were for the old one, unless they are
// given too. Nothing is written unless every change is good. A mistake elsewhere in
// the file does not stop it, so that mistakes can be repaired one at a time.
func SetProfile(name string, values map[string]string) (Profile, error) {
	folder, err := enterFolder(true)
	if err != nil {
		return Profile{}, err
	}
	defer folder.close()
	target, err := folder.find(name)
	if err != nil {
		return Profile{}, err
	}
	var data []byte
	if target == nil {
		target = &file{name: name, path: filepath.Join(folder.path, name+".toml"), format: document.TOML}
		data = fmt.Appendf(nil, "%s = %d\n", document.VersionKey, profileVersion)
	} else if data, err = target.read(); err != nil {
		return Profile{}, err
	}
	data, dropped, err := target.edit(data, values)
	if err != nil {
		return Profile{}, err
	}
	if document.Blank(data) { // its last key has gone, and an empty file counts as damaged
		data = []byte("# Every setting has its default.\n")
	}
	if err := atomicfile.Write(target.path, data, 0o600); err != nil {
		return Profile{}, fault.Newf(fault.Storage, "cannot save %s, so nothing changed: %v", target.path, err).
			Fix("check the folder's permissions and free space")
	}
	saved := target.describe()
	saved.Dropped = dropped
	return saved, nil
}

// RemoveProfile deletes a profile's file.
func RemoveProfile(name string) (Profile, error) {
	folder, err := enterFolder(true)
	if err != nil {
		return Profile{}, err
	}
	defer folder.close()
	target, err := folder.need(name)
	if err != nil {
		return Profile{}, err
	}
	if err := os.Remove(target.path); err != nil {
		return Profile{}, fault.Newf(fault.Storage, "cannot %v", err).Fix("check the folder's permissions")
	}
	return Profile{Name: target.name, Path: target.path}, nil
}

// MissingProfile returns why Load would not find the profile, or nil if there is a file of that name.
func MissingProfile(name string) error {
	folder, err := openFolder()
	if err != nil {
		return err
	}
	defer folder.close()
	if slices.ContainsFunc(folder.files, func(f file) bool { return strings.EqualFold(f.name, name) }) {
		return nil
	}
	_, err = folder.need(name)
	return err
}

func profileLayer(name string) (layer, error) {
	folder, err := openFolder()
	if err != nil {
		if name == "" {
			// An account without a home can still connect by flags or an invite.
			return layer{}, nil
		}
		return layer{}, err
	}
	defer folder.close()
	var source *file
	if name == "" {
		source, err = folder.find(defaultProfile)
	} else {
		source, err = folder.need(name)
	}
	if source == nil {
		return layer{}, err
	}
	return source.load()
}

func (f *file) load() (layer, error) {
	data, err := f.read()
	if err != nil {
		return layer{}, err
	}
	// With every key at its default, it would lead to an open room on a stranger's relay.
	if document.Blank(data) {
		return layer{}, f.fail(fault.New(fault.BadUsage, "is empty, as a failed save leaves it").
			Fix("give it settings with %s, or remove it", fault.EditProfile))
	}
	entries, err := f.parse(data)
	if err != nil {
		return layer{}, err
	}
	return fileLayer(f.path, entries)
}

func (f *file) parse(data []byte) ([]document.Entry, error) {
	entries, err := document.Parse(f.format, data, profileVersion)
	if err != nil {
		return nil, f.fail(err)
	}
	return entries, nil
}

func (f *file) describe() Profile {
	loaded, err := f.load()
	if err == nil {
		_, err = expandInvite([]layer{loaded})
	}
	return Profile{Name: f.name, Path: f.path, Problem: err}
}
