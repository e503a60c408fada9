// Package sockets lists this PC's UDP sockets and TCP listeners, as far as the
// calling user may see them.
package sockets

import (
	"errors"
	"net/netip"
)

// Socket is a UDP socket or a TCP listener.
type Socket struct {
	TCP   bool
	Local netip.AddrPort
	// Remote is set for a connected UDP socket, where the system tells.
	Remote netip.AddrPort
	// owner is an inode on Linux, and a process on Windows.
	owner uint64
}

// Program is what holds a socket. It is zero if that cannot be known.
type Program struct {
	// Name is whatever the program calls itself, and so is not safe to print.
	Name string
	// Path is known on Windows only.
	Path string
}

// Table is the sockets at one moment. It is not safe for concurrent use.
type Table struct {
	Sockets []Socket
	// programs is filled when it is first needed, which is seldom.
	programs map[uint64]Program
}

// Read returns the table.
func Read() (*Table, error) {
	udp, udpErr := list(false)
	tcp, tcpErr := list(true)
	return &Table{Sockets: append(udp, tcp...)}, errors.Join(udpErr, tcpErr)
}

// UDP returns the UDP sockets alone.
func UDP() ([]Socket, error) { return list(false) }

// Program returns what holds one of the table's sockets.
func (t *Table) Program(socket Socket) Program {
	if t.programs == nil {
		t.programs = programsOf(t.Sockets)
	}
	return t.programs[socket.owner]
}
