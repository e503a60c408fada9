//go:build lab && linux

package e2e

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/test/lab"
)

// Each payload is expected next in line, so a second copy of any fails the test.
func TestDiscoveryReachesEachMemberOnceAndTheHome(t *testing.T) {
	inBothKindsOfRoom(t, func(_ *testing.T, party *lanParty) {
		bob, carol := party.join(party.Player("bob")), party.join(party.Player("carol"))
		pc := party.Player("alice")
		tv := pc.Network().Host("tv")
		game, atHome := pc.ListenUDP(0), tv.ListenUDP(lab.GamePort)
		servers := map[*lab.Socket]member{bob.ListenUDP(lab.GamePort): bob, carol.ListenUDP(lab.GamePort): carol}
		joinGroup(tv, atHome, minecraftGroup, "")
		for server, m := range servers {
			joinGroup(m.Host, server, minecraftGroup, "")
		}
		search := func(alice member, to string, payload []byte) {
			game.Send(onGamePort(to), payload)
			for server, m := range servers {
				server.Expect(party.source(alice, game), payload)
				server.Send(party.source(alice, game), []byte("here"))
				game.Expect(m.at(lab.GamePort), []byte("here"))
			}
			if to != roomBroadcast {
				atHome.Expect(netip.AddrPortFrom(pc.IPv4(), game.Port()), payload)
			}
		}

		alice := party.enter(pc)
		search(alice, everyone, []byte("the first packet after connecting"))
		large := largestPayload
		if party.private {
			large = 4000
		}
		for i, to := range []string{everyone, homeBroadcast, roomBroadcast, minecraftGroup} {
			search(alice, to, []byte(to))
			search(alice, to, noise(large-i))
		}
		party.expectCopied(alice, copiedPort{lab.GamePort, 7})

		// Neither the TV's packets nor a member's are passed on by the PC that hears them.
		heard := pc.ListenUDP(lab.GamePort)
		joinGroup(pc, heard, minecraftGroup, "")
		device := tv.ListenUDP(0)
		for _, to := range []string{everyone, homeBroadcast, minecraftGroup} {
			sendNamed(device, to)
			heard.Expect(netip.AddrPortFrom(tv.IPv4(), device.Port()), []byte(to))
			atHome.Expect(netip.AddrPortFrom(tv.IPv4(), device.Port()), []byte(to))
		}
		for server := range servers {
			server.ExpectSilence()
		}
		browser := bob.ListenUDP(0)
		sendNamed(browser, everyone)
		heard.Expect(party.source(bob, browser), []byte(everyone))
		atHome.ExpectSilence()
	})
}

func TestDiscoveryOnEveryAdapterIsHeardOnce(t *testing.T) {
	inBothKindsOfRoom(t, func(t *testing.T, party *lanParty) {
		alice, bob := party.join(party.Player("alice")), party.join(party.Player("bob"))
		game, server := alice.ListenUDP(0), bob.ListenUDP(lab.GamePort)
		joinGroup(bob.Host, server, minecraftGroup, "")

		// A second adapter appears while she is in the room.
		alice.WithStdin("link add wifi type veth peer name air\naddress add 172.16.0.5/16 dev wifi\nlink set wifi up\nlink set air up\n").
			MustRun("ip", "-batch", "-")
		party.Eventually("the new adapter is watched", func() bool {
			sendNamed(game, "172.16.255.255")
			_, heard := server.TryReceive(lab.Silence)
			return heard
		})

		adapters := map[string]string{lab.Adapter: homeBroadcast, "wifi": "172.16.255.255", alice.joined.Interface: roomBroadcast}
		for _, to := range []string{"", everyone, minecraftGroup} {
			// On a machine so busy that one round outlasts the daemon's memory of it, try again.
			try := 0
			party.Eventually("three rounds to "+to+" are heard three times", func() bool {
				try++
				payload := []byte("round to " + to + strconv.Itoa(try))
				for range 3 {
					for adapter, broadcast := range adapters {
						sendOn(alice.Host, game, adapter, onGamePort(cmp.Or(to, broadcast)), payload)
					}
				}
				heard := countPayload(server, payload)
				if heard < 3 {
					t.Fatalf("only %d of 3 repeats were heard", heard)
				}
				return heard == 3
			})
		}
	})
}

// countPayload waits for the payload, then counts it until the socket falls silent.
func countPayload(socket *lab.Socket, payload []byte) int {
	skipTo(socket, payload)
	for count := 1; ; {
		got, ok := socket.TryReceive(2 * lab.Silence)
		if !ok {
			return count
		}
		if slices.Equal(got.Payload, payload) {
			count++
		}
	}
}

