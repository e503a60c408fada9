//go:build lab && linux

package e2e

import (
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/plainrelay"
	"github.com/ghostlan/ghostlan/test/released"
)

// A clone may lack the history to build the release from, so a stand-in speaks its frames.
func TestAMemberWhoMustUpgradeIsNamed(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay, alice := l.Host("relay").StartPlainRelay(plainrelay.Quirks{}), withPassword(l.Player("alice"), goodPassword)
	keys := roomkey.Derive(roomkey.Stretch(goodPassword, testRoom), testRoom)
	first := joinAsNativeGame(t, l, l.Host("first"), relay.AddrPort(), roomkey.Marker, roomAddress(1))
	alice.HostRoom("--relay", relay.Address(), "--room", testRoom)
	last := joinAsNativeGame(t, l, l.Host("last"), relay.AddrPort(), roomkey.Marker, roomAddress(254))

	// The lower address starts the handshake.
	go speakAsReleased(first, released.New(keys, roomAddress(1), "olive"), roomAddress(1))
	go speakAsReleased(last, released.New(keys, roomAddress(254), "oscar"), roomAddress(254))
	alice.WaitForStatus("names both, and warns of nothing else", func(s lab.Status) bool {
		return warnsOf(s, "older_member", "olive", "upgrade") && warnsOf(s, "older_member", "oscar") && len(s.Warnings) == 2 && len(s.Peers) == 0
	})
}

// speakAsReleased announces itself to whoever sends it a frame that it cannot use, until the test ends.
func speakAsReleased(game nativeGame, old *released.Member, address netip.Addr) {
	_ = game.socket.SetReadDeadline(time.Time{})
	for buffer := make([]byte, ghost.MaxDatagram); ; {
		n, err := game.socket.Read(buffer)
		if err != nil {
			return
		}
		if got, ok := plainrelay.ParseGame(buffer[:n]); ok {
			frame := old.Answer(got.From, got.Data)
			if frame == nil {
				frame = old.Announce(got.From)
			}
			_, _ = game.socket.WriteToUDPAddrPort(ghost.Game{From: address, To: got.From, Data: frame}.Encode(ghost.Full), game.relay)
		}
	}
}

func TestAnUpgradedPCReturnsAtItsAddress(t *testing.T) {
	t.Parallel()
	c := newClub(t, true) // the relay is at the address that the files name
	alice := member{c.place("alice"), lab.Status{Room: "FRIDAY", Name: "alice", DNSName: "alice.ghost.internal", Address: roomAddress(16)}}
	for _, name := range []string{"/active.json", "/rooms.json"} {
		text, err := os.ReadFile("../../internal/daemon/testdata/released" + name)
		if err != nil {
			t.Fatal(err)
		}
		alice.WriteFile(lab.StateDir+name, string(text))
	}
	alice.StartDaemon()
	c.expectSame(alice, alice.WaitForState("connected"))
	c.room, c.invite = "FRIDAY", lab.Decode[lab.Status](t, alice.Ghostlan("invite")).Invite
	bob := c.join("bob")
	expectFailure(t, alice.Ghostlan("remove", "bob"), "unsupported", 1)
	alice.Disconnect()
	c.comeBack(alice)
	c.agree(2, alice, bob)
	expectTCPOpen(t, bob, alice, 445)
}
