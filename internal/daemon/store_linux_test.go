package daemon

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
)

func stateWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestTheRoomIsRestoredUntilDisconnect(t *testing.T) {
	state, request := t.TempDir(), openRequest(startRelay(t))
	request.Room = ""
	d := startDaemon(t, state)
	before := d.connect(request)
	d.stop()

	d = startDaemon(t, state)
	if after := d.waitFor(control.Connected); after.Room != before.Room || after.Address != before.Address {
		t.Errorf("was %+v, and is %+v", before, after)
	}
	d.disconnect()
	d.stop()
	if status := startDaemon(t, state).status(); status.State != control.Disconnected {
		t.Errorf("came back after a disconnect: %+v", status)
	}
}

// Players have these files on disk. Never edit them to make the test pass.
func TestVersion1StateOpens(t *testing.T) {
	const active = `{"version": 1, "data": {"relay": "RELAY", "relay_id": "0100000000000000", "fallback": ["RELAY"],
		"room": "SK8ER42", "name": "alice", "game_port": 2342, "advertise": "me.example.net:40001"}}`
	const rooms = `{"version": 1, "data": [{"relay": "RELAY", "room": "SK8ER42", "port": 0,
		"secret": "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=", "session_id": 77, "address": "10.80.0.42",
		"relay_address": "RELAY", "relay_id": "0100000000000000"}]}`
	fill := strings.NewReplacer("RELAY", startRelay(t)).Replace
	got := startDaemon(t, stateWith(t, map[string]string{"active.json": fill(active), "rooms.json": fill(rooms)})).waitFor(control.Connected)
	if got.Room != "SK8ER42" || got.Name != "alice" || got.Address.String() != "10.80.0.42" || got.GamePort != 2342 || got.Private || len(besidesAlone(got)) > 0 {
		t.Errorf("restored %+v", got)
	}
}

func TestAStoredConnectionKeepsALongListOfPorts(t *testing.T) {
	request := openRequest(startRelay(t))
	for port := range 1000 {
		request.Allow = append(request.Allow, strconv.Itoa(2000+port))
	}
	data, _ := json.Marshal(request)
	startDaemon(t, stateWith(t, map[string]string{"active.json": `{"version": 1, "data": ` + string(data) + "}"})).waitFor(control.Connected)
}

func TestDamagedStateIsSetAside(t *testing.T) {
	for _, file := range []struct{ name, text string }{
		{"active.json", ""},
		{"active.json", `{"version": 1, "data": {"name": "no relay"}}`},
		{"rooms.json", `{"version": 1, "data": [{"rel`},
	} {
		state := stateWith(t, map[string]string{file.name: file.text})
		d := startDaemon(t, state)
		if got := d.status(); got.State != control.Disconnected || len(got.Warnings) != 1 || got.Warnings[0].Code != fault.Storage {
			t.Errorf("%+v: %+v", file, got)
		}
		if kept, err := os.ReadFile(filepath.Join(state, file.name+".damaged")); err != nil || string(kept) != file.text {
			t.Errorf("%+v: kept %q, %v", file, kept, err)
		}
		if got := d.connect(openRequest(startRelay(t))); len(besidesAlone(got)) > 0 {
			t.Errorf("%+v: still warns: %v", file, got.Warnings)
		}
	}
}

func TestNewerStateIsLeftAlone(t *testing.T) {
	const text = `{"version": 999, "data": {}}`
	state := stateWith(t, map[string]string{"active.json": text})
	options := testOptions(t, state)
	for range 2 { // the first failure must free the socket
		_, err := New(options)
		expectCode(t, err, fault.Storage)
	}
	if kept, err := os.ReadFile(filepath.Join(state, "active.json")); string(kept) != text {
		t.Errorf("kept %q, %v", kept, err)
	}
}

func TestUnwritableStateOnlyWarns(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	d := startDaemon(t, state)
	// A file in the folder's place stops root too.
	if err := os.WriteFile(state, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	got := d.connect(openRequest(startRelay(t)))
	if warnings := besidesAlone(got); len(warnings) == 0 || !strings.Contains(warnings[0].Message, "will not come back after a restart") {
		t.Errorf("warnings: %v", got.Warnings)
	}
}

func TestEndlessChangesToOneRoomSpareTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := statedir.Dir(t.TempDir())
		open := func() *store {
			s, err := openStore(dir, false, quiet)
			if err != nil {
				t.Fatal(err)
			}
			return s
		}
		s, latest := open(), visit{place: place{Room: "SK8"}}
		expectStored := func(id uint32) {
			t.Helper()
			if got := open().visit(latest.place).SessionID; got != id {
				t.Errorf("the file has session %d; want %d", got, id)
			}
		}
		for range 1000 {
			latest.SessionID++
			s.remember(latest)
		}
		expectStored(1 + visitWriteBurst)
		latest.Group = json.RawMessage(`"` + strings.Repeat("x", 2<<20) + `"`)
		s.remember(latest)
		time.Sleep(ticketWriteDelay)
		synctest.Wait()
		expectStored(1 + visitWriteBurst) // any member can change the list
		latest.Request = savedVisit("SK8", false).Request
		s.remember(latest)
		time.Sleep(ticketWriteDelay)
		synctest.Wait()
		expectStored(1000)

		latest.SessionID++
		s.remember(latest)
		expectStored(1000)
		time.Sleep(visitWriteInterval)
		synctest.Wait()
		expectStored(1001)
		latest.Room = "OTHER"
		s.remember(latest)
		expectStored(1001)
	})
}

func besidesAlone(status control.Status) []*fault.Error {
	return slices.DeleteFunc(slices.Clone(status.Warnings), func(warning *fault.Error) bool { return warning.Code == fault.Alone })
}

func TestAnInvitesFallbackIsRememberedForItsOwnRoomOnly(t *testing.T) {
	s, err := openStore(statedir.Dir(t.TempDir()), false, quiet)
	if err != nil {
		t.Fatal(err)
	}
	own, invited := visit{place: place{Relay: "relay.example.net:40001", Room: "OWN"}}, visit{place: place{Relay: "relay.example.net:40001", Room: "FORGED"}, Memory: room.Memory{Hearsay: true}}
	own.RelayAddress, invited.RelayAddress = netip.MustParseAddrPort("192.0.2.1:40001"), netip.MustParseAddrPort("192.0.2.66:40001")
	own.RelayKey, invited.RelayKey = "own", "the invite's"
	s.remember(own)
	s.remember(invited)
	for to, want := range map[place]visit{own.place: own, {Relay: own.Relay, Room: "NEW"}: own, invited.place: invited} {
		if got := s.visit(to); got.RelayAddress != want.RelayAddress || got.Hearsay != want.Hearsay || got.RelayKey != want.RelayKey {
			t.Errorf("%s would try %v", to.Room, got.RelayAddress)
		}
	}
}

func TestTheDHTsNodesOutlastARestartWithinABound(t *testing.T) {
	dir := t.TempDir()
	s, nodes := mustOpenStore(t, dir), slices.Repeat([]netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:6881")}, maxNodes+1)
	s.setNodes(nodes)
	s.setNodes(nil)
	if err := s.flush(); err != nil || !slices.Equal(mustOpenStore(t, dir).knownNodes(), nodes[:maxNodes]) {
		t.Errorf("the nodes were not kept: %v", err)
	}
}
