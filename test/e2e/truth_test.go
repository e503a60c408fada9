//go:build lab && linux

package e2e

import (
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
