//go:build lab && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestDoctorOutsideARoom(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		home := l.NAT("router", lab.PortRestricted)
		dns, pc := home.StartDNS(), home.Host("alice")
		doctorOn(t, l, pc).finds("broken", "daemon_not_running", "ghostlan daemon")
		if d := doctorOn(t, l, pc, "--relay", relay.Address()).diagnose(); !d.passed("udp", relay.Address()) {
			t.Errorf("without the service: %+v", d)
		}
		pc.StartDaemon()
		doctorOn(t, l, pc).isHealthy("service", "permission", "adapter", "routes")
		if asked := dns.Questions(); len(asked) > 0 {
			t.Errorf("with no relay named, the doctor looked up %v", asked)
		}

		dns.Answer(relay.AddrPort().Addr())
		pc.MustRun("ghostlan", "profile", "set", "doom", fmt.Sprintf("relay=relay.example.net:%d", relay.AddrPort().Port()), "fallback="+relay.Address())
		if d := doctorOn(t, l, pc, "doom").isHealthy("relay", "udp"); !d.passed("relay", "system resolver: works; fallback "+relay.Address()+": works") {
			t.Errorf("passed %v", d.Passed)
		}
		if pc.Interface("ghost0") != nil {
			t.Error("the doctor made an adapter")
		}
	})
}

func TestDoctorFindsAnUnsuitablePC(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Host("alice")
	doctor := doctorOn(t, l, pc)
	pc.MustRun("install", "-d", "-o", fmt.Sprint(ordinaryUID), lab.StateDir, "/run/ghostlan")
	daemon := pc.As(ordinaryUID).StartDaemon()
	doctor.finds("broken", "no_permission", "CAP_NET_ADMIN")
	daemon.Stop()
	pc.MustRun("chown", "-R", "0", lab.StateDir, "/run/ghostlan")
	pc.StartDaemon()

	pc.WriteFile("/etc/passwd", ordinaryPasswd)
	player := doctorOn(t, l, pc.As(ordinaryUID))
	player.finds("broken", "no_permission", "usermod -aG ghostlan player")
	pc.WriteFile("/etc/group", "root:x:0:\nplayer:x:1000:\nghostlan:x:900:player\n")
	player.isHealthy("permission", "adapter")

	pc.MustRun("ip", "route", "add", "10.80.0.0/24", "dev", lab.Adapter, "table", "52")
	doctor.finds("broken", "subnet_overlap", "10.80.0.0/24 on eth0")
	pc.MustRun("sh", "-ec", "ip route flush table 52; ip route add 10.0.0.0/8 dev eth0")
	doctor.finds("warning", "subnet_overlap", "10.0.0.0/8")
	pc.MustRun("ip", "route", "delete", "10.0.0.0/8")

	pc.WriteFile(lab.ConfigDir+"/default.toml", "gameport = 1\n")
	doctor.finds("broken", "bad_profile", "gameport")
	expectFailure(t, pc.Ghostlan("doctor", "default"), "bad_profile", 2)
	pc.MustRun("rm", lab.ConfigDir+"/default.toml", "/dev/net/tun")
	doctor.finds("broken", "no_tun_device", "modprobe tun")
}

