package room

import (
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/tunnel"
)

// owners tells whose sockets are the player's.
type owners struct {
	// player is empty in a stored connection that names none. Then any person's account counts.
	player string
	log    *slog.Logger

	mu     sync.Mutex
	finder sockets.Finder
}

func newOwners(player string, log *slog.Logger) *owners {
	return &owners{player: player, log: log, finder: sockets.Finder{Helper: os.Getenv("GHOSTLAN_PROGRAMS_HELPER")}}
}

func (o *owners) on(wanted []tunnel.Port) []tunnel.Socket {
	list, err := sockets.List(false)
	if err == nil && slices.ContainsFunc(wanted, func(p tunnel.Port) bool { return p.TCP }) {
		var listeners []sockets.Socket
		listeners, err = sockets.List(true)
		list = append(list, listeners...)
	}
	if err != nil {
		o.log.Warn("cannot list this PC's sockets, so only known games' ports are open", "error", err)
	}
	return o.of(slices.DeleteFunc(list, func(s sockets.Socket) bool {
		return !slices.Contains(wanted, tunnel.Port{TCP: s.TCP, Number: s.Local.Port()})
	}))
}

func (o *owners) of(list []sockets.Socket) (found []tunnel.Socket) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, program := range o.finder.Programs(list) {
		found = append(found, tunnel.Socket{
			TCP: list[i].TCP, Local: list[i].Reached(), Remote: list[i].Remote, Process: program.Process, Program: safetext.Clean(program.Name),
			Players: program.User == o.player && o.player != "" || o.player == "" && sockets.IsPerson(program.User),
		})
	}
	return found
}

func (o *owners) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.finder.Close()
}
