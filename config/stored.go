package config

import "strings"

// ReadProfile returns the keys that a profile's file sets, as SetProfile takes
// them. A secret's value is left empty. A value with a mistake is returned as it
// is written, so that an editor can show it.
func ReadProfile(name string) (map[string]string, error) {
	folder, err := openFolder()
	if err != nil {
		return nil, err
	}
	defer folder.close()
	source, err := folder.need(name)
	if err != nil {
		return nil, err
	}
	data, err := source.read()
	if err != nil {
		return nil, err
	}
	entries, err := source.parse(data)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, entry := range entries {
		text := strings.Join(entry.Items, ", ")
		switch key, err := findKey(entry.Key); {
		case err != nil || key.saysNothing(text):
		case key.Secret || strings.Contains(unwrap(text), inviteScheme):
			values[key.Name] = ""
		case text == "":
			values[key.Name] = "none"
		default:
			values[key.Name] = text
		}
	}
	return values, nil
}
