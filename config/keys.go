package config

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ghostlan/ghostlan/internal/wire/document"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// The keys that have rules beyond their rows.
const (
	keyRelay    = "relay"
	keyFallback = "fallback"
	keyAddress  = "address"
	keyInvite   = "invite"
	keyRoom     = "room"
	keyName     = "name"
	keyPassword = "password"
	keyGamePort = "game_port"
	keyAllow    = "allow"
	keyTLSPort  = "tls_port"
	keyRelayKey = "relay_key"
	keyTLSPin   = "tls_pin"
	keyToken    = "token"
)

const (
	mask         = "********"
	maxAddresses = 8
	// These two admit whatever fits a request to the daemon.
	maxPortRanges  = 4096
	maxValueLength = 16 << 10
	dnsPort        = 53
)

// Key describes a setting, for help texts and completion.
type Key struct {
	Name string
	// Label is its name in a form, or "" if Name will do.
	Label string
	// Help is one line. A word in backquotes stands for the value.
	Help string
	// Choices are the only values, for a key that has few.
	Choices []string
	// List is set for a key that takes several values.
	List bool
	// Secret is set for a key that must not be shown, or passed as a flag.
	Secret bool
}

// kind is how one sort of value is read.
type kind struct {
	// normalise checks one item. Its errors continue a sentence that starts with the key.
	normalise func(string) (string, error)
	maxItems  int
	initial   []string
}

// rule is a key with what it takes to read it.
type rule struct {
	Key
	kind
	field, jsonName string
	inverted        bool // the field holds the opposite of the key
	shape           document.Shape
}

var (
	// Two operators and both families, so that one outage or one missing family leaves some.
	publicResolvers = []string{"1.1.1.1:53", "9.9.9.9:53", "[2606:4700:4700::1111]:53", "[2620:fe::fe]:53"}
	dhtRouters      = []string{"router.bittorrent.com:6881", "dht.transmissionbt.com:6881", "dht.libtorrent.org:25401", "router.utorrent.com:6881"}
	defaultRelay    = hostport.Endpoint{Host: ghost.DefaultRelay, Port: ghost.DefaultPort}.String()

	kinds = map[string]kind{
		"relay":     {normalise: normaliseRelay, initial: []string{defaultRelay}},
		"relay_ip":  {normalise: numericAddress(ghost.DefaultPort), maxItems: maxAddresses},
		"resolver":  {normalise: numericAddress(dnsPort), maxItems: maxAddresses, initial: publicResolvers},
		"dht":       {normalise: normaliseDHT, maxItems: maxAddresses, initial: dhtRouters},
		"stun":      {normalise: normaliseSTUN, maxItems: maxAddresses},
		"ports":     {normalise: normalisePortRange, maxItems: maxPortRanges},
		"invite":    {normalise: normaliseInvite},
		"room":      {normalise: normaliseRoom},
		"name":      {normalise: normaliseName},
		"password":  {normalise: normalisePassword},
		"address":   {normalise: normaliseAddress},
		"port":      {normalise: normalisePort},
		"tls_port":  {normalise: normaliseTLSPort},
		"pin":       {normalise: normalisePin},
		"relay_key": {normalise: normaliseRelayKey},
		"token":     {normalise: normaliseAccessToken},
	}

	keys       = rulesOf[Settings]()
	optionKeys = rulesOf[Options]()
)

// rulesOf reads the tags that Settings describes.
func rulesOf[Fields any]() (rules []rule) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Fields]()) {
		tag := field.Tag.Get
		if tag("help") == "" {
			continue
		}
		r := rule{field: field.Name, kind: kinds[tag("kind")], Key: Key{
			Label: tag("label"), Help: strings.NewReplacer("{", "`", "}", "`").Replace(tag("help")),
			Choices: strings.Fields(tag("choices")), Secret: tag("secret") != "",
		}}
		r.jsonName, _, _ = strings.Cut(tag("json"), ",")
		r.Name, r.inverted = strings.CutPrefix(r.jsonName, "no_")
		if len(r.Choices) > 0 {
			r.kind = choice(r.Choices)
		} else if initial := tag("default"); initial != "" {
			r.initial = strings.Fields(initial)
		}
		switch field.Type.Kind() {
		case reflect.Slice:
			r.List, r.shape = true, document.List
		case reflect.Bool:
			r.Choices, r.shape = []string{"true", "false"}, document.Bare
			r.kind = kind{normalise: document.Boolean, initial: []string{strconv.FormatBool(r.inverted)}}
		case reflect.Uint16:
			r.shape = document.Bare
		default:
			r.shape = document.Quoted
		}
		rules = append(rules, r)
	}
	return rules
}

// Keys lists the settings in the order of the reference.
func Keys() []Key {
	all := make([]Key, len(keys))
	for i, key := range keys {
		all[i] = key.Key
		all[i].Choices = slices.Clone(key.Choices)
	}
	return all
}

func choice(choices []string) kind {
	return kind{
		initial: choices[:1],
		normalise: func(text string) (string, error) {
			if lower := strings.ToLower(text); slices.Contains(choices, lower) {
				return lower, nil
			}
			return "", fault.Newf(fault.BadUsage, "%q is not a choice", text).Fix("use %s", strings.Join(choices, " or "))
		},
	}
}

func findKey(name string) (rule, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		if names[i] = key.Name; key.Name == name {
			return key, nil
		}
	}
	return rule{}, document.UnknownKey(name, names)
}

func (r rule) defaults() []string {
	if r.Name == keyName {
		return []string{defaultName()}
	}
	return r.initial
}

// saysNothing reports whether text in a file or a variable leaves the key to a
// weaker source. Emptying a list that has a default is a choice, and an empty secret is a mistake.
func (r rule) saysNothing(text string) bool {
	return strings.TrimSpace(text) == "" && (!r.List || len(r.initial) == 0) && !r.Secret
}

// parse returns the normalised items of text: exactly one, unless the key is a list.
func (r rule) parse(text string) ([]string, error) {
	switch {
	case len(text) > maxValueLength:
		return nil, fault.Newf(fault.BadUsage, "is longer than %d characters", maxValueLength).Fix("check what was pasted")
	case r.Secret && strings.TrimSpace(text) == "":
		return nil, fault.New(fault.BadUsage, "is empty").Fix("give the %s, or leave the setting out altogether", r.Name)
	case !r.Secret && strings.Contains(unwrap(text), inviteScheme):
		return nil, fault.New(fault.BadUsage, "holds an invite").Fix("%s", fault.UseInvite)
	case r.List:
		return r.parseList(text)
	case r.Name != keyPassword:
		text = strings.TrimSpace(text)
	}
	item, err := r.normalise(text)
	return []string{item}, err
}

func (r rule) parseList(text string) ([]string, error) {
	items := []string{}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "none", "off":
		return items, nil
	case "default":
		return append(items, r.initial...), nil
	}
	for _, word := range document.Items(text) {
		item, err := r.normalise(word)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	if len(items) > r.maxItems {
		return nil, fault.Newf(fault.BadUsage, "has %d items", len(items)).Fix("keep at most %d", r.maxItems)
	}
	return items, nil
}
