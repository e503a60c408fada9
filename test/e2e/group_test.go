//go:build lab && linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestAGroupReturnsAsItWas(t *testing.T) {
	withAndWithoutARelay(t, func(t *testing.T, c *club) {
		c.spread()
		zoe := c.found("zoe", "--name", "Zoë")
		deck, otherDeck, yuki := c.join("deck"), c.join("deck2", "--name", "deck"), c.join("yuki", "--name", "ゆき")
		before := c.agree(4, zoe, deck, otherDeck, yuki)
		if zoe.joined.Name != "Zoë" || zoe.joined.DNSName != "zoe.ghost.internal" || yuki.joined.Name != "ゆき" ||
			deck.joined.DNSName != "deck.ghost.internal" || otherDeck.joined.DNSName == deck.joined.DNSName {
			t.Errorf("the members are %+v", before)
		}
		expectPhrases(t, says(zoe.Host, "members"), "ゆき", "deck#", "you, owner", before[0].Fingerprint)
		deck.MustRun("ghostlan", "allow", "445/tcp")

		for _, m := range []member{zoe, deck, otherDeck, yuki} {
			m.Disconnect()
			if saved := m.Status().Saved; len(saved) != 1 || saved[0].ID != c.room || saved[0].Owner != (m.Host == zoe.Host) {
				t.Errorf("%s has saved %+v", m.Name(), saved)
			}
		}
		expectPhrases(t, says(yuki.Host, "status"), "ghostlan connect "+c.room, "Zoë")
		otherDeck.Daemon().Stop()
		otherDeck.StartDaemon()

		c.comeBack(otherDeck, yuki, deck, zoe)
		if after := c.agree(4, zoe, deck, otherDeck, yuki); !slices.Equal(after, before) {
			t.Errorf("the members were %+v, and are %+v", before, after)
		}
		for _, m := range before {
			waitForName(c.Lab, yuki.Host, m.DNSName, m.Address.String())
			waitForName(c.Lab, otherDeck.Host, m.DNSName, m.Address.String())
		}
		flowing(streamBetween(zoe, otherDeck), streamBetween(deck, yuki))
		if allowed := deck.Status().Allowed; !slices.Equal(allowed, []string{"445/tcp"}) {
			t.Errorf("deck allows %q", allowed)
		}
	})
}

