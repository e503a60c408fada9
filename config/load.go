package config

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/wire/document"
)

// Load returns validated settings. For each key a flag beats GHOSTLAN_<KEY>,
// which beats the profile, which beats the default. The profile "" means the one
// named default, if there is one. flags maps keys to text as typed, with commas
// between the items of a list.
func Load(profile string, flags map[string]string) (Settings, error) {
	return load(profile, flags, false)
}

// LoadOpen is Load for a relay's open rooms. A saved password is left out, and a saved invite only says where its relay is.
func LoadOpen(profile string, flags map[string]string) (Settings, error) {
	return load(profile, flags, true)
}

func load(profile string, flags map[string]string, open bool) (Settings, error) {
	fromFlags, err := flagLayer(flags)
	if err != nil {
		return Settings{}, err
	}
	fromVariables, err := variableLayer()
	if err != nil {
		return Settings{}, err
	}
	fromFile, err := profileLayer(profile)
	if err != nil {
		return Settings{}, err
	}
	if open {
		if err := dropSecrets(fromFile, fromVariables); err != nil {
			return Settings{}, err
		}
	}
	given := []string{}
	for _, key := range keys {
		// A variable's relay or room is where to go when nothing else says.
		personal := key.Name == keyName || key.Name == keyAddress || slices.ContainsFunc(optionKeys, func(r rule) bool { return r.Name == key.Name })
		if fromFlags.has(key.Name) || personal && fromVariables.has(key.Name) || profile != "" && fromFile.has(key.Name) {
			given = append(given, key.Name)
		}
	}
	settings, err := merge([]layer{fromFile, fromVariables, fromFlags})
	settings.Given = given
	return settings, err
}

func dropSecrets(layers ...layer) error {
	invite, err := expandInvite(layers)
	for _, each := range layers {
		if each.has(keyInvite) && invite.Relay == "" {
			delete(each.values, keyRelay)
		}
		if each.has(keyInvite) && invite.Secret != nil {
			delete(each.values, keyRoom)
		}
		delete(each.values, keyInvite)
		delete(each.values, keyPassword)
	}
	return err
}

// merge takes layers from the weakest to the strongest.
func merge(layers []layer) (Settings, error) {
	invite, err := expandInvite(layers)
	if err != nil {
		return Settings{}, err
	}
	dropOtherRelaysAccess(layers)
	settings := Settings{
		DefaultName: strongest(layers, keyName) < 0, TLSPortNamed: strongest(layers, keyTLSPort) >= 0,
		RelayID: invite.RelayID, Secret: invite.Secret, Ticket: invite.Ticket, Members: invite.Members,
	}
	if err := decode(keys, layers, &settings); err != nil {
		return Settings{}, err
	}
	settings.RelayNamed = strongest(layers, keyRelay) >= 0 && settings.Relay != ""
	// A forged invite could name a trusted relay, and draw the player's token to an address of its own.
	if settings.Token != invite.Token {
		invite.Fallback, invite.Fleet = nil, nil
	}
	settings.Fleet = invite.Fleet
	for _, addr := range invite.Fallback {
		if !slices.Contains(settings.Fallback, addr.String()) {
			settings.Fallback = append(settings.Fallback, addr.String())
		}
	}
	return settings, nil
}

// ReadSecret reads a password or an invite from a file or a pipe, in any encoding
// that a profile may have. It removes the final line ends and nothing else. Its
// errors continue a sentence that starts with the file's name.
func ReadSecret(from io.Reader) (string, error) {
	data, err := document.Read(from, maxFileSize)
	if err != nil {
		return "", err
	}
	text, _, err := document.Decode(data)
	if err != nil {
		return "", err
	}
	if text = strings.TrimRight(text, "\n"); text == "" {
		return "", errors.New("is empty")
	}
	return text, nil
}
