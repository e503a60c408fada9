package vnet

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const captureDeniedFix = "run the daemon with sudo, or give it CAP_NET_RAW"

var errCaptureDenied = fs.ErrPermission

// captureSockets is a packet socket on each home adapter. One for all adapters would
// make the kernel clone every packet of the room's, too.
type captureSockets map[int]*os.File

func (c *capture) start(homes []homeAddress) error {
	if len(homes) > 0 {
		return c.watch(homes)
	}
	_, err := c.socket(0) // never bound: it only shows whether we may
	return err
}

// socket returns an adapter's, which it opens if need be.
func (c *capture) socket(adapter int) (*os.File, error) {
	if socket := c.sockets[adapter]; socket != nil {
		return socket, nil
	}
	// With no protocol the socket gets nothing until it is bound, filter in place.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, captureBuffer) != nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, captureBuffer)
	}
	socket := os.NewFile(uintptr(fd), "capture")
	c.sockets[adapter] = socket
	c.workers.Go(func() { c.read(socket) })
	return socket, nil
}

func (c *capture) read(socket *os.File) {
	packet := make([]byte, maxPacketSize)
	for {
		size, err := socket.Read(packet)
		if errors.Is(err, unix.ENETDOWN) {
			continue // said once; the socket hears again when its adapter is up
		} else if err != nil {
			return
		}
		c.deliver(packet[:size])
	}
}

func (c *capture) watch(homes []homeAddress) error {
	for adapter, socket := range c.sockets {
		if !slices.ContainsFunc(homes, func(home homeAddress) bool { return home.adapter == adapter }) {
			delete(c.sockets, adapter)
			c.workers.Go(func() { _ = socket.Close() }) // each is a wait for the kernel
		}
	}
	program, err := bpf.Assemble(captureFilter(homes))
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(program))
	for i, step := range program {
		filter[i] = unix.SockFilter{Code: step.Op, Jt: step.Jt, Jf: step.Jf, K: step.K}
	}
	for _, home := range homes {
		// An adapter may have gone since it was listed.
		if failure := c.bind(home.adapter, filter); !errors.Is(failure, unix.ENODEV) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (c *capture) bind(adapter int, filter []unix.SockFilter) error {
	socket, err := c.socket(adapter)
	if err != nil {
		return err
	}
	raw, _ := socket.SyscallConn() // fails only for a nil file
	controlErr := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
		if err == nil {
			// Only a socket for every protocol is shown outgoing packets.
			everything := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
			err = unix.Bind(int(fd), &unix.SockaddrLinklayer{Protocol: everything, Ifindex: adapter})
		}
	})
	return errors.Join(controlErr, err)
}

// captureFilter takes an outgoing group packet only on the adapter that holds
// its source address. That leaves out what this PC forwards or bridges, and the
// second sight of a packet on the adapter beneath a bridge, bond or VLAN.
func captureFilter(homes []homeAddress) []bpf.Instruction {
	const sourceAt, destinationAt = 12, 16
	take, leave := bpf.RetConstant{Val: maxPacketSize}, bpf.RetConstant{}
	number := func(addr netip.Addr) uint32 { return binary.BigEndian.Uint32(addr.AsSlice()) }

	broadcasts := []uint32{0xffffffff}
	for _, home := range homes {
		if home.broadcast.IsValid() {
			broadcasts = append(broadcasts, number(home.broadcast))
		}
	}
	program := append([]bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtType},
		bpf.JumpIf{Val: unix.PACKET_OUTGOING, SkipTrue: 1},
		leave,
		bpf.LoadExtension{Num: bpf.ExtProto},
	}, sixFilter(homes)...)
	program = append(program, bpf.JumpIf{Val: unix.ETH_P_IP, SkipTrue: 1}, leave, bpf.LoadAbsolute{Off: destinationAt, Size: 4})
	for i, broadcast := range broadcasts {
		// A match skips the other broadcasts and the three steps for multicast.
		program = append(program, bpf.JumpIf{Val: broadcast, SkipTrue: uint8(len(broadcasts) - i - 1 + 3)})
	}
	program = append(program,
		bpf.ALUOpConstant{Op: bpf.ALUOpShiftRight, Val: 28},
		bpf.JumpIf{Val: 0xe, SkipTrue: 1},
		leave,

		bpf.LoadAbsolute{Off: sourceAt, Size: 4},
		bpf.TAX{},
	)
	for _, home := range homes {
		if home.addr.Is6() {
			continue
		}
		program = append(program,
			bpf.TXA{},
			bpf.JumpIf{Val: number(home.addr), SkipFalse: 3},
			bpf.LoadExtension{Num: bpf.ExtInterfaceIndex},
			bpf.JumpIf{Val: uint32(home.adapter), SkipFalse: 1},
			take,
		)
	}
	return append(program, leave)
}

// sixFilter judges IPv6 by the same rule, and passes any other protocol on. The last half of an address tells it well enough.
func sixFilter(homes []homeAddress) []bpf.Instruction {
	const nextHeaderAt, sourceEndAt, destinationAt = 6, 16, 24
	leave := bpf.RetConstant{}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: destinationAt, Size: 1},
		bpf.JumpIf{Val: 0xff, SkipTrue: 1},
		leave,
		bpf.LoadAbsolute{Off: nextHeaderAt, Size: 1},
		bpf.JumpIf{Val: unix.IPPROTO_UDP, SkipTrue: 2},
		bpf.JumpIf{Val: unix.IPPROTO_FRAGMENT, SkipTrue: 1},
		leave,
	}
	for _, home := range homes {
		if octets := home.addr.As16(); home.addr.Is6() {
			program = append(program,
				bpf.LoadAbsolute{Off: sourceEndAt, Size: 4},
				bpf.JumpIf{Val: binary.BigEndian.Uint32(octets[8:]), SkipFalse: 5},
				bpf.LoadAbsolute{Off: sourceEndAt + 4, Size: 4},
				bpf.JumpIf{Val: binary.BigEndian.Uint32(octets[12:]), SkipFalse: 3},
				bpf.LoadExtension{Num: bpf.ExtInterfaceIndex},
				bpf.JumpIf{Val: uint32(home.adapter), SkipFalse: 1},
				bpf.RetConstant{Val: maxPacketSize},
			)
		}
	}
	program = append(program, leave)
	return append([]bpf.Instruction{bpf.JumpIf{Val: unix.ETH_P_IPV6, SkipTrue: 1}, bpf.Jump{Skip: uint32(len(program))}}, program...)
}

// Detour has no other way, since the kernel both shows and filters what is sent.
func (*capture) Detour() bool { return false }
