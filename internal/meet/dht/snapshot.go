package dht

import "net/netip"

// Role is how hard a member looks.
type Role uint8

// The roles.
const (
	// Rest sends nothing and resolves nothing.
	Rest Role = iota
	// Watch waits for arrivals under this hour's hash.
	Watch
	// Seek also tries the hours that a wrong clock would give.
	Seek
)

// Stance is what a mark says about its sender's NAT.
type Stance uint8

// The stances. Their values are on the wire.
const (
	Stable Stance = iota
	Symmetric
	PortsOpen
)

// State is how the DHT is treating us.
type State uint8

// The states.
const (
	Resting State = iota
	// Starting lasts until the first answer.
	Starting
	Working
	// Blocked means that no node has answered for 8 s of trying.
	Blocked
)

func (s State) String() string { return [...]string{"resting", "starting", "working", "blocked"}[s] }

// Snapshot is what is known now. Its slices must not be changed.
type Snapshot struct {
	State State
	// Searched says that this hour has been looked up, and for a seeker both its neighbours.
	Searched bool
	// Seen is our address as up to 8 nodes last saw it. All have the IP that most nodes,
	// and at least two, agree on. Each port is one node's word.
	Seen []netip.AddrPort
	// Sightings holds at most 16, best first.
	Sightings []Sighting
	// Nodes holds up to 64 that have answered. It changes twice an hour at most.
	Nodes []netip.AddrPort
}

// Sighting is an address that nodes hold under the room's hash. Its counts begin again if it lapses.
type Sighting struct {
	Addr netip.Addr
	// Ports holds at most 4: those that most nodes report first, and newer before older.
	Ports []uint16
	// Scattered says that each node has another port, as behind a symmetric NAT.
	Scattered bool
	// Earlier says that it was there at our first lookup.
	Earlier bool
	// Early says that no lookup which found it has ended. A mark would go to the wrong nodes, and guess at our NAT.
	Early bool
	// News rises whenever a new port appears.
	News int
	// Marks rises with each new mark from that address to ours.
	Marks int
	// Stance is that of the latest mark.
	Stance Stance
}
