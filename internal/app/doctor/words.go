package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// A player acts on the first few findings of a kind, and a member must not be able to bury the others.
const maxFindingsOfACode = 3

func (s Severity) rank() int {
	if s == Broken {
		return 0
	}
	return 1
}

// find adds a finding, unless it has been made, or enough as grave of its kind have.
func (r *Report) find(check string, code fault.Code, severity Severity, message string, fix fault.Text) {
	alike := 0
	for _, f := range r.Findings {
		if f.Message == message {
			return
		} else if f.Code == code && f.Severity == severity {
			alike++
		}
	}
	if alike < maxFindingsOfACode {
		r.Findings = append(r.Findings, r.finding(check, code, severity, message, fix))
	}
}

func (r *Report) finding(check string, code fault.Code, severity Severity, message string, fix fault.Text) Finding {
	return Finding{Code: code, Check: check, Severity: severity, Message: message, Fix: sentence(r.words.Say(fix)), Remedy: fix}
}

// failed adds an error of package fault as a finding.
func (r *Report) failed(check string, severity Severity, err error) {
	message, fix := r.apart(fault.From(err))
	r.find(check, fault.From(err).Code, severity, message, fix)
}

func (r *Report) hasFinding(check string) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Check == check })
}

// pass, like skip, does nothing for a check that has a finding.
func (r *Report) pass(check, format string, args ...any) {
	if !r.hasFinding(check) {
		r.Passed = append(r.Passed, Check{check, fmt.Sprintf(format, args...)})
	}
}

func (r *Report) skip(why string, checks ...string) {
	for _, check := range checks {
		if !r.hasFinding(check) {
			r.Skipped = append(r.Skipped, Check{check, why})
		}
	}
}

func (r *Report) include(part Report) {
	for _, f := range part.Findings {
		r.find(f.Check, f.Code, f.Severity, f.Message, f.Remedy)
	}
	r.Passed, r.Skipped = append(r.Passed, part.Passed...), append(r.Skipped, part.Skipped...)
	r.Announcements = append(r.Announcements, part.Announcements...)
}

// apart words an error's problem, with any details, and gives its remedy.
func (r *Report) apart(err *fault.Error) (message string, fix fault.Text) {
	message = r.words.Say(err.Problem)
	if len(err.Details) > 0 {
		message += " (" + strings.Join(err.Details, "; ") + ")"
	}
	return sentence(message), cmp.Or(err.Remedy, fault.Textf("see %s", fault.Status))
}

func sentence(clause string) string {
	first, size := utf8.DecodeRuneInString(clause)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(clause[size:], ".") + "."
}

// ifYourGame guards advice that opens a port. A member chooses which port to
// try, and so could have the doctor recommend opening any service.
func ifYourGame(clause fault.Text) fault.Text {
	return "If that is your game, " + clause + ". If it is not, leave it closed."
}

// and lists items as in "a, b and c".
func and(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// subject lists names, with the form of a verb that fits their number.
func subject(names []string, one, many string) string {
	if len(names) == 1 {
		return names[0] + " " + one
	}
	return and(names) + " " + many
}
