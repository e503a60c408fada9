package relaycmd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ghostlan/ghostlan/internal/fault"
)

const maxFileSize = 1 << 20

// Parsers quote what they cannot read, and their errors go to the log.
var tokenStart = regexp.MustCompile(`(?im)^[^#\n]*\btoken["']?\s*[=:]\s*\W?(\S{8})`)

// source is where settings come from: flags, variables and the config file.
type source struct {
	flags *pflag.FlagSet
	// file must exist. It is the one that was named, or the usual one once that
	// has been seen, so that losing it does not drop the token and the bans.
	file  string
	usual string
}

func newSource(flags *pflag.FlagSet, usual string) *source {
	s := &source{flags: keyFlags(), usual: usual}
	flags.AddFlagSet(s.flags)
	flags.StringVar(&s.file, "config", "", "config `file` in TOML, YAML or JSON"+usualFileNote)
	return s
}

func (s *source) load() (settings, error) {
	path := cmp.Or(s.file, s.usual)
	text, err := readText(path)
	switch {
	case s.file == "" && errors.Is(err, fs.ErrNotExist):
		path = ""
	case err != nil:
		return settings{}, fault.New(fault.BadUsage, err.Error())
	}
	s.file = path
	loaded, err := s.merge(path, text)
	if err != nil {
		where := "bad settings"
		if path != "" {
			where += " in " + path + ", a flag or a variable"
		}
		return loaded, fault.New(fault.BadUsage, where+": "+oneLine(err))
	}
	return loaded, nil
}

func oneLine(err error) string {
	text := strings.TrimPrefix(err.Error(), "decoding failed due to the following error(s):")
	text = strings.ReplaceAll(text, "'' has invalid keys", "unknown keys")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }), "; ")
}

func (s *source) merge(path string, text []byte) (settings, error) {
	v := viper.New()
	if path != "" {
		if err := readFile(v, path, text); err != nil {
			return settings{}, err
		}
	}
	v.SetEnvPrefix("ghostlan_relay")
	_ = v.BindEnv("token") // these fail only without a key or a flag
	s.flags.VisitAll(func(flag *pflag.Flag) {
		key := strings.ReplaceAll(flag.Name, "-", "_")
		_, _ = v.BindEnv(key), v.BindPFlag(key, flag)
	})
	var k keys
	err := v.Unmarshal(&k)
	if err == nil && k.TokenFile != "" {
		k.Token, err = readToken(k)
	}
	if err != nil {
		return settings{}, err
	}
	loaded, err := k.check()
	loaded.metricsChosen = v.IsSet("metrics")
	return loaded, err
}

// readFile checks the file alone and by type, since viper would turn 00123 into
// the token "83" and true into a limit of 1.
func readFile(v *viper.Viper, path string, text []byte) error {
	format := strings.TrimPrefix(strings.ToLower(filepath.Ext(path)), ".")
	if !slices.Contains([]string{"yaml", "yml", "json"}, format) {
		format = "toml"
	}
	v.SetConfigType(format)
	if err := v.ReadConfig(bytes.NewReader(text)); err != nil {
		if start := tokenStart.FindSubmatch(text); start != nil && strings.Contains(err.Error(), string(start[1])) {
			return errors.New("the token cannot be read: put it in quotes")
		}
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := located.Position()
			return fmt.Errorf("line %d: %w", line, located)
		}
		return cmp.Or(errors.Unwrap(err), err)
	}
	if v.GetInt("version") > configVersion {
		return errors.New("the file is for a newer ghostlan-relay: upgrade it")
	}
	return v.UnmarshalExact(new(keys), func(c *mapstructure.DecoderConfig) { c.WeaklyTypedInput = false })
}

func readToken(k keys) (string, error) {
	if k.Token != "" {
		return "", errors.New("token and token_file are both set: keep one")
	}
	text, err := readText(k.TokenFile)
	token := strings.TrimSpace(string(text))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty: put a token in it, or unset token_file", k.TokenFile)
	}
	return token, err
}

// readText takes the byte order marks and UTF-16 that Windows' editors write.
func readText(path string) ([]byte, error) {
	unreadable := func(err error) error {
		return fmt.Errorf("cannot read %s (%w): check its name, and that the relay's user may read it", path, cmp.Or(errors.Unwrap(err), err))
	}
	// A pipe would block a reload for ever.
	if info, err := os.Stat(path); err != nil {
		return nil, unreadable(err)
	} else if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is not a plain file of at most 1 MiB: name another", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFileSize), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, unreadable(err)
	}
	return text, nil
}