func TestDoctorFindsTroubleOnTheWayToTheRelay(t *testing.T) {
	t.Parallel()
	for name, stage := range map[string]func(t *testing.T, l *lab.Lab, relay *lab.Relay, pc *lab.Host){
		"silent relay": func(t *testing.T, l *lab.Lab, relay *lab.Relay, pc *lab.Host) {
			relay.Kill()
			doctorOn(t, l, pc, "--relay", relay.Address()).finds("broken", "no_answer", relay.Address())
		},
		"unknown name": func(t *testing.T, l *lab.Lab, _ *lab.Relay, pc *lab.Host) {
			pc.Network().StartDNS()
			doctorOn(t, l, pc, "--relay", "relay.example.net").finds("broken", "relay_not_found", "no such name")
		},
		"filtering DNS": func(t *testing.T, l *lab.Lab, relay *lab.Relay, pc *lab.Host) {
			pc.Network().StartDNS().Answer(netip.IPv4Unspecified())
			other := l.Host("resolver").StartDNS()
			other.Answer(relay.AddrPort().Addr())
			doctorOn(t, l, pc, "--relay", "relay.example.net", "--resolvers", other.Address()).
				finds("warning", "relay_name_fails", "system resolver: no address", other.Address()+": works")
		},
		"small MTU": func(t *testing.T, l *lab.Lab, relay *lab.Relay, pc *lab.Host) {
			pc.Network().Router().Line().Block("ip length > 1400")
			doctor := doctorOn(t, l, pc, "--relay", relay.Address())
			doctor.finds("warning", "small_mtu", "more than about 1400 bytes", "adapter to 1400")
			pc.MustRun("ip", "link", "set", lab.Adapter, "mtu", "1400")
			pc.Network().Router().MustRun("ip", "link", "set", lab.Adapter, "mtu", "1400")
			if d := doctor.recovers(); !d.passed("mtu", "1400") {
				t.Errorf("passed %v", d.Passed)
			}
		},
		"symmetric NAT": func(t *testing.T, l *lab.Lab, relay *lab.Relay, pc *lab.Host) {
			flags := []string{"--relay", relay.Address(), "--stun", l.Host("stun").StartSTUN().Address()}
			doctorOn(t, l, pc, flags...).isHealthy("nat")
			behind := l.NAT("carrier", lab.Symmetric).Host("bob")
			behind.StartDaemon()
			doctorOn(t, l, behind, flags...).finds("warning", "symmetric_nat", "UPnP")
		},
		"two symmetric NATs": func(t *testing.T, l *lab.Lab, relay *lab.Relay, _ *lab.Host) {
			bob, carol := l.NAT("bobs", lab.Symmetric).Host("bob"), l.NAT("carols", lab.Symmetric).Host("carol")
			bob.StartDaemon()
			carol.StartDaemon()
			carol.ConnectInvite(bob.HostRoom("--relay", relay.Address()).Invite)
			doctorOn(t, l, bob).finds("warning", "symmetric_nat", "games with carol go through the relay")
		},
		"invite for home only": func(t *testing.T, l *lab.Lab, _ *lab.Relay, pc *lab.Host) {
			pc.HostRoom("--listen", ":40001", "--port-mapping=false")
			doctorOn(t, l, pc).finds("warning", "home_only", "--advertise")
			pc.HostRoom("--room", "NODHT", "--dht", "none", "--port-mapping=false")
			doctorOn(t, l, pc).finds("warning", "home_only", "--dht default")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			stage(t, l, l.Host("relay").StartRelay(), l.Player("alice"))
		})
	}
}

func TestDoctorFindsThatOnlyTLSGetsThrough(t *testing.T) {
	t.Parallel()
	const token = "GHOSTLAN_TOKEN=an-access-token-of-the-relay"
	l := lab.New(t)
	relay := l.Host("relay").WithEnv(strings.Replace(token, "_", "_RELAY_", 1)).StartRelay("--tls-listen", ":443")
	alice, bob := l.Player("alice"), l.Player("bob")
	doctorOn(t, l, alice, "--relay", relay.Address()).finds("broken", "token_needed")
	invite := alice.WithEnv(token).HostRoom("--relay", relay.Address(), "--port-mapping=false").Invite
	bob.Line().Block("meta l4proto udp")
	doctorOn(t, l, bob, invite).finds("warning", "udp_blocked", "over TLS")
	bob.ConnectInvite(invite, "--port-mapping=false")
	doctorOn(t, l, bob).finds("warning", "udp_blocked", "over TLS")
}

func TestDoctorChecksRoutesPermissionsAndNamesInARoom(t *testing.T) {
	t.Parallel()
	r := newDoctorsRoom(t)
	r.alice.MustRun("sh", "-ec", "ip route add default dev eth0 table 52; ip rule add to 10.0.0.0/8 lookup 52 priority 5270")
	r.alicesDoc.finds("broken", "route_taken", r.bob.joined.Address.String(), "go to eth0")
	r.alice.MustRun("ip", "rule", "delete", "priority", "5270")
	r.alicesDoc.isHealthy("routes", "names")

	// Who plays what is not for every user of the PC.
	r.alice.WriteFile("/etc/passwd", ordinaryPasswd)
	keepSending(t, r.alice.ListenUDP(0), 40, toEveryone(2342))
	player := doctorOn(t, r.l, r.alice.As(ordinaryUID))
	player.finds("warning", "no_permission", "usermod")
	if d := player.diagnose(); len(d.Announcements) > 0 || !d.passed("routes", "ghost0") {
		t.Errorf("a user outside the group got %+v", d)
	}
	r.alice.WriteFile("/etc/group", "root:x:0:\nplayer:x:1000:\nghostlan:x:900:player\n")
	if d := player.isHealthy("firewall", "mtu", "game"); len(d.Announcements) != 1 || d.Announcements[0].Program != "" {
		t.Errorf("a user in the group got %+v, of root's program", d.Announcements)
	}

	r.alice.WriteFile("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: dns\n")
	r.alicesDoc.finds("warning", "names_unavailable", "alice.ghost.internal does not resolve")
}

