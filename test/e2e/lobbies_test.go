//go:build lab && linux

package e2e

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/test/lab"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// oddPort is no known game's, and lab.GamePort is one.
const oddPort = 41234

// duel is a host and a guest, on one bare LAN or in two homes where they have the same address.
type duel struct {
	*lab.Lab
	t           *testing.T
	host, guest *lab.Host
	// hostAt and guestAt are where each must see the other.
	hostAt, guestAt netip.Addr
	inRoom          bool
}

// onALANAndInARoom has the bare LAN show that the game is one that works.
func onALANAndInARoom(t *testing.T, play func(d duel), flags ...string) {
	t.Parallel()
	t.Run("bare LAN", func(t *testing.T) {
		t.Parallel()
		l := lab.New(t)
		home := l.NAT("router", lab.PortRestricted, lab.WithIPv6())
		host, guest := home.Host("alice"), home.Host("bob")
		play(duel{Lab: l, t: t, host: host, guest: guest, hostAt: host.IPv4(), guestAt: guest.IPv4()})
	})
	t.Run("room", func(t *testing.T) {
		t.Parallel()
		party := newLANParty(t, true)
		player := func(name string) member {
			return party.join(withDaemon(party.NAT(name+"-router", lab.PortRestricted, lab.WithIPv6()).Host(name)), flags...)
		}
		alice, bob := player("alice"), player("bob")
		if alice.IPv4() != bob.IPv4() {
			t.Fatal("they were to have the same home address")
		}
		play(duel{Lab: party.Lab, t: t, host: alice.Host, guest: bob.Host, hostAt: alice.joined.Address, guestAt: bob.joined.Address, inRoom: true})
	})
}

// joinBoth has the guest reach the host's two sockets from one address of its own, and be answered.
func (d duel) joinBoth(from netip.Addr, at netip.AddrPort, server *lab.Socket, listener *net.TCPListener) {
	d.t.Helper()
	client := d.guest.ListenUDPOn(netip.AddrPortFrom(from, 0))
	for _, payload := range [][]byte{[]byte("join"), bytes.Repeat([]byte("a map in fragments "), 200)} {
		client.Send(at, payload)
		asked := server.Receive()
		for !bytes.Equal(asked.Payload, payload) {
			asked = server.Receive()
		}
		server.Send(asked.From, payload)
		if answer := client.Receive(); answer.From.Addr().WithZone("") != at.Addr().WithZone("") || !bytes.Equal(answer.Payload, payload) {
			d.t.Fatalf("%d bytes came from %v", len(answer.Payload), answer.From)
		}
	}
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn) // the other end reports what is missing
		}
	}()
	d.guest.Do(func() error {
		dialer := net.Dialer{Timeout: lab.Patience, LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))}
		conn, err := dialer.Dial("tcp", at.String())
		if err != nil {
			return err
		}
		defer conn.Close()
		return echoes(conn)
	})
}

func TestAGameBoundToTheHomeAddressIsJoined(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		// 25565 is open by its number, and the other only because the game announces it.
		for _, port := range []uint16{25565, oddPort} {
			at := netip.AddrPortFrom(d.host.IPv4(), port)
			server, listener, list := d.host.ListenUDPOn(at), d.host.ListenTCP(at), d.guest.ListenUDP(port+1)
			server.Send(onPort(homeBroadcast, port+1), []byte("a lobby"))
			list.Expect(netip.AddrPortFrom(d.hostAt, port), []byte("a lobby"))
			d.joinBoth(d.guest.IPv4(), netip.AddrPortFrom(d.hostAt, port), server, listener)
		}
	})
}

func TestASearchFromTheHomeAddressIsAnsweredAndTheHomeStillIs(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		server, tv := d.host.ListenUDP(oddPort), d.guest.Network().Host("tv").ListenUDP(oddPort)
		searcher := d.guest.ListenUDPOn(netip.AddrPortFrom(d.guest.IPv4(), 0))
		searcher.Send(onPort(everyone, oddPort), []byte("anyone?"))
		for _, answerer := range []*lab.Socket{server, tv} {
			answerer.Send(answerer.Receive().From, []byte("me"))
			if answer := searcher.Receive(); (answer.From.Addr() == d.hostAt) != (answerer == server) {
				d.t.Errorf("an answer came from %v", answer.From)
			}
		}
		tv.ExpectSilence()
	})
}

// spelling writes an address into a game's message, and reads it back.
type spelling struct {
	write func(netip.Addr) []byte
	read  func([]byte) netip.Addr
}

func reversed(b []byte) []byte {
	b = slices.Clone(b)
	slices.Reverse(b)
	return b
}

var spellings = map[string]spelling{
	"big-endian": {
		func(a netip.Addr) []byte { return append([]byte("\x01\xff"), a.AsSlice()...) },
		func(b []byte) netip.Addr { return netip.AddrFrom4([4]byte(b[2:])) },
	},
	"little-endian": {
		func(a netip.Addr) []byte { return append(reversed(a.AsSlice()), 0xff) },
		func(b []byte) netip.Addr { return netip.AddrFrom4([4]byte(reversed(b[:4]))) },
	},
	"text": {
		func(a netip.Addr) []byte { return fmt.Appendf(nil, "host=%v;", a) },
		func(b []byte) netip.Addr { return netip.MustParseAddr(string(b[len("host=") : len(b)-1])) },
	},
}

