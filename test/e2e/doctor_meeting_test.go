//go:build lab && linux

package e2e

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func patientBehind(l *lab.Lab, name string, kind lab.NATKind) *lab.Host {
	pc := l.NAT(name+"-router", kind).Host(name)
	pc.StartDaemon()
	return pc
}

func (d diagnosis) expectNoWordOfARelay(t *testing.T) {
	t.Helper()
	if said := fmt.Sprint(d.Findings, d.Passed, d.Skipped); regexp.MustCompile(`(?i)relay|40001`).MatchString(said) {
		t.Errorf("the doctor said %s", said)
	}
}

func TestDoctorInARoomWithoutARelay(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	swarm := l.StartSwarm(12)
	flags := append(swarm.Flag(), "--port-mapping=false")
	alice, bob := l.Player("alice"), l.Player("bob")
	invite := alice.HostRoom(flags...).Invite
	doctorOn(t, l, alice).isHealthy("dht", "home", "room").expectNoWordOfARelay(t)

	t.Log("an invite is judged without asking anyone")
	dns := bob.Network().StartDNS()
	doctorOn(t, l, bob.WithEnv("GHOSTLAN_DHT=dht.example.net:6881"), invite).isHealthy("adapter").expectNoWordOfARelay(t)
	doctorOn(t, l, bob.WithEnv("GHOSTLAN_DHT=none"), invite).finds("warning", "home_only", "--dht default")
	if asked := dns.Questions(); len(asked) > 0 {
		t.Errorf("the doctor looked up %v", asked)
	}

	alice.Disconnect()
	bob.ConnectInvite(invite, flags...)
	doctorOn(t, l, bob).finds("warning", "alone", "you will meet them when they come")
	alice.ConnectInvite(invite, flags...)
	bob.WaitForPeers(1)
	doctorOn(t, l, bob).isHealthy("dht", "room").expectNoWordOfARelay(t)
}

func TestDoctorFindsABlockedDHT(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Player("bob")
	pc.HostRoom("--dht", l.Host("silent").IPv4().String()+":6881", "--port-mapping=false")
	doctorOn(t, l, pc).finds("warning", "dht_blocked", "Use another network")
}

func TestDoctorFindsNoWayThroughAndThenAMembersPath(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	flags := append(l.StartSwarm(12).Flag(), "--port-mapping=false")
	alice, bob := patientBehind(l, "alice", lab.Symmetric), patientBehind(l, "bob", lab.Symmetric)
	invite := alice.HostRoom(flags...).Invite
	bob.ConnectInvite(invite, flags...)
	doctor := doctorOn(t, l, bob)
	doctor.finds("broken", "no_way_through", "UPnP")

	carol := l.Host("carol")
	carol.StartDaemon()
	carol.ConnectInvite(invite, flags...)
	bob.WaitForPeers(2)
	doctor.finds("warning", "symmetric_nat", "games with alice go through another member")
	d := doctor.diagnose()
	if d.expectNoWordOfARelay(t); !d.passed("room", "alice (via carol") {
		t.Errorf("passed %v", d.Passed)
	}
}

func TestDoctorFindsAFirewallThatHidesHousemates(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	flags := append(l.StartSwarm(12).Flag(), "--port-mapping=false")
	pc := l.Player("alice")
	pc.WithStdin(`table inet filter { chain input {
		type filter hook input priority 0; policy drop; ct state established accept; iifname { lo, ghost0 } accept;
	}; }
	`).MustRun("nft", "-f", "-")
	pc.HostRoom(flags...)
	doctor := doctorOn(t, l, pc)
	fix := doctor.finds("warning", "firewall_drops", "UDP 40002", "`sudo nft ").Fix
	pc.MustRun("sh", "-c", strings.TrimPrefix(strings.Split(fix, "`")[1], "sudo "))
	doctor.isHealthy("home")
}

func TestDoctorsReportKeepsAGroupPrivate(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := l.Host("alice"), l.Player("bob")
	alice.StartDaemon()
	alice.HostRoom("--room", "EARLIER")
	invite := alice.HostRoom("--room", "QUIET42").Invite
	bob.ConnectInvite(invite, "--name", "Zoë Quill")
	alice.WaitForPeers(1)
	for range 2 { // in the room, and then outside it
		file := lab.Decode[diagnosis](t, alice.Run("sh", "-c", "cd /var/lib && exec ghostlan doctor --json --report "+invite)).File
		if leak := regexp.MustCompile(`(?i)EARLIER|QUIET42|alice|Zo[eë]|Quill|198\.51\.100\.|2001:db8|ghostlan://|` + path.Base(invite)).FindString(alice.ReadFile(file)); leak != "" {
			t.Errorf("%q is in the report:\n%s", leak, alice.ReadFile(file))
		}
		alice.Disconnect()
	}
}
