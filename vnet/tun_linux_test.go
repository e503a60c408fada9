package vnet

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/vnet/internal/offload"
)

// A pair of sockets keeps frames apart as a TUN does, and needs no privilege.
func TestATUNDrainsItsQueueIntoOneBatchWithoutAllocating(t *testing.T) {
	const offset = 4
	for _, skip := range []int{0, offload.HeaderSize} {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		kernel, tun := newTUN(fds[0], skip), newTUN(fds[1], skip)
		packets := [][]byte{[]byte("....ollie"), []byte("....grind"), []byte("....too long for its buffer")}
		buffers, sizes := [][]byte{make([]byte, 16), make([]byte, 16), make([]byte, 16), make([]byte, 16)}, make([]int, 4)
		allocs := testing.AllocsPerRun(100, func() {
			written, _ := kernel.Write(packets, offset)
			if n, err := tun.Read(buffers, sizes, offset); n != len(packets) || written != n {
				t.Fatalf("wrote %d and read %d, %v", written, n, err)
			}
		})
		for i, packet := range packets {
			if got := buffers[i][offset:][:sizes[i]]; !bytes.Equal(got, packet[offset:min(len(packet), 16)]) || allocs != 0 {
				t.Errorf("got %q, with %v allocations", got, allocs)
			}
		}
		_ = tun.Close()
		if _, err := tun.Read(buffers, sizes, offset); !errors.Is(err, os.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
		if written, err := kernel.Write(packets, offset); written != 0 || err == nil {
			t.Errorf("wrote %d to nowhere, %v", written, err)
		}
		_ = kernel.Close()
	}
}
