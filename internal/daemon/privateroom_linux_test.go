package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestAPrivateRoomComesBackAndItsSecretGoesWithForget(t *testing.T) {
	dir, relay := t.TempDir(), startRelay(t)
	host := startDaemon(t, t.TempDir(), "198.51.100.7")
	host.connect(control.ConnectRequest{Relay: relay, Name: "alice", GamePort: 1, Host: true, Private: true})
	made, err := host.Invite(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	invite, err := config.ParseInvite(made.Invite)
	if err != nil || invite.Secret == nil || invite.GamePort != 0 {
		t.Fatalf("the invite is %+v, %v", invite, err)
	}

	guest := startDaemon(t, dir)
	request := control.ConnectRequest{Relay: relay, Room: invite.Room, Name: "bob", GamePort: 1, Secret: make([]byte, 16)}
	_, err = guest.tryConnect(request)
	expectCode(t, err, fault.WrongPassword)
	request.Secret, request.Ticket = invite.Secret, invite.Ticket
	before := guest.connect(request)
	guest.stop()
	guest = startDaemon(t, dir)
	if after := guest.waitFor(control.Connected); !after.Private || after.Address != before.Address {
		t.Errorf("was %+v, is %+v", before, after)
	}

	if err := os.WriteFile(filepath.Join(dir, ".rooms.json.123.tmp"), []byte("left by a kill"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = guest.Forget(t.Context(), invite.Room)
	expectCode(t, err, fault.AlreadyConnected)
	guest.disconnect()
	if _, err := guest.Forget(t.Context(), invite.Room); err != nil {
		t.Fatal(err)
	}
	secret, _ := json.Marshal(invite.Secret)
	files, _ := os.ReadDir(dir)
	if rooms, _ := os.ReadFile(filepath.Join(dir, visitsFile)); len(files) != 1 || bytes.Contains(rooms, secret) {
		t.Errorf("left %v, with %s", files, rooms)
	}
}

func TestACancelledJoinIsStoredOnlyIfItGoesOn(t *testing.T) {
	dir, request := t.TempDir(), openRequest(startRelay(t))
	d := startDaemon(t, dir)
	for wait := time.Duration(0); wait < 2*time.Millisecond; wait += 10 * time.Microsecond {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		_, _ = d.Connect(ctx, request, func(string) {})
		cancel()
		if d.status().State == control.Disconnected {
			if _, err := os.Stat(filepath.Join(dir, activeFile)); err == nil {
				t.Fatalf("a join cancelled after %v would come back at the next start", wait)
			}
		}
		d.disconnect()
	}
}
