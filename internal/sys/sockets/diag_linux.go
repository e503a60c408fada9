package sockets

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// This is sock_diag(7). It goes straight to the listeners, where /proc/net/tcp
// walks the table of all connections, which takes milliseconds even when it is empty.

const (
	// The sizes of inet_diag_req_v2 and inet_diag_msg.
	diagRequestSize, diagReplySize = 56, 72
	listenersOnly, allStates       = 1 << 10, 1<<32 - 1
)

func askKernel(tcp bool) (sockets []Socket, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	// The kernel fills no more than this for a reader that offers no more.
	buffer := make([]byte, 8<<10)
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		if _, err := unix.Write(fd, diagRequest(family, tcp)); err != nil {
			return nil, err
		}
		for done := false; !done; {
			size, err := unix.Read(fd, buffer)
			if err != nil {
				return nil, err
			}
			if sockets, done, err = appendReplies(sockets, buffer[:size], tcp); err != nil {
				return nil, err
			}
		}
	}
	return sockets, nil
}

func diagRequest(family byte, tcp bool) []byte {
	protocol, states := byte(unix.IPPROTO_UDP), uint32(allStates)
	if tcp {
		protocol, states = unix.IPPROTO_TCP, listenersOnly
	}
	request := make([]byte, unix.NLMSG_HDRLEN+diagRequestSize)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	body := request[unix.NLMSG_HDRLEN:]
	body[0], body[1] = family, protocol
	binary.NativeEndian.PutUint32(body[4:], states)
	return request
}

func appendReplies(sockets []Socket, datagram []byte, tcp bool) (_ []Socket, done bool, err error) {
	messages, err := syscall.ParseNetlinkMessage(datagram)
	for _, m := range messages {
		// A dump ends with its error number.
		if m.Header.Type == unix.NLMSG_DONE && len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) == 0 {
			return sockets, true, nil
		} else if m.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(m.Data) < diagReplySize {
			return nil, true, unix.EOPNOTSUPP
		}
		sockets = append(sockets, Socket{
			TCP: tcp, Local: diagEndpoint(m.Data[0], m.Data[8:24], m.Data[4:]), Remote: diagEndpoint(m.Data[0], m.Data[24:40], m.Data[6:]),
			User: strconv.FormatUint(uint64(binary.NativeEndian.Uint32(m.Data[64:])), 10), owner: uint64(binary.NativeEndian.Uint32(m.Data[68:])),
			adapter: int(binary.NativeEndian.Uint32(m.Data[40:])),
		})
	}
	return sockets, false, err
}

func diagEndpoint(family byte, octets, port []byte) netip.AddrPort {
	if binary.BigEndian.Uint16(port) == 0 {
		return netip.AddrPort{}
	} else if family == unix.AF_INET {
		octets = octets[:4]
	}
	addr, _ := netip.AddrFromSlice(octets)
	return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(port))
}
