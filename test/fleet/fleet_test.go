//go:build lab && linux

package fleet

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/test/lab"
)

// startBots fills rooms of four, and returns a wait for each to be whole on two relays.
func (s *scene) startBots(rooms int) (settle func()) {
	program := filepath.Join(s.t.TempDir(), "bots")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./testdata/bots").CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, output)
	}
	var crowds []*lab.Process
	for i := range 4 {
		crowds = append(crowds, s.withDNS(s.Host(fmt.Sprint("bots", i), lab.IPv4Only)).Start(program, "-relay", fleetName, "-rooms", fmt.Sprint(rooms), "-mates", "3"))
	}
	return func() {
		s.t.Helper()
		s.Eventually("every bot is with its room on two relays", func() bool {
			return !slices.ContainsFunc(crowds, func(crowd *lab.Process) bool { return !strings.HasSuffix(crowd.Output(), fmt.Sprintf("\n%d\n", rooms)) })
		})
	}
}

// The test is alone, since its 2,000 bots keep a core busy.
func TestAFleetSpreadsRoomsAndOutlivesItsRelays(t *testing.T) {
	const rooms = 500
	roomy := []string{"--max-members-per-address", "2000"}
	s := newScene(t, 5, roomy...)
	settle := s.startBots(rooms)
	alice, bob := s.player("alice"), s.player("bob")
	settle()
	for _, relay := range s.relays {
		if count, even := s.metric(relay, "rooms"), 2.0*rooms/5; math.Abs(count-even) > even/5 {
			t.Errorf("%s has %v rooms, where %v would be even", relay.Host.Name(), count, even)
		} else {
			t.Log(relay.Host.Name(), "has", count, "rooms")
		}
	}
	// Nothing is repaired, so the match shows each packet that a move loses.
	relayed := []string{"--direct=false", "--redundancy", "off"}
	invite := alice.HostRoom(append(relayed, "--relay", fleetName)...).Invite
	bob.ConnectInvite(invite, relayed...)
	homes, game := s.homes(2, alice, bob), startMatch(alice, bob)
	running := slices.Clone(s.relays)
	allRooms := func() {
		s.Eventually("each room is on two relays that run", func() bool {
			total := 0.0
			for _, relay := range running {
				total += s.metric(relay, "rooms")
			}
			return total == 2*(rooms+1)
		})
		settle()
	}

	// Both of the match's relays go, so that the one in use is among them.
	for _, drained := range homes {
		running = slices.DeleteFunc(running, func(r *lab.Relay) bool { return r == drained })
		if lost := game.during(func() { drained.Process.Stop(); s.homes(2, alice, bob) }); lost > 0 {
			t.Errorf("a drain lost %d packets", lost)
		}
		allRooms()
	}

	homes = s.homes(2, alice, bob)
	running = slices.DeleteFunc(running, func(r *lab.Relay) bool { return r == homes[0] })
	game.during(homes[0].Kill)
	t.Log("a killed relay made a gap of", max(game[0].Stats().LongestGap, game[1].Stats().LongestGap))
	allRooms()
	if slices.Contains(s.homes(2, alice, bob), homes[0]) {
		t.Error("they are on the dead relay")
	}

	homes = s.homes(2, alice, bob)
	running = append(running, s.addRelay(roomy...))
	s.publish(running...)
	carol := s.player("carol")
	if lost := game.during(func() { carol.ConnectInvite(invite, relayed...) }); lost > 0 || !slices.Equal(s.homes(2, alice, bob, carol), homes) {
		t.Errorf("a new relay lost %d packets, or moved the room", lost)
	}
	allRooms()
}

func TestAMatchOutlivesEitherOfItsRelays(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	alice, bob := s.player("alice"), s.player("bob")
	list := s.relays[0].Address() + ", " + s.relays[1].Address()
	bob.ConnectInvite(alice.HostRoom("--relay", list, "--direct=false").Invite, "--direct=false")
	game := startMatch(alice, bob)
	for _, relay := range s.relays {
		s.homes(2, alice, bob)
		game.during(relay.Kill)
		t.Log("the gap was", max(game[0].Stats().LongestGap, game[1].Stats().LongestGap))
		if s.homes(1, alice, bob); alice.Status().State != "connected" {
			t.Errorf("Alice is %s", alice.Status().State)
		}
		relay.Start()
	}
	if report := alice.Run("ghostlan", "doctor"); strings.Contains(report.Stdout, "no answer") {
		t.Errorf("the doctor says: %v", report)
	}
}

