//go:build lab && linux

package e2e

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

func waitUntilRemoved(pc *lab.Host) lab.Status {
	return pc.WaitForStatus("is told of its removal", func(s lab.Status) bool {
		return s.State == "disconnected" && s.Error != nil && s.Error.Code == "removed"
	})
}

// meetOnEveryPath has mallory reach alice and bob directly, and carol by the relay or through a member.
func (c *club) meetOnEveryPath() (alice, bob, carol, mallory member, hers []*lab.Stream) {
	alice, bob, carol = c.found("alice"), c.join("bob"), c.join("carol")
	pc := c.player("mallory")
	pc.Line().CutFrom(carol.IPv4())
	carol.Line().CutFrom(pc.IPv4())
	mallory = member{pc, pc.ConnectInvite(c.invite)}
	mallory.WaitForStatus("has two direct paths and another", func(s lab.Status) bool {
		return len(s.Peers) == 3 && !slices.ContainsFunc(s.Peers, func(p lab.Peer) bool { return isDirect(p) == (p.Name == "carol") })
	})
	for _, m := range []member{alice, bob, carol} {
		hers = append(hers, streamBetween(mallory, m), streamBetween(m, mallory))
	}
	return alice, bob, carol, mallory, flowing(hers...)
}

func arrivals(streams []*lab.Stream) (count int) {
	for _, stream := range streams {
		count += stream.Stats().Received
	}
	return count
}

func TestTheOwnerRemovesAMemberDuringAMatch(t *testing.T) {
	withAndWithoutARelay(t, func(t *testing.T, c *club) {
		alice, bob, carol, mallory, hers := c.meetOnEveryPath()
		dave := c.join("dave")
		c.agree(5, alice, bob, carol, mallory, dave)
		dave.Disconnect()
		rest := slices.DeleteFunc(c.agree(5, alice, bob, carol, mallory), func(m lab.Member) bool { return m.Name == "mallory" })
		backup, oldInvite := backUp(mallory.Host), c.invite
		expectSilence := func() {
			t.Helper()
			before := arrivals(hers)
			c.Consistently("mallory reaches nobody", lab.Silence, func() bool { return arrivals(hers) == before })
		}

		refused := bob.Ghostlan("remove", "mallory")
		expectFailure(t, refused, "not_owner", 1)
		expectPhrases(t, refused.Problem().Message, "ask alice")

		noLoss := watchForLoss(t, streamBetween(alice, bob), streamBetween(bob, carol), streamBetween(carol, alice))
		c.invite = regexp.MustCompile(`ghostlan://\S+`).FindString(says(alice.Host, "remove", "mallory"))
		if told := waitUntilRemoved(mallory.Host); len(told.Saved) != 0 {
			t.Errorf("mallory keeps %+v", told.Saved)
		}
		expectPhrases(t, says(mallory.Host, "status"), "removed you", "new invite")
		if now := c.agree(4, alice, bob, carol); !slices.Equal(now, rest) {
			t.Errorf("the others were %+v, and are %+v", rest, now)
		}
		expectSilence()
		expectFailure(t, tryInvite(mallory.Host, oldInvite), "invite_retired", 1)
		noLoss()

		// With the owner away, the others tell dave and keep mallory out.
		alice.Disconnect()
		noLoss = watchForLoss(t, streamBetween(bob, carol), streamBetween(carol, bob))
		c.comeBack(dave)
		if now := c.agree(4, bob, carol, dave); !slices.Equal(now, rest) {
			t.Errorf("dave returned to %+v, and not %+v", now, rest)
		}
		before := arrivals(hers)
		restore(mallory.Host, backup)
		waitUntilRemoved(mallory.Host)
		mallory.Daemon().Stop()
		mallory.MustRun("rm", "-r", lab.StateDir)
		mallory.StartDaemon()
		expectFailure(t, tryInvite(mallory.Host, oldInvite, "--name", "friend"), "invite_retired", 1)
		if now := c.agree(4, bob, carol, dave); !slices.Equal(now, rest) || arrivals(hers) != before {
			t.Errorf("mallory's attempts left %+v, and got %d packets through", now, arrivals(hers)-before)
		}

		// Any member can give the new invite, and it admits even her.
		mallory.joined = mallory.ConnectInvite(lab.Decode[lab.Status](t, dave.Ghostlan("invite")).Invite)
		c.comeBack(alice)
		c.agree(6, alice, bob, carol, dave, mallory, c.join("erin"))
		flowing(streamBetween(mallory, bob))
		noLoss()
	})
}

