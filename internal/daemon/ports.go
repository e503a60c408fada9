package daemon

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/ports"
)

// maxAllowed bounds what one room remembers.
const maxAllowed = 64

// Allow implements control.Service.
func (d *Daemon) Allow(_ context.Context, items []string, remove bool) (control.Allowed, error) {
	if _, err := ports.Parse(items); err != nil {
		return control.Allowed{}, err
	} else if len(items) == 0 {
		return control.Allowed{}, fault.New(fault.BadUsage, "no port is named").Fix("give one, such as 12345/tcp")
	}
	c := d.connection()
	if c == nil || c.ctx.Err() != nil {
		return control.Allowed{}, errNotConnected
	}
	c.allowing.Lock()
	defer c.allowing.Unlock()
	request := c.settings()
	if !request.Private {
		return control.Allowed{}, fault.Newf(fault.Unsupported, "an open room carries UDP %d and no other port", request.GamePort).
			Fix("use a private room, which %s makes", fault.Host)
	}
	allowed, err := changeAllowed(c.store.visit(placeOf(request)).Allowed, items, remove)
	if err != nil {
		return control.Allowed{}, err
	}
	if !c.store.amend(placeOf(request), func(v *visit) { v.Allowed = allowed }) {
		return control.Allowed{}, errNotYet
	}
	d.log.Info("the allowed ports have changed", "allowed", strings.Join(allowed, " "))
	if s := c.currentSession(); s != nil {
		err = s.room.SetPorts(slices.Concat(request.Allow, allowed))
	}
	return control.Allowed{Allowed: allowed}, err
}

func changeAllowed(before, items []string, remove bool) ([]string, error) {
	allowed := append([]string{}, before...)
	for _, item := range items {
		switch had := slices.Contains(before, item); {
		case remove && !had:
			return nil, fault.Newf(fault.BadUsage, "%s is not among the ports allowed in this room (%s)", item, cmp.Or(strings.Join(before, ", "), "none")).
				Fix("name one of those, or take it out of the profile's `allow` and reconnect")
		case remove:
			allowed = slices.DeleteFunc(allowed, func(other string) bool { return other == item })
		case !slices.Contains(allowed, item):
			allowed = append(allowed, item)
		}
	}
	if len(allowed) > maxAllowed {
		return nil, fault.Newf(fault.BadUsage, "a room remembers at most %d allowed ports", maxAllowed).Fix("use a range such as 6000-6010/udp, or remove some")
	}
	return allowed, nil
}
