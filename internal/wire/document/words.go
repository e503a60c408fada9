package document

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// CanonicalKey folds the spellings of a key: " Game-Port" is game_port.
func CanonicalKey(key string) string {
	return strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(key)))
}

// plainKey matches what is safe to quote: a key that is not may be a misplaced secret.
// It takes most of a megabyte, which the daemon never needs.
var plainKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL_.]{1,24}[0-9]?$`) })

// UnknownKey is the error for a key that is none of the known ones.
func UnknownKey(name string, known []string) error {
	subject := "the key"
	if plainKey().MatchString(name) {
		subject = fmt.Sprintf("the key %q", name)
	}
	if guess := Nearest(name, known); guess != "" {
		return fault.Newf(fault.BadUsage, "%s is unknown", subject).Fix("did you mean %s?", guess)
	}
	return fault.Newf(fault.BadUsage, "%s is unknown", subject).Fix("use one of %s", strings.Join(known, ", "))
}

// Nearest returns the candidate that word is most likely a slip for, or "".
func Nearest(word string, candidates []string) string {
	const maxSlips, shortestPart = 2, 4
	best, bestDistance := "", maxSlips+2
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(word, lower)
		if distance > maxSlips || distance >= len(word) {
			// "port" and "username" are far from game_port and name, but plainly mean them.
			related := strings.Contains(word, lower) || strings.Contains(lower, word)
			if !related || min(len(word), len(lower)) < shortestPart {
				continue
			}
			distance = maxSlips + 1
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// Boolean returns "true" or "false" for any usual spelling of a switch.
func Boolean(text string) (string, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return "true", nil
	case "false", "no", "off", "0":
		return "false", nil
	}
	return "", fault.Newf(fault.BadUsage, "%q is neither true nor false", text).Fix("use one of those")
}

// Items splits the text of a list.
func Items(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ';' || unicode.IsSpace(c) })
}
