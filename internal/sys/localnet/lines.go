package localnet

import (
	"net/netip"
	"slices"
)

// Line is a way to the internet by a router on a cable, Wi-Fi or a phone, over IPv4.
type Line struct {
	Local netip.Addr
	// Adapter is the adapter's index.
	Adapter int
}

// Lines returns the one that the system uses, and then the others in its order of preference.
// While it uses anything else, such as a VPN, there are none: to go round that would give the player's address away.
func Lines() []Line {
	source := sourceFor(outside4)
	lines := listLines(source)
	i := slices.IndexFunc(lines, func(l Line) bool { return l.Local == source })
	if i < 0 {
		return nil
	}
	first := lines[i]
	return append([]Line{first}, slices.DeleteFunc(lines, func(l Line) bool { return l.Adapter == first.Adapter })...)
}
