package hostsfile

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// A block looks like this. Every line names its owner, so a lost marker or a
// line that someone adds in between never makes other text look like ours.
//
//	# ghostlan 812.4410 begin: members of the room, removed on disconnect
//	10.80.0.3 bob.ghost.internal # ghostlan 812.4410
//	fd67:686f:7374::10.80.0.3 bob.ghost.internal # ghostlan 812.4410
//	# ghostlan 812.4410 end
//
// An entry is disabled by turning its first byte into "#".
const (
	tag         = "# ghostlan"
	beginText   = "begin: members of the room, removed on disconnect"
	endText     = "end"
	paddingText = "padding"
	// breakNote follows a line break that we had to add to the file's last line.
	// It has no owner: it goes, with that break, when the last block does.
	breakNote = tag + ": the line above had no line break"

	entryStart = "10.80.0."
	// sixStart makes a member's IPv6 address of its IPv4 one.
	sixStart = "fd67:686f:7374::"

	ownerSyntax = `[0-9]{1,20}\.[0-9]{1,20}`
)

var (
	ownerPattern  = regexp.MustCompile(`^` + ownerSyntax + `$`)
	markerPattern = regexp.MustCompile(`^` + tag + ` (` + ownerSyntax + `) (?:` + beginText + `|` + endText + `|` + paddingText + `)$`)
	// tornPattern takes a marker apart as far as it goes.
	tornPattern  = regexp.MustCompile(`^` + tag + `(?: [0-9]*(?:\.[0-9]*(?: (.*?)\r?)?)?)?$`)
	entryPattern = regexp.MustCompile(`^(?:[1#]|[f#]d67:686f:7374::1)0\.80\.0\.[0-9]{1,3}\s+[a-z0-9-]+\.` + regexp.QuoteMeta(members.Zone) + `\s+` + tag + ` (` + ownerSyntax + `)$`)
)

type kind int

const (
	// foreign is a run of lines that Ghostlan did not write.
	foreign kind = iota
	marker
	entry
	note
	// torn is an unfinished line of a block, at the end of the file.
	torn
)

// piece is a stretch of the file, with its line breaks.
type piece struct {
	kind   kind
	owner  Owner
	offset int
	text   []byte
}

// split cuts a file into Ghostlan's lines and the runs of text between them.
func split(content []byte) []piece {
	var pieces []piece
	offset, inBlock := 0, false
	for line := range bytes.Lines(content) {
		next := piece{offset: offset, text: line}
		next.kind, next.owner = classify(line, inBlock)
		offset += len(line)
		inBlock = next.kind != foreign && !bytes.HasSuffix(bytes.TrimSpace(line), []byte(" "+endText))
		if last := len(pieces) - 1; next.kind == foreign && last >= 0 && pieces[last].kind == foreign {
			pieces[last].text = content[pieces[last].offset:offset]
		} else {
			pieces = append(pieces, next)
		}
	}
	return pieces
}

func classify(line []byte, inBlock bool) (kind, Owner) {
	finished := bytes.HasSuffix(line, []byte("\n"))
	// Ad blockers make hosts files of a million lines: spare those the patterns.
	if bytes.Contains(line, []byte(tag)) {
		text := string(bytes.TrimSpace(line))
		if match := markerPattern.FindStringSubmatch(text); match != nil {
			return marker, Owner(match[1])
		}
		if match := entryPattern.FindStringSubmatch(text); match != nil {
			return entry, Owner(match[1])
		}
		// A torn note still vouches for the line break before it.
		if text == breakNote || (!finished && len(text) > len(tag) && strings.HasPrefix(breakNote, text)) {
			return note, ""
		}
	}
	if !finished && isTorn(string(line), inBlock) {
		return torn, ""
	}
	return foreign, ""
}

// isTorn reports whether the file's unterminated last line is the start of one of ours.
func isTorn(line string, inBlock bool) bool {
	if match := tornPattern.FindStringSubmatch(line); match != nil {
		return strings.HasPrefix(beginText, match[1]) || strings.HasPrefix(endText, match[1])
	}
	if !inBlock {
		return false
	}
	_, name, _ := strings.Cut(line, " ")
	_, domain, _ := strings.Cut(name, ".")
	entryLike := slices.ContainsFunc([]string{entryStart, sixStart + entryStart}, func(start string) bool {
		return beginAlike(line, start) || beginAlike(line, "#"+start[1:])
	})
	return strings.HasPrefix(tag, line) || (entryLike && beginAlike(domain, members.Zone+" "+tag+" "))
}

// beginAlike reports whether two texts agree as far as the shorter goes.
func beginAlike(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// lineBreak returns the break that the file's first line uses.
func lineBreak(content []byte) string {
	first, _, found := bytes.Cut(content, []byte("\n"))
	switch {
	case bytes.HasSuffix(first, []byte("\r")):
		return "\r\n"
	case !found:
		return nativeLineBreak
	default:
		return "\n"
	}
}

// render returns owner's block, which is empty for no hosts.
func render(owner Owner, hosts map[string]netip.Addr, eol string) []byte {
	if len(hosts) == 0 {
		return nil
	}
	block := markerLine(owner, beginText, eol)
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		for _, form := range addressForms {
			block = fmt.Appendf(block, "%s%s %s %s %s%s", form, hosts[name], name, tag, owner, eol)
		}
	}
	return append(block, markerLine(owner, endText, eol)...)
}

func markerLine(owner Owner, text, eol string) []byte {
	return fmt.Appendf(nil, "%s %s %s%s", tag, owner, text, eol)
}

// disabled returns rendered lines with every entry commented out.
func disabled(lines []byte) []byte {
	for _, form := range addressForms {
		start := form + entryStart
		lines = bytes.ReplaceAll(lines, []byte("\n"+start), []byte("\n#"+start[1:]))
	}
	return lines
}

// validate is all that stands between a caller and the system's name lookups.
func validate(owner Owner, hosts map[string]netip.Addr) error {
	if !ownerPattern.MatchString(string(owner)) {
		return fmt.Errorf("%w: %q names no process", ErrInvalid, owner)
	}
	if len(hosts) > MaxHosts {
		return fmt.Errorf("%w: %d names are more than %d", ErrInvalid, len(hosts), MaxHosts)
	}
	for name, address := range hosts {
		if !members.ValidDNSName(name) {
			return fmt.Errorf("%w: %q is not a host name under %s", ErrInvalid, name, members.Zone)
		}
		if !subnet.IsMember(address) && address != members.Nowhere {
			return fmt.Errorf("%w: %s is not a member's address in %s", ErrInvalid, address, subnet.Prefix)
		}
	}
	return nil
}
