package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// This file moves values between the keys' text and the fields of Settings and Options.

// decode fills target's fields from the strongest layer that has each, or else its default.
func decode(keys []rule, layers []layer, target any) error {
	merged := viper.New()
	for _, key := range keys {
		merged.SetDefault(key.jsonName, key.held(key.defaults()))
	}
	for _, layer := range layers {
		values := map[string]any{}
		for _, key := range keys {
			if items, ok := layer.values[key.Name]; ok {
				values[key.jsonName] = key.held(items)
			}
		}
		if err := merged.MergeConfigMap(values); err != nil {
			return err
		}
	}
	return merged.Unmarshal(target, func(c *mapstructure.DecoderConfig) { c.TagName, c.Squash = "json", true })
}

// held is the form in which viper holds the items.
func (r rule) held(items []string) any {
	switch {
	case r.List:
		return append([]string{}, items...) // never null in JSON
	case r.inverted:
		return items[0] != "true"
	}
	return strings.Join(items, "")
}

func (r rule) value(fields any) any {
	field := reflect.ValueOf(fields).FieldByName(r.field)
	if r.inverted {
		return !field.Bool()
	}
	return field.Interface()
}

func (r rule) text(fields any) string {
	if items, ok := r.value(fields).([]string); ok {
		return strings.Join(items, ", ")
	}
	return fmt.Sprint(r.value(fields))
}

// Shown returns each key's value, and the same as text, with the secrets masked.
func (s Settings) Shown() (values map[string]any, texts map[string]string) {
	values, texts = map[string]any{}, map[string]string{}
	for _, key := range keys {
		values[key.Name], texts[key.Name] = key.value(s), key.text(s)
		if key.Secret && key.text(s) != "" {
			values[key.Name], texts[key.Name] = mask, mask
		}
	}
	return values, texts
}

// Checked judges options that did not come from Load by Load's rules. It spells
// each value one way, and fills in the defaults.
func (o Options) Checked() (checked Options, err error) {
	given := newLayer(fault.BadUsage, "", fault.Key)
	given.given = true
	for _, key := range optionKeys {
		if !reflect.ValueOf(o).FieldByName(key.field).IsZero() {
			err = cmp.Or(err, given.set(key, key.text(o)))
		}
	}
	err = cmp.Or(err, decode(optionKeys, []layer{given}, &checked))
	return checked, err
}

// Difference returns the first key in which two checked Options differ, or "".
func (o Options) Difference(other Options) string {
	for _, key := range optionKeys {
		if key.text(o) != key.text(other) {
			return key.Name
		}
	}
	return ""
}

// With returns the options with other's values for the named keys.
func (o Options) With(other Options, named []string) Options {
	for _, key := range optionKeys {
		if slices.Contains(named, key.Name) {
			reflect.ValueOf(&o).Elem().FieldByName(key.field).Set(reflect.ValueOf(other).FieldByName(key.field))
		}
	}
	return o
}
