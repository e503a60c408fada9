//go:build lab && linux

package lab

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// SwarmPacket is a datagram between a node and somebody outside the swarm.
type SwarmPacket struct {
	At           time.Time
	Node, Client netip.AddrPort
	ToNode       bool
	Payload      []byte
}

// SwarmCapture is all that has crossed the swarm's line, including what was sent to dead nodes.
type SwarmCapture struct {
	nodes []netip.AddrPort

	mu      sync.Mutex
	packets []SwarmPacket
}

// Capture records from now until the test ends. Add any liars first.
func (s *Swarm) Capture() *SwarmCapture {
	s.host.lab.t.Helper()
	// Only a socket for every protocol sees what goes out.
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	index := s.host.Interface(Adapter).Index
	var socket *os.File
	s.host.Do(func() error {
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		socket = os.NewFile(uintptr(fd), "capture")
		return unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: index})
	})
	s.host.lab.t.Cleanup(func() { _ = socket.Close() })
	c := &SwarmCapture{nodes: slices.Concat(s.nodes, s.liars)}
	go func() {
		for buffer := make([]byte, 1<<16); ; {
			n, err := socket.Read(buffer)
			if err != nil {
				return
			}
			c.record(buffer[:n])
		}
	}()
	return c
}

func (c *SwarmCapture) record(packet []byte) {
	const ipHeader, udpHeader = 20, 8
	if len(packet) < ipHeader+udpHeader || packet[0] != 0x45 || packet[9] != unix.IPPROTO_UDP {
		return
	}
	udp := packet[ipHeader:]
	from := netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[12:])), binary.BigEndian.Uint16(udp))
	to := netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[16:])), binary.BigEndian.Uint16(udp[2:]))
	p := SwarmPacket{At: time.Now(), Node: to, Client: from, ToNode: true, Payload: bytes.Clone(udp[udpHeader:])}
	if slices.Contains(c.nodes, from) {
		p.Node, p.Client, p.ToNode = from, to, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.packets = append(c.packets, p)
}

// Packets returns the record so far, oldest first.
func (c *SwarmCapture) Packets() []SwarmPacket {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.packets)
}
