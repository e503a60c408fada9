package daemon

import (
	"fmt"
	"hash/maphash"
	"io"
	"log/slog"
	"net/netip"
	"regexp"
	"strings"

	"github.com/ghostlan/ghostlan/internal/control"
)

var (
	invitePattern = regexp.MustCompile(`(?i)ghostlan://[^\s"]+`)
	ipv4Pattern   = regexp.MustCompile(`\d{1,3}(\.\d{1,3}){3}`)
	// A public IPv6 address starts with 2 or 3, and four digits.
	ipv6Pattern = regexp.MustCompile(`(?i)\b[23][0-9a-f]{3}:[0-9a-f:]+`)
)

// NewLog returns a log that is safe to paste into a bug report. Errors quote
// addresses, and any of them, even a relay's, may be a friend's home. So each
// public one becomes a label that stays the same until the daemon stops.
func NewLog(out io.Writer, level slog.Leveler) *slog.Logger {
	return slog.New(throttle(slog.NewTextHandler(redactor{out: out, seed: maphash.MakeSeed()}, &slog.HandlerOptions{Level: level})))
}

// redactor relies on slog writing whole lines.
type redactor struct {
	out  io.Writer
	seed maphash.Seed
}

func (r redactor) Write(line []byte) (int, error) {
	text := invitePattern.ReplaceAllString(string(line), "INVITE")
	text = ipv6Pattern.ReplaceAllStringFunc(text, r.label)
	text = ipv4Pattern.ReplaceAllStringFunc(text, r.label)
	if _, err := io.WriteString(r.out, text); err != nil {
		return 0, err
	}
	return len(line), nil
}

func (r redactor) label(text string) string {
	// A port or a sentence's colon may have matched too.
	for end := len(text); end > 0; end = strings.LastIndexByte(text[:end], ':') {
		addr, err := netip.ParseAddr(text[:end])
		if err != nil {
			continue
		}
		if !addr.IsGlobalUnicast() || addr.IsPrivate() {
			break
		}
		family := 6
		if addr.Is4() {
			family = 4
		}
		return fmt.Sprintf("ipv%d-%04x%s", family, uint16(maphash.String(r.seed, addr.String())), text[end:])
	}
	return text
}

// Logging implements control.LogSwitch.
func (d *Daemon) Logging() control.Logging {
	return control.Logging{Detailed: d.logLevel.Level() <= slog.LevelDebug}
}

// SetLogging implements control.LogSwitch.
func (d *Daemon) SetLogging(wanted control.Logging) {
	level := d.quietLevel
	if wanted.Detailed {
		level = slog.LevelDebug
	}
	d.logLevel.Set(level)
	d.log.Info("logging changed", "detailed", wanted.Detailed)
}
