//go:build lab && linux

package e2e

import (
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	gameType = "_duel._tcp"
	// printerPort is the player's too, so only its type gives the printer away. No program holds backupPort.
	printerPort, backupPort = oddPort + 1, oddPort + 2

	// zeroconfBrowser prints what python-zeroconf finds of the types that it is given.
	zeroconfBrowser = `
import sys, time, zeroconf as z
def changed(zeroconf, service_type, name, state_change):
    if state_change is z.ServiceStateChange.Removed:
        print("gone", name, flush=True)
    elif state_change is z.ServiceStateChange.Added:
        i = zeroconf.get_service_info(service_type, name, 20000)
        print("found", name, i.server, i.properties, "at", *[f"{a}:{i.port}" for a in i.parsed_addresses(z.IPVersion.V4Only)], flush=True)
z.ServiceBrowser(z.Zeroconf(), [t + ".local." for t in sys.argv[1:]], handlers=[changed])
time.sleep(300)`
	// zeroconfGame is its own responder and server, and says goodbye when it is stopped.
	zeroconfGame = `
import signal, socket, sys, zeroconf as z
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
home, port, c = sys.argv[1], int(sys.argv[2]), z.Zeroconf()
server = socket.create_server((home, port))
for name, kind in ("Arena", "_duel._tcp.local."), ("Laser", "_ipp._tcp.local."):
    c.register_service(z.ServiceInfo(kind, f"{name}.{kind}", port, properties={"join": home}, server="alices-pc.local.", parsed_addresses=[home]))
print("published", flush=True)
try:
    while True:
        guest = server.accept()[0]
        guest.send(guest.recv(2))
finally:
    c.close()`
)

// startAvahi runs it as Debian sets it up, but for its name and with no use of DNS servers.
func startAvahi(pc *lab.Host) {
	pc.MustRun("mkdir", "-p", "/run/dbus")
	pc.WriteFile("/etc/passwd", pc.ReadFile("/etc/passwd")+"messagebus:x:101:101::/:\navahi:x:102:102::/:\n")
	pc.WriteFile("/etc/group", "root:x:0:\nmessagebus:x:101:\navahi:x:102:\n")
	pc.Start("dbus-daemon", "--system", "--nofork", "--nopidfile", "--print-address").WaitForOutput("unix:")
	pc.WriteFile("/run/avahi.conf", "[server]\nhost-name="+pc.Name()+"s-pc\nuse-ipv6=yes\n[wide-area]\nenable-wide-area=no\n")
	pc.Start("avahi-daemon", "-f", "/run/avahi.conf", "--no-drop-root", "--no-chroot", "--no-rlimits").WaitForOutput("Server startup complete")
}

// hostByAvahi returns the program that publishes the game, beside two others.
func (d duel) hostByAvahi() (game *lab.Process) {
	d.echoOn(oddPort)
	d.echoOn(printerPort)
	startAvahi(d.host)
	publish := func(name, kind string, port int) *lab.Process {
		return d.host.Start("avahi-publish", "-s", name, kind, strconv.Itoa(port), "join="+d.host.IPv4().String())
	}
	all := []*lab.Process{publish("Arena", gameType, oddPort), publish("Laser", "_ipp._tcp", printerPort), publish("Vault", "_backup._tcp", backupPort)}
	for _, p := range all {
		p.WaitForOutput("Established")
	}
	return all[0]
}

func (d duel) echoOn(port uint16) {
	listener := d.host.ListenTCP(onPort("::", port))
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.Copy(conn, conn) // the other end reports what is missing
			_ = conn.Close()
		}
	}()
}

