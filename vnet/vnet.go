// Package vnet is the operating system's side of a room: the virtual adapter,
// its address, and the names of the members.
//
// [System] is the seam. It lists all that a room needs of an operating system,
// [Local] is the one that the program runs on, and a test passes its own.
//
// A port adds system_GOOS.go, whose type system implements System. The files
// without a suffix hold the methods that every system shares, and each calls on
// a file of the same name with the system's suffix.
//
// Errors say what failed, why and what to do, in a player's words.
package vnet

import (
	"context"
	"net"
	"net/netip"
)

// System is all that a room needs of an operating system.
type System interface {
	// OpenTUN makes an adapter for IP packets. It has no address yet.
	OpenTUN(mtu int) (Adapter, error)
	// OpenTAP is OpenTUN for Ethernet frames. mtu does not count their header.
	OpenTAP(mtu int) (Adapter, error)
	// CheckDriver returns the error that OpenTUN, or OpenTAP, would give for want
	// of a driver or of privileges. It makes no adapter.
	CheckDriver(tap bool) error

	// CheckOverlap fails if the room's route would take over this PC's own network,
	// gateway or DNS server. A wider network that only contains the room's loses
	// just those 254 addresses, and gives a warning. own may be nil.
	CheckOverlap(own Adapter) (warning string, err error)
	// Watch calls changed soon after an adapter, an address or a route changes, or
	// the machine wakes from sleep, at most ten times a second. woke tells which.
	// It does nothing in between. It returns when ctx ends or it cannot watch.
	Watch(ctx context.Context, changed func(woke bool)) error
	// StartCapture passes captured each broadcast and multicast that this PC
	// sends to its home networks, from the moment it returns. Calls never overlap.
	// captured may change the packet but not keep it. A packet may be as large as
	// its adapter allows, and its checksums may be unfinished.
	//
	// include is an Adapter's Include, or nil. A system that keeps each address to its own
	// adapter calls it when a program sends to a member from a home address.
	//
	// While Windows cannot watch, it has such packets come out of room instead. room may be nil.
	StartCapture(room Adapter, captured func(packet []byte), include func(netip.Addr) (undo func())) (Capture, error)

	// PublishNames starts publishing, and returns within 250 ms. It cannot fail,
	// since a room works without names: Names.Status tells how it went.
	PublishNames(NameConfig) Names
	// CleanUp removes what a killed daemon left, such as names and firewall rules,
	// but not a running daemon's. Call it before anything that changes the system.
	CleanUp() error
}

// Local returns the system that the program runs on.
func Local() System { return system{} }

// Adapter is a device on the room's network. Its address and route go when it
// is closed.
type Adapter interface {
	// Name is the system's name for it, such as ghost0.
	Name() string
	// Index is the system's number for it, as in net.Interface.
	Index() int
	// HardwareAddr is a TAP's MAC address, and nil for a TUN.
	HardwareAddr() net.HardwareAddr

	// SetAddress makes addr the one IPv4 address, adds the IPv6 ones that go with it, and brings
	// the adapter up. It changes nothing that is already so. A broadcast that names no adapter
	// takes this one if it is preferred, and otherwise only if no other will do. A metric that
	// the player gives the adapter stays.
	SetAddress(addr netip.Addr, preferred bool) error
	// Include has the system take packets from this adapter for another adapter's address, or
	// for a multicast group that was joined on another, until undo. It returns nil if it cannot.
	Include(at netip.Addr) (undo func())
	// Problem says what may keep members' traffic from a working adapter, or is nil.
	Problem() error
	// Firewall says how a firewall that judges by program treats the adapter. Linux has none, and gives errors.ErrUnsupported.
	Firewall() (Firewall, error)
	// Unblock lets the room, and nobody else, past the Blocks against a program. It lasts.
	Unblock(program string) error

	device
}

// Firewall is the part of Windows Firewall's settings that applies to an adapter.
type Firewall struct {
	// Profile is "Private", "Public" or "Domain".
	Profile string
	// Shut says that it is on, and lets nothing in whatever its rules say.
	On, Shut bool
	Blocks   []Block
}

// Block is a rule that keeps everyone from the program at a path.
type Block struct {
	Program  string
	TCP, UDP bool
}

// device moves an Adapter's packets, with the methods of wireguard-go's tun.Device.
type device interface {
	// BatchSize is how many buffers Read wants.
	BatchSize() int
	// Read waits for a packet, and puts it and any queued behind it offset bytes
	// into a buffer each. A flow keeps its order, but may overtake a bulk
	// transfer. One goroutine at a time may call it.
	Read(buffers [][]byte, sizes []int, offset int) (int, error)
	// Write hands the system packets that each start offset bytes into a buffer,
	// and returns how many it took.
	Write(buffers [][]byte, offset int) (int, error)
	// Close removes the adapter, and ends a Read.
	Close() error
}

// Capture only looks: the packets reach the home networks as before.
type Capture interface {
	// Refresh follows a change of adapters or addresses. What fails stays as it
	// was until the next call.
	Refresh()
	// Detour is for trying the other way: it stops watching for good, and reports whether the system has one.
	Detour() bool
	// Close returns after the last call of captured. It waits some milliseconds for
	// the system, so it is best run beside other cleaning up.
	Close() error
}

// Names makes members' names resolve for ordinary programs: through the system's
// split DNS where they use it, else through a block in the hosts file. Its
// methods are safe for concurrent use.
type Names interface {
	// Update replaces the names, which are full names under ghost.internal with
	// addresses in the room, or members.Nowhere. It copies hosts and never blocks.
	Update(hosts map[string]netip.Addr)
	// Status returns "systemd-resolved", "nrpt" or "hosts", or else "none" and an
	// error that says why names do not resolve and what to do.
	Status() (method string, err error)
	// Close withdraws the names, and returns within 300 ms.
	Close() error
}

// identity is how the system knows an Adapter.
type identity struct {
	name  string
	index int
	mac   net.HardwareAddr
}

func (i identity) Name() string                   { return i.name }
func (i identity) Index() int                     { return i.index }
func (i identity) HardwareAddr() net.HardwareAddr { return i.mac }
