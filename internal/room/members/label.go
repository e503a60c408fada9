package members

import (
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// maxStem leaves room for a number within DNS's 63 bytes.
	maxStem = 32
	// Anonymous stands for a name with no Latin letter or digit in it.
	Anonymous = "player"
)

// PlainLabel returns the label that a name gets when nobody else has it, and
// false for a name that is always numbered.
func PlainLabel(name string) (string, bool) {
	switch label := stem(name); label {
	// Systems look these up by themselves, to find a proxy, a router or themselves.
	case "", "wpad", "isatap", "localhost":
		return "", false
	default:
		return label, true
	}
}

// NumberedLabel returns a label such as "bob-3" for 10.80.0.3. Nobody else can
// have it: addresses are distinct, and no stem has a hyphen before a digit.
func NumberedLabel(name string, address netip.Addr) string {
	label := stem(name)
	if label == "" {
		label = Anonymous
	}
	return label + "-" + strconv.Itoa(int(subnet.Number(address)))
}

// stem reduces a name to lower-case letters and digits, with one hyphen between
// words. Hyphens never come in pairs, which rules out the "xn--" of IDNA.
func stem(name string) string {
	var label strings.Builder
	gap := false
	for _, r := range norm.NFKD.String(name) {
		r = unicode.ToLower(r)
		letter, digit := 'a' <= r && r <= 'z', '0' <= r && r <= '9'
		if !letter && !digit {
			// An accent belongs to the letter before it.
			gap = gap || !unicode.IsMark(r)
			continue
		}
		next := string(r)
		if gap && letter && label.Len() > 0 {
			next = "-" + next
		}
		if label.Len()+len(next) > maxStem {
			break
		}
		label.WriteString(next)
		gap = false
	}
	return label.String()
}

// ValidDNSName reports whether name is one lower-case host label under Zone.
func ValidDNSName(name string) bool {
	const maxLabel = 63
	label, ok := strings.CutSuffix(name, "."+Zone)
	return ok && label != "" && len(label) <= maxLabel &&
		label[0] != '-' && label[len(label)-1] != '-' &&
		strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
