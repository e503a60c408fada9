package roomkey

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// These are the vectors of docs/protocol.md. If one changes, players with
// the same password or invite stop meeting.
func TestVectors(t *testing.T) {
	secret := Stretch("kickflip", "SK8ER42")
	keys := Derive(secret, "SK8ER42")
	for name, c := range map[string]struct {
		got  []byte
		want string
	}{
		"secret":    {secret, "f4516f04b4fc1c0dfe9af4502205701f"},
		"tag":       {keys.Relay[32:], "a674182af20d51a524777ba34a4565084dfdc8090ef9020bbe5335f802eafd75"},
		"announce":  {keys.Announce, "008e4954fab398502ac51d6ebbc963b120ed8779a78bfe0ef90f5ed589d3abf0"},
		"mac":       {keys.MAC, "8395faeb590878d72632e69d849257c4120559983aebcf59f8b2538694e60db4"},
		"dht":       {keys.DHT, "17a6fbab1e51396b163d84e3251b1c37f2d120ecf9de327f96491e28995d7b96"},
		"preshared": {keys.Preshared, "0b3785114605f05b79e06a1f8df9f70b9dd6f300a3d9ea93962778d045502ccd"},
	} {
		if got := hex.EncodeToString(c.got); got != c.want {
			t.Errorf("%s is %s", name, got)
		}
	}
}

func TestNewRoomsDiffer(t *testing.T) {
	code, secret := NewRoom()
	other, otherSecret := NewRoom()
	if !ghost.ValidRoom(code) || len(secret) != SecretSize || code == other || bytes.Equal(secret, otherSecret) {
		t.Errorf("got %q and %q", code, other)
	}
}

func TestIsWeak(t *testing.T) {
	for password, want := range map[string]bool{
		"hunter2":                        true,
		"Password123456789!":             true,
		"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa": true,
		"abcdefghijklmnopqrstuvwxyz":     true,
		"doomdoomdoomdoomdoomdoom":       true,
		"qwertyuiopasdfghjkl":            true,
		"correct horse battery staple":   true,
		"plum-rocket-velvet-anchor":      false,
		"x7Kq9ZfB2mWp4":                  false,
	} {
		if IsWeak(password) != want {
			t.Errorf("%q: weak is %t", password, !want)
		}
	}
}
