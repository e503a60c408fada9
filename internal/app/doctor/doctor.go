// Package doctor says why a game cannot connect. It runs as the player, and
// changes nothing. docs/troubleshooting.md lists the checks and the findings.
package doctor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// Options say what to examine.
type Options struct {
	Daemon *control.Client
	// Settings name the relay to check while the daemon is in no room. The default
	// relay is a stranger's, and is left alone unless they name it.
	Settings *config.Settings
	// SettingsError, if not nil, is why there are no Settings.
	SettingsError error
	// Words are those of the front end that shows the report.
	Words fault.Words
}

// evidence is what the checks start from.
type evidence struct {
	daemon   *control.Client
	settings *config.Settings
	// status and exam are nil if the daemon did not give them.
	status *control.Status
	exam   *control.Examination
	// homeOnly is set while a host waits with an invite that works at home only, and says what to do.
	homeOnly fault.Text
}

func (e evidence) inRoom() bool    { return e.status != nil && e.status.State != control.Disconnected }
func (e evidence) connected() bool { return e.status != nil && e.status.State == control.Connected }
func (e evidence) wantsTAP() bool  { return e.settings != nil && e.settings.Adapter == "tap" }

// lastFailure is why the last connection ended, if this PC has been in no room since.
func (e evidence) lastFailure() *fault.Error {
	if e.status == nil || e.inRoom() {
		return nil
	}
	return e.status.Error
}

// private reports whether the present room, or else the intended one, is private.
func (e evidence) private() bool {
	if e.inRoom() {
		return e.status.Private
	}
	return e.settings != nil && (e.settings.Secret != nil || e.settings.Password != "")
}

// withoutRelay reports whether the present room, or else the intended one, has no relay.
func (e evidence) withoutRelay() bool {
	if e.inRoom() {
		return e.status.Relay == nil
	}
	return e.settings != nil && e.settings.Relay == ""
}

// warning returns the daemon's of that code, or nil.
func (e evidence) warning(code fault.Code) *fault.Error {
	if i := slices.IndexFunc(e.status.Warnings, func(w *fault.Error) bool { return w.Code == code }); i >= 0 {
		return e.status.Warnings[i]
	}
	return nil
}

// mayBeHomeOnly is true of one who waits for friends with nothing but this PC's addresses to be found by.
func (e evidence) mayBeHomeOnly() bool {
	if !e.connected() || len(e.status.Peers) > 0 {
		return false
	} else if e.status.Relay != nil {
		return e.status.Relay.Embedded
	}
	return e.status.DHT == nil && e.warning(fault.Alone) == nil
}

// checksTimeout is a little more than a search for a relay takes to fail.
const checksTimeout = 8 * time.Second

// Run makes every check. That takes a moment, or a few seconds where something
// stays silent. Whatever fails is a finding.
func Run(ctx context.Context, options Options) Report {
	report := newReport(options.Words)
	report.evidence = askDaemon(ctx, &report, options)
	if options.SettingsError != nil {
		report.failed(checkSettings, Broken, options.SettingsError)
	}
	ctx, cancel := context.WithTimeout(ctx, checksTimeout)
	defer cancel()

	checks := []func(context.Context, *Report, evidence){examineAdapter, examineRoutes, examineMeeting, examineRoom, examineNames, examineTraffic}
	parts := make([]Report, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		parts[i].words = options.Words
		running.Go(func() { check(ctx, &parts[i], report.evidence) })
	}
	running.Wait()
	for _, part := range parts {
		report.include(part)
	}
	report.sortFindings()
	return report
}

func askDaemon(ctx context.Context, r *Report, options Options) evidence {
	e := evidence{daemon: options.Daemon, settings: options.Settings}
	var exam control.Examination
	status, err := options.Daemon.Status(ctx)
	if err == nil {
		status.Saved, status.Events = nil, nil // a report is no place for other rooms, or for who has been here
		e.status = &status
		exam, err = options.Daemon.Examine(ctx, e.wantsTAP())
	}
	switch {
	case err == nil:
		e.exam = &exam
		r.pass(checkService, "Ghostlan %s is running.", exam.Version)
		r.pass(checkPermission, "You may join and leave rooms.")
		if e.mayBeHomeOnly() {
			if invite, err := options.Daemon.Invite(ctx); err == nil && invite.HomeOnly {
				e.homeOnly = invite.Remedy
			}
		}
	case e.status != nil && fault.Is(err, fault.NoPermission):
		r.pass(checkService, "Ghostlan is running.")
		severity := Broken
		if e.inRoom() {
			severity = Warning // another user has joined, and games work for all
		}
		r.find(checkPermission, fault.NoPermission, severity, "You may not join or leave rooms, or see the game's traffic.", fault.Plain(fault.From(err).In(r.words).Message))
	default:
		r.failed(checkService, Broken, err)
		r.skip(noService, checkPermission)
	}
	return e
}
