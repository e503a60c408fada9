package ui

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/version"
)

// setup is what a page needs to draw its forms.
type setup struct {
	Version  string  `json:"version"`
	Fields   []field `json:"fields"`
	CanStart bool    `json:"can_start"`
	CanAdmit bool    `json:"can_admit"`
	// Name and Relay are what the default profile comes to, or empty if it is broken.
	Name  string `json:"name"`
	Relay string `json:"relay"`
}

// field is a profile's key, as a form shows it.
type field struct {
	Key     string   `json:"key"`
	Label   string   `json:"label"`
	Help    string   `json:"help"`
	Default string   `json:"default"`
	Choices []string `json:"choices"`
	Secret  bool     `json:"secret"`
}

var (
	valueWord   = regexp.MustCompile("`[^`]*`")
	defaultNote = regexp.MustCompile(` \(default ([^)]*)\)`)
)

// helps replace those that would only repeat their field's label.
var helps = map[string]string{
	"relay":    "a server at which the room meets, as host[:port]",
	"invite":   "paste it, or the whole message that holds it",
	"password": "for a private room that is joined by its code instead of an invite",
}

func newField(key config.Key) field {
	made := field{Key: key.Name, Label: label(key.Name), Choices: append([]string{}, key.Choices...), Secret: key.Secret}
	if note := defaultNote.FindStringSubmatch(key.Help); note != nil {
		made.Default = note[1]
	}
	made.Help = valueWord.ReplaceAllStringFunc(defaultNote.ReplaceAllString(key.Help, ""), func(word string) string {
		return strings.ToLower(strings.Trim(word, "`"))
	})
	made.Help = cmp.Or(helps[key.Name], made.Help)
	return made
}

func (s *server) setup(context.Context, nothing) (setup, error) {
	settings, _ := config.LoadOpen("", nil) // the list of profiles says what is wrong
	answer := setup{Version: version.String(), CanStart: s.remedies.Start != nil, CanAdmit: s.remedies.Admit != nil, Name: settings.Name, Relay: settings.Relay}
	for _, key := range config.Keys() {
		answer.Fields = append(answer.Fields, newField(key))
	}
	return answer, nil
}

type profile struct {
	Name string `json:"name"`
	// File is what a change goes by, since two files can have one Name.
	File string `json:"file"`
	// Values has a stored secret's key, and never the secret. It is nil for a file that cannot be edited.
	Values   map[string]string `json:"values,omitzero"`
	Notes    []string          `json:"notes,omitempty"`
	Problem  *fault.Error      `json:"problem"`
	Misnamed bool              `json:"misnamed"`
}

func listProfiles(context.Context, nothing) ([]profile, error) {
	saved, err := config.ListProfiles()
	list := []profile{}
	for _, each := range saved {
		file := filepath.Base(each.Path)
		draft, _ := config.ReadProfile(file) // each.Problem says why
		list = append(list, profile{each.Name, file, draft.Values, draft.Notes, worded(each.Problem), each.Misnamed})
	}
	return list, err
}

type profileChange struct {
	// File is the profile to change. Without it, Name is saved to, and is made if need be.
	File string `json:"file"`
	Name string `json:"name"`
	// Values holds the keys that change. Empty text removes one.
	Values map[string]string `json:"values"`
	// New refuses a name that is taken.
	New bool `json:"new"`
}

type savedProfile struct {
	// Dropped holds the labels of the settings that went with the old relay.
	Dropped []string `json:"dropped,omitempty"`
	// Kept is the name of the copy that a repair has made.
	Kept string `json:"kept,omitempty"`
	// Gone says that the file has been deleted, and so nothing was saved.
	Gone bool `json:"gone,omitempty"`
}

func saveProfile(_ context.Context, change profileChange) (answer savedProfile, err error) {
	if change.New && config.MissingProfile(change.Name) == nil {
		return answer, fault.New(fault.BadUsage, "a profile has that name already").Fix("choose another, or edit that one").About("profile")
	}
	// To SetProfile an empty list can mean "none", but an empty field means the default.
	for _, key := range config.Keys() {
		if text, changed := change.Values[key.Name]; changed && key.List && strings.TrimSpace(text) == "" {
			change.Values[key.Name] = "default"
		}
	}
	var saved config.Profile
	if change.File == "" {
		saved, err = config.SetProfile(change.Name, change.Values)
	} else if saved, err = config.ReviseProfile(change.File, change.Values); errors.Is(err, config.ErrNoProfile) {
		return savedProfile{Gone: true}, nil
	}
	for _, key := range saved.Dropped {
		answer.Dropped = append(answer.Dropped, quoted(key))
	}
	if saved.Kept != "" {
		answer.Kept = filepath.Base(saved.Kept)
	}
	return answer, cmp.Or(err, saved.Problem)
}

func renameProfile(_ context.Context, change profileChange) (nothing, error) {
	_, err := config.RenameProfile(change.File, change.Name)
	return nothing{}, err
}

func removeProfile(_ context.Context, change profileChange) (nothing, error) {
	if _, err := config.RemoveProfile(change.File); !errors.Is(err, config.ErrNoProfile) {
		return nothing{}, err
	}
	return nothing{}, nil
}
