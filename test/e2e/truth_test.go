//go:build lab && linux

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

func hasError(code string) func(lab.Status) bool {
	return func(s lab.Status) bool { return s.State == "reconnecting" && s.Error != nil && s.Error.Code == code }
}

func TestAHostWhoseCableIsOutIsOffline(t *testing.T) {
	t.Parallel()
	pc := lab.New(t).NAT("home", lab.PortRestricted).Host("alice")
	pc.StartDaemon()
	for _, flags := range [][]string{{"--room", "PLAIN"}, {"--room", "OPEN", "--open"}} {
		pc.HostRoom(append(flags, "--port-mapping=false")...)
		pc.Line().SetPlugged(false)
		pc.WaitForStatus("is offline", hasError("offline"))
		pc.Line().SetPlugged(true)
		pc.WaitForState("connected")
	}
}

func TestGuestsAreToldThatTheHostClosedTheRoom(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"open": {"--open"}, "password": {"--password-file", "-"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			alice, bob := l.Host("alice").WithStdin("plaid oboe tundra sleet"), l.Player("bob")
			alice.StartDaemon()
			flags := append(flags, "--room", "ATTIC")
			bob.ConnectInvite(alice.HostRoom(flags...).Invite)
			alice.Disconnect()
			bob.WaitForStatus("knows why", hasError("room_closed"))
			l.Consistently("a search that fails does not replace the reason", 6*time.Second, func() bool { return hasError("room_closed")(bob.Status()) })
			alice.HostRoom(flags...)
			bob.WaitForPeers(1)
		})
	}
}

func TestAnInviteThatLeadsToNobodyCostsNoRoom(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay().Address()
	alice, bob := l.Player("alice"), l.Player("bob")
	invites := []string{alice.HostRoom("--room", "GONE").Invite, alice.HostRoom("--room", "EMPTY", "--relay", relay).Invite}
	alice.Disconnect()
	bob.Connect(relay, "DOOM")
	for _, invite := range invites {
		expectFailure(t, bob.Ghostlan(bob.WithDefaults("connect", invite)...), "no_answer", 1)
		if status := bob.WaitForState("connected"); status.Room != "DOOM" {
			t.Errorf("bob is in %s", status.Room)
		}
	}
	bob.Disconnect()
	if status := bob.ConnectInvite(invites[0]); !hasWarning(status, "alone") {
		t.Errorf("from no room, bob got to %+v", status)
	}
}

func TestTheCommandsSayWhatFriendsNeedAndReachAListedRoom(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := l.Host("alice"), l.Player("bob")
	alice.StartDaemon()
	host := func(flags ...string) string {
		return alice.WithStdin("plaid oboe tundra sleet").MustRun("ghostlan", alice.WithDefaults(append([]string{"host"}, flags...)...)...)
	}
	if said := host("--room", "PLAIN"); !strings.Contains(said, "The code alone leads to another room") {
		t.Errorf("host said:\n%s", said)
	}
	relay := alice.IPv4().String() + ":40001"
	if said := host("--room", "FRIDAY", "--password-file", "-"); !strings.Contains(said, "connect --relay "+relay+" --room FRIDAY --password-file -") {
		t.Errorf("host said:\n%s", said)
	}

	bob.MustRun("ghostlan", "profile", "set", "default", "invite="+lab.Decode[lab.Status](t, alice.Ghostlan("invite")).Invite)
	host("--room", "ATTIC", "--open")
	if listed := bob.MustRun("ghostlan", "rooms", "--relay", relay); !strings.Contains(listed, "ATTIC") {
		t.Errorf("rooms said:\n%s", listed)
	}
	if status := bob.Connect(relay, "ATTIC", "--open"); len(status.Peers) != 1 {
		t.Errorf("bob got to %+v", status)
	}
}
