//go:build lab && linux

package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/test/lab"
)

var withTAP = []string{"--adapter", "tap"}

func TestTAPAndTUNMembersPlayDoom(t *testing.T) {
	t.Parallel()
	t.Run("private room", func(t *testing.T) {
		t.Parallel()
		l := lab.New(t)
		room := guardedRoom(l, withTAP, nil)
		playDoom(t, l, room[0], room[1])
	})
	t.Run("open room", func(t *testing.T) {
		t.Parallel()
		l := lab.New(t)
		relay, port := l.Host("relay").StartRelay().Address(), strconv.Itoa(doomPort)
		alice, bob := member{Host: l.Player("alice")}, member{Host: l.Player("bob")}
		alice.joined = alice.Connect(relay, testRoom, "--game-port", port)
		bob.joined = bob.Connect(relay, testRoom, "--game-port", port, "--adapter", "tap")
		playDoom(t, l, alice, bob)
	})
}

func TestTAPIsAnEthernetCardThatLeavesNothing(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	host, guest := guardedRoom(l, nil)[0], member{Host: l.Player("bob")}
	game := host.ListenUDP(lab.GamePort)
	expectNothingLeft(t, l, guest.Host, func() {
		guest.joined = guest.ConnectInvite(host.joined.Invite, withTAP...)
		card := guest.Interface(guest.joined.Interface)
		if card.Flags&(net.FlagBroadcast|net.FlagPointToPoint) != net.FlagBroadcast || len(card.HardwareAddr) != 6 || card.MTU != 1500 {
			t.Errorf("the adapter is %+v", card)
		}
		if shown := guest.MustRun("ip", "address", "show", card.Name); !strings.Contains(shown, "brd 10.80.0.255") || strings.Count(shown, "inet6") != 2 {
			t.Errorf("want a broadcast address and the room's two IPv6 addresses in\n%s", shown)
		}
		expectCloseOnExec(t, guest.Daemon())
		search, large := guest.ListenUDP(0), noise(4000)
		search.Send(netip.MustParseAddrPort(fmt.Sprint("10.80.0.255:", lab.GamePort)), []byte("any games?"))
		game.Expect(guest.at(search.Port()), []byte("any games?"))
		game.Send(guest.at(search.Port()), large)
		search.Expect(host.at(lab.GamePort), large)
		search.Close()
		guest.Disconnect()
	})
}

// expectCloseOnExec checks that no child of the daemon can keep the adapter alive.
func expectCloseOnExec(t *testing.T, daemon *lab.Process) {
	t.Helper()
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", daemon.PID()))
	for _, path := range paths {
		if info, _ := os.ReadFile(path); bytes.Contains(info, []byte("iff:")) {
			var position, flags int
			if _, err := fmt.Sscanf(string(info), "pos: %d\nflags: %o", &position, &flags); err != nil || flags&unix.O_CLOEXEC == 0 {
				t.Errorf("the adapter's descriptor (%v):\n%s", err, info)
			}
			return
		}
	}
	t.Error("the daemon holds no adapter")
}

func TestTAPWithoutTheDevice(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Player("alice")
	pc.MustRun("rm", "/dev/net/tun")
	expectJoinFailure(t, pc, "no_tun_device", l.Host("relay").StartRelay().Address(), withTAP...)
}

// wire is a packet socket that hears what arrives on a member's adapter.
type wire struct {
	t    *testing.T
	file *os.File
	mac  net.HardwareAddr
}

func openWire(t *testing.T, m member) wire {
	card := m.Interface(m.joined.Interface)
	w := wire{t: t, mac: card.HardwareAddr}
	m.Do(func() error {
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return err
		}
		w.file = os.NewFile(uintptr(fd), "wire")
		if err := unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1); err != nil {
			return err
		}
		everything := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
		return unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everything, Ifindex: card.Index})
	})
	t.Cleanup(func() { _ = w.file.Close() })
	return w
}

func (w wire) send(frame []byte) {
	w.t.Helper()
	if _, err := w.file.Write(frame); err != nil {
		w.t.Fatal(err)
	}
}

// expect checks the next frame, or for nil that none comes.
func (w wire) expect(want []byte) {
	w.t.Helper()
	wait := lab.Patience
	if want == nil {
		wait = lab.Silence
	}
	got := make([]byte, 2000)
	_ = w.file.SetReadDeadline(time.Now().Add(wait))
	if n, err := w.file.Read(got); !bytes.Equal(got[:n], want) {
		w.t.Fatalf("got %d bytes, %.40x (%v); want %d, %.40x", n, got[:n], err, len(want), want)
	}
}

// ethernetFrame pads its payload to size. Kind 0 stands for the payload's length.
func ethernetFrame(to, from net.HardwareAddr, kind uint16, size int, start ...byte) []byte {
	if kind == 0 {
		kind = uint16(size)
	}
	return slices.Concat(to, from, binary.BigEndian.AppendUint16(nil, kind), start, noise(size-len(start)))
}

func TestIPXCrossesBetweenTAPMembersAlone(t *testing.T) {
	t.Parallel()
	room := guardedRoom(lab.New(t), withTAP, withTAP, nil)
	alice, bob, carol := openWire(t, room[0]), openWire(t, room[1]), openWire(t, room[2])
	everyone := net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}

	for _, framing := range []struct {
		kind  uint16
		start []byte
	}{
		{0x8137, []byte{0xff, 0xff}},
		{0, []byte{0xff, 0xff}},
		{0, []byte{0xe0, 0xe0, 3}},
		{0, []byte{0xaa, 0xaa, 3, 0, 0, 0, 0x81, 0x37}},
	} {
		search := ethernetFrame(everyone, alice.mac, framing.kind, 46, framing.start...)
		alice.send(search)
		bob.expect(search)
		answer := ethernetFrame(alice.mac, bob.mac, framing.kind, 1500, framing.start...)
		bob.send(answer)
		alice.expect(answer)
	}

	bob.send(ethernetFrame(everyone, bob.mac, 0x8100, 46, 0, 0, 8, 0))
	bob.send(ethernetFrame(everyone, bob.mac, 0, 46, 0xaa, 0xaa, 3, 0, 0, 0, 8, 0))
	bob.send(ethernetFrame(everyone, bob.mac, 0, 46, 0xf0, 0xf0, 3))
	bob.send(ethernetFrame(everyone, alice.mac, 0x8137, 46))
	room[1].waitForBlocked("blocked_frame", 0)
	room[0].waitForBlocked("forged_mac", 0)
	alice.expect(nil)
	carol.expect(nil)
}
