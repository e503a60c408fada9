package doctor

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/version"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// bugReport holds no settings, so a secret can get in only by way of some
// message. Every string is redacted all the same.
type bugReport struct {
	Version     string               `json:"version"`
	System      string               `json:"system"`
	Time        string               `json:"time"`
	Doctor      Report               `json:"doctor"`
	Status      *control.Status      `json:"status"`
	Examination *control.Examination `json:"examination"`
}

// BugReport returns the report and its evidence as JSON that is fit to publish.
func (r Report) BugReport(now time.Time) ([]byte, error) {
	// Only the code is kept of an error whose private words are unknown: one that
	// may quote a profile, name someone who is not present, or name the relay and room of a connection that has ended.
	const withheld = "[withheld]"
	status, ended := r.evidence.status, r.evidence.lastFailure()
	namesTheAbsent := func(code fault.Code) bool { return code == fault.OlderMember || code == fault.AddressTaken }
	if status != nil {
		status = new(*status)
		status.Warnings = slices.Clone(status.Warnings)
		for i, warning := range status.Warnings {
			if namesTheAbsent(warning.Code) {
				status.Warnings[i] = &fault.Error{Code: warning.Code, Message: withheld}
			}
		}
	}
	if ended != nil {
		status.Error = &fault.Error{Code: ended.Code, Message: withheld}
	}
	r.Findings = slices.Clone(r.Findings)
	for i, f := range r.Findings {
		if f.Check == checkSettings || namesTheAbsent(f.Code) || (f.Check == checkRoom && ended != nil) {
			r.Findings[i].Message, r.Findings[i].Fix = withheld, withheld
		}
	}
	encoded, err := json.MarshalIndent(bugReport{
		Version: version.String(), System: runtime.GOOS + "/" + runtime.GOARCH, Time: now.UTC().Format(time.RFC3339),
		Doctor: r, Status: status, Examination: r.evidence.exam,
	}, "", "  ")
	if err != nil {
		return nil, err
	}
	return append(newRedactor(r.evidence).redactJSON(encoded), '\n'), nil
}

// redactor replaces known private words, and whatever looks like an invite, a host's name or a public address.
type redactor struct{ words, names []privateWord }

type privateWord struct {
	pattern *regexp.Regexp
	label   string
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)
	homeText   = regexp.MustCompile(`(?i)(?:/home/|/Users/)[^/\s]+|[a-z]:\\Users\\[^\\"]+`)
	wordEdge   = regexp.MustCompile(`^\w$`)
	// A certificate, or --advertise, brings in names that are in no setting.
	hostText = regexp.MustCompile(`(?i)(?:[a-z0-9-]+\.)+(?:xn--[a-z0-9-]+|[a-z]{2,})\b`)
	notAHost = regexp.MustCompile(`(?i)(?:\bghost\.internal|\.(?:exe|dll|conf|sock|service|toml))$`)
)

func newRedactor(e evidence) redactor {
	labels := map[string]string{}
	addHosts := func(label string, hosts ...string) {
		for _, text := range hosts {
			endpoint, err := hostport.Parse(text, ghost.DefaultPort)
			if _, numeric := endpoint.Numeric(); err == nil && !numeric && endpoint.Host != ghost.DefaultRelay {
				labels[endpoint.Host] = label // it may be a home's dynamic name
			}
		}
	}
	if home, _ := os.UserHomeDir(); len(home) > 1 {
		labels[home] = "[home]"
	}
	if s := e.settings; s != nil {
		addHosts("[relay]", strings.Split(s.Relay, ",")...)
		addHosts("[stun]", s.STUN...)
		labels[s.Room], labels[s.RelayID], labels[s.RelayKey] = "[room]", "[relay id]", "[relay key]"
		for _, secret := range []string{
			s.Password, s.Token, s.Invite, path.Base("/" + s.Invite), hex.EncodeToString(s.Secret), base64.StdEncoding.EncodeToString(s.Secret),
			hex.EncodeToString(s.Ticket.Secret), base64.StdEncoding.EncodeToString(s.Ticket.Secret),
		} {
			labels[secret] = "[secret]"
		}
	}
	if e.status != nil {
		labels[e.status.Room] = "[room]" // an open room's code lets anyone in
	}
	if e.status != nil && e.status.Relay != nil {
		for _, relay := range append([]control.Relay{*e.status.Relay}, e.status.Relay.Seats...) {
			addHosts("[relay]", strings.Split(relay.Name, ",")...)
			labels[relay.ID] = "[relay id]"
		}
	}
	if e.exam != nil {
		addHosts("[stun]", e.exam.STUN...)
		if e.exam.Relay != nil {
			labels[e.exam.Relay.ID] = "[relay id]"
		}
	}
	delete(labels, "/")
	return redactor{words: privateWords(labels), names: privateWords(memberLabels(e.status))}
}

// memberLabels calls each member by the end of its room address.
func memberLabels(status *control.Status) map[string]string {
	labels := map[string]string{}
	add := func(address netip.Addr, words ...string) {
		label := "[member]"
		if address.Is4() {
			label = fmt.Sprintf("[member %d]", subnet.Number(address))
		}
		for _, word := range words {
			word = strings.TrimSpace(word)
			labels[word], labels[strings.TrimSuffix(sentence(word), ".")] = label, label // it may begin a sentence
		}
	}
	if status != nil {
		add(status.Address, status.Name, status.DNSName)
		for _, request := range status.Requests {
			add(request.Address, request.Member)
		}
		for _, attempt := range status.Waiting {
			add(attempt.Address, attempt.Member)
		}
		for _, peer := range status.Peers {
			add(peer.Address, peer.Name, peer.DNSName, peer.Fingerprint)
		}
	}
	return labels
}

// A word shorter than this is replaced only where it stands alone, or a room
// named A would take every a with it.
const distinctiveLength = 6

func privateWords(labels map[string]string) (words []privateWord) {
	delete(labels, "")
	// One word may contain another.
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, word := range slices.SortedFunc(maps.Keys(labels), longestFirst) {
		pattern := "(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(word, "\uFFFD"))
		if len(word) < distinctiveLength && wordEdge.MatchString(word[:1]) && wordEdge.MatchString(word[len(word)-1:]) {
			pattern = `\b` + strings.TrimPrefix(pattern, "(?i)") + `\b`
		}
		words = append(words, privateWord{regexp.MustCompile(pattern), labels[word]})
	}
	return words
}

// redactJSON redacts the values, and leaves keys and layout alone.
func (r redactor) redactJSON(encoded []byte) []byte {
	return jsonString.ReplaceAllFunc(encoded, func(quoted []byte) []byte {
		var text string
		if bytes.HasSuffix(quoted, []byte(":")) || json.Unmarshal(quoted, &text) != nil {
			return quoted
		}
		redacted, _ := json.Marshal(r.redact(text)) // any string encodes
		return redacted
	})
}

func (r redactor) redact(text string) string {
	text = safetext.Redact(text, "[invite]", func(family int, _ string) string {
		if family == 4 {
			return "[public]"
		}
		return "[ipv6]"
	})
	for _, word := range r.words {
		text = word.pattern.ReplaceAllLiteralString(text, word.label)
	}
	text = hostText.ReplaceAllStringFunc(text, func(match string) string {
		if match == ghost.DefaultRelay || notAHost.MatchString(match) {
			return match
		}
		return "[host]"
	})
	text = homeText.ReplaceAllLiteralString(text, "[home]")
	// Names come last, or a member could choose one that breaks up a host's name before it is recognised.
	for _, name := range r.names {
		text = name.pattern.ReplaceAllLiteralString(text, name.label)
	}
	return text
}