func TestAHomeAddressInAnAnnouncementOrAnAnswerLeadsToTheHost(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		port := uint16(oddPort)
		for name, s := range spellings {
			for _, answers := range []bool{false, true} {
				port += 2
				server, listener, list := d.host.ListenUDP(port), d.host.ListenTCP(onPort("0.0.0.0", port)), d.guest.ListenUDP(port+1)
				to := onPort(everyone, port+1)
				if answers {
					list.Send(onPort(everyone, port), []byte("anyone?"))
					to = server.Receive().From
				}
				server.Send(to, s.write(d.host.IPv4()))
				if at := s.read(list.Receive().Payload); at != d.hostAt {
					d.t.Fatalf("%s names %v", name, at)
				}
				d.joinBoth(netip.IPv4Unspecified(), netip.AddrPortFrom(d.hostAt, port), server, listener)
			}
		}
	})
}

func TestAChecksummedAnnouncementIsStillFoundAndPlayIsUntouched(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		server, list := d.host.ListenUDP(0), d.guest.ListenUDP(oddPort)
		message := binary.BigEndian.AppendUint32(d.host.IPv4().AsSlice(), crc32.ChecksumIEEE(d.host.IPv4().AsSlice()))
		server.Send(onPort(everyone, oddPort), message)
		skipTo(list, message)
		player := d.guest.ListenUDP(0)
		player.Send(netip.AddrPortFrom(d.hostAt, server.Port()), []byte("join"))
		server.Send(server.Receive().From, message)
		player.Expect(netip.AddrPortFrom(d.hostAt, server.Port()), message)
		player.ExpectSilence()
	})
}

// boundToGroup goes round Go, which would bind to every address in a group's place.
func boundToGroup(pc *lab.Host, group netip.AddrPort) (conn net.PacketConn) {
	home := pc.Interface(lab.Adapter).Index
	pc.Do(func() error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), "game")
		defer file.Close()
		bindErr := unix.Bind(fd, &unix.SockaddrInet4{Addr: group.Addr().As4(), Port: int(group.Port())})
		joinErr := unix.SetsockoptIPMreqn(fd, unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP, &unix.IPMreqn{Multiaddr: group.Addr().As4(), Ifindex: int32(home)})
		conn, err = net.FilePacketConn(file)
		return errors.Join(bindErr, joinErr, err)
	})
	return conn
}

func TestAGameBoundToAGroupThatItJoinedAtHomeHears(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		group := onPort("239.1.2.3", oddPort)
		list, buffer := boundToGroup(d.guest, group), make([]byte, 64)
		defer list.Close()
		d.host.ListenUDP(0).Send(group, []byte("a lobby"))
		_ = list.SetReadDeadline(time.Now().Add(lab.Patience))
		if n, from, err := list.ReadFrom(buffer); string(buffer[:n]) != "a lobby" || !strings.HasPrefix(from.String(), d.hostAt.String()+":") {
			d.t.Errorf("heard %q from %v: %v", buffer[:n], from, err)
		}
	})
}

func TestAPCWithNoIPv4AtHomeCanAnnounce(t *testing.T) {
	inBothKindsOfRoom(t, func(t *testing.T, party *lanParty) {
		pc := withDaemon(party.Host("alice"))
		alice, bob := party.join(pc), party.join(party.Player("bob"))
		pc.MustRun("ip", "-4", "route", "del", "default")
		game, list := alice.ListenUDP(0), bob.ListenUDP(lab.GamePort)
		for _, to := range []string{everyone, minecraftGroup} {
			party.Eventually("Bob hears "+to, func() bool { // she may be between two paths to him
				game.Send(onGamePort(to), []byte(to))
				heard, ok := list.TryReceive(lab.Silence)
				return ok && string(heard.Payload) == to && heard.From.Addr() == alice.joined.Address
			})
		}
		alice.Disconnect()
		if _, err := game.WriteToUDPAddrPort(nil, onGamePort(everyone)); !errors.Is(err, unix.ENETUNREACH) {
			t.Errorf("without the room: %v", err)
		}
	})
}

func TestPreferRoomMakesItTheFirstAdapter(t *testing.T) {
	t.Parallel()
	party := newLANParty(t, true)
	for flag, first := range map[string]string{"--prefer-room=false": lab.Adapter, "--prefer-room": "ghost0"} {
		m := party.join(withDaemon(party.NAT(first+"-router", lab.PortRestricted, lab.WithIPv6()).Host(first)), flag)
		m.MustRun("sh", "-c", "ip link set "+lab.Adapter+" multicast off; ip link set "+lab.Adapter+" multicast on")
		for _, to := range []string{everyone, minecraftGroup, "ff05::1234"} {
			if route := m.MustRun("ip", "route", "get", to); !strings.Contains(route, "dev "+first) {
				t.Errorf("with %s: %s", flag, route)
			}
		}
	}
}

