package ui

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/app/doctor"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestAFixThatThePageCanApplyHasAButton(t *testing.T) {
	consent := func(context.Context) error { return nil }
	script, _ := pageFiles.ReadFile("page/remedies.js")
	for _, c := range []struct {
		code      fault.Code
		fix, want string
	}{
		{"port_blocked", words.Sayf("If that is your game, %s.", fault.AllowPort.With("99/tcp")), "allow  99/tcp"},
		{"firewall_drops", words.Sayf("If that is your game, %s, which lets in the room.", fault.Unblock.With("99/udp")), "unblock  99/udp"},
		{"stays_home", "If that is your game, run `ghostlan allow 9999/udp` on every PC.", "allow  9999/udp"},
		{"waiting_for_member", "Ask them to run `ghostlan allow 99/tcp`.", ""},
		{"wrong_game_port", words.Sayf("Reconnect with %s. Every member must.", fault.Set("game_port", 2342)), "set game_port 2342"},
		{"home_only", words.Sayf("Join with %s.", fault.Set("dht", "default")), "set dht default"},
		{fault.Alone, words.Sayf("reconnect with %s, or use a relay", fault.Set("direct", true)), "set direct true"},
		{fault.DHTBlocked, words.Sayf("make the room with %s", fault.OnAServer), ""},
		{fault.DaemonNotRunning, "", "start"},
		{fault.NoPermission, "", "admit"},
		{"needs_private_room", "", "host"},
	} {
		var got string
		for _, each := range (Remedies{Start: consent, Admit: consent}).withButtons(doctor.Finding{Code: c.code, Message: "press “Allow 445/tcp”", Fix: c.fix}).Remedies {
			got += strings.TrimSpace(fmt.Sprintln(each.Action, each.Key, each.Value))
		}
		if got != c.want {
			t.Errorf("%s has %q, want %q", c.code, got, c.want)
		}
	}
	for code, each := range remedyOfCode {
		if !regexp.MustCompile(`\n  ` + each.Action + `[:,]`).Match(script) {
			t.Errorf("the page cannot apply %s, for %s", each.Action, code)
		}
	}
	if got := (Remedies{}).remediesFor(fault.DaemonNotRunning, ""); len(got) > 0 {
		t.Errorf("with no service installed, it offers %v", got)
	}
}