func TestNamesAndAddressesWaitForTheirMembers(t *testing.T) {
	withAndWithoutARelay(t, func(t *testing.T, c *club) {
		alice := c.found("alice")
		bob, carol := c.join("bob"), c.join("carol")
		c.agree(3, alice, bob, carol)
		bob.Disconnect()
		c.agree(3, alice, carol)
		if away := c.listed(carol, bob); away.Present || away.LastSeen.IsZero() || away.Fingerprint == "" || away.Self {
			t.Errorf("bob is listed as %+v", away)
		}

		pc := c.player("newcomer")
		pc.HostRoom() // a failed join returns to this room
		refused := tryInvite(pc, c.invite, "--address", bob.joined.Address.String())
		expectFailure(t, refused, "address_taken", 1)
		expectPhrases(t, refused.Problem().Message, "bob")
		expectPhrases(t, says(pc, "connect", c.invite, "--name", "bob"), "bob#", "ghostlan rename")
		newcomer := member{pc, pc.Status()}
		if got := newcomer.joined; got.Name == "bob" || got.DNSName == bob.joined.DNSName || got.Address == bob.joined.Address {
			t.Errorf("the newcomer is %+v", got)
		}
		expectFailure(t, carol.Ghostlan("rename", "BOB"), "name_taken", 1)
		c.comeBack(bob)
		c.agree(4, alice, bob, carol, newcomer) // the refused try has left no fifth
		if !c.listed(bob, newcomer).New || c.listed(bob, carol).New || !c.listed(bob, bob).Self || !c.listed(bob, alice).Owner {
			t.Errorf("bob lists %v", bob.Ghostlan("members"))
		}

		noLoss := watchForLoss(t, streamBetween(alice, newcomer), streamBetween(newcomer, alice))
		expectPhrases(t, says(pc, "rename", "Дима"), "Дима", "dima.ghost.internal")
		waitForName(c.Lab, alice.Host, "dima.ghost.internal", newcomer.joined.Address.String())
		alice.WaitForStatus("tells of the renaming", func(s lab.Status) bool {
			return slices.Contains(s.Events, lab.Event{Kind: "renamed", Name: "Дима", Former: newcomer.joined.Name})
		})
		noLoss()
		newcomer.joined.Name, newcomer.joined.DNSName = "Дима", "dima.ghost.internal"
		newcomer.Disconnect()
		c.comeBack(newcomer)

		// A host gets a new room, unless she names her own.
		alice.Disconnect()
		expectPhrases(t, says(alice.Host, "host", "--name", "other"), "ghostlan connect "+c.room)
		if alice.Status().Room == c.room {
			t.Error("host made no new room")
		}
		c.expectSame(alice, lab.Decode[lab.Status](t, alice.Ghostlan("host", "--room", c.room)))
		c.agree(4, alice, bob, carol, newcomer)

		expectFailure(t, carol.Ghostlan("forget", c.room), "already_connected", 1)
		carol.Disconnect()
		expectPhrases(t, says(carol.Host, "forget", c.room), "Forgot")
		expectFailure(t, carol.Ghostlan("connect", c.room), "bad_profile", 2)
		if found := carol.Run("grep", "-r", c.room, lab.StateDir); found.ExitCode != 1 {
			t.Errorf("the room is not forgotten: %v", found)
		}
		if again := carol.ConnectInvite(c.invite); again.Address == carol.joined.Address {
			t.Errorf("carol has kept her keys: %+v", again)
		}
		// The owner can give her the name back.
		lost := c.listed(alice, carol).Fingerprint
		expectPhrases(t, says(carol.Host, "rename", "carol"), "remove "+lost)
		alice.MustRun("ghostlan", "remove", lost)
		carol.WaitForStatus("has her name again", func(s lab.Status) bool { return s.Name == "carol" })

		alice.Disconnect()
		expectFailure(t, alice.Ghostlan("forget", strings.ToLower(c.room)), "bad_usage", 2)
		expectPhrases(t, says(alice.Host, "forget", c.room, "--force"), "Forgot")
	})
}

// copyOf starts another PC from a member's state folder.
func (c *club) copyOf(first member, name string) member {
	c.t.Helper()
	pc := c.place(name)
	restore(pc, backUp(first.Host))
	status := pc.WaitForStatus("says that it is a copy", func(s lab.Status) bool { return s.State == "connected" && hasWarning(s, "copied_pc") })
	if status.Address == first.joined.Address || status.DNSName == first.joined.DNSName {
		c.t.Errorf("the copy is %+v", status)
	}
	return member{pc, status}
}

func TestACopiedPCBecomesANewMember(t *testing.T) {
	withAndWithoutARelay(t, func(t *testing.T, c *club) {
		alice := c.found("alice")
		second := c.copyOf(alice, "second") // with nobody else there
		c.agree(2, alice, second)
		if c.listed(alice, second).Owner {
			t.Error("the copy is an owner")
		}

		bob := c.join("bob", "--direct=false")
		c.agree(3, alice, second, bob)
		noLoss := watchForLoss(t, streamBetween(alice, bob), streamBetween(bob, alice))
		fourth := c.copyOf(bob, "fourth")
		c.agree(4, alice, second, bob, fourth)
		flowing(streamBetween(alice, fourth), streamBetween(fourth, bob))
		noLoss()
		for _, first := range []member{alice, bob} {
			status := first.Status()
			if c.expectSame(first, status); hasWarning(status, "copied_pc") {
				t.Errorf("%s takes itself for the copy", first.Name())
			}
		}
		fourth.Disconnect()
		c.comeBack(fourth)
	})
}

func TestACopyIsNoticedThroughTheRelayAlone(t *testing.T) {
	t.Parallel()
	c := newClub(t, true)
	alice := c.found("alice", "--direct=false")
	c.agree(2, alice, c.copyOf(alice, "second"))
	c.expectSame(alice, alice.Status())
}
