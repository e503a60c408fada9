package config

import (
	"cmp"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"

	"github.com/ghostlan/ghostlan/internal/fault"
)

const maxPasswordLength = 256

func normaliseRelay(text string) (string, error) {
	relays, err := hostport.ParseList(text, ghost.DefaultPort)
	return hostport.Join(relays), err
}

func numericAddress(defaultPort uint16) func(string) (string, error) {
	return func(text string) (string, error) {
		addr, err := hostport.ParseNumeric(text, defaultPort)
		return addr.String(), err
	}
}

func normaliseInvite(text string) (string, error) {
	_, clean, err := readInvite(text)
	return clean, err
}

// separators are the punctuation and spaces that a room's code may be typed with.
var separators = []*unicode.RangeTable{unicode.P, unicode.Z, unicode.Cf, unicode.Sm, unicode.Sk}

func normaliseRoom(text string) (string, error) {
	// Without its other letters, one group's code would be another's.
	if i := strings.IndexFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && !unicode.In(r, separators...) }); i >= 0 {
		foreign, _ := utf8.DecodeRuneInString(text[i:])
		return "", fault.Newf(fault.BadUsage, "%q has %#U, which a room's code cannot hold", text, foreign).Fix("use only A-Z and 0-9")
	}
	room := ghost.NormaliseRoom(text)
	if text != "" && !ghost.ValidRoom(room) {
		return "", fault.Newf(fault.BadUsage, "%q has %d letters and digits", text, len(room)).Fix("use 1 to %d of A-Z and 0-9", ghost.MaxRoomLength)
	}
	return room, nil
}

// normalisePassword refuses what it cannot be sure of: a password that differs
// by an unseen character makes another room.
func normalisePassword(text string) (string, error) {
	unseen := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	switch {
	case strings.TrimSpace(text) != text:
		return "", fault.New(fault.BadUsage, "starts or ends with a space or a line break, which friends would not see").Fix("remove it")
	case strings.ContainsFunc(text, unseen):
		return "", fault.New(fault.BadUsage, "has a line break or an invisible character").Fix("retype it on one line")
	case strings.Trim(text, "*") == "":
		return "", fault.New(fault.BadUsage, "is only asterisks, as when it is masked").Fix("give the password itself")
	case utf8.RuneCountInString(text) > maxPasswordLength:
		return "", fault.Newf(fault.BadUsage, "is longer than %d characters", maxPasswordLength).Fix("use a shorter one")
	}
	// Keyboards differ in whether é is one code point or two.
	return norm.NFC.String(text), nil
}

func normaliseAddress(text string) (string, error) {
	switch strings.ToLower(text) {
	case "", "auto", "automatic":
		return "", nil
	}
	addr, err := netip.ParseAddr(text)
	if err != nil || !subnet.IsMember(addr) {
		return "", fault.Newf(fault.BadUsage, "%q is not a room address", text).Fix("use %s to %s, or auto", subnet.Host(1), subnet.Host(254))
	}
	return addr.String(), nil
}

func parsePort(text string) (uint64, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return port, err == nil && port != 0
}

func normalisePort(text string) (string, error) {
	port, ok := parsePort(text)
	if !ok {
		return "", fault.Newf(fault.BadUsage, "%q is not a port", text).Fix("use a whole number from 1 to 65535")
	}
	return strconv.FormatUint(port, 10), nil
}

var portRange = regexp.MustCompile(`^(?:(tcp|udp)[/:])?(\d+)(?:-(\d+))?(?:/(tcp|udp))?$`)

func normalisePortRange(text string) (string, error) {
	invalid := fault.Newf(fault.BadUsage, "%q is not a port or a range", text).Fix("write 445, 445/tcp or 6000-6010/udp, from 1 to 65535")
	match := portRange.FindStringSubmatch(strings.ToLower(text))
	if match == nil || match[1] != "" && match[4] != "" {
		return "", invalid
	}
	first, firstOK := parsePort(match[2])
	last, lastOK := parsePort(cmp.Or(match[3], match[2]))
	if !firstOK || !lastOK || last < first {
		return "", invalid
	}
	ports := strconv.FormatUint(first, 10)
	if last != first {
		ports += "-" + strconv.FormatUint(last, 10)
	}
	return strings.TrimSuffix(ports+"/"+match[1]+match[4], "/"), nil
}
