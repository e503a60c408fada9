// Package portmap has the home's router forward a UDP port to this PC, by
// UPnP IGD or NAT-PMP. It believes only the default gateway.
package portmap

import "context"

// Router is whichever gateway this PC has at the time.
type Router struct{}

// Mapping keeps one port forwarded.
type Mapping struct{}

// Map prepares a mapping. Run must follow.
func (*Router) Map(uint16, func()) *Mapping { return &Mapping{} }

// Run keeps the mapping until ctx ends.
func (*Mapping) Run(ctx context.Context) { <-ctx.Done() }

// NetworkChanged has the mapping checked.
func (*Mapping) NetworkChanged() {}

// Status is the latest outcome.
func (*Mapping) Status() Status { return Status{State: Off} }