func TestDiscoveryDoesNotLoopInASharedHome(t *testing.T) {
	inBothKindsOfRoom(t, func(t *testing.T, party *lanParty) {
		alice := party.join(party.Player("alice"))
		pc := alice.Network().Host("brother")
		pc.StartDaemon()
		brother, bob := party.join(pc), party.join(party.Player("bob"))
		game, near, far := alice.ListenUDP(lab.GamePort), brother.ListenUDP(lab.GamePort), bob.ListenUDP(lab.GamePort)
		if party.private {
			alice.WaitForStatus("reaches her brother at home", func(s lab.Status) bool { return peerCalled(s, "brother").Endpoint.Addr() == brother.IPv4() })
		}

		for _, to := range []string{everyone, homeBroadcast} {
			sendNamed(game, to)
			game.Expect(netip.AddrPortFrom(alice.IPv4(), lab.GamePort), []byte(to)) // the system's own echo
			far.Expect(alice.at(lab.GamePort), []byte(to))
			from, want := []netip.Addr{near.Receive().From.Addr()}, []netip.Addr{alice.joined.Address, alice.IPv4()}
			if party.private {
				want = want[1:]
			} else {
				from = append(from, near.Receive().From.Addr())
			}
			if slices.SortFunc(from, netip.Addr.Compare); !slices.Equal(from, want) {
				t.Fatalf("her brother heard %v, want %v", from, want)
			}
		}
		for _, socket := range []*lab.Socket{game, near, far} {
			socket.ExpectSilence()
		}
		party.expectCopied(brother)
	})
}

func TestDiscoveryKeepsOtherProtocolsHome(t *testing.T) {
	const ssdp, mdns, bitTorrent = 1900, 5353, 6771
	inBothKindsOfRoom(t, func(t *testing.T, party *lanParty) {
		flags := []string{"--game-port", strconv.Itoa(ssdp)}
		if party.private {
			// Port mapping is off, since it sends SSDP of its own.
			flags = []string{"--port-mapping=false", "--allow", strconv.Itoa(ssdp) + "," + strconv.Itoa(bitTorrent)}
		}
		alice, bob := party.join(party.Player("alice"), flags...), party.join(party.Player("bob"), flags...)
		tv, program := alice.Network().Host("tv"), alice.ListenUDP(0)
		var listeners []*lab.Socket
		for _, port := range []uint16{67, 68, 137, 138, 3702, mdns, 5355, 17500, 21027, 27036, 57621} {
			atHome := tv.ListenUDP(port)
			listeners = append(listeners, bob.ListenUDP(port))
			for _, to := range []string{everyone, roomBroadcast, "224.0.0.251"} {
				program.Send(onPort(to, port), []byte("private"))
			}
			atHome.Expect(netip.AddrPortFrom(alice.IPv4(), program.Port()), []byte("private"))
		}

		allowed := bob.ListenUDP(ssdp)
		joinGroup(bob.Host, allowed, "239.255.255.250", "")
		program.Send(onPort("239.255.255.250", ssdp), []byte("allowed"))
		if got := allowed.Receive(); string(got.Payload) != "allowed" || got.From.Addr() != alice.joined.Address {
			t.Errorf("got %q from %v", got.Payload, got.From)
		}
		allowed.ExpectSilence()
		for _, listener := range listeners {
			if _, heard := listener.TryReceive(10 * time.Millisecond); heard {
				t.Errorf("port %d left the home", listener.Port())
			}
		}
		party.expectCopied(alice, copiedPort{ssdp, 1})
		if party.private {
			if text := alice.MustRun("ghostlan", "status"); !strings.Contains(text, strconv.Itoa(ssdp)) {
				t.Errorf("status does not show the copied port:\n%s", text)
			}
			waitForDiscoveryDrop(alice, "stays_home", mdns)
			// What one member allows, another need not hear.
			carol := party.join(party.Player("carol"))
			unwilling := carol.ListenUDP(bitTorrent)
			program.Send(onPort(everyone, bitTorrent), []byte("allowed"))
			waitForDiscoveryDrop(carol, "stays_home", bitTorrent)
			unwilling.ExpectSilence()
		}
	})
}

func TestDiscoveryTurnedOff(t *testing.T) {
	inBothKindsOfRoom(t, func(_ *testing.T, party *lanParty) {
		alice, bob := party.join(party.Player("alice"), "--discovery=false"), party.join(party.Player("bob"))
		game, server := alice.ListenUDP(0), bob.ListenUDP(lab.GamePort)
		sendNamed(game, everyone, homeBroadcast, minecraftGroup, roomBroadcast)
		server.Expect(party.source(alice, game), []byte(roomBroadcast))
		server.ExpectSilence()
		party.expectCopied(alice)

		heard := alice.ListenUDP(lab.GamePort)
		sendNamed(server, everyone)
		heard.Expect(bob.at(lab.GamePort), []byte(everyone))
	})
}

