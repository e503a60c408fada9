package ui

import (
	"context"
	"time"

	"github.com/ghostlan/ghostlan/internal/app/doctor"
)

// diagnosis is the doctor's report, with a button for each fix that the page can apply.
type diagnosis struct {
	Findings      []finding             `json:"findings"`
	Passed        []doctor.Check        `json:"passed"`
	Skipped       []doctor.Check        `json:"skipped"`
	Announcements []doctor.Announcement `json:"announcements"`
	SawAGame      bool                  `json:"saw_a_game"`
	// Profile is the one that was checked, if the last try named one.
	Profile string `json:"profile"`
	// BugReport is the content of the file that `ghostlan doctor --report` writes.
	BugReport string `json:"bug_report"`
}

type finding struct {
	doctor.Finding
	Remedies []remedy `json:"remedies"`
}

// diagnose checks the settings of the join that has just failed, as `ghostlan doctor PROFILE` would, or else the default ones.
func (s *server) diagnose(ctx context.Context, _ nothing) (diagnosis, error) {
	tried := s.lastTry()
	options := doctor.Options{Daemon: s.daemon, Words: words}
	if settings, err := tried.load(); err != nil {
		options.SettingsError = err
	} else {
		options.Settings = &settings
	}
	report := doctor.Run(ctx, options)
	file, err := report.BugReport(time.Now())
	answer := diagnosis{
		Findings: []finding{}, Passed: report.Passed, Skipped: report.Skipped, Announcements: report.Announcements,
		SawAGame: report.SawAGame(), Profile: tried.Profile, BugReport: string(file),
	}
	for _, each := range report.Findings {
		answer.Findings = append(answer.Findings, finding{each, s.remedies.remediesFor(each.Code, each.Remedy)})
	}
	return answer, err
}
