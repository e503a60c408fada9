//go:build lab && linux

package e2e

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// testProgram holds the sockets that the lab opens.
const testProgram = "e2e.test"

func TestDoctorFindsNothingInAHealthyRoom(t *testing.T) {
	t.Parallel()
	onBothKindsOfRoom(t, func(t *testing.T, r doctorsRoom) {
		setUp := []string{"service", "permission", "adapter", "routes", "relay", "udp", "nat", "mtu", "room", "names", "firewall"}
		before := r.alice.Status()
		if d := r.alicesDoc.isHealthy(setUp...); len(d.Skipped) != 1 || d.Skipped[0].Check != "game" {
			t.Errorf("with no game running, skipped %v", d.Skipped)
		}
		if text := r.alice.MustRun("ghostlan", "doctor"); !strings.HasSuffix(text, "but no game was checked.\n") {
			t.Errorf("with no game running, the doctor printed:\n%s", text)
		}
		if after := r.alice.Status(); after.Address != before.Address || len(r.bob.Status().Peers) != 1 {
			t.Errorf("the doctor changed the room: %+v", after)
		}

		// Every PC chatters, and a browser tries a range of ports.
		keepSending(t, r.alice.ListenUDP(0), 40, netip.MustParseAddrPort("224.0.0.251:5353"), netip.MustParseAddrPort("239.255.255.250:1900"),
			toEveryone(137), r.bob.at(137))
		game, bobsGame := r.alice.ListenUDP(lab.GamePort), r.bob.ListenUDP(lab.GamePort)
		keepSending(t, game, 40, toEveryone(lab.GamePort))
		keepSending(t, bobsGame, 40, r.alice.at(lab.GamePort))
		stopPlaying := keepSending(t, game, 40, r.bob.at(lab.GamePort))
		browser := r.bob.ListenUDP(0)
		for port := range uint16(6) {
			browser.Send(r.alice.at(lab.GamePort+port), []byte("anyone?"))
			browser.Send(toEveryone(lab.GamePort+port), []byte("anyone?"))
		}
		r.l.Eventually("the doctor sees the game and its announcements", func() bool {
			d := r.alicesDoc.isHealthy()
			if len(d.Announcements) == 0 || !d.passed("game", "to and from bob") {
				return false
			}
			a := d.Announcements[0]
			return a.Port == lab.GamePort && a.Sent > 0 && a.Program == testProgram && len(a.HeardFrom) == 1 && a.HeardFrom[0].Name == "bob"
		})
		r.bobsDoc.isHealthy("game")
		text := r.alice.MustRun("ghostlan", "doctor")
		if !strings.Contains(text, "sent to the room by "+testProgram+"; heard from bob") || !strings.HasSuffix(text, "No fault found.\n") {
			t.Errorf("the doctor printed:\n%s", text)
		}

		// Alice quits, and Bob's game has not noticed.
		stopPlaying()
		_ = game.Close()
		r.alicesDoc.isHealthy("game")
		r.bobsDoc.isHealthy("game")
	})
}

func TestDoctorFindsAGameThatDoesNotListen(t *testing.T) {
	t.Parallel()
	onBothKindsOfRoom(t, func(t *testing.T, r doctorsRoom) {
		keepSending(t, r.bob.ListenUDP(0), 40, r.alice.at(lab.GamePort))
		r.alicesDoc.finds("broken", "nothing_listens", "bob is trying UDP 27015, and nothing here listens on it")
		if r.alice.joined.Private {
			r.bobsDoc.finds("warning", "member_not_listening", testProgram+" tried UDP 27015 at alice")
		}

		game := r.alice.ListenUDPOn(netip.AddrPortFrom(r.alice.IPv4(), lab.GamePort))
		if r.alice.joined.Private {
			r.alicesDoc.recovers()
		} else {
			r.alicesDoc.finds("broken", "wrong_bind_address", testProgram, "on "+r.alice.IPv4().String()+" only", r.alice.joined.Address.String())
		}
		_ = game.Close()

		game = r.alice.ListenUDPOn(netip.AddrPortFrom(netip.IPv6Unspecified(), lab.GamePort))
		r.alicesDoc.isHealthy("game")
		game.Send(game.Receive().From, []byte("welcome"))
		r.bobsDoc.recovers()
	})
}

func TestDoctorFindsTroubleWithPortsInAPrivateRoom(t *testing.T) {
	t.Parallel()
	r := newDoctorsRoom(t)
	if _, err := r.bob.Dial("tcp", r.alice.at(25565).String()); err == nil {
		t.Fatal("connected to nothing")
	}
	r.alicesDoc.finds("broken", "nothing_listens", "TCP 25565")
	server := r.alice.ListenTCP(netip.MustParseAddrPort("127.0.0.1:25565"))
	r.alicesDoc.finds("broken", "wrong_bind_address", "TCP 25565 on 127.0.0.1 only")
	_ = server.Close()
	r.alice.ListenTCP(r.alice.at(25565))
	r.alicesDoc.recovers()

	client, nobodys := r.alice.ListenUDP(0), r.alice.joined.Address
	for nobodys == r.alice.joined.Address || nobodys == r.bob.joined.Address {
		nobodys = netip.AddrFrom4([4]byte{10, 80, 0, nobodys.As4()[3]%254 + 1})
	}
	stop := keepSending(t, client, 40, netip.AddrPortFrom(nobodys, 7777))
	r.alicesDoc.finds("warning", "no_such_member", nobodys.String())
	stop()
	_ = client.Close()

	r.alice.ListenTCP(r.alice.at(445))
	startDialling(r.bob, r.alice.at(445))
	r.alicesDoc.finds("warning", "port_blocked", "on TCP 445, which is blocked", "for file sharing", "ghostlan allow 445/tcp")
}

