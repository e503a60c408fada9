package vnet

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

// loopback takes the UDP for one of this PC's addresses. Linux counts what comes that way as having
// come by the address's own adapter, so it also reaches a socket that Wine has bound to that adapter.
type loopback struct {
	socket int
	to     unix.SockaddrInet4
}

func (a *adapter) Include(at netip.Addr) (undo func()) {
	if at.IsMulticast() {
		return a.join(at)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_RAW)
	if err != nil {
		return func() {} // any other socket hears its address from any adapter
	}
	a.including.Lock()
	defer a.including.Unlock()
	a.loopbacks[at] = &loopback{socket, unix.SockaddrInet4{Addr: at.As4()}}
	return func() {
		a.including.Lock()
		defer a.including.Unlock()
		delete(a.loopbacks, at)
		_ = unix.Close(socket)
	}
}

// join leaves its socket unbound, so that it opens no port to the home network.
func (a *adapter) join(group netip.Addr) (undo func()) {
	family := unix.AF_INET
	if group.Is6() {
		family = unix.AF_INET6
	}
	socket, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	if group.Is6() {
		err = unix.SetsockoptIPv6Mreq(socket, unix.IPPROTO_IPV6, unix.IPV6_JOIN_GROUP, &unix.IPv6Mreq{Multiaddr: group.As16(), Interface: uint32(a.index)})
	} else {
		err = unix.SetsockoptIPMreqn(socket, unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP, &unix.IPMreqn{Multiaddr: group.As4(), Ifindex: int32(a.index)})
	}
	if err != nil {
		_ = unix.Close(socket)
		return nil
	}
	return func() { _ = unix.Close(socket) }
}

func (a *adapter) Write(buffers [][]byte, offset int) (written int, err error) {
	a.including.Lock()
	if len(a.loopbacks) == 0 {
		a.including.Unlock()
		return a.device.Write(buffers, offset)
	}
	defer a.including.Unlock()
	first := 0
	flush := func(end int) {
		if first < end {
			n, failure := a.device.Write(buffers[first:end], offset)
			written, err = written+n, errors.Join(err, failure)
		}
		first = end + 1
	}
	for i, buffer := range buffers {
		if a.loopBack(buffer[offset:]) {
			flush(i)
			written++
		}
	}
	flush(len(buffers))
	return written, err
}

func (a *adapter) loopBack(packet []byte) (taken bool) {
	if a.mac != nil {
		packet = ipv4In(packet)
	}
	p, ok := ipv4.Parse(packet)
	l := a.loopbacks[p.To]
	// Should this PC have just lost the address, no router is to have the packet.
	return ok && l != nil && p.Protocol == ipv4.UDP && unix.Sendto(l.socket, packet, unix.MSG_DONTROUTE, &l.to) == nil
}
