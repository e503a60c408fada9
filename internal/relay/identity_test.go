package relay

import (
	"os"
	"testing"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

func TestTheIDSurvivesARestartAndIsNeverSilentlyReplaced(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	made, key, err := LoadIdentity(dir)
	if again, same, _ := LoadIdentity(dir); err != nil || key.Public() != same.Public() || made != again || made == (ghost.RelayID{}) {
		t.Fatalf("got %s, then %s (%v)", made, again, err)
	}
	for stored, want := range map[string]string{
		`{"version":1,"data":{"id":"0102030405060708"}}`:              "0102030405060708",
		`{"version":1,"data":{"id":"01`:                               "",
		`{"version":1,"data":{"id":"0102030405060708","key":"AAAA"}}`: "",
		`{"version":1,"data":{}}`:                                     "",
		`{"version":2,"data":{"id":"0102030405060708"}}`:              "",
	} {
		if err := os.WriteFile(dir.File(identityFile), []byte(stored), 0o600); err != nil {
			t.Fatal(err)
		}
		if id, _, err := LoadIdentity(dir); id.String() != want || fault.Is(err, fault.Storage) != (want == "") {
			t.Errorf("%s gave %q, %v", stored, id, err)
		}
	}
}

func TestAReleasedRelayKeepsItsIDAndGainsAKeyThatLasts(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	if err := os.WriteFile(dir.File(identityFile), []byte(`{"version":1,"data":{"id":"0102030405060708"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_, key, _ := LoadIdentity(dir)
	id, again, err := LoadIdentity(dir)
	if err != nil || id.String() != "0102030405060708" || key.Public() != again.Public() || key.Public() == (ghost.RelayKey{}) {
		t.Errorf("got %s, %v, with the keys %x and %x", id, err, key.Public(), again.Public())
	}
}

func TestParseListen(t *testing.T) {
	for text, want := range map[string]uint16{":40001": 40001, "7": 7, "192.168.1.2": 40001, "[::]:9": 9, "example.net:9": 0, ":70000": 0, "": 0} {
		if addr, err := ParseListen(text); addr.Port() != want || fault.Is(err, fault.BadUsage) != (want == 0) {
			t.Errorf("%q gave %v, %v", text, addr, err)
		}
	}
}
