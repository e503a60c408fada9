package document

import (
	"regexp"
	"strings"

	"github.com/ghostlan/ghostlan/internal/fault"
)

var (
	// assignment takes any of the formats' spellings, and a mixture of them.
	assignment = regexp.MustCompile(`^["'“”„]?(\pL[\pL\d_ -]{0,31}?)["'“”]?\s*[=:]\s*(.*)$`)
	// filler is a line that never holds a setting: a comment, a section, a bracket or a chat's fence.
	filler     = regexp.MustCompile("^(?:(?:#|//|;|```).*|\\[[\\w .-]*\\]|[][{},]*|---)$")
	nextMember = regexp.MustCompile(`[{,]\s*("[\w -]+"\s*:)`)
	listMarks  = regexp.MustCompile(`(?:^|\s)(?:#|//).*|^- |[]["'“”„‘’]`)
	// plainValue can be read in only one way, inside whichever quotes it has.
	plainValue = regexp.MustCompile(`^(?:["'“„‘]([^"'“”„‘’\\]*)["'”“’]\s*,?\s*(?:(?:#|//).*)?|([^"'“”„‘’\\#!&*,]*))$`)

	errUnsure = fault.New(fault.BadUsage, "cannot be read for certain").Fix("give it again")
)

// Salvage reads a file that Parse refuses, a line at a time. A line that it makes nothing of
// is an entry without a key, and a value that could be read in two ways has a Problem.
func Salvage(format Format, text string) (entries []Entry) {
	inList := false
	for i, whole := range strings.Split(text, "\n") {
		if format == JSON {
			whole = strings.TrimSuffix(strings.TrimSpace(nextMember.ReplaceAllString(whole, "\n$1")), "}")
		}
		for line := range strings.Lines(whole) {
			line = strings.TrimSpace(line)
			switch match := assignment.FindStringSubmatch(line); {
			case len(entries) == maxKeys:
				return entries
			case filler.MatchString(line):
				inList = inList && !strings.HasPrefix(line, "]")
			case match != nil:
				entry := salvageLine(format, line, CanonicalKey(match[1]), match[2])
				entry.Key, entry.Line = CanonicalKey(match[1]), i+1
				entries, inList = append(entries, entry), match[2] == "" || entry.List && !strings.Contains(match[2], "]")
			case inList:
				last := &entries[len(entries)-1]
				last.List, last.Items = true, append(last.Items, Items(listMarks.ReplaceAllString(line, ""))...)
			default:
				entries = append(entries, Entry{Line: i + 1})
			}
		}
	}
	return entries
}

func salvageLine(format Format, line, key, value string) Entry {
	if format == JSON {
		value, line = strings.TrimSuffix(value, ","), "{"+strings.TrimSuffix(line, ",")+"}"
	}
	if read, err := format.parse(line); err == nil && len(read) == 1 && read[0].Key == key && read[0].Problem == nil {
		return read[0]
	}
	if strings.HasPrefix(value, "[") {
		return Entry{List: true, Items: Items(listMarks.ReplaceAllString(value, ""))}
	}
	if plain := plainValue.FindStringSubmatch(value); plain != nil {
		return Entry{Items: []string{plain[1] + plain[2]}}
	}
	return Entry{Items: []string{strings.TrimSpace(listMarks.ReplaceAllString(value, ""))}, Problem: errUnsure}
}
