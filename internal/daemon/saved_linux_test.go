package daemon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
)

// hostRequest is the command line's, for a room that sends to nothing but its relay.
func hostRequest(relay, code string) control.ConnectRequest {
	return control.ConnectRequest{
		Relay: relay, Room: code, Name: "Zoë", GamePort: 1, Host: true, Private: true, Given: []string{}, Switch: true,
		Options: config.Options{NoDirect: true, DHT: []string{}},
	}
}

func mustOpenStore(t *testing.T, dir string) *store {
	t.Helper()
	s, err := openStore(statedir.Dir(dir), false, quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.flush() })
	return s
}

func savedVisit(code string, owner bool) visit {
	founder := roomkey.NewIdentity()
	request := control.ConnectRequest{Room: code, Name: "al", GamePort: 1, Private: true, Secret: founder.RoomSecret(), Ticket: roomkey.NewTicket(2)}
	v := visit{place: placeOf(request), Request: &request, Owner: owner}
	v.StaticKey, v.Others = founder.Seed, []string{"bo"}
	return v
}

func TestTheHostReturnsToItsRoomAsItsFounder(t *testing.T) {
	dir, request := t.TempDir(), hostRequest(startRelay(t), "FRIDAY")
	d := startDaemon(t, dir)
	first := d.connect(request)
	made := d.connection().settings()
	d.disconnect()
	d.stop()

	d = startDaemon(t, dir)
	request.Name = "a login name"
	for _, again := range []control.ConnectRequest{{Saved: "friday"}, request} {
		got := d.connect(again)
		if now := d.connection().settings(); got.Name != "Zoë" || got.Address != first.Address || !reflect.DeepEqual(now, made) {
			t.Errorf("%+v came back as %+v", made, now)
		}
		d.disconnect()
	}
	key := roomkey.IdentityOf([roomkey.SeedSize]byte(d.store.visit(placeOf(made)).StaticKey))
	if saved := d.status().Saved; len(saved) != 1 || !saved[0].Owner || !bytes.Equal(key.RoomSecret(), made.Secret) {
		t.Errorf("saved %+v, under a key that is not the founder's", saved)
	}
	if got := d.connect(control.ConnectRequest{Saved: "FRIDAY", Name: "Bob", Given: []string{"name"}}); got.Name != "Bob" {
		t.Errorf("a name that was given lost to %q", got.Name)
	}
}

func TestChangingRooms(t *testing.T) {
	dir, relay := t.TempDir(), startRelay(t)
	taken := openRequest(relay)
	taken.Address, taken.Switch = startDaemon(t, t.TempDir()).connect(taken).Address, true
	d, request := startDaemon(t, dir), hostRequest(relay, "")
	first := d.connect(request)
	if again := d.connect(request); again.Room != first.Room {
		t.Errorf("hosting twice left %s for %s", first.Room, again.Room)
	}
	request.Private = false
	_, err := d.tryConnect(request)
	expectCode(t, err, fault.AlreadyConnected)

	_, err = d.tryConnect(taken)
	expectCode(t, err, fault.AddressTaken)
	stored, _ := mustOpenStore(t, dir).active()
	if back := d.status(); back.State != control.Connected || back.Room != first.Room || back.Address != first.Address || stored.Room != first.Room {
		t.Errorf("after a failed change: %+v, with %s stored", back, stored.Room)
	}
	if got := d.connect(hostRequest(relay, "NEXT")); got.Room != "NEXT" || len(got.Saved) != 2 || d.adapters.Load() != 1 {
		t.Errorf("after a change: %+v", got)
	}
}

