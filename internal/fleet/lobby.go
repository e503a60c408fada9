package fleet

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/relayclient"
)

// A lobby does not wait longer for a relay that is down, once another has answered.
const stragglerWait = time.Second

// Expand returns how to find each relay of a fleet, or just the one that it is given.
func Expand(ctx context.Context, relay relayclient.Relay) (relays []relayclient.Relay) {
	names, _ := hostport.ParseList(relay.Address, ghost.DefaultPort) // whoever tries it says what is wrong
	if len(names) == 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, stragglerWait)
		defer cancel()
	}
	list, _ := lookUp(ctx, netip.AddrPort{}, names)
	for _, one := range list[:min(len(list), MaxRelays)] {
		relays = append(relays, waysTo(relay, one))
	}
	if relays == nil {
		return []relayclient.Relay{relay}
	}
	return relays
}

// waysTo keeps of a fleet's settings what holds for each of its relays.
func waysTo(fleet relayclient.Relay, one Relay) relayclient.Relay {
	fleet.Address, fleet.Fallback, fleet.ID = one.Name, one.Addresses, ""
	if fleet.Key != relayclient.AnyKey { // each has its own
		fleet.Key = ""
	}
	return fleet
}

// ListRooms returns the lobby lists of all relays that answer, the fullest rooms first. It fails if none does.
func ListRooms(ctx context.Context, relay relayclient.Relay) ([]relayclient.Room, error) {
	relays := Expand(ctx, relay)
	if len(relays) == 1 {
		return relayclient.ListRooms(ctx, relays[0])
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lists, failures := make([][]relayclient.Room, len(relays)), make([]error, len(relays))
	var asking sync.WaitGroup
	for i, relay := range relays {
		asking.Go(func() {
			if lists[i], failures[i] = relayclient.ListRooms(ctx, relay); failures[i] == nil {
				time.AfterFunc(stragglerWait, cancel)
			}
		})
	}
	if asking.Wait(); !slices.Contains(failures, nil) {
		return nil, failures[0]
	}
	rooms := append([]relayclient.Room{}, slices.Concat(lists...)...)
	slices.SortStableFunc(rooms, func(a, b relayclient.Room) int { return cmp.Or(b.Members-a.Members, cmp.Compare(a.Code, b.Code)) })
	return rooms, nil
}
