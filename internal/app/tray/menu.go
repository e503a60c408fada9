package tray

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// The page has the rest.
const maxRequests, maxGames, maxRooms = 4, 8, 12

// row is an item of the menu. It is hidden without a label, and grey with neither an action nor rows of its own.
type row struct {
	label             string
	do                action
	rows              []row
	line              bool
	checkbox, checked bool
}

func (r row) when(shown bool) row {
	if !shown {
		r.label, r.do = "", nil
	}
	return r
}

// list returns exactly that many rows.
func list[T any](count int, items []T, toRow func(T) row) []row {
	rows := make([]row, count)
	for i, item := range items[:min(len(items), count)] {
		rows[i] = toRow(item)
	}
	return rows
}

// menu always has the same shape, so that it can change while it is open.
func (t *tray) menu() []row {
	s := &t.scene
	ready, idle := s.down == nil && !s.joining, !s.inRoom()
	rows := []row{{label: s.headline()}, {}}
	if problem := s.problem(); problem != nil {
		rows[1] = row{label: sentence(words.Say(problem.Problem)) + "…", do: t.openPage}
	}
	rows = append(rows, list(maxRequests, s.requests[:], t.requestRow)...)
	rows = append(rows, row{
		label: fmt.Sprintf("Here with you (%d)", len(s.Peers)),
		rows: list(ghost.MaxMembers, s.Peers, func(peer control.Peer) row {
			return row{label: fmt.Sprintf("%s (%s)", peer.Name, peer.Address), do: t.copyAddress(peer.Address.String())}
		}),
	}.when(len(s.Peers) > 0))
	rows = append(rows, list(maxGames, s.Games, func(game control.Game) row {
		return row{label: gameText(game), do: t.copyAddress(netip.AddrPortFrom(game.Address, game.Port).String())}
	})...)
	// The page can ask before guests are put out.
	strands := s.Relay != nil && s.Relay.Embedded && len(s.Peers) > 0
	return append(rows,
		row{line: true},
		row{label: "Open Ghostlan", do: t.openPage},
		row{label: "Host a room", do: t.host}.when(ready && idle),
		row{label: "Saved rooms", rows: list(maxRooms, s.Saved, t.roomRow)}.when(ready && len(s.Saved) > 0 && !strands),
		row{label: "Copy invite", do: t.copyInvite}.when(ready && !idle && s.State != control.Connecting),
		row{label: "Leave room", do: t.leave}.when(ready && !idle && !strands),
		row{label: "Close the room…", do: t.openPage}.when(ready && strands),
		row{label: "Stop joining", do: t.leave}.when(s.joining),
		row{line: true},
		row{label: "Start at login", do: t.toggleLogin, checkbox: true, checked: s.login == On}.when(s.login != NotInstalled),
		row{label: "Close this icon", do: func(context.Context) { t.quit() }},
	)
}

// requestRow leaves a port that does not look like a game's to the page, which can say why and ask again.
func (t *tray) requestRow(request control.Request) row {
	switch {
	case request.Port == 0:
		return row{}
	case request.Caution != "":
		return row{label: fmt.Sprintf("Review %s, which %s tried…", request.PortText(), request.Member), do: t.openPage}
	case request.Program != "":
		return row{label: fmt.Sprintf("Allow %s (%s), which %s tried", request.PortText(), request.Program, request.Member), do: t.allow(request)}
	default:
		return row{label: fmt.Sprintf("Allow %s, which %s tried", request.PortText(), request.Member), do: t.allow(request)}
	}
}

func (t *tray) roomRow(room control.SavedRoom) row {
	r := row{label: room.ID, do: t.returnTo(room)}
	if len(room.Members) > 0 {
		r.label += " with " + strings.Join(room.Members, ", ")
	}
	return r.when(!t.scene.joining) // its parent is hidden then, but may still be open
}
