package daemon

import "github.com/ghostlan/ghostlan/internal/reach"

// machine is what a reach.Gatherer may touch.
func (s system) machine() reach.Machine {
	return reach.Machine{Addresses: s.addresses, Resolve: s.resolve, Router: s.router}
}
