package ui

import (
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestAdviceIsInThePagesTerms(t *testing.T) {
	for message, want := range map[string]string{
		"try later, or use another with --relay":              "try later, or use another with “Relay”",
		"connect anew with --relay and --room":                "connect anew with “Relay” and “Room code”",
		"Reconnect with `--game-port 2342`. All must.":        "Reconnect with “Game port” set to 2342. All must.",
		"reconnect with --allow 445/tcp.":                     "reconnect with “Also open ports” set to 445/tcp.",
		"use --direct=false, --adapter tap or --token-file":   "use “Direct paths” set to off, “Adapter” set to tap or “Relay token”",
		"in room A: run `ghostlan disconnect` first":          "in room A: leave it first",
		"run `ufw --relay 1` and `sudo x`, with --foreground": "run `ufw --relay 1` and `sudo x`, with --foreground",

		"disconnect, and run:\n  ghostlan host --open --advertise YOUR_PUBLIC_ADDRESS\nOr not.": "leave the room, and host again with “Public address” filled in.\nOr not.",
	} {
		if got := reword(message); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAMistakeInAnySettingNamesItsField(t *testing.T) {
	t.Setenv("GHOSTLAN_CONFIG_DIR", t.TempDir())
	for _, key := range config.Keys() {
		values := map[string]string{key.Name: strings.Repeat("x", 5000)}
		_, loading := config.Load("", values)
		_, saving := config.SetProfile("p", values)
		for _, err := range []error{loading, saving} {
			if got := newProblem(err); got.Field != key.Name || strings.Contains(got.Message, "--") {
				t.Errorf("%s: %+v", key.Name, got)
			}
		}
	}
	if got := newProblem(fault.New(fault.RelayFull, "relay x is full")); got.Field != "" || got.Message != "relay x is full" {
		t.Errorf("got %+v", got)
	}
}
