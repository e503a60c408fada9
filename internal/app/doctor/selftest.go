package doctor

import (
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// OfSelfTest makes a Report whose checks are a self-test's trials.
func OfSelfTest(trials []control.Trial, words fault.Words) Report {
	r := newReport(words)
	for _, trial := range trials {
		switch trial.Outcome {
		case control.TrialPassed:
			r.pass(trial.Name, "%s", trial.Message)
		case control.TrialSkipped:
			r.skip(trial.Message, trial.Name)
		case control.TrialFailed:
			message, fix := r.apart(trial.Error)
			finding := r.finding(trial.Name, trial.Error.Code, Warning, message, fix)
			if trial.Vital {
				finding.Severity = Broken
			}
			r.Findings = append(r.Findings, finding) // all of them, however many are alike
		}
	}
	r.sortFindings()
	return r
}
