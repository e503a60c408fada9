package doctor

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestTheLastFailureIsAFindingThatTheBugReportWithholds(t *testing.T) {
	status := control.Status{State: control.Disconnected, Error: fault.New(fault.RoomFull, "room QUIET42 on relay myhouse is full").Fix("wait for a place")}
	report := Report{evidence: evidence{status: &status}}
	examineRoom(t.Context(), &report, report.evidence)
	encoded, err := report.BugReport(time.Unix(0, 0))
	if err != nil || regexp.MustCompile(`QUIET42|myhouse`).Match(encoded) || strings.Count(string(encoded), "room_full") != 2 {
		t.Errorf("got %s (%v)", encoded, err)
	}
	if len(report.Findings) != 1 || report.Findings[0].Message != "Room QUIET42 on relay myhouse is full." {
		t.Errorf("got %+v", report.Findings)
	}
}

func TestAnErrorSplitsIntoMessageAndFix(t *testing.T) {
	var report Report
	report.failed(checkService, Broken, fault.New(fault.Storage, "cannot open it (open x: denied)").Fix("run `a: b`").Explain([]string{"first: no", "second: no"}))
	if message, fix := report.Findings[0].Message, report.Findings[0].Fix; message != "Cannot open it (open x: denied) (first: no; second: no)." || fix != "Run `a: b`." {
		t.Errorf("got %q and %q", message, fix)
	}
}

func reportWith(text string, settings config.Settings) Report {
	return Report{Findings: []Finding{{Message: text}}, evidence: evidence{settings: &settings, status: &control.Status{
		Room: "A", Relay: &control.Relay{Name: "my-house.example.net:40001"},
		Peers: []control.Peer{{Endpoint: netip.MustParseAddrPort("[2001:db8::7]:4000")}},
	}}}
}

func TestABugReportIsRedacted(t *testing.T) {
	t.Setenv("HOME", "/srv/alice")
	t.Setenv("USERPROFILE", "/srv/alice")
	settings := config.Settings{Password: `a "quoted" <pass>`, Token: "an-access-token", Invite: "ghostlan://h/ROOM/abcdefgh", Secret: []byte("0123456789abcdef")}
	for text, want := range map[string]string{
		`it is a "quoted" <pass>, or an-access-token`:      "it is [secret], or [secret]",
		"GHOSTLAN://x/Y/z and abcdefgh":                    "[invite] and [secret]",
		"25.1.2.3, 100.64.0.9, 127.0.0.1 and 0.0.0.0":      "[public], [public], 127.0.0.1 and 0.0.0.0",
		"it is for Other.example.org, not x.xn--p1ai.":     "it is for [host], not [host].",
		"bob.ghost.internal, hl2.exe, /etc/nsswitch.conf":  "bob.ghost.internal, hl2.exe, /etc/nsswitch.conf",
		"MDEyMzQ1Njc4OWFiY2RlZg==":                         "[secret]",
		"203.0.113.7:40001, 10.80.0.2 and 192.168.1.20.":   "[public]:40001, 10.80.0.2 and 192.168.1.20.",
		"[2001:db8::1]:9, fe80::1%eth0, ::1, at 12:30:05":  "[[ipv6]]:9, [ipv6]%eth0, ::1, at 12:30:05",
		"2001:db8:1:2:3:4:5:6 and ::ffff:203.0.113.7":      "[ipv6] and [public]",
		"room A at My-House.example.net:40001 has a fault": "room [room] at [relay]:40001 has a fault",
		`/srv/alice/x, /home/bob/y, "C:\Users\Al Ice\z"`:   `[home]/x, [home]/y, "[home]\z"`,
	} {
		encoded, err := reportWith(text, settings).BugReport(time.Unix(0, 0))
		var got struct{ Doctor Report }
		if err != nil || json.Unmarshal(encoded, &got) != nil || got.Doctor.Findings[0].Message != want || strings.Contains(string(encoded), "db8") {
			t.Errorf("want %q for %q in %s (%v)", want, text, encoded, err)
		}
	}
}

func TestAnOlderMemberIsNamedToThePlayerOnly(t *testing.T) {
	status := control.Status{State: control.Connected, Room: "QUIET42", Peers: []control.Peer{{Name: "example", Via: "zed"}, {Name: "zed"}}}
	status.Warn(fault.New(fault.OlderMember, "Quill runs an older Ghostlan").Fix("ask them to upgrade"))
	status.Warn(fault.New(fault.NoAnswer, "zed has no answer from my-house.example.net"))
	report := Report{evidence: evidence{status: &status}}
	examineRoom(t.Context(), &report, report.evidence)
	encoded, err := report.BugReport(time.Unix(0, 0))
	if err != nil || regexp.MustCompile(`(?i)Quill|example|my-house|zed`).Match(encoded) || strings.Count(string(encoded), "older_member") != 2 {
		t.Errorf("got %s (%v)", encoded, err)
	}
	if got := report.Findings[0]; got.Message != "Quill runs an older Ghostlan." || got.Fix != "Ask them to upgrade." {
		t.Errorf("got %+v", got)
	}
}

func FuzzText(f *testing.F) {
	f.Add(`App=C:\games\doom.exe|`, "hunter2")
	f.Add("no answer (x: y): check \"it\":\n  a: [2001:db8::1]:1", `\`)
	f.Fuzz(func(t *testing.T, text, password string) {
		encoded, err := reportWith(text+" 203.0.113.7 ghostlan://h/R/planted", config.Settings{Password: password}).BugReport(time.Unix(0, 0))
		if leaked := regexp.MustCompile(` 203\.0\.113\.7 |://h/R/planted`).Match(encoded); err != nil || leaked || !json.Valid(encoded) {
			t.Errorf("got %s (%v)", encoded, err)
		}
	})
}
