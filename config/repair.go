package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/document"
)

// keptEnding marks the copy of a file from before its repair.
const keptEnding = ".broken"

// Draft is a profile as an editor shows it. That of a broken file is what its author most likely meant.
type Draft struct {
	// Values are as SetProfile takes them, mistakes included. A secret's is left empty.
	Values map[string]string
	// Notes say what a repair would read otherwise than it is written, or leave out. They quote no value.
	Notes []string
}

// reading is a Draft that has its secrets.
type reading struct {
	Draft
	// base is what to write the values into: the file itself, if only its keys or values are wrong.
	base []byte
	// strays are the keys in base that are no settings, and unsure the secrets that must be given again.
	strays, unsure []string
}

// ReadProfile returns the draft of a profile, which it finds by its name or by its file's.
func ReadProfile(name string) (Draft, error) {
	folder, err := openFolder()
	if err != nil {
		return Draft{}, err
	}
	defer folder.close()
	source, err := folder.pick(name)
	if err != nil {
		return Draft{}, err
	}
	_, read, err := source.study()
	for _, key := range keys {
		if text, has := read.Values[key.Name]; has && (key.Secret || strings.Contains(unwrap(text), inviteScheme)) {
			read.Values[key.Name] = ""
		}
	}
	return read.Draft, err
}

// ReviseProfile is SetProfile for a profile that must exist, and must be sound afterwards. A broken one
// becomes its draft with the changes, and the file as it was is kept beside it.
func ReviseProfile(name string, changes map[string]string) (Profile, error) {
	return changeProfile(name, func(_ *folder, target *file) (Profile, error) {
		data, read, err := target.study()
		if err != nil {
			return Profile{}, err
		}
		if target.mistake(data) == nil {
			return target.save(data, changes)
		}
		values, dropped, err := read.with(changes)
		if err != nil {
			return Profile{}, err
		}
		repaired, _, err := target.edit(read.base, values)
		if err == nil {
			err = target.mistake(target.orDefaults(repaired))
		}
		if err == nil {
			err = writeFile(target.path+keptEnding, data)
		}
		if err != nil {
			return Profile{}, err
		}
		saved, err := target.save(repaired, nil)
		saved.Dropped, saved.Notes, saved.Kept = dropped, read.Notes, target.path+keptEnding
		return saved, err
	})
}

// with returns every key to write, and those that stay behind with a relay that the changes replace.
func (r reading) with(changes map[string]string) (values map[string]string, dropped []string, err error) {
	values, given := maps.Clone(r.Values), map[string]string{}
	for key, text := range changes {
		given[document.CanonicalKey(key)] = text
	}
	has := func(in map[string]string, key string) bool { _, ok := in[key]; return ok }
	moves := (has(values, keyRelay) || has(values, keyInvite)) && (has(given, keyRelay) || has(given, keyInvite))
	for _, key := range []string{keyFallback, keyTLSPort, keyTLSPin, keyRelayKey, keyToken} {
		if port, _ := normaliseTLSPort(values[key]); moves && has(values, key) && !has(given, key) && (key != keyTLSPort || port != tlsOff) {
			values[key], dropped = "", append(dropped, key)
		}
	}
	for _, key := range r.unsure {
		// To drop a password without a word would lead to an open room.
		if !has(given, key) && !slices.Contains(dropped, key) {
			return nil, nil, fault.Newf(fault.BadUsage, "the %s in the file cannot be read for certain", key).Fix("give it again, or remove it").About(key)
		}
	}
	for _, key := range r.strays {
		values[key] = ""
	}
	maps.Copy(values, given)
	return values, dropped, nil
}

// study fails only for a file that is no text, or is a newer Ghostlan's.
func (f *file) study() (data []byte, read reading, err error) {
	if data, err = f.read(); err != nil {
		return nil, read, err
	}
	text, _, err := document.Decode(data)
	if err != nil {
		return nil, read, f.fail(err)
	}
	entries, refusal := f.parse(data)
	whole := refusal == nil && !slices.ContainsFunc(entries, func(entry document.Entry) bool { return entry.Problem != nil })
	if read.Values, read.base = map[string]string{}, data; !whole {
		entries, read.base = document.Salvage(f.format, text), nil
	}
	for _, entry := range entries {
		if entry.Key == document.VersionKey {
			if version, _ := strconv.Atoi(strings.Join(entry.Items, "")); version > profileVersion {
				return nil, reading{}, cmp.Or(refusal, f.mistake(data))
			}
			continue
		}
		if _, err := findKey(entry.Key); err != nil && whole {
			read.strays = append(read.strays, entry.Key)
		}
		if note := read.take(entry, entries); note != "" {
			read.Notes = append(read.Notes, fmt.Sprintf("line %d %s", entry.Line, note))
		}
	}
	if document.Blank(data) {
		read.Notes = []string{"the file is empty, so every setting has its default"}
	}
	return data, read, nil
}

// take returns what there is to say about the entry, if anything.
func (r *reading) take(entry document.Entry, all []document.Entry) (note string) {
	key, err := findKey(entry.Key)
	if err != nil {
		guess := meantKey(entry.Key)
		if key, err = findKey(guess); err != nil || slices.ContainsFunc(all, func(other document.Entry) bool { return other.Key == guess }) {
			return "is no setting, and is left out"
		}
		note = "has a misspelt key, and is read as " + guess
	}
	text := strings.Join(entry.Items, ", ")
	_, repeated := r.Values[key.Name]
	switch {
	case key.Secret && (repeated && text != r.Values[key.Name] || entry.Problem != nil || entry.List || entry.CutByComment && key.Name != keyInvite || text == ""):
		r.Values[key.Name], r.unsure = "", append(r.unsure, key.Name)
		return "has a " + key.Name + " that cannot be read for certain, so give it again"
	case repeated:
		return "sets " + key.Name + " again, and is left out"
	case entry.Problem != nil:
		note = "may be misread, so check " + key.Name
	}
	if !key.saysNothing(text) {
		r.Values[key.Name] = cmp.Or(text, "none")
	}
	return note
}

// meantKey tries the secrets first, or room_password would be shown as a room's code.
func meantKey(written string) string {
	var secrets, all []string
	for _, key := range keys {
		if all = append(all, key.Name); key.Secret {
			secrets = append(secrets, key.Name)
		}
	}
	return cmp.Or(document.Nearest(written, secrets), document.Nearest(written, all))
}
