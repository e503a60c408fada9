//go:build lab && linux

package e2e

import (
	"bytes"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/vnet"
)

// These tests watch the capture alone: behind it, the daemon's search for
// duplicates would hide a packet that was taken twice.

// watchedPC is a PC with a capture that collects UDP payloads.
type watchedPC struct {
	*lab.Host
	t        *testing.T
	lab      *lab.Lab
	capture  vnet.Capture
	payloads chan string
}

func watchPC(t *testing.T, l *lab.Lab, host *lab.Host) *watchedPC {
	t.Helper()
	const headers = 28
	pc := &watchedPC{Host: host, t: t, lab: l, payloads: make(chan string, 1000)}
	pc.Do(func() (err error) {
		pc.capture, err = vnet.Local().StartCapture(nil, func(packet []byte) { pc.payloads <- string(bytes.Clone(packet[min(headers, len(packet)):])) }, nil)
		return err
	})
	t.Cleanup(func() {
		if err := pc.capture.Close(); err != nil {
			t.Error(err)
		}
	})
	return pc
}

func (pc *watchedPC) reconfigure(commands ...string) {
	pc.t.Helper()
	pc.WithStdin(strings.Join(commands, "\n")+"\n").MustRun("ip", "-batch", "-")
	pc.Do(func() error {
		pc.capture.Refresh()
		return nil
	})
}

// expect checks all that was captured since the last call. Adapters keep no order between them.
func (pc *watchedPC) expect(want ...string) {
	pc.t.Helper()
	const end = "the end"
	pc.ListenUDP(0).Send(onGamePort(everyone), []byte(end))
	var got []string
	pc.lab.Eventually("the capture catches up", func() bool {
		for len(pc.payloads) > 0 {
			got = append(got, <-pc.payloads)
		}
		return slices.Contains(got, end) && len(got) > len(want)
	})
	if want = append(want, end); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		pc.t.Fatalf("captured %q, want %q", got, want)
	}
}

func sendNamed(socket *lab.Socket, destinations ...string) {
	for _, to := range destinations {
		socket.Send(onGamePort(to), []byte(to))
	}
}

func TestCaptureTakesOnlyThisPCsGroupPackets(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	pc, tv := watchPC(t, l, home.Host("pc")), home.Host("tv")
	game := pc.ListenUDP(lab.GamePort)
	sendNamed(game, everyone, homeBroadcast, minecraftGroup)
	pc.expect(everyone, homeBroadcast, minecraftGroup)

	pc.reconfigure("link add room type veth peer name far", "address add 10.80.0.2/24 dev room", "link set room up", "link set far up")
	sendNamed(game, tv.IPv4().String(), "198.51.100.255", "240.0.0.1", "127.255.255.255", roomBroadcast)
	sendNamed(pc.ListenUDPOn(netip.MustParseAddrPort("10.80.0.2:0")), everyone, minecraftGroup)
	tv.ListenUDP(0).Send(onGamePort(everyone), []byte("from the TV"))
	skipTo(game, []byte("from the TV"))
	pc.expect()
}

func TestCaptureOutlivesItsAdapterGoingDown(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := watchPC(t, l, l.Host("pc"))
	pc.reconfigure("link set eth0 down")
	pc.reconfigure("link set eth0 up", "route add default via "+l.Gateway().String())
	game := pc.ListenUDP(0)
	l.Eventually("a broadcast is captured", func() bool {
		sendNamed(game, everyone)
		return len(pc.payloads) > 0
	})
}

func TestCaptureFollowsStackedAdapters(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.PortRestricted)
	pc, tv := watchPC(t, l, home.Host("pc")), home.Host("tv")
	game, heard, address := pc.ListenUDP(0), tv.ListenUDP(lab.GamePort), pc.IPv4().String()+"/24"

	// The address moves to a bridge over eth0, and a second network runs over the bridge.
	pc.reconfigure("link add br0 type bridge mcast_snooping 0", "address flush dev eth0", "link set eth0 master br0",
		"address add "+address+" dev br0", "link set br0 up", "route add default via "+home.Gateway().String(),
		"link add upper link br0 type macvlan", "address add 172.16.0.5/16 dev upper", "link set upper up",
		"link add guest type veth peer name port", "link set port master br0 up", "link set guest up")
	l.Eventually("the bridge forwards", func() bool {
		return strings.Count(pc.MustRun("bridge", "link"), "state forwarding") == 2 && strings.Contains(pc.MustRun("ip", "link", "show", "upper"), "state UP")
	})
	sendNamed(game, everyone, homeBroadcast, "172.16.255.255")
	heard.Expect(netip.AddrPortFrom(pc.IPv4(), game.Port()), []byte(everyone))
	pc.expect(everyone, homeBroadcast, "172.16.255.255")

	// The PC sends the TV's broadcast on, out of the bridge's other port.
	bridged := func() string { return pc.ReadFile("/sys/class/net/port/statistics/tx_bytes") }
	before := bridged()
	tv.ListenUDP(0).Send(onGamePort(everyone), noise(1400))
	l.Eventually("the broadcast is bridged", func() bool { return atoi(t, bridged()) > atoi(t, before)+1400 })
	pc.expect()

	pc.reconfigure("link delete upper")
	sendNamed(game, "172.16.255.255", homeBroadcast)
	pc.expect(homeBroadcast)
}

func TestCaptureCopesWithManyAddresses(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := watchPC(t, l, l.NAT("router", lab.PortRestricted).Host("pc"))
	var commands []string
	for i := range 200 {
		commands = append(commands, "address add 172.17."+strconv.Itoa(i)+".1/24 dev eth0")
	}
	pc.reconfigure(commands...)
	sendNamed(pc.ListenUDP(0), homeBroadcast, "172.17.62.255", "172.17.63.255")
	pc.expect(homeBroadcast, "172.17.62.255")
}

func atoi(t *testing.T, text string) int {
	t.Helper()
	number, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		t.Fatal(err)
	}
	return number
}

// BenchmarkCapture gives the cost to a datagram that is not for the capture,
// from one socket to another across a home network, and the wait in Close.
func BenchmarkCapture(b *testing.B) {
	l := lab.New(b)
	home := l.NAT("router", lab.PortRestricted)
	pc, tv := home.Host("pc"), home.Host("tv")
	game, to, payload := pc.ListenUDP(0), netip.AddrPortFrom(tv.IPv4(), tv.ListenUDP(0).Port()), noise(200)
	unicast := func(b *testing.B) {
		// The difference is smaller than a busy machine's noise, which the fastest send escapes.
		fastest := time.Hour
		for b.Loop() {
			start := time.Now()
			if _, err := game.WriteToUDPAddrPort(payload, to); err != nil {
				b.Fatal(err)
			}
			fastest = min(fastest, time.Since(start))
		}
		b.ReportMetric(float64(fastest), "fastest-ns")
	}
	var capture vnet.Capture
	start := func() (err error) {
		capture, err = vnet.Local().StartCapture(nil, func([]byte) { b.Error("the capture was woken") }, nil)
		return err
	}
	b.Run("unicast-without", unicast)
	pc.Do(start)
	b.Run("unicast-with", unicast)
	b.Run("close-and-start", func(b *testing.B) {
		for b.Loop() {
			pc.Do(capture.Close)
			pc.Do(start)
		}
	})
	pc.Do(capture.Close)
}