func TestAHousemateSeesEachLobbyOnce(t *testing.T) {
	t.Parallel()
	party := newLANParty(t, true)
	alice := party.join(party.Player("alice"))
	sister, bob := party.join(withDaemon(alice.Network().Host("sister"))), party.join(party.Player("bob"))
	alice.WaitForStatus("reaches her sister at home", func(s lab.Status) bool { return peerCalled(s, "sister").Endpoint.Addr() == sister.IPv4() })
	game, atHome, away := alice.ListenUDP(0), sister.ListenUDP(lab.GamePort), bob.ListenUDP(lab.GamePort)
	game.Send(onGamePort(everyone), []byte("a lobby"))
	atHome.Expect(netip.AddrPortFrom(alice.IPv4(), game.Port()), []byte("a lobby"))
	away.Expect(alice.at(game.Port()), []byte("a lobby"))
	atHome.ExpectSilence()
	// One that goes to the room alone must reach her by the room.
	roomOnly := sister.ListenUDP(oddPort)
	game.Send(onPort(roomBroadcast, oddPort), []byte("another"))
	roomOnly.Expect(alice.at(game.Port()), []byte("another"))
}

func playOverIPv6(d duel) {
	const group = "ff02::1234"
	everywhere := netip.AddrPortFrom(netip.IPv6Unspecified(), oddPort)
	server, listener, list := d.host.ListenUDPOn(everywhere), d.host.ListenTCP(everywhere), d.guest.ListenUDPOn(netip.AddrPortFrom(everywhere.Addr(), oddPort+1))
	on := d.guest.Interface(lab.Adapter)
	d.guest.Do(func() error { // as Java does, it takes no other group's packets
		raw, _ := list.SyscallConn()
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_ALL, 0) })
		return ipv6.NewPacketConn(list.UDPConn).JoinGroup(on, &net.UDPAddr{IP: net.ParseIP(group)})
	})
	// Go keeps one list of adapters' names for all of the lab's hosts, so zones are numbers.
	server.Send(onPort(fmt.Sprintf("%s%%%d", group, d.host.Interface(lab.Adapter).Index), oddPort+1), []byte("a lobby"))
	from, adapter := list.Receive().From, lab.Adapter
	if d.inRoom {
		if adapter = "ghost0"; from.Addr().WithZone("") != subnet.LinkLocal(d.hostAt) {
			d.t.Fatalf("the lobby is at %v", from)
		}
	}
	d.joinBoth(everywhere.Addr(), netip.AddrPortFrom(from.Addr().WithZone(strconv.Itoa(d.guest.Interface(adapter).Index)), from.Port()), server, listener)
	if d.inRoom {
		d.joinBoth(everywhere.Addr(), netip.AddrPortFrom(subnet.Six(d.hostAt), oddPort), server, listener)
	}
}

func TestAGameFindsItsPeersByIPv6Multicast(t *testing.T) { onALANAndInARoom(t, playOverIPv6) }

func TestATAPCarriesIPv6(t *testing.T) { onALANAndInARoom(t, playOverIPv6, "--adapter", "tap") }

func TestIPv6HasTheSameRulesAndNames(t *testing.T) {
	t.Parallel()
	party := newLANParty(t, true)
	alice, bob := party.join(party.Player("alice")), party.join(party.Player("bob"))
	six := subnet.Six(alice.joined.Address)
	party.Eventually("her name has both addresses, IPv4 first", func() bool {
		got := bob.Run("getent", "ahosts", "alice.ghost.internal").Stdout
		return strings.HasPrefix(got, alice.joined.Address.String()+" ") && strings.Contains(got, six.String())
	})
	if server, port, _ := strings.Cut(bob.Status().DNS, ":"); strings.TrimSpace(bob.MustRun("dig", "+short", "@"+server, "-p", port, "AAAA", "alice.ghost.internal")) != six.String() {
		t.Error("DNS lacks her IPv6 address")
	}
	bob.MustRun("ping", "-6", "-c", "1", "-s", "3000", "-W", "30", "alice.ghost.internal")

	service, game, client := alice.ListenUDPOn(onPort("::", 2049)), alice.ListenUDPOn(onPort("::", oddPort)), bob.ListenUDPOn(onPort("::", 0))
	client.Send(netip.AddrPortFrom(six, 2049), []byte("let me in"))
	waitForDiscoveryDrop(alice, "blocked_udp", 2049)
	bob.MustRun("ip", "address", "add", "fd67:686f:7374::99/128", "dev", "ghost0", "nodad")
	bob.ListenUDPOn(onPort("fd67:686f:7374::99", 0)).Send(netip.AddrPortFrom(six, oddPort), []byte("forged"))
	waitForDiscoveryDrop(bob, "foreign_source", oddPort)
	service.ExpectSilence()
	game.ExpectSilence()
}
