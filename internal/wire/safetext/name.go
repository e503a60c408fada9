package safetext

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// MaxName is the length of a name in a private room, in characters.
	MaxName = 16
	// MaxNameBytes holds any such name.
	MaxNameBytes = 4 * MaxName
	// More accents on one letter would spill into other lines.
	maxMarks = 3
	// blankBraille is a symbol that shows as a space.
	blankBraille = '\u2800'
)

// Name returns a name as it is shown and compared: composed, with single spaces between
// its words, and with nothing that is invisible. It does not shorten it.
func Name(text string) string {
	marks := maxMarks // none before the first letter
	visible := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r) || r == blankBraille:
			marks = maxMarks
			return ' '
		case !unicode.IsPrint(r) || r == unicode.ReplacementChar || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
			return -1
		case !unicode.IsMark(r):
			marks = 0
		default:
			if marks++; marks > maxMarks {
				return -1
			}
		}
		return r
	}, norm.NFKD.String(text))
	// Composing puts an invisible joiner into a very long run of Hangul vowels.
	return strings.ReplaceAll(norm.NFC.String(strings.Join(strings.Fields(visible), " ")), "\u034f", "")
}
