package relay

import "github.com/ghostlan/ghostlan/internal/wire/ghost"

// A fleet's relays never talk to each other. Each only tells members how it stands, and they choose.

// New rooms are sent elsewhere from this many tenths of max_members on, which leaves the rest for the rooms that are here.
const fullTenths = 9

// Drain has the members of a fleet move to its other relays. It returns how many have yet to, and may be called again.
func (r *Relay) Drain() (staying int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draining = true
	for _, m := range r.byKey {
		if m.movable {
			staying++
		}
	}
	return staying
}

// Draining reports whether Drain has been called.
func (r *Relay) Draining() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.draining
}

func (w *worker) fleetNews(hello ghost.ExtHello) ghost.FleetNews {
	news := ghost.FleetNews{
		Draining: w.draining, Full: len(w.rooms) >= w.rules.MaxRooms || 10*(len(w.byID)+len(w.holds.byID)) >= fullTenths*w.rules.MaxMembers,
	}
	if room := w.rooms[roomKey{hello.Room, hello.Tag}]; room != nil {
		news.HasRoom = true
		for _, m := range room.members {
			news.HasGames = news.HasGames || !m.movable && !room.private()
		}
	}
	return news
}