func TestDiscoveryIsRateLimited(t *testing.T) {
	inBothKindsOfRoom(t, func(t *testing.T, party *lanParty) {
		alice, bob := party.join(party.Player("alice")), party.join(party.Player("bob"))
		// An open room carries a datagram from its game port to any port.
		const noisyPort, perSecond = 9000, 500
		program := alice.ListenUDP(lab.GamePort)
		start, copied := time.Now(), uint64(0)
		party.Eventually("the flood meets the limit", func() bool {
			for range 1000 {
				program.Send(onPort(everyone, noisyPort), []byte("noise"))
			}
			return slices.ContainsFunc(alice.Status().Drops, func(d lab.Drop) bool { return d.Reason == "rate_limited" && d.Port == noisyPort })
		})
		for _, port := range party.copied(alice) {
			copied += port.Count
		}
		if most := perSecond * (1 + time.Since(start).Seconds()); copied < perSecond || float64(copied) > most {
			t.Errorf("%d datagrams were copied, want %d to %.0f", copied, perSecond, most)
		}

		// The flood may still fill a queue, so the game repeats itself as games do.
		server, game := bob.ListenUDP(lab.GamePort), alice.ListenUDP(0)
		party.Eventually("a game on another port is heard", func() bool {
			sendNamed(game, everyone)
			for {
				if got, ok := server.TryReceive(lab.Silence); !ok || string(got.Payload) == everyone {
					return ok
				}
			}
		})
		if slices.ContainsFunc(alice.Status().Drops, func(d lab.Drop) bool { return d.Reason == "rate_limited" && d.Port != noisyPort }) {
			t.Error("the quiet port was limited too")
		}
	})
}

func TestDiscoveryReachesASocketBoundToItsGroup(t *testing.T) {
	t.Parallel()
	party := newLANParty(t, true)
	alice, bob := party.join(party.Player("alice")), party.join(party.Player("bob"))
	game, bound := alice.ListenUDP(0), bob.ListenUDP(0)
	// Go would bind a group address to 0.0.0.0 instead.
	bob.Do(func() error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), "group")
		defer file.Close()
		bindErr := unix.Bind(fd, &unix.SockaddrInet4{Addr: netip.MustParseAddr(minecraftGroup).As4(), Port: lab.GamePort})
		conn, err := net.FilePacketConn(file)
		if err = errors.Join(bindErr, err, bound.UDPConn.Close()); err == nil {
			bound.UDPConn = conn.(*net.UDPConn)
		}
		return err
	})
	joinGroup(bob.Host, bound, minecraftGroup, bob.joined.Interface)
	party.Eventually("the bound socket hears", func() bool {
		sendNamed(game, minecraftGroup)
		got, _ := bound.TryReceive(lab.Silence)
		return got.From == alice.at(game.Port())
	})

	// Once it has left, a game that joins at home is served again.
	_ = bound.UDPConn.Close()
	party.Eventually("the port is free", func() bool { return bob.MustRun("ss", "-Huln", "sport", strconv.Itoa(lab.GamePort)) == "" })
	usual := bob.ListenUDP(lab.GamePort)
	joinGroup(bob.Host, usual, minecraftGroup, "")
	party.Eventually("the usual socket hears", func() bool {
		sendNamed(game, minecraftGroup)
		_, heard := usual.TryReceive(lab.Silence)
		return heard
	})
}

func TestDiscoveryWithoutPermissionIsAWarning(t *testing.T) {
	t.Parallel()
	party := newLANParty(t, false)
	pc := party.NAT("router", lab.PortRestricted).Host("alice")
	pc.Start("setpriv", "--bounding-set", "-net_raw", party.Program("ghostlan"), "daemon")
	party.Eventually("the daemon answers", func() bool { return pc.Ghostlan("status").ExitCode == 0 })
	alice := party.join(pc)
	if !slices.ContainsFunc(alice.joined.Warnings, func(w lab.Problem) bool {
		return w.Code == "no_discovery" && strings.Contains(w.Message, "CAP_NET_RAW")
	}) {
		t.Errorf("warnings: %v", alice.joined.Warnings)
	}
	startMatch(alice, party.join(party.Player("bob")))
}

func TestDiscoveryBetweenTAPAndTUN(t *testing.T) {
	inBothKindsOfRoom(t, func(_ *testing.T, party *lanParty) {
		alice, bob := party.join(party.Player("alice"), "--adapter", "tap"), party.join(party.Player("bob"))
		for _, pair := range [][2]member{{alice, bob}, {bob, alice}} {
			searcher, host := pair[0], pair[1]
			game, server := searcher.ListenUDP(0), host.ListenUDP(lab.GamePort)
			joinGroup(host.Host, server, minecraftGroup, "")
			for _, to := range []string{everyone, homeBroadcast, roomBroadcast, minecraftGroup} {
				sendNamed(game, to)
				server.Expect(party.source(searcher, game), []byte(to))
				server.Send(party.source(searcher, game), []byte("here"))
				game.Expect(host.at(lab.GamePort), []byte("here"))
			}
			server.ExpectSilence()
			_, _ = game.Close(), server.Close()
		}
	})
}