func (d duel) joinAt(at netip.Addr) {
	d.t.Helper()
	conn, err := d.guest.Dial("tcp", netip.AddrPortFrom(at, oddPort).String())
	if err == nil {
		err = echoes(conn)
		_ = conn.Close()
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

// expectOnlyOnALAN checks that a browser shows each text on a bare LAN, and none in a room.
func (d duel) expectOnlyOnALAN(browser *lab.Process, texts ...string) {
	d.t.Helper()
	for _, text := range texts {
		if !d.inRoom {
			browser.WaitForOutput(text)
		}
		d.Consistently("the room does not hear of "+text, lab.Silence, func() bool { return !d.inRoom || !strings.Contains(browser.Output(), text) })
	}
}

func browseByZeroconf(pc *lab.Host) *lab.Process {
	return pc.Start("/usr/bin/python3", "-c", zeroconfBrowser, gameType, "_ipp._tcp", "_backup._tcp")
}

// findByZeroconf starts to browse only once the game has been published.
func (d duel) findByZeroconf(game *lab.Process) {
	atHome := browseByZeroconf(d.host.Network().Host("tv"))
	atHome.WaitForOutput("found Laser")
	atHome.WaitForOutput("found Arena._duel._tcp.local. alices-pc.local.")
	neighbour := browseByZeroconf(d.guest.Network().Host("neighbour"))
	browser := browseByZeroconf(d.guest)
	browser.WaitForOutput(fmt.Sprintf("{b'join': b'%v'} at %[1]v:%d\n", d.hostAt, oddPort))
	if d.joinAt(d.hostAt); strings.Count(browser.Output(), "found Arena") != 1 {
		d.t.Errorf("the lobby is not shown once:\n%s", browser.Output())
	}
	d.expectOnlyOnALAN(browser, "Laser", "alices-pc", d.host.IPv4().String())
	d.expectOnlyOnALAN(neighbour, "Arena")
	game.Stop()
	browser.WaitForOutput("gone Arena")
}

func TestAGameThatAvahiPublishesIsFoundByZeroconf(t *testing.T) {
	onALANAndInARoom(t, func(d duel) { d.findByZeroconf(d.hostByAvahi()) })
}

func TestAGameWithItsOwnMDNSIsFound(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		game := d.host.Start("/usr/bin/python3", "-c", zeroconfGame, d.host.IPv4().String(), strconv.Itoa(oddPort))
		game.WaitForOutput("published")
		d.findByZeroconf(game)
	})
}

// Avahi uses a TAP adapter, and by default no TUN.
func TestAvahiBrowsesForEverythingAndFindsOnlyTheGame(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		game := d.hostByAvahi()
		startAvahi(d.guest)
		browser := d.guest.Start("avahi-browse", "--all", "--resolve", "--parsable", "--no-db-lookup")
		browser.WaitForOutput(fmt.Sprintf(`;%d;"join=%v"`, oddPort, d.hostAt))
		browser.WaitForOutput(";IPv6;Arena;")
		if d.joinAt(d.hostAt); d.inRoom {
			name := "ghostlan-" + strings.ReplaceAll(d.hostAt.String(), ".", "-") + ".local"
			browser.WaitForOutput(";Arena;" + gameType + ";local;" + name)
			if got := d.guest.MustRun("avahi-resolve", "-4", "-n", name); !strings.Contains(got, d.hostAt.String()) {
				d.t.Errorf("the name leads to %q", got)
			}
			d.joinAt(subnet.Six(d.hostAt))
			if strings.Count(browser.Output(), "+;ghost0;IPv4;Arena") != 1 || strings.Contains(browser.Output(), "#") {
				d.t.Errorf("the lobby is not shown once:\n%s", browser.Output())
			}
		}
		d.expectOnlyOnALAN(browser, "Laser", "Vault", "alices-pc")
		game.Stop()
		browser.WaitForOutput("\n-;")
	}, "--adapter", "tap")
}

func TestAOneShotMDNSQueryIsAnsweredWithOnlyTheGame(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		d.hostByAvahi()
		asker := d.guest.ListenUDPOn(netip.AddrPortFrom(d.guest.IPv4(), 0))
		const query = "\x12\x34\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00" +
			"\x05_duel\x04_tcp\x05local\x00\x00\x0c\x00\x01" + "\x07_backup\x04_tcp\x05local\x00\x00\x0c\x00\x01"
		var answer string
		d.Eventually("the game is named", func() bool {
			asker.Send(onPort("224.0.0.251", 5353), []byte(query))
			got, _ := asker.TryReceive(lab.Silence)
			answer = string(got.Payload)
			return strings.Contains(answer, "Arena")
		})
		if answer[:2] != query[:2] || !strings.Contains(answer, string(d.hostAt.AsSlice())) || strings.Contains(answer, "Vault") == d.inRoom {
			d.t.Errorf("the answer is %q", answer)
		}
	}, "--adapter", "tap")
}

