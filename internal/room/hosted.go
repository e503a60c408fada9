package room

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/room/games"
	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel"
)

// hosted is who hosts which game.
type hosted struct {
	// The packet path takes boardMu, so nothing slow is done under it.
	boardMu sync.Mutex
	board   games.Board

	// mu guards the last look at this PC's own games, and each step on the way.
	mu         sync.Mutex
	lookedAt   time.Time
	listed     []sockets.Socket
	held       []tunnel.Socket
	reachable  []games.Socket
	recogniser games.Recogniser
	own        []games.Hosted
}

func (p *private) hearOfGames(from netip.Addr, list []byte) {
	p.hosted.boardMu.Lock()
	defer p.hosted.boardMu.Unlock()
	p.hosted.board.Hear(p.tunnel.Now(), subnet.Number(from), list)
}

// tellOfGames repeats the list while there is one, and says once that it has ended.
func (p *private) tellOfGames(ctx context.Context) {
	var list []byte
	for ticks := time.Tick(games.Interval); !p.room.config.NoDiscovery; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		present, told := p.room.table.Snapshot(), len(list) > 0
		if len(present) < 2 {
			continue
		}
		list = games.Encode(p.ownGames(0))
		for _, m := range present {
			if !m.Self && (told || len(list) > 0) {
				p.tunnel.SendGames(m.Address, list)
			}
		}
	}
}

// ownGames looks again, unless the last look is younger than maxAge.
func (p *private) ownGames(maxAge time.Duration) []games.Hosted {
	h := &p.hosted
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.lookedAt) >= maxAge && !p.room.config.NoDiscovery {
		now, reachable := p.tunnel.Survey(h.reachable, p.likelySockets)
		h.lookedAt, h.reachable, h.own = time.Now(), reachable, h.recogniser.Recognise(now, reachable)
	}
	return h.own
}

// likelySockets asks who holds them only when they change, since that means reading every
// process. So it leaves out those that a browser opens and closes all day.
func (p *private) likelySockets(active func(tunnel.Port) bool) []tunnel.Socket {
	h := &p.hosted
	list, _ := sockets.All() // the guard warns of this
	list = slices.DeleteFunc(list, func(s sockets.Socket) bool {
		port := tunnel.Port{TCP: s.TCP, Number: s.Local.Port()}
		clients := !s.TCP && port.Number >= ports.FirstClientPort && !games.IsPlayedOn(port) && !active(port)
		return clients || s.Local.Addr().IsLoopback() || s.Remote.IsValid() || ports.IsService(port)
	})
	if !slices.Equal(list, h.listed) {
		h.listed, h.held = list, slices.DeleteFunc(p.room.owners.of(list), func(s tunnel.Socket) bool { return int(s.Process) == os.Getpid() })
	}
	return h.held
}

func (p *private) describeGames(status *control.Status) {
	own := p.ownGames(games.Interval)
	p.hosted.boardMu.Lock()
	defer p.hosted.boardMu.Unlock()
	for _, m := range p.room.table.Snapshot() {
		list := own
		if !m.Self {
			list = p.hosted.board.Games(p.tunnel.Now(), subnet.Number(m.Address))
		}
		for _, game := range list {
			status.Games = append(status.Games, control.Game{Member: m.Name, Game: game.Name, Address: m.Address, Port: game.Port.Number, Protocol: game.Port.Protocol()})
		}
	}
}
