package config

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/viper"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/document"
)

const (
	variablePrefix = "GHOSTLAN"
	profileVersion = 1
)

// layer is what one source says. Each is checked before viper merges them,
// because afterwards nobody knows which source to blame.
type layer struct {
	values map[string][]string
	code   fault.Code
	// origin says where the layer's invite is, as "in game.toml".
	origin string
	// label names a key as the player wrote it there.
	label func(key string) fault.Text
	// given is set where each key has a flag or a field, which a front end can point at.
	given bool
}

func newLayer(code fault.Code, origin string, label func(key string) fault.Text) layer {
	return layer{values: map[string][]string{}, code: code, origin: origin, label: label}
}

func (l layer) set(key rule, text string) error {
	items, err := key.parse(text)
	if err != nil {
		return l.fail(key.Name, err)
	}
	l.values[key.Name] = items
	return nil
}

func (l layer) has(key string) bool {
	_, ok := l.values[key]
	return ok
}

func (l layer) fail(key string, cause error) error {
	code := l.code
	if key == keyInvite && code == fault.BadUsage {
		code = fault.BadInvite
	}
	failure := fault.Wrap(code, l.label(key)+" ", cause)
	if l.given {
		failure.Field = key
	}
	return failure
}

func flagLayer(flags map[string]string) (layer, error) {
	result := newLayer(fault.BadUsage, "that you gave", func(key string) fault.Text {
		if key == keyInvite || key == keyPassword || key == keyToken {
			return fault.Textf("the %s", key)
		}
		return fault.Setting(key)
	})
	result.given = true
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		key, err := findKey(name)
		if err != nil {
			return layer{}, fault.Wrap(fault.BadUsage, "", err)
		}
		if err := result.set(key, flags[name]); err != nil {
			return layer{}, err
		}
	}
	return result, nil
}

func variable(key string) string { return variablePrefix + "_" + strings.ToUpper(key) }

func variableLayer() (layer, error) {
	result := newLayer(fault.BadUsage, "in "+variable(keyInvite), func(key string) fault.Text { return fault.Plain(variable(key)) })
	variables := viper.New()
	variables.SetEnvPrefix(variablePrefix)
	variables.AllowEmptyEnv(true)
	variables.AutomaticEnv()
	for _, key := range keys {
		if text := variables.GetString(key.Name); variables.IsSet(key.Name) && !key.saysNothing(text) {
			if err := result.set(key, text); err != nil {
				return layer{}, err
			}
		}
	}
	return result, nil
}

// fileLayer returns the values that are good even when it returns an error,
// which is about the first that is not.
func fileLayer(path string, entries []document.Entry) (layer, error) {
	lines := map[string]int{}
	result := newLayer(fault.BadProfile, "in "+path, func(key string) fault.Text {
		return fault.Textf("%s line %d: %s", path, lines[key], key)
	})
	var first error
	for _, entry := range entries {
		lines[entry.Key] = entry.Line
		key, err := findKey(entry.Key)
		switch {
		case entry.Key == document.VersionKey:
			continue
		case err != nil:
			err = fault.Wrap(fault.BadProfile, fault.Textf("%s line %d: ", path, entry.Line), err)
		default:
			err = result.setEntry(key, entry)
		}
		first = cmp.Or(first, err)
	}
	return result, first
}

func (l layer) setEntry(key rule, entry document.Entry) error {
	text, err := entry.Text(key.List || key.Name == keyRelay)
	switch {
	case err != nil:
		return l.fail(key.Name, err)
	case entry.CutByComment && (key.Name == keyPassword || key.Name == keyToken):
		return l.fail(key.Name, fault.New(fault.BadUsage, "is followed by #, which starts a comment").Fix("put the %s in quotes", key.Name))
	case key.saysNothing(text):
		return nil
	}
	return l.set(key, text)
}

// expandInvite writes what the strongest invite stands for into that invite's
// layer, and returns it. Layers run from the weakest to the strongest.
func expandInvite(layers []layer) (Invite, error) {
	level := strongest(layers, keyInvite)
	if level < 0 {
		return Invite{}, nil
	}
	source := layers[level]
	invite := source.invite()
	for _, implied := range [][2]string{{keyRelay, invite.Relay}, {keyRoom, invite.Room}, {keyPassword, ""}} {
		key, value := implied[0], implied[1]
		if at := strongest(layers, key); at >= level && layers[at].values[key][0] != value {
			return Invite{}, layers[at].fail(key, contradiction(source.origin, key, value))
		}
		source.values[key] = []string{value}
	}
	stated := map[string]string{
		keyGamePort: portText(invite.GamePort), keyTLSPort: portText(invite.TLSPort),
		keyTLSPin: hex.EncodeToString(invite.TLSPin), keyRelayKey: invite.RelayKey, keyToken: invite.Token,
	}
	if at := strongest(layers[:level], keyTLSPort); at >= 0 && layers[at].turnsTLSOff() {
		stated[keyTLSPort] = tlsOff
	}
	for key, value := range stated {
		if value != "" && !source.has(key) {
			source.values[key] = []string{value}
		}
	}
	// Anyone can make an invite, so it gets a token only if that was given for its relay.
	var named string
	for _, weaker := range layers[:level] {
		if named = cmp.Or(weaker.relay(), named); named != invite.Relay {
			delete(weaker.values, keyToken)
		}
	}
	return invite, nil
}

// dropOtherRelaysAccess keeps what describes one relay from the relay that a
// stronger source names, and so out of that relay's invites.
func dropOtherRelaysAccess(layers []layer) {
	level := strongest(layers, keyRelay)
	for _, weaker := range layers[:max(level, 0)] {
		if relay := weaker.relay(); relay != "" && relay != layers[level].relay() {
			for _, key := range weaker.relayAccess() {
				delete(weaker.values, key)
			}
		}
	}
}

// relayAccess returns the layer's keys that are good for its own relay only.
func (l layer) relayAccess() []string {
	return slices.DeleteFunc([]string{keyFallback, keyTLSPort, keyTLSPin, keyRelayKey, keyToken}, func(key string) bool {
		return !l.has(key) || key == keyTLSPort && l.turnsTLSOff()
	})
}

// turnsTLSOff reports a choice of the player's, which is no fact about a relay.
func (l layer) turnsTLSOff() bool { return slices.Contains(l.values[keyTLSPort], tlsOff) }

// relay returns "" if the layer names none.
func (l layer) relay() string {
	return cmp.Or(strings.Join(l.values[keyRelay], ""), l.invite().Relay)
}

func portText(port uint16) string {
	if port == 0 {
		return ""
	}
	return strconv.Itoa(int(port))
}

func contradiction(origin, key, value string) error {
	if key == keyPassword {
		return fault.Newf(fault.BadUsage, "cannot go with the invite %s, which settles the room's secret", origin).Fix("drop one of the two")
	}
	if value == "" {
		return fault.Newf(fault.BadUsage, "contradicts the invite %s, whose room has no relay", origin).Fix("drop one of the two")
	}
	return fault.Newf(fault.BadUsage, "contradicts the invite %s, whose %s is %s", origin, key, value).Fix("drop one of the two")
}

// invite returns the zero Invite if the layer has none.
func (l layer) invite() Invite {
	invite, _, _ := readInvite(strings.Join(l.values[keyInvite], "")) // set has checked it
	return invite
}

// strongest returns the index of the last layer that has the key, or -1.
func strongest(layers []layer, key string) int {
	for i, layer := range slices.Backward(layers) {
		if layer.has(key) {
			return i
		}
	}
	return -1
}
