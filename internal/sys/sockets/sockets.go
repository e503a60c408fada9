// Package sockets lists this PC's UDP sockets and TCP listeners, as far as the
// calling user may see them.
package sockets

import (
	"errors"
	"net"
	"net/netip"
)

// Socket is a UDP socket or a TCP listener.
type Socket struct {
	TCP   bool
	Local netip.AddrPort
	// Remote is set for a connected UDP socket, where the system tells.
	Remote netip.AddrPort
	// User is its uid, on Linux.
	User string
	// owner is an inode on Linux, and a process on Windows.
	owner uint64
	// adapter is the index of the one that it is bound to, on Linux, or 0.
	adapter int
}

// Reached is Local, but for a UDP socket that is bound to an adapter, as Wine's are, it has that adapter's address.
func (s Socket) Reached() netip.AddrPort {
	if s.adapter == 0 || s.TCP || s.Local.Addr() != netip.IPv4Unspecified() {
		return s.Local
	}
	addrs, _ := (&net.Interface{Index: s.adapter}).Addrs() // with none it is reached nowhere else
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().Is4() {
			return netip.AddrPortFrom(prefix.Addr(), s.Local.Port())
		}
	}
	return s.Local
}

// Program is what holds a socket. What cannot be known is zero.
type Program struct {
	// Name is whatever the program calls itself, and so is not safe to print.
	Name string `json:"name"`
	// Path is known on Windows only.
	Path    string `json:"-"`
	Process uint32 `json:"process"`
	// User is a uid, or on Windows a SID.
	User string `json:"-"`
}

// All returns the UDP sockets and the TCP listeners.
func All() ([]Socket, error) {
	udp, udpErr := List(false)
	tcp, tcpErr := List(true)
	return append(udp, tcp...), errors.Join(udpErr, tcpErr)
}
