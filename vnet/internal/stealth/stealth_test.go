package stealth

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.zx2c4.com/wireguard/tun/tuntest"

	"github.com/ghostlan/ghostlan/internal/wire/checksum"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

var be = binary.BigEndian

const offset = 16

func udp(from, to byte, fromPort, toPort uint16, data ...byte) []byte {
	packet := []byte{0x45, 0, 0, byte(28 + len(data)), 0x12, 0x34, 0, 0, 64, ipv4.UDP, 0xab, 0xcd, 10, 80, 0, from, 10, 80, 0, to}
	return slices.Concat(be.AppendUint16(be.AppendUint16(packet, fromPort), toPort), []byte{0, byte(8 + len(data)), 1, 2}, data)
}

// onPC runs a test on member 2's device. send is a program's, and returns what
// Read then gives.
func onPC(t *testing.T, isBound func(uint16) bool, test func(d *Device, send func(...[]byte) []byte)) {
	synctest.Test(t, func(t *testing.T) {
		system := tuntest.NewChannelTUN()
		system.Inbound, system.Outbound = make(chan []byte, 1000), make(chan []byte, 10)
		d := wrap(system.TUN(), isBound, func(q quote) { system.Outbound <- udp(2, 3, 50000, discardPort, q[:]...) })
		buffers, sizes := [][]byte{make([]byte, 200)}, []int{0}
		test(d, func(packets ...[]byte) []byte {
			for _, packet := range packets {
				system.Outbound <- packet
			}
			if n, err := d.Read(buffers, sizes, offset); n != 1 {
				t.Fatal(err)
			}
			return buffers[0][offset:][:sizes[0]]
		})
		time.AfterFunc(time.Second, func() { _ = d.Close() })
		_, readErr := d.Read(buffers, sizes, offset)
		if _, err := d.Write(buffers, offset); !errors.Is(err, os.ErrClosed) || !errors.Is(readErr, os.ErrClosed) {
			t.Errorf("after Close, Read gave %v and Write %v", readErr, err)
		}
	})
}

func deliver(t *testing.T, d *Device, packet []byte) {
	if n, err := d.Write([][]byte{append(make([]byte, offset), packet...)}, offset); n != 1 {
		t.Error(err)
	}
}

func TestBothVersionsOfIPPassUnchanged(t *testing.T) {
	onPC(t, nil, func(_ *Device, send func(...[]byte) []byte) {
		for _, packet := range [][]byte{
			udp(2, 3, 1, 2), udp(2, 3, 1, 2, udp(3, 2, 1, 2)...), udp(2, 3, 1, discardPort, make([]byte, ipv4.UDPOverhead)...),
			append([]byte{6 << 4}, make([]byte, ipv4.Header6Size-1)...),
		} {
			if got := send(packet); !bytes.Equal(got, packet) {
				t.Errorf("sent %x, and read %x", packet, got)
			}
		}
	})
}

func TestAClosedPortIsReportedAsTheSystemWould(t *testing.T) {
	onPC(t, func(uint16) bool { return false }, func(d *Device, send func(...[]byte) []byte) {
		packet := udp(3, 2, 3074, 2342, 1, 2, 3)
		deliver(t, d, packet)
		report := send()
		header, body := report[:20], report[20:]
		if checksum.Sum(0, header) != 0xffff || checksum.Sum(0, body) != 0xffff || header[9] != ipv4.ICMP || header[15] != 2 || header[19] != 3 ||
			body[0] != 3 || body[1] != 3 || !bytes.Equal(body[8:], packet[:28]) {
			t.Errorf("the report is %x", report)
		}
	})
}

func TestLookUpsAreRare(t *testing.T) {
	const playing, listening, broadcast = 1, 2, 3
	lookups := map[uint16]int{}
	onPC(t, func(port uint16) bool { lookups[port]++; return true }, func(d *Device, send func(...[]byte) []byte) {
		for range 50 {
			send(udp(2, 3, playing, 7))
			deliver(t, d, udp(3, 2, 7, playing))
			deliver(t, d, udp(3, 2, 7, listening))
			deliver(t, d, udp(3, 255, 7, broadcast))
			time.Sleep(20 * time.Millisecond)
		}
	})
	if len(lookups) != 1 || lookups[listening] != 4 {
		t.Errorf("look-ups in a second, by port: %v", lookups)
	}
}

func TestAPortIsBoundUntilItsSocketCloses(t *testing.T) {
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	port := socket.LocalAddr().(*net.UDPAddr).AddrPort().Port()
	open := isBound(port)
	_ = socket.Close()
	if closed := isBound(port); !open || closed {
		t.Errorf("bound is %v while open, and %v once closed", open, closed)
	}
}
