//go:build lab && linux

package e2e

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/test/lab"
)

func TestARelayIsKnownByItsKeyAndNothingPassesForItsWord(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	state := t.TempDir()
	relay := l.Host("relay").WithEnv("GHOSTLAN_STATE_DIR=" + state).StartRelay()
	m := standInFront(l, relay)
	alice, bob := member{Host: l.Player("alice")}, member{Host: l.Player("bob")}
	alice.joined = alice.HostRoom("--open", "--relay", m.address, "--room", testRoom)
	bob.joined = bob.ConnectInvite(alice.joined.Invite)
	invite, err := config.ParseInvite(alice.joined.Invite)
	if err != nil || invite.RelayKey == "" || invite.RelayKey != bob.joined.Relay.Key {
		t.Fatalf("the invite has the key %q, and Bob has %q (%v)", invite.RelayKey, bob.joined.Relay.Key, err)
	}
	relay.Process.WaitForOutput(invite.RelayKey)

	// Each packet comes altered, without its seal, twice, and with a list that has nobody on it.
	m.set(func(_ netip.AddrPort, datagram []byte) [][]byte {
		_, payload, _ := ghost.Split(datagram)
		altered := slices.Clone(datagram)
		altered[ghost.HeaderSize+len(payload)-1]++
		return [][]byte{altered, datagram[:ghost.HeaderSize+len(payload)], ghost.SessionReply{}.Encode(ghost.Trimmed), datagram, datagram}
	})
	game := startMatch(alice, bob)
	l.Eventually("a hundred packets cross", func() bool { return game.there.Stats().Received > 100 })
	if stats := game.there.Stats(); stats.Duplicates > 0 || stats.Corrupt > 0 || len(bob.Status().Peers) != 1 {
		t.Errorf("got %+v", stats)
	}
	m.set(nil)

	// The operator loses the state folder. Alice has only her pin, and Bob an old invite.
	alice.Disconnect()
	relay.Kill()
	if err := os.Remove(filepath.Join(state, "relay.json")); err != nil {
		t.Fatal(err)
	}
	relay.Start()
	expectFailure(t, alice.TryConnect(m.address, testRoom), "wrong_relay_key", 1)
	bob.WaitForStatus("says why", func(s lab.Status) bool { return s.Error != nil && s.Error.Code == "wrong_relay_key" })
	fresh := alice.HostRoom("--open", "--relay", m.address, "--room", testRoom, "--relay-key", "any")
	if now := bob.ConnectInvite(fresh.Invite); now.Relay.Key != fresh.Relay.Key || now.Relay.Key == invite.RelayKey {
		t.Errorf("Bob has the key %s", now.Relay.Key)
	}
	bob.WaitForPeers(1)
}