const ssdpGame, ssdpPrinter = "urn:duel-example:device:Lobby:1", "urn:schemas-upnp-org:device:Printer:1"

var ssdpGroup = onPort("239.255.255.250", 1900)

// hostBySSDP knows only the home network, and answers from another port than 1900, as most do.
func (d duel) hostBySSDP() (speaker *lab.Socket) {
	d.echoOn(oddPort)
	searches, speaker := d.host.ListenUDP(ssdpGroup.Port()), d.host.ListenUDP(0)
	joinGroup(d.host, searches, ssdpGroup.Addr().String(), lab.Adapter)
	const answer = "HTTP/1.1 200 OK\r\nCACHE-CONTROL: max-age=1800\r\nEXT:\r\nLOCATION: http://%v:%d/lobby.xml\r\nST: %s\r\nUSN: uuid:1::%[3]s\r\n\r\n"
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := searches.ReadFromUDP(buffer)
			if err != nil {
				return
			}
			for _, kind := range []string{ssdpPrinter, ssdpGame} {
				if strings.Contains(string(buffer[:n]), "ssdp:all") {
					_, _ = speaker.WriteToUDP(fmt.Appendf(nil, answer, d.host.IPv4(), oddPort, kind), from) // the searcher reports what is missing
				}
			}
		}
	}()
	return speaker
}

// GSSDP refuses a TUN adapter.
func TestGSSDPFindsOnlyTheGame(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		speaker := d.hostBySSDP()
		discover := func(pc *lab.Host, adapter string) *lab.Process {
			return pc.Start("stdbuf", "-oL", "gssdp-discover", "-i", adapter, "-m", "all", "-n", "300")
		}
		atHome := discover(d.host.Network().Host("tv"), lab.Adapter)
		atHome.WaitForOutput(ssdpPrinter)
		atHome.WaitForOutput(ssdpGame)
		browser := discover(d.guest, map[bool]string{false: lab.Adapter, true: "ghost0"}[d.inRoom])
		browser.WaitForOutput(fmt.Sprintf("http://%v:%d/lobby.xml", d.hostAt, oddPort))
		browser.WaitForOutput(ssdpGame)
		d.joinAt(d.hostAt)
		d.expectOnlyOnALAN(browser, ssdpPrinter, d.host.IPv4().String())
		speaker.Send(ssdpGroup, fmt.Appendf(nil, "NOTIFY * HTTP/1.1\r\nHOST: %v\r\nNT: %s\r\nNTS: ssdp:byebye\r\nUSN: uuid:1::%[2]s\r\n\r\n", ssdpGroup, ssdpGame))
		browser.WaitForOutput("unavailable")
	}, "--adapter", "tap")
}

func TestAnSSDPSearchFromTheHomeAddressFindsTheGameOnce(t *testing.T) {
	onALANAndInARoom(t, func(d duel) {
		d.hostBySSDP()
		searcher := d.guest.ListenUDPOn(netip.AddrPortFrom(d.guest.IPv4(), 0))
		searcher.Send(ssdpGroup, []byte("M-SEARCH * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nMAN: \"ssdp:discover\"\r\nMX: 1\r\nST: ssdp:all\r\n\r\n"))
		for _, kind := range map[bool][]string{false: {ssdpPrinter, ssdpGame}, true: {ssdpGame}}[d.inRoom] {
			if answer := string(searcher.Receive().Payload); !strings.Contains(answer, fmt.Sprintf("//%v:%d/lobby.xml\r\nST: %s", d.hostAt, oddPort, kind)) {
				d.t.Errorf("the answer is %q", answer)
			}
		}
		searcher.ExpectSilence()
		d.joinAt(d.hostAt)
	})
}
