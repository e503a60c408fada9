package safetext_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/ghostlan/ghostlan/internal/wire/safetext"
)

var names = map[string]string{
	"Zoë":       "Zoë",
	"Zoe\u0308": "Zoë",
	"玩家 Дима 한글 नमस्ते": "玩家 Дима 한글 नमस्ते",
	"Ｂｏｂ＃７":                                 "Bob#7",
	" big \t\n\u00a0\u2800bob ":             "big bob",
	"b\u200bo\u00adb\u3164\ufe0f\U000e0041": "bob",
	"\u202ebob\u2066":                       "bob",
	"\x1b[2J\x00\xffbob":                    "[2Jbob",
	"\u0301bob \u0301":                      "bob",
	"x" + strings.Repeat("\u0301", 40):      "x\u0301\u0301\u0301",
	"e\u200b\u0301":                         "é",
	"\u200b":                                "",
}

func TestName(t *testing.T) {
	for given, want := range names {
		if got := safetext.Name(given); got != want {
			t.Errorf("%+q becomes %+q, want %+q", given, got, want)
		}
	}
}

// Each PC cleans a name again, and must come to the same.
func FuzzName(f *testing.F) {
	for given := range names {
		f.Add(given)
	}
	f.Add(strings.Repeat("\u1161", 40)) // a run that normalization breaks with an invisible joiner
	f.Fuzz(func(t *testing.T, given string) {
		name := safetext.Name(given)
		if again := safetext.Name(name); again != name {
			t.Errorf("%+q becomes %+q and then %+q", given, name, again)
		}
		invisible := func(r rune) bool {
			return !unicode.IsPrint(r) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
		}
		if !utf8.ValidString(name) || strings.ContainsFunc(name, invisible) || name != strings.TrimSpace(name) {
			t.Errorf("%+q becomes %+q", given, name)
		}
	})
}
