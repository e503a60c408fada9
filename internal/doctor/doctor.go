// Package doctor says why a game cannot connect. It runs as the player, and
// changes nothing. docs/troubleshooting.md lists the checks and the findings.
package doctor

import (
	"context"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
)

// Options say what to examine.
type Options struct {
	Daemon *control.Client
	// Settings name the relay to check while the daemon is in no room. With nil,
	// no relay is contacted but that of the present room.
	Settings *config.Settings
}

// Run makes every check, in a few seconds at most. What fails is a finding.
func Run(ctx context.Context, options Options) Report {
	report := Report{Findings: []Finding{}, Passed: []Check{}, Skipped: []Check{}, Announcements: []Announcement{}}
	if _, err := options.Daemon.Status(ctx); err != nil {
		report.Findings = append(report.Findings, Finding{
			Code: "daemon_not_running", Check: "service", Severity: Broken, Message: "The service does not answer.", Fix: err.Error(),
		})
	} else {
		report.Passed = append(report.Passed, Check{"service", "The service answers."})
	}
	return report
}
