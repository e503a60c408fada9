package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/internal/app/doctor"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/daemon/selftest"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/vnet"
)

// errReported fails a command that has already said why.
var errReported = errors.New("something is broken")

func newDoctorCommand() *cobra.Command {
	var wantsReport, wantsSelfTest bool
	var blockedPort string
	cmd := &cobra.Command{
		Use:   "doctor [PROFILE|INVITE]",
		Short: "Say why the game cannot connect",
		Long: `Check the set-up, and the last minute of the game's traffic, and say how to fix
what is wrong. Run it while the game is hosting or searching. By itself it
changes nothing. It exits with 1 if something is broken.

Outside a room it checks any relay that the profile, the invite or the flags name.
A room without a relay is best checked from inside: join it first.

With --self-test it makes a room's adapter for a moment, and tries all that games
need of this PC. That takes no second player, and leaves nothing behind.`,
		Example:           "  ghostlan doctor\n  ghostlan doctor ghostlan://relay.example.net/SK8ER42/TOKEN\n  ghostlan doctor --report",
		ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("unblock") {
				return unblock(cmd, blockedPort)
			} else if wantsSelfTest {
				return selfTest(cmd)
			}
			options, err := doctorOptions(cmd, args)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			result := doctorResult{Report: doctor.Run(ctx, options)}
			if err := ctx.Err(); err != nil {
				return err
			}
			if wantsReport {
				if result.File, err = writeBugReport(result.Report, time.Now()); err != nil {
					return err
				}
			}
			return showDiagnosis(cmd, result)
		},
	}
	cmd.Flags().BoolVar(&wantsReport, "report", false, "also write a file for a bug report, without secrets or public addresses")
	cmd.Flags().StringVar(&blockedPort, "unblock", "", "let the room past Windows Firewall's rule against the game on this `PORT`")
	cmd.Flags().BoolVar(&wantsSelfTest, "self-test", false, "outside a room, try the adapter, the firewall, names and LAN searches on this PC alone")
	cmd.MarkFlagsMutuallyExclusive("report", "unblock", "self-test")
	addSettingFlags(cmd, "relay", "fallback", "resolvers", "adapter", "stun", "tls_port", "tls_pin", "relay_key", "token")
	jsonFlag(cmd)
	return cmd
}

func showDiagnosis(cmd *cobra.Command, result doctorResult) error {
	err := report(cmd, result, nil, func(out io.Writer) { printDiagnosis(out, result) })
	if err == nil && result.Broken() {
		return errReported
	}
	return err
}

// selfTest prefers the daemon, since its rights are the ones that a room will have.
func selfTest(cmd *cobra.Command) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	var trials []control.Trial
	_, err := daemonClient().Status(ctx)
	if err == nil {
		trials, err = daemonClient().SelfTest(ctx)
	} else if fault.Is(err, fault.DaemonNotRunning) && !fault.Is(vnet.Local().CheckDriver(false), fault.NoPermission) {
		trials = selftest.Run(ctx, vnet.Local())
		err = ctx.Err()
	}
	if err != nil {
		return err
	}
	return showDiagnosis(cmd, doctorResult{Report: doctor.OfSelfTest(trials, fault.Terminal)})
}

func unblock(cmd *cobra.Command, port string) error {
	done, err := daemonClient().Unblock(cmd.Context(), port)
	return report(cmd, done, err, func(out io.Writer) {
		fmt.Fprintf(out, "Members can now reach %s. Windows Firewall still keeps everyone else from it.\n", safetext.Clean(strings.Join(done.Programs, " and ")))
	})
}

type doctorResult struct {
	doctor.Report
	File string `json:"report_file,omitempty"`
}

// doctorOptions fails for settings that the player has just given. A mistake in others is a finding.
func doctorOptions(cmd *cobra.Command, args []string) (doctor.Options, error) {
	options := doctor.Options{Daemon: daemonClient()}
	settings, err := loadSettings(cmd, args)
	switch {
	case err != nil && (len(args) > 0 || len(changedSettings(cmd)) > 0):
		return options, err
	case err != nil:
		options.SettingsError = err
	default:
		options.Settings = &settings
	}
	return options, nil
}

// writeBugReport makes a new file in the current folder, or else in the temporary one.
func writeBugReport(found doctor.Report, now time.Time) (string, error) {
	content, err := found.BugReport(now)
	if err != nil {
		return "", err
	}
	pattern := "ghostlan-report-" + now.Format(time.DateOnly) + "-*.json"
	file, err := os.CreateTemp(".", pattern)
	if err != nil {
		file, err = os.CreateTemp("", pattern)
	}
	if err == nil {
		_, err = file.Write(content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return "", fault.Newf(fault.Storage, "cannot write the report (%v)", err).Fix("run the doctor in a folder that you can write to")
	}
	return filepath.Abs(file.Name())
}

// printDiagnosis ends with the findings, where the eye falls.
func printDiagnosis(out io.Writer, result doctorResult) {
	table := newTable(out)
	for _, check := range result.Passed {
		fmt.Fprintf(table, "ok\t%s\t%s\n", check.Check, check.Message)
	}
	table.Flush()
	printSkipped(out, result.Skipped)
	printAnnouncements(out, result.Announcements)
	for _, finding := range result.Findings {
		fmt.Fprintf(out, "\n%s: %s\n  %s\n", strings.ToUpper(string(finding.Severity)), finding.Message, strings.ReplaceAll(finding.Fix, "\n", "\n  "))
	}
	switch {
	case len(result.Findings) > 0:
	case result.SawAGame():
		fmt.Fprintln(out, "\nNo fault found.")
	default:
		fmt.Fprintln(out, "\nNo fault found in the set-up, but no game was checked.")
	}
	if result.File != "" {
		fmt.Fprintf(out, "\nThe report is in %s\nIt has no secrets, public addresses or members' names, but does name programs.\n", result.File)
	}
}

// printSkipped gives each reason once.
func printSkipped(out io.Writer, skipped []doctor.Check) {
	var reasons []reason
	for _, check := range skipped {
		reasons = addReason(reasons, check.Message, check.Check)
	}
	if len(reasons) > 0 {
		fmt.Fprintln(out, "\nNot checked:")
	}
	for _, reason := range reasons {
		fmt.Fprintf(out, "  %s: %s\n", strings.Join(reason.names, ", "), reason.text)
	}
}

func printAnnouncements(out io.Writer, announcements []doctor.Announcement) {
	if len(announcements) > 0 {
		fmt.Fprintln(out, "\nAnnouncements and searches:")
	}
	for _, a := range announcements {
		sent := fmt.Sprintf("%d sent to the room", a.Sent)
		if a.Program != "" {
			sent += " by " + a.Program
		}
		var names []string
		for _, member := range a.HeardFrom {
			names = append(names, member.Name)
		}
		if len(names) == 0 {
			names = []string{"nobody"}
		}
		fmt.Fprintf(out, "  UDP %d: %s; heard from %s\n", a.Port, sent, strings.Join(names, ", "))
	}
}
