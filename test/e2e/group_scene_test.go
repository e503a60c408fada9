//go:build lab && linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// club is friends who keep one private room. Their PCs share a home network, unless spread is called.
type club struct {
	t testing.TB
	*lab.Lab
	relay *lab.Relay // nil if the room has none
	place func(name string) *lab.Host

	room, invite string
}

func newClub(tb testing.TB, withRelay bool) *club {
	c := &club{t: tb, Lab: lab.New(tb)}
	if withRelay {
		c.relay = c.Host("relay").StartRelay()
	}
	home := c.NAT("router", lab.PortRestricted)
	c.place = func(name string) *lab.Host { return home.Host(name).WithEnv("GHOSTLAN_DHT=none") }
	return c
}

func withAndWithoutARelay(t *testing.T, test func(t *testing.T, c *club)) {
	t.Parallel()
	for _, name := range []string{"relay", "none"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newClub(t, name == "relay"))
		})
	}
}

// spread gives each player a NAT of their own. With no relay, only the DHT can then bring them together.
func (c *club) spread() {
	dht := "none"
	if c.relay == nil {
		dht = strings.Join(c.StartSwarm(12).Routers(), ",")
	}
	homes := 0
	c.place = func(name string) *lab.Host {
		homes++
		return c.NAT(name+"-router", lab.PortRestricted, lab.WithSubnet(fmt.Sprintf("192.168.%d.0/24", homes))).Host(name).WithEnv("GHOSTLAN_DHT=" + dht)
	}
}

func (c *club) player(name string) *lab.Host { return withDaemon(c.place(name)) }

func (c *club) found(name string, flags ...string) member {
	c.t.Helper()
	if c.relay != nil {
		flags = append(flags, "--relay", c.relay.Address())
	}
	pc := c.player(name)
	m := member{pc, pc.HostRoom(flags...)}
	c.room, c.invite = m.joined.Room, m.joined.Invite
	return m
}

func (c *club) join(name string, flags ...string) member {
	c.t.Helper()
	pc := c.player(name)
	return member{pc, pc.ConnectInvite(c.invite, flags...)}
}

func tryInvite(pc *lab.Host, invite string, flags ...string) lab.Result {
	return pc.Ghostlan(pc.WithDefaults(append([]string{"connect", invite}, flags...)...)...)
}

// comeBack gives nothing but the room's code, and expects all to be as it was.
func (c *club) comeBack(members ...member) {
	c.t.Helper()
	for _, m := range members {
		c.expectSame(m, lab.Decode[lab.Status](c.t, m.Ghostlan("connect", c.room)))
	}
}

func (c *club) expectSame(m member, now lab.Status) {
	c.t.Helper()
	if was := m.joined; now.Room != was.Room || now.Address != was.Address || now.Name != was.Name || now.DNSName != was.DNSName {
		c.t.Fatalf("%s was %+v, and is %+v", m.Name(), was, now)
	}
}

// roll is the part of a list of members that must be the same on every PC.
type roll []lab.Member

func (c *club) roll(m member) (r roll) {
	c.t.Helper()
	for _, listed := range lab.Decode[[]lab.Member](c.t, m.Ghostlan("members")) {
		r = append(r, lab.Member{Name: listed.Name, Address: listed.Address, DNSName: listed.DNSName, Fingerprint: listed.Fingerprint, Owner: listed.Owner})
	}
	return r
}

// agree waits until those present all see each other, and hold one list of that many members.
func (c *club) agree(count int, present ...member) (agreed roll) {
	c.t.Helper()
	for _, m := range present {
		m.WaitForPeers(len(present) - 1)
	}
	c.Eventually(fmt.Sprintf("all hold one list of %d members", count), func() bool {
		agreed = c.roll(present[0])
		return len(agreed) == count && !slices.ContainsFunc(present[1:], func(m member) bool { return !slices.Equal(c.roll(m), agreed) })
	})
	return agreed
}

// listed is what one member's PC says of another.
func (c *club) listed(on, of member) lab.Member {
	c.t.Helper()
	for _, m := range lab.Decode[[]lab.Member](c.t, on.Ghostlan("members")) {
		if m.Address == of.joined.Address {
			return m
		}
	}
	return lab.Member{}
}

// says runs a command as a player does, and returns all that it printed.
func says(pc *lab.Host, args ...string) string {
	result := pc.Run("ghostlan", args...)
	return result.Stdout + result.Stderr
}

// backUp returns a copy of the state folder, as text that restore takes on any PC.
func backUp(pc *lab.Host) string {
	return pc.MustRun("sh", "-c", `tar -cC "$0" --exclude '.*.tmp*' . | base64`, lab.StateDir)
}

func restore(pc *lab.Host, backup string) {
	if pc.Daemon() != nil {
		pc.Daemon().Stop()
	}
	pc.WithStdin(backup).MustRun("sh", "-ec", `rm -rf "$0"; mkdir "$0"; base64 -d | tar -xC "$0"`, lab.StateDir)
	pc.StartDaemon()
}

// streamBetween takes a port of its own on both, so that a member can be in many.
func streamBetween(from, to member) *lab.Stream {
	receiver := to.ListenUDP(0)
	return from.ListenUDP(0).StreamTo(receiver, to.at(receiver.Port()))
}

func flowing(streams ...*lab.Stream) []*lab.Stream {
	for _, stream := range streams {
		stream.WaitForFlow()
	}
	return streams
}

// watchForLoss returns a check that every packet from now on has arrived.
func watchForLoss(t *testing.T, streams ...*lab.Stream) (check func()) {
	var marks []int
	for _, stream := range flowing(streams...) {
		marks = append(marks, stream.Mark())
	}
	return func() {
		t.Helper()
		for i, stream := range streams {
			expectNoLoss(t, stream, marks[i])
		}
	}
}