func TestAnotherInviteOfASavedRoomIsTheSameMember(t *testing.T) {
	s, saved := mustOpenStore(t, t.TempDir()), savedVisit("FRIDAY", false)
	s.remember(saved)
	invited := *saved.Request
	invited.Relay, invited.Name, invited.Ticket, invited.Given = "moved.example:40001", "login", roomkey.NewTicket(1), []string{}
	got, err := s.recall(invited, nil)
	if err != nil || got.Name != "al" || got.Ticket.Number != 1 || got.Relay != invited.Relay || !bytes.Equal(s.visit(placeOf(got)).StaticKey, saved.StaticKey) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestOnlyAGoodInviteMovesASavedRoom(t *testing.T) {
	dir, home, elsewhere := t.TempDir(), startRelay(t), startRelay(t)
	d := startDaemon(t, dir)
	d.connect(hostRequest(home, "FRIDAY"))
	retired := d.connection().settings().Ticket
	if err := d.manage(func(_ *connection, s *session) error { return s.room.RetireInvite() }); err != nil {
		t.Fatal(err)
	}
	invited := d.connection().settings()
	good := invited.Ticket
	invited.Relay, invited.Host, invited.Given, invited.Switch = elsewhere, false, []string{}, true
	for i, ticket := range []roomkey.Ticket{retired, roomkey.NewTicket(2), roomkey.NewTicket(99), good} {
		invited.Ticket = ticket
		d.connect(invited)
		d.stop()
		d = startDaemon(t, dir)
		d.waitFor(control.Connected)
		d.disconnect()
		saved, err := d.store.find("FRIDAY", true)
		if err != nil || (saved.Request.Relay == elsewhere) != (i == 3) || !reflect.DeepEqual(saved.Request.Ticket, good) {
			t.Fatalf("ticket %d left %+v, %v", ticket.Number, saved.Request, err)
		}
	}
}

func TestASavedRelaysTokenGoesToNoOther(t *testing.T) {
	saved := control.ConnectRequest{Relay: "club.example:40001", Token: "the club's"}
	for relay, want := range map[string]string{saved.Relay: saved.Token, "other.example:40001": ""} {
		if got := overlay(saved, control.ConnectRequest{Relay: relay, Given: []string{"relay"}}); got.Relay != relay || got.Token != want {
			t.Errorf("%s: %+v", relay, got)
		}
	}
}

func TestARoomThatRefusesThisPCIsLeftForGood(t *testing.T) {
	for _, c := range []struct {
		cause            fault.Code
		returning, stays bool
	}{{fault.Removed, true, false}, {fault.InviteRetired, false, false}, {fault.InviteRetired, true, true}} {
		dir := t.TempDir()
		d := startDaemon(t, dir)
		if d.connect(hostRequest(startRelay(t), "FRIDAY")); c.returning {
			d.disconnect()
			d.connect(control.ConnectRequest{Saved: "FRIDAY", Name: "Bob", Given: []string{"name"}})
		}
		d.connection().conclude(d.connection().currentSession(), fault.New(c.cause, "no"))
		d.stop()
		s := mustOpenStore(t, dir)
		if _, active := s.active(); active || c.stays != (len(s.saved()) == 1) || c.stays && s.saved()[0].Name != "Zoë" {
			t.Errorf("%+v: active is %v, with %+v", c, active, s.saved())
		}
	}
}

func TestTwoRoomsWithOneCodeAreToldApart(t *testing.T) {
	own, other := savedVisit("FRIDAY", true), savedVisit("FRIDAY", false)
	damaged, _ := json.Marshal(other)
	dir := stateWith(t, map[string]string{"rooms.json.damaged": string(damaged), "active.json.damaged": "of some other room"})
	s := mustOpenStore(t, dir)
	s.remember(own)
	s.remember(other)
	if _, err := s.find("friday", false); err == nil || !strings.Contains(err.Error(), own.fullID()) || !strings.Contains(err.Error(), s.saved()[0].ID+":") {
		t.Errorf("got %v", err)
	}
	chosen, _ := s.find(strings.ToUpper(other.fullID()), false)
	if hosted, _ := s.find("FRIDAY", true); !hosted.is(own.place) || !chosen.is(other.place) {
		t.Errorf("found %v and %v", hosted.place, chosen.place)
	}
	err := s.forget(other.place)
	if files, _ := os.ReadDir(dir); err != nil || fmt.Sprint(files) != "[- active.json.damaged - rooms.json]" || s.saved()[0].ID != "FRIDAY" {
		t.Errorf("left %v and %+v, %v", files, s.saved(), err)
	}
}

func TestOwnRoomsAreTheLastToMakeWay(t *testing.T) {
	s := &store{log: quiet}
	add := func(v visit) {
		s.visits = append([]visit{v}, s.visits...)
		s.trim()
	}
	own := savedVisit("OWN", true)
	add(own)
	for i := range 2 * maxVisits {
		add(visit{place: place{Room: fmt.Sprint(i)}})
		add(savedVisit("GUEST", false))
		empty := savedVisit("EMPTY", true)
		empty.Others = nil
		add(empty)
	}
	if s.index(own.place) < 0 || len(s.visits) != 2*maxVisits || len(s.warnings()) > 0 {
		t.Fatalf("%d visits, and %v", len(s.visits), s.warnings())
	}
	for range maxVisits {
		add(savedVisit("MORE", true))
	}
	if warnings := s.warnings(); len(s.saved()) != maxVisits || len(warnings) != 1 || !strings.Contains(warnings[0].Message, "OWN") {
		t.Errorf("%d saved, and %v", len(s.saved()), warnings)
	}
}

// The released daemon wrote this folder. Never edit it to make the test pass.
func TestTheReleasedStateOpensWholeAndBecomesASavedRoom(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	if err := os.CopyFS(string(dir), os.DirFS("testdata/released")); err != nil {
		t.Fatal(err)
	}
	type fields = map[string]any
	before, _ := statedir.Load[[]fields](dir, visitsFile, 1)
	active, _ := statedir.Load[fields](dir, activeFile, 1)
	s := mustOpenStore(t, string(dir))
	request, _ := s.active()
	s.adopt(request)

	if _, err := statedir.Load[[]fields](dir, visitsFile, 1); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("the released daemon would overwrite the saved room: %v", err)
	}
	after, err := statedir.Load[[]fields](dir, visitsFile, storeVersion)
	if err != nil || len(before) != 3 || len(after) != 3 {
		t.Fatalf("%v became %v, %v", before, after, err)
	}
	saved, _ := after[0]["request"].(fields)
	for i, pair := range [][2]fields{{before[0], after[0]}, {before[1], after[1]}, {before[2], after[2]}, {active, saved}} {
		for name, value := range pair[0] {
			if !reflect.DeepEqual(pair[1][name], value) {
				t.Errorf("entry %d: %s was %v, and is %v", i, name, value, pair[1][name])
			}
		}
	}
	if got, err := mustOpenStore(t, string(dir)).recall(control.ConnectRequest{Saved: "friday"}, nil); err != nil || !reflect.DeepEqual(got, request) || hasOwner(got) {
		t.Errorf("%+v came back as %+v, %v", request, got, err)
	}
}