// startDialling tries to connect by TCP until the test ends.
func startDialling(from member, to netip.AddrPort) {
	from.Start("bash", "-c", "exec 3<>/dev/tcp/"+strings.Replace(to.String(), ":", "/", 1))
}

func TestDoctorFindsWhatAnOpenRoomCannotCarry(t *testing.T) {
	t.Parallel()
	r := newDoctorsRoom(t, "--open")
	game := r.alice.ListenUDP(0)
	keepSending(t, game, 40, toEveryone(12345))
	r.alicesDoc.finds("warning", "wrong_game_port", "If that is your game", "--game-port 12345")
	keepSending(t, game, 40, r.bob.at(12345))
	r.alicesDoc.finds("broken", "wrong_game_port", testProgram+" sends to UDP 12345, but this open room carries 27015", "--game-port 12345")
	r.alice.Disconnect()
	r.alice.Connect(r.relay.Address(), r.bob.joined.Room, "--game-port", "12345")
	r.alicesDoc.recovers()

	r.bob.ListenUDP(lab.GamePort)
	bobsGame := r.bob.ListenUDP(0)
	stop := keepSending(t, bobsGame, 1401, r.alice.at(lab.GamePort))
	r.bobsDoc.finds("warning", "packet_too_big", "1400 bytes")
	stop()
	_ = bobsGame.Close()
	startDialling(r.bob, r.alice.at(25565))
	r.bobsDoc.finds("broken", "needs_private_room", "TCP 25565", "ghostlan host")
}

func TestDoctorTellsDoomItsPort(t *testing.T) {
	t.Parallel()
	r := newDoctorsRoom(t, "--open")
	startDoom(r.l, r.alice, "-privateserver", "-nodes", "2")
	r.alicesDoc.finds("warning", "wrong_game_port", "chocolate-doom listens on UDP 2342", "--game-port 2342")
	startDoom(r.l, r.bob, "-localsearch")
	r.bobsDoc.finds("broken", "wrong_game_port", "to UDP 2342, but this open room carries 27015", "--game-port 2342")
	startDoom(r.l, r.bob, "-connect", r.alice.joined.Address.String())
	r.bobsDoc.finds("broken", "wrong_game_port", "chocolate-doom sends to UDP 2342", "--game-port 2342")
}

func TestDoctorFindsAFirewallByWhatItDrops(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"private": nil, "open on a TAP": {"--open", "--adapter", "tap"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newDoctorsRoom(t, flags...)
			setRules := func(input, output string) {
				r.alice.WithStdin("flush ruleset\ntable inet filter {\n"+
					"chain input { type filter hook input priority 0; ct state established accept; "+input+"\n}\n"+
					"chain output { type filter hook output priority 0; "+output+"\n}\n}\n").MustRun("nft", "-f", "-")
			}
			follow := func(f finding) {
				r.alice.MustRun("sh", "-c", strings.TrimPrefix(strings.Split(f.Fix, "`")[1], "sudo "))
			}

			setRules("iifname eth0 tcp dport 22 drop", "")
			r.alicesDoc.isHealthy("firewall")
			setRules("iifname != lo drop", "")
			byNftables := r.alicesDoc.finds("broken", "firewall_drops", "drops what members send to ghost0")
			r.alice.WriteFile("/run/firewalld/in-use", "")
			r.alicesDoc.finds("broken", "firewall_drops", "firewall-cmd", "--change-interface=ghost0")
			r.alice.WriteFile("/etc/ufw/ufw.conf", "# comment\nENABLED=yes\n")
			r.alicesDoc.finds("broken", "firewall_drops", "ufw prepend allow in on ghost0")
			r.alice.MustRun("rm", "-r", "/run/firewalld", "/etc/ufw/ufw.conf")
			follow(byNftables)
			r.alicesDoc.isHealthy("firewall")
			setRules("", "oifname ghost0 drop")
			follow(r.alicesDoc.finds("broken", "firewall_drops", "kill switch"))
			r.alicesDoc.isHealthy("firewall")

			setRules("udp dport 27015 drop", "")
			r.alice.ListenUDP(lab.GamePort)
			keepSending(t, r.bob.ListenUDP(0), 40, toEveryone(lab.GamePort))
			follow(r.alicesDoc.finds("broken", "firewall_drops", "drops what bob sends to UDP 27015, where "+testProgram+" listens", "udp dport 27015 accept"))
			r.alicesDoc.recovers()
			setRules("iifname ghost0 udp dport != 27015 drop", "")
			r.alicesDoc.finds("warning", "firewall_drops", "only some ports")

			if r.alice.joined.Private {
				setRules("tcp dport 25565 reject with icmp admin-prohibited", "")
				r.alice.ListenTCP(r.alice.at(25565))
				r.l.Eventually("the doctor sees TCP refused", func() bool {
					_, _ = r.bob.Dial("tcp", r.alice.at(25565).String())
					findings := r.alicesDoc.diagnose().Findings
					return len(findings) == 1 && strings.Contains(findings[0].Message, "drops what bob sends to TCP 25565")
				})
				setRules("", "")
				if _, err := r.bob.Dial("tcp", r.alice.at(25565).String()); err != nil {
					t.Fatal(err)
				}
				r.alicesDoc.isHealthy("firewall")
			}
		})
	}
}
