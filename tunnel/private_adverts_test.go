package tunnel

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

func TestAnInsidersSSDPIsFilteredByTheReceiver(t *testing.T) {
	a, b := privatePair(t)
	for _, kind := range []string{"urn:schemas-upnp-org:device:InternetGatewayDevice:1", "urn:duel:device:Lobby:1"} {
		a.asInsider(udpPacket(self, 5000, subnet.Broadcast, 1900, []byte("NOTIFY * HTTP/1.1\r\nNT: "+kind+"\r\nLOCATION: http://192.168.1.1:41234/\r\n\r\n")))
	}
	if len(b.written) != 1 || !bytes.HasSuffix(b.written[0], []byte("Lobby:1\r\nLOCATION: http://"+self.String()+":41234/\r\n\r\n")) {
		t.Errorf("delivered %q", b.written)
	}
}

func TestSSDPIsHelpedOnlyToAGameThatKeepsToTheHome(t *testing.T) {
	group := netip.MustParseAddr("239.255.255.250")
	for _, bound := range []netip.Addr{atHome, group} {
		for _, players := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				a, b := privatePair(t)
				included := b.bindAt(bound, players)
				a.settles(udpPacket(self, 5000, group, 1900, []byte("M-SEARCH * HTTP/1.1\r\nST: ssdp:all\r\n\r\n")))
				if (b.lastWentTo() == bound) != players || included[bound] != players {
					t.Errorf("with players %v, it went to %v", players, b.lastWentTo())
				}
			})
		}
	}
}

func TestACarelessSSDPAnswerStaysHome(t *testing.T) {
	a, b := privatePair(t)
	if err := b.SetPorts([]string{"1900/udp"}, nil); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"HTTP/1.0 200 OK\r\nServer: my films\r\n\r\n", "HTTP/1.1 200 OK\r\nmy films\r\n\r\n", "a game's own"} {
		a.fromGame(udpPacket(self, 5000, bob, 1900, []byte(text)))
	}
	if len(b.written) != 1 {
		t.Errorf("delivered %q", b.written)
	}
}

func TestAnAdvertisedGameIsSurveyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, b := privatePair(t)
		b.bindAt(bob, true)
		b.fromGame(udpPacket(bob, 5000, subnet.Broadcast, 1900, []byte("NOTIFY * HTTP/1.1\r\nNT: urn:duel:1\r\nLOCATION: http://pc:41234/\r\n\r\n")))
		synctest.Wait()
		_, found := b.Survey(nil, func(active func(Port) bool) []Socket {
			return b.config.Sockets(slices.DeleteFunc([]Port{{TCP: true, Number: 41234}}, func(port Port) bool { return !active(port) }))
		})
		if len(found) != 1 || !found[0].Announced {
			t.Errorf("found %v", found)
		}
	})
}

func TestNoFragmentOfAnMDNSAnswerCrosses(t *testing.T) {
	const fragmentAt, more = 6, 0x2000
	a, b := privatePair(t)
	for _, fragment := range []uint16{more, more | 4, 8} {
		packet := udpPacket(self, 5353, bob, 27015, []byte("the records of a printer"))
		binary.BigEndian.PutUint16(packet[fragmentAt:], fragment)
		a.fromGame(packet)
	}
	if len(b.written) > 0 {
		t.Errorf("delivered %q", b.written)
	}
}