func TestMembersWithOtherListsAndNoDNSStillMeet(t *testing.T) {
	t.Parallel()
	s := newScene(t, 5)
	password := []string{"--password-file", "-", "--direct=false"}
	join := func(name string) *lab.Host { return s.player(name).WithStdin("correct horse battery staple") }
	alice, bob, carol := join("alice"), join("bob"), s.player("carol")
	s.publish(s.relays[:2]...)
	invite := alice.HostRoom(append(password, "--relay", fleetName, "--room", "SK8")...).Invite
	s.homes(2, alice)

	// Bob's list has only one of her two, and his line does not reach the other.
	s.publish(s.relays[1:]...)
	bob.Network().Router().Line().CutFrom(s.relays[0].Host.IPv4())
	bob.Connect(fleetName, "SK8", password...)
	bob.WaitForPeers(1)

	s.dnsmasq.Signal(syscall.SIGSTOP)
	carol.ConnectInvite(invite, "--direct=false")
	carol.WaitForPeers(2)
	startMatch(bob, carol)
}

func TestAnOpenRoomKeepsToOneRelayAndTheLobbyHasThemAll(t *testing.T) {
	t.Parallel()
	s := newScene(t, 3)
	alice, bob, carol := s.player("alice"), s.player("bob"), s.player("carol")
	room := alice.HostRoom("--open", "--relay", fleetName)
	bob.Connect(fleetName, room.Room)
	home, game := s.homes(1, alice, bob)[0], startMatch(alice, bob)

	other := s.relays[(slices.Index(s.relays, home)+1)%3]
	carol.Connect(other.Address(), "OTHER")
	lobby := lab.Decode[[]struct{ Room, Relay string }](t, bob.Ghostlan("rooms", "--relay", fleetName, "--json"))
	if want := fmt.Sprintf("[{%s %s} {OTHER %s}]", room.Room, home.Address(), other.Address()); fmt.Sprint(lobby) != want {
		t.Errorf("the lobby is %v, not %v", lobby, want)
	}
	game.during(func() { home.Process.Stop() })
	if s.homes(1, alice, bob)[0] == home || alice.Status().Address != room.Address {
		t.Errorf("Alice has %+v", alice.Status())
	}
}

func TestAnInviteGivesEachRelaysOwnKey(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	alice, bob, carol := s.player("alice"), s.player("bob"), s.player("carol")
	room := alice.HostRoom("--open", "--relay", fleetName)
	invite, err := config.ParseInvite(room.Invite)
	if err != nil || len(invite.Fleet) != 1 || invite.Fleet[0].Key == "" || invite.Fleet[0].Key != room.Relay.Key {
		t.Fatalf("the invite has %v for the relay %+v (%v)", invite.Fleet, room.Relay, err)
	}
	if got := bob.ConnectInvite(room.Invite).Relay; got.Key != room.Relay.Key {
		t.Errorf("Bob is on %+v", got)
	}
	// To Carol that relay is an impostor. On the other she would be alone, so she is told.
	invite.Fleet[0].Key = "0123456789abcdef01234567"
	altered, _ := invite.Encode()
	if got := carol.Ghostlan(carol.WithDefaults("connect", altered)...); !strings.Contains(got.Stdout, `"wrong_relay_key"`) {
		t.Errorf("Carol got %v", got)
	}
}

func TestAFullRelaySendsANewRoomToTheNext(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2, "--max-rooms", "1")
	var homes []*lab.Relay
	for _, room := range []string{"FIRST", "THIRD"} {
		pc := s.player(strings.ToLower(room))
		pc.Connect(fleetName, room)
		homes = append(homes, s.homes(1, pc)...)
	}
	if last := s.player("last").TryConnect(fleetName, "LAST"); homes[0] == homes[1] || !strings.Contains(last.Stdout, "too_many_rooms") && !strings.Contains(last.Stdout, "relay_full") {
		t.Errorf("the rooms share a relay, or the last got %v", last)
	}
}
