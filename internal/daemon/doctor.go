package daemon

import (
	"context"
	"net/netip"
	"sync"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/version"
)

// Examine implements control.Service. The caller names no address, port or path.
func (d *Daemon) Examine(ctx context.Context, tap bool) (control.Examination, error) {
	exam := control.Examination{
		Version: version.String(), STUN: []string{}, Inbound: control.Untested, Outbound: control.Untested, Home: control.Untested,
		Flows: []control.Flow{},
	}
	c := d.connection()
	if c.status().State == control.Disconnected {
		exam.AdapterError = fault.From(d.system.CheckDriver(tap))
		return exam, nil
	}
	request := c.settings()
	exam.NoDiscovery = request.NoDiscovery
	if request.Private && !request.NoDirect {
		exam.STUN = append(exam.STUN, request.STUN...)
	}
	if hasRelay(request) {
		exam.Relay = &control.RelayWays{
			Address: relayAddress(request), ID: request.RelayID,
			Fallback: append([]netip.AddrPort{}, request.Fallback...), Resolvers: append([]netip.AddrPort{}, request.Resolvers...),
		}
	} else if !request.NoDirect {
		exam.Home = d.system.knockAtHome()
	}
	if s := c.currentSession(); s != nil {
		var reading sync.WaitGroup
		reading.Go(func() { exam.Firewall = d.system.examineFirewall(s.room.Adapter()) })
		s.room.Examine(ctx, &exam)
		reading.Wait()
	}
	return exam, ctx.Err()
}