func TestDoctorFindsABadLine(t *testing.T) {
	t.Parallel()
	has := func(p patient, code string) func() bool {
		return func() bool {
			return slices.ContainsFunc(p.diagnose().Findings, func(f finding) bool { return f.Code == code })
		}
	}
	t.Run("loss", func(t *testing.T) {
		t.Parallel()
		r := newDoctorsRoom(t)
		startMatch(r.alice, r.bob)
		r.bob.Line().SetLoss(0.35)
		r.l.Eventually("alice's doctor sees the loss", has(r.alicesDoc, "packet_loss"))
	})
	t.Run("cut", func(t *testing.T) {
		t.Parallel()
		r := newDoctorsRoom(t)
		startMatch(r.alice, r.bob)
		r.bob.Line().Cut()
		r.l.Eventually("alice's doctor misses bob", has(r.alicesDoc, "member_unreachable"))
		r.bob.WaitForState("reconnecting")
		r.bobsDoc.finds("broken", "no_answer", r.relay.Address())
	})
	t.Run("joining", func(t *testing.T) {
		t.Parallel()
		l := lab.New(t)
		relay, pc := l.Host("relay").StartRelay(), l.Player("alice")
		// Each search lasts 5 s. Hellos get through, so that the doctor is quick.
		pc.Line().Block("udp dport 40001 @th,96,8 0x82")
		pc.StartConnect(relay.Address(), testRoom)
		l.Eventually("the doctor sees the join", has(doctorOn(t, l, pc), "still_joining"))
	})
}

func TestDoctorsReportKeepsSecrets(t *testing.T) {
	t.Parallel()
	const password, token, room, home = "plum harbour violin ostrich", "an-access-token-of-the-relay", "QUIET42", "/var/lib/players-own-folder"
	l := lab.New(t)
	server := l.Host("relay")
	relay, network := server.StartRelay(), l.NAT("router", lab.PortRestricted, lab.WithIPv6())
	network.StartDNS().Answer(server.IPv4())
	alice, bob := network.Host("alice").WithEnv("HOME="+home), l.Player("bob")
	alice.StartDaemon()
	alice.WriteFile(lab.ConfigDir+"/default.toml", fmt.Sprintf(
		"relay = %q\nfallback = [%q]\nroom = %q\npassword = %q\ntoken = %q\n", "my-house.example.net", netip.AddrPortFrom(server.IPv6(), relay.AddrPort().Port()), room, password, token))
	invite := alice.HostRoom("--port-mapping=false").Invite
	bob.WriteFile("/etc/hosts", server.IPv4().String()+" my-house.example.net\n")
	// Even a member's name, which is any text, must not carry an address in.
	bob.ConnectInvite(invite, "--name", "at 203.0.113.77")
	alice.WaitForStatus("has a direct path", func(s lab.Status) bool { return len(s.Peers) == 1 && s.Peers[0].Path != "relay" })

	check := func(pc *lab.Host, args, wanted string) {
		t.Helper()
		var d diagnosis
		result := pc.WithEnv("GHOSTLAN_RESOLVERS=").Run("sh", "-c", "cd /var/lib && exec ghostlan doctor --json --report "+args)
		if err := json.Unmarshal([]byte(result.Stdout), &d); err != nil || path.Dir(d.File) != "/var/lib" {
			t.Fatalf("%v: %v", err, result)
		}
		report := pc.ReadFile(d.File)
		if !json.Valid([]byte(report)) || !strings.Contains(report, wanted) {
			t.Errorf("no %q in the report:\n%s", wanted, report)
		}
		for _, private := range []string{password, token, room, home, path.Base(invite), "ghostlan://", "my-house", "198.51.100.", "2001:db8", "203.0.113.77"} {
			if strings.Contains(report, private) {
				t.Errorf("%q is in the report:\n%s", private, report)
			}
		}
	}
	check(alice, "", alice.Status().Address.String())
	alice.Disconnect()
	check(alice.WithEnv("GHOSTLAN_SOCKET="+home+"/control.sock"), invite, "[home]/control.sock")
	// The service remembers why a join failed, after the flags that named the relay are gone.
	bob.Disconnect()
	expectFailure(t, bob.Ghostlan("connect", "--relay", "my-house", "--room", room, "--resolvers", ""), "relay_not_found", 1)
	check(bob, "", "relay_not_found")
	alice.WriteFile(home+"/default.toml", "game_port = \""+password+"\"\n")
	check(alice.WithEnv("GHOSTLAN_CONFIG_DIR="+home), "", "bad_profile")
}
