//go:build lab && linux

package e2e

import (
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

// A plain relay tells nobody their public address.
func TestSTUNServersGiveADirectPathOnAPlainRelay(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay, server := l.Host("relay").StartPlainRelay(plainrelay.Quirks{}), l.Host("stun")
	stun, alice, bob := server.StartSTUN(), l.Player("alice"), l.Player("bob")
	bob.Network().StartDNS().Answer(server.IPv4())
	invite := alice.HostRoom("--relay", relay.Address(), "--stun", stun.Address()).Invite
	bob.ConnectInvite(invite, "--stun", "stun.example.net")
	bob.WaitForStatus("has a direct path", func(s lab.Status) bool { return len(s.Peers) == 1 && s.Peers[0].Path != "relay" })

	alice.Disconnect()
	bob.Disconnect()
	asked := stun.Requests()
	bob.ConnectInvite(invite, "--stun", stun.Address(), "--direct=false")
	if more := stun.Requests() - asked; more != 0 {
		t.Errorf("%d requests without direct paths", more)
	}
}
