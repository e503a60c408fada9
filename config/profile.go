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
	// Misnamed says that the Problem is the file's name, which is another's too or cannot be a profile's.
	Misnamed bool
	// Dropped holds the keys that SetProfile removed along with their relay.
	Dropped []string
	// After a repair, Notes are the Draft's, and Kept is the path of the file as it was.
	Notes []string
	Kept  string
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
			if profiles[i].Problem, profiles[i].Misnamed = err, true; checkProfileName(file.name) != nil {
				profiles[i].Problem = file.fail(fault.New(fault.BadUsage, "has a name that no profile can have").Fix("rename it, with only letters, digits, spaces, dots, - and _"))
			}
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
	return target.save(data, values)
}

func (f *file) save(data []byte, values map[string]string) (Profile, error) {
	data, dropped, err := f.edit(data, values)
	if err == nil {
		err = writeFile(f.path, f.orDefaults(data))
	}
	if err != nil {
		return Profile{}, err
	}
	saved := f.describe()
	saved.Dropped = dropped
	return saved, nil
}

// orDefaults fills a file whose last key has gone, since an empty one counts as damaged.
func (f *file) orDefaults(data []byte) []byte {
	switch {
	case !document.Blank(data):
		return data
	case f.format == document.JSON:
		return []byte("{}\n")
	default:
		return []byte("# Every setting has its default.\n")
	}
}

func writeFile(path string, data []byte) error {
	if err := atomicfile.Write(path, data, 0o600); err != nil {
		return fault.Newf(fault.Storage, "cannot save %s, so nothing changed: %v", path, err).Fix("check the folder's permissions and free space")
	}
	return nil
}

// changeProfile keeps other changes out while it acts on the profile with that name, or that file's name.
func changeProfile(name string, change func(*folder, *file) (Profile, error)) (Profile, error) {
	folder, err := enterFolder(true)
	if err != nil {
		return Profile{}, err
	}
	defer folder.close()
	target, err := folder.pick(name)
	if err != nil {
		return Profile{}, err
	}
	return change(folder, target)
}

// RemoveProfile deletes a profile, which it finds by its name or by its file's, and any copy that a repair has kept.
func RemoveProfile(name string) (Profile, error) {
	return changeProfile(name, func(_ *folder, target *file) (Profile, error) {
		if err := os.Remove(target.path); err != nil {
			return Profile{}, fault.Newf(fault.Storage, "cannot %v", err).Fix("check the folder's permissions")
		}
		_ = os.Remove(target.path + keptEnding) // there seldom is one
		return Profile{Name: target.name, Path: target.path}, nil
	})
}

// RenameProfile gives a profile, which it finds by its name or by its file's, a name that no other has.
func RenameProfile(name, newName string) (Profile, error) {
	return changeProfile(name, func(folder *folder, target *file) (Profile, error) {
		if err := checkProfileName(newName); err != nil {
			return Profile{}, err
		}
		if slices.ContainsFunc(folder.files, func(other file) bool { return other.path != target.path && strings.EqualFold(other.name, newName) }) {
			return Profile{}, fault.New(fault.BadUsage, "a profile has that name already").Fix("choose another")
		}
		ending := strings.TrimPrefix(filepath.Base(target.path), target.name)
		renamed := file{name: newName, path: filepath.Join(folder.path, newName+ending), format: target.format}
		if err := os.Rename(target.path, renamed.path); err != nil {
			return Profile{}, fault.Newf(fault.Storage, "cannot %v", err).Fix("check the folder's permissions")
		}
		_ = os.Rename(target.path+keptEnding, renamed.path+keptEnding) // there seldom is one
		return renamed.describe(), nil
	})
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
	return f.layerOf(data)
}

func (f *file) layerOf(data []byte) (layer, error) {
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

// mistake returns why Load would refuse the file if it held data.
func (f *file) mistake(data []byte) error {
	loaded, err := f.layerOf(data)
	if err == nil {
		_, err = expandInvite([]layer{loaded})
	}
	return err
}

func (f *file) describe() Profile {
	data, err := f.read()
	if err == nil {
		err = f.mistake(data)
	}
	return Profile{Name: f.name, Path: f.path, Problem: err}
}
