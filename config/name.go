package config

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ghostlan/ghostlan/config/internal/login"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
)

const anonymousName = "Player"

func defaultName() string { return fitName(login.Name()) }

func fitName(text string) string {
	name := []rune(safetext.Name(text))
	return cmp.Or(strings.TrimSpace(string(name[:min(len(name), safetext.MaxName)])), anonymousName)
}

func asciiName(text string) string {
	return cmp.Or(login.ASCII(text, ghost.MaxNameLength), anonymousName)
}

func normaliseName(text string) (string, error) {
	switch name := safetext.Name(text); {
	case asciiName(text) == text: // an open room shows it as it is, spaces and all
		return text, nil
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return "", fault.Newf(fault.BadUsage, "%q has characters that cannot be shown", text).Fix("try %q", fitName(text))
	case name != fitName(text):
		return "", fault.Newf(fault.BadUsage, "%q is not 1 to %d visible characters", text, safetext.MaxName).Fix("try %q", fitName(text))
	default:
		return name, nil
	}
}

// ParseName reads a name as the key name takes it, and spells it as a private room does.
func ParseName(text string) (string, error) {
	name, err := normaliseName(strings.TrimSpace(text))
	if err != nil {
		return "", fault.Wrap(fault.BadUsage, "the name ", err).About(keyName)
	}
	return safetext.Name(name), nil
}

// OpenRoomName returns the name in ASCII, which is all that protocol v5 carries.
// Only a name that the player did not choose is respelt.
func (s Settings) OpenRoomName() (string, error) {
	if s.DefaultName {
		return asciiName(login.Name()), nil
	}
	if ascii := asciiName(s.Name); ascii != s.Name {
		return "", fault.Newf(fault.BadUsage, "the name %q is not ASCII, which is all that an open room can show", s.Name).
			Fix("try %s", fault.Set(keyName, ascii)).About(keyName)
	}
	return s.Name, nil
}
