package doctor

import (
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// Report is what Run found. No list is nil. It is also `doctor --json`.
type Report struct {
	// Findings are the things that are wrong, the broken ones first.
	Findings []Finding `json:"findings"`
	// Passed are the checks that found nothing, and Skipped those that could not be made.
	Passed  []Check `json:"passed"`
	Skipped []Check `json:"skipped"`
	// Announcements are the recent broadcasts and multicasts of games in the room.
	Announcements []Announcement `json:"announcements"`

	evidence evidence
	words    fault.Words
}

func newReport(words fault.Words) Report {
	return Report{Findings: []Finding{}, Passed: []Check{}, Skipped: []Check{}, Announcements: []Announcement{}, words: words}
}

func (r *Report) sortFindings() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.Severity.rank() - b.Severity.rank() })
}

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	// Broken keeps a game from working.
	Broken Severity = "broken"
	// Warning may hurt, or may be intended.
	Warning Severity = "warning"
)

// Finding is one thing that is wrong. Message and Fix are whole sentences of
// plain text. Only Message names members. In Fix, commands stand in `backquotes`.
type Finding struct {
	Code     fault.Code `json:"code"`
	Check    string     `json:"check"`
	Severity Severity   `json:"severity"`
	Message  string     `json:"message"`
	Fix      string     `json:"fix"`
	// Remedy is Fix before it was worded.
	Remedy fault.Text `json:"-"`
}

// Check is one that passed, with what it saw, or one that was skipped, with why.
type Check struct {
	// Check is a stable lower-case name, such as "relay".
	Check   string `json:"check"`
	Message string `json:"message"`
}

// Announcement is the recent broadcast traffic for one UDP port.
type Announcement struct {
	Port uint16 `json:"port"`
	// Sent counts this PC's that went to the room, and Program is who sent them, if that is known.
	Sent      uint64   `json:"sent"`
	Program   string   `json:"program"`
	HeardFrom []Sender `json:"heard_from"`
}

// Sender is a member whose broadcasts were heard.
type Sender struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
}

// Broken reports whether any finding keeps a game from working.
func (r Report) Broken() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == Broken })
}

// SawAGame reports whether there was any game's traffic to judge.
func (r Report) SawAGame() bool {
	return !slices.ContainsFunc(r.Skipped, func(c Check) bool { return c.Check == checkGame })
}