func TestAnotherOwnerKeepsTheRoomWithoutItsFounder(t *testing.T) {
	withAndWithoutARelay(t, func(t *testing.T, c *club) {
		alice := c.found("alice")
		bob, carol, late := c.join("bob"), c.join("carol"), c.player("late")
		before := c.agree(3, alice, bob, carol)
		expectFailure(t, bob.Ghostlan("invite", "--new"), "not_owner", 1)
		expectFailure(t, bob.Ghostlan("promote", "bob"), "not_owner", 1)
		expectPhrases(t, says(alice.Host, "invite", "--new"), "ghostlan://", "admits nobody new")
		second := lab.Decode[lab.Status](t, alice.Ghostlan("invite", "--new")).Invite
		expectFailure(t, tryInvite(late, c.invite), "invite_retired", 1)
		if now := c.agree(3, alice, bob, carol); !slices.Equal(now, before) {
			t.Errorf("the members were %+v, and are %+v", before, now)
		}
		dave := member{late, late.ConnectInvite(second)}

		expectPhrases(t, says(alice.Host, "promote", "bob"), "alice", "bob")
		c.agree(4, alice, bob, carol, dave)
		alice.Daemon().Kill()
		c.invite = lab.Decode[lab.Status](t, bob.Ghostlan("remove", c.listed(bob, carol).Fingerprint)).Invite
		waitUntilRemoved(carol.Host)
		expectFailure(t, tryInvite(carol.Host, second), "invite_retired", 1)
		expectFailure(t, bob.Ghostlan("remove", "alice"), "not_owner", 1)
		erin := c.join("erin")

		alice.StartDaemon()
		if c.agree(4, alice, bob, dave, erin); c.listed(alice, carol).Name == "carol" {
			t.Error("the founder has brought carol back")
		}
	})
}

func TestAPasswordRoomHasNoOwner(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay().Address()
	alice, bob := withPassword(l.Player("alice"), goodPassword), withPassword(l.Player("bob"), goodPassword)
	alice.HostRoom("--relay", relay, "--room", testRoom)
	bob.Connect(relay, testRoom)
	for _, command := range [][]string{{"remove", "bob"}, {"promote", "bob"}, {"invite", "--new"}} {
		refused := alice.Ghostlan(command...)
		expectFailure(t, refused, "unsupported", 1)
		expectPhrases(t, refused.Problem().Message, "password", "ghostlan host")
	}
	bob.WaitForPeers(1)
}

// BenchmarkRemoval times from the command's start, on lines with no delay. The target for both is 2 s.
func BenchmarkRemoval(b *testing.B) {
	for _, name := range []string{"relay", "none"} {
		b.Run(name, func(b *testing.B) {
			var silent, told time.Duration
			for b.Loop() {
				alice, _, _, mallory, hers := newClub(b, name == "relay").meetOnEveryPath()
				start, last, count := time.Now(), time.Duration(0), arrivals(hers)
				alice.Start("ghostlan", "remove", "mallory")
				var heard time.Duration
				for ; time.Since(start) < 3*time.Second; time.Sleep(time.Millisecond) {
					if now := arrivals(hers); now != count {
						last, count = time.Since(start), now
					}
					if heard == 0 && strings.Contains(mallory.Daemon().Output(), "removed you") {
						heard = time.Since(start)
					}
				}
				waitUntilRemoved(mallory.Host)
				silent, told = max(silent, last), max(told, cmp.Or(heard, time.Since(start)))
			}
			b.ReportMetric(milliseconds(silent), "ms-to-last-packet")
			b.ReportMetric(milliseconds(told), "ms-to-told")
		})
	}
}
