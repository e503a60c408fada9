package ui

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestAFixThatThePageCanApplyHasAButton(t *testing.T) {
	consent := func(context.Context) error { return nil }
	script, _ := pageFiles.ReadFile("page/remedies.js")
	for _, c := range []struct {
		code fault.Code
		fix  fault.Text
		want string
	}{
		{"port_blocked", fault.Textf("If that is your game, %s.", fault.AllowPort.With("99/tcp")), "allow  99/tcp"},
		{"firewall_drops", fault.Textf("If that is your game, %s, which lets in the room.", fault.Unblock.With("99/udp")), "unblock  99/udp"},
		{"firewall_drops", fault.Textf("%s, which renews its rule", fault.Reconnect), "reconnect"},
		{fault.BadUsage, fault.Textf("try %s", fault.Set("name", "J. Muller")), "set name J. Muller"},
		{fault.WrongRelayKey, fault.Textf("connect with %s", fault.Set("relay_key", "any")), ""},
		{fault.RelayFull, fault.Textf("use another with %s, or %s", fault.Setting("relay"), fault.Set("advertise", "192.0.2.1:7")), ""},
		{fault.Alone, fault.Textf("wait for %s to press “Allow 445/tcp”", "⟦allow_port 445/tcp⟧"), ""},
		{"waiting_for_member", "Ask them to run `ghostlan allow 99/tcp`.", ""},
		{"wrong_game_port", fault.Textf("Reconnect with %s. Every member must.", fault.Set("game_port", 2342)), "set game_port 2342"},
		{"home_only", fault.Textf("Join with %s.", fault.Set("dht", "default")), "set dht default"},
		{fault.Alone, fault.Textf("reconnect with %s, or use a relay", fault.Set("direct", true)), "set direct true"},
		{fault.DHTBlocked, fault.Textf("make the room with %s", fault.OnAServer), ""},
		{fault.DaemonNotRunning, "", "start"},
		{fault.NoPermission, "", "admit"},
		{"small_mtu", fault.Textf("%s, which splits them", fault.GoPrivate), "host"},
	} {
		var got string
		for _, each := range (Remedies{Start: consent, Admit: consent}).remediesFor(c.code, c.fix) {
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
