// Package vnet is the operating system's side of a room: the virtual adapter,
// its address, and the names of the members.
//
// Its errors say what failed, why and what to do, in a player's words.
package vnet

import "net/netip"

// Adapter is a TUN device on the room's network. The system removes it, with
// its address and route, when it is closed or the process dies.
type Adapter struct {
	device device
	name   string
	index  int
}

// device moves an Adapter's packets.
type device interface {
	BatchSize() int
	Read(buffers [][]byte, sizes []int, offset int) (int, error)
	Write(buffers [][]byte, offset int) (int, error)
	Close() error
}

// Open makes an adapter that has no address yet.
func Open(mtu int) (*Adapter, error) { return open(mtu) }

// Name returns the adapter's name, such as ghost0.
func (a *Adapter) Name() string { return a.name }

// SetAddress makes addr the adapter's one address, and brings the adapter up.
// It changes nothing that is already so.
func (a *Adapter) SetAddress(addr netip.Addr) error { return a.setAddress(addr) }

// Problem says what may keep members' traffic from a working adapter, or is nil.
func (a *Adapter) Problem() error {
	if device, ok := a.device.(interface{ problem() error }); ok {
		return device.problem()
	}
	return nil
}

// BatchSize is how many buffers Read wants.
func (a *Adapter) BatchSize() int { return a.device.BatchSize() }

// Read waits for an IP packet, and puts it and those queued behind it offset
// bytes into a buffer each. A flow keeps its order, but may overtake a copy.
// One goroutine at a time may call it.
func (a *Adapter) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	return a.device.Read(buffers, sizes, offset)
}

// Write hands the system IP packets that each start offset bytes into a buffer,
// and returns how many it took.
func (a *Adapter) Write(buffers [][]byte, offset int) (int, error) {
	return a.device.Write(buffers, offset)
}

// Close removes the adapter, and ends a Read.
func (a *Adapter) Close() error { return a.device.Close() }
