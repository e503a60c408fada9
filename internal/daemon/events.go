package daemon

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
)

// maxEvents is what a front end that looks once a second could miss, and more than it shows.
const maxEvents = 32

// notice lists and logs who has come and gone. Those who were there first have not.
func (c *connection) notice(s *session) {
	status := c.outline()
	s.room.Describe(&status, true)
	var events []control.Event
	if c.present != nil {
		events = changes(c.present, status.Peers, time.Now().UTC().Truncate(time.Second))
	}
	c.present = status.Peers
	for _, event := range events {
		c.log.Info("a member "+event.Kind, "name", event.Name, "address", event.Address)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, events...)
	c.events = c.events[max(len(c.events)-maxEvents, 0):]
}

func changes(before, now []control.Peer, at time.Time) (events []control.Event) {
	who := func(p control.Peer) string { return cmp.Or(p.Fingerprint, strconv.Itoa(int(p.SessionID))) }
	find := func(p control.Peer, among []control.Peer) int {
		return slices.IndexFunc(among, func(other control.Peer) bool { return who(other) == who(p) })
	}
	for _, p := range before {
		if find(p, now) < 0 {
			events = append(events, control.Event{Time: at, Kind: "left", Name: p.Name, Address: p.Address})
		}
	}
	for _, p := range now {
		if i := find(p, before); i < 0 {
			events = append(events, control.Event{Time: at, Kind: "joined", Name: p.Name, Address: p.Address})
		} else if before[i].Name != p.Name {
			events = append(events, control.Event{Time: at, Kind: "renamed", Name: p.Name, Address: p.Address, Former: before[i].Name})
		}
	}
	return events
}
