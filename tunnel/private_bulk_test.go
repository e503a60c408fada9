package tunnel

import (
	"bytes"
	"encoding/binary"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

// segment is a TCP packet to an open port of Bob's. The tunnel reads no checksum.
func segment(fromPort uint16, size int) []byte {
	packet := udpPacket(self, fromPort, bob, 25565, make([]byte, size-ipv4.UDPOverhead))
	packet[9] = ipv4.TCP
	binary.BigEndian.PutUint16(packet[ipv4.HeaderSize+12:], 0x5010)
	return packet
}

func TestOnlyABulkTransferIsMarkedAsBulk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := privatePair(t)
		expect := func(what string, packet []byte, bulk bool) {
			a.flush() // what its timers have sent
			a.send(a.Private.now(), [][]byte{bytes.Clone(packet)}, false)
			for _, datagram := range a.pending {
				if udp.IsBulk(datagram) != bulk {
					t.Errorf("%s: bulk should be %v", what, bulk)
				}
			}
			if a.flush(); !bytes.Equal(b.written[len(b.written)-1], packet) {
				t.Errorf("%s did not arrive", what)
			}
		}
		expect("a request", segment(50000, 100), false)
		for range 14 {
			expect("a large write", segment(50000, 1100), false)
		}
		expect("a bulk transfer", segment(50000, 1100), true)
		expect("a bulk transfer in halves", segment(50000, 1500), true)
		expect("its small end", segment(50000, 100), true)
		expect("a TCP game", segment(50001, 100), false)
		expect("a UDP game", udpPacket(self, 50000, bob, 25565, make([]byte, 1100)), false)
		time.Sleep(250 * time.Millisecond)
		synctest.Wait()
		expect("a later request", segment(50000, 100), false)
	})
}

func TestABulkTransferDoesNotAllocate(t *testing.T) {
	a, b := privatePair(t)
	b.discard = true
	packets := [][]byte{segment(50000, 1100)}
	if allocs := testing.AllocsPerRun(200, func() { a.send(a.Private.now(), packets, false); a.flush() }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
