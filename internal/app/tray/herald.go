package tray

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/pace"
)

const (
	// After three notices there is one a minute, with all that is still true by then.
	noticeGap, noticeBurst = time.Minute, 3 * time.Minute
	maxLines               = 3
	// Nothing is told again until it has been untrue for this long, so a member on a bad line arrives once.
	forgetAfter = 10 * time.Minute
)

// herald decides what is worth a notice that the player has not asked for. It reads no clock.
type herald struct {
	begun bool
	room  string
	// told has when each was last true. Only a notice adds to it, so it holds at most those of thirteen statuses.
	told  map[fact]time.Duration
	meter pace.Meter
}

// fact leaves out names, which a member can change.
type fact struct {
	kind string
	// about is an address, a port, or both.
	about string
}

// news returns the lines of a notice, or none.
func (h *herald) news(now time.Duration, status control.Status) (lines []string) {
	if h.told == nil || status.Room != "" && status.Room != h.room {
		h.room, h.told = status.Room, map[fact]time.Duration{}
	}
	maps.DeleteFunc(h.told, func(_ fact, at time.Duration) bool { return now-at >= forgetAfter })
	var fresh []fact
	note := func(f fact, line string) {
		// What was so before the tray started is old news, unless someone is waiting.
		if _, told := h.told[f]; told || !h.begun && f.kind != "port" {
			h.told[f] = now
		} else if !slices.Contains(fresh, f) {
			fresh, lines = append(fresh, f), append(lines, line)
		}
	}
	for _, request := range status.Requests {
		if request.Port != 0 {
			note(fact{"port", request.Item()}, fmt.Sprintf("%s is waiting at %s. If that is your game, allow it in Ghostlan.", request.Member, request.PortText()))
		}
	}
	for _, game := range status.Games {
		if game.Address != status.Address {
			note(fact{"game", fmt.Sprint(game.Address, game.Port)}, gameText(game)+".")
		}
	}
	for _, peer := range status.Peers {
		f := fact{"arrival", peer.Address.String()}
		if _, told := h.told[f]; told || slices.ContainsFunc(status.Events, func(e control.Event) bool { return e.Kind == "joined" && e.Address == peer.Address }) {
			note(f, peer.Name+" has arrived.")
		}
	}
	if h.begun = true; len(fresh) == 0 || !h.meter.Take(now, noticeGap, noticeBurst) {
		return nil
	}
	for _, f := range fresh {
		h.told[f] = now
	}
	if len(lines) > maxLines {
		return append(lines[:maxLines-1], fmt.Sprintf("And %d more.", len(lines)-maxLines+1))
	}
	return lines
}
