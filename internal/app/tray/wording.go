package tray

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
)

// In characters. Windows has room for 63 in a notice's title, and 255 in its body.
const maxLabel, maxLine = 63, 250

// words name the menu's items. For all else the terminal's will do.
var words = fault.Words{Actions: map[fault.Action]string{
	fault.Host:       "“Host a room”",
	fault.Disconnect: "“Leave room”",
	fault.Invite:     "“Copy invite”",
	fault.Join:       "the page",
	fault.Status:     "the page",
	fault.Members:    "the page",
	fault.Leave:      "leave the room",
	fault.CopyInvite: "copy the invite",
	fault.RunDoctor:  "open the page's Doctor tab",
}}

func explain(problem *fault.Error) string {
	said := *problem
	said.Details = nil
	return sentence(said.In(words).Message) + "."
}

// sentence is not for text that starts with a member's name.
func sentence(text string) string {
	for i := range text {
		if i > 0 {
			return strings.ToUpper(text[:i]) + text[i:]
		}
	}
	return text
}

// plain makes one printable line of at most that many characters.
func plain(text string, most int) string {
	letters := []rune(safetext.Clean(strings.Join(strings.Fields(text), " ")))
	if len(letters) > most {
		return string(letters[:most-1]) + "…"
	}
	return string(letters)
}

func gameText(game control.Game) string {
	return game.Member + " is hosting " + cmp.Or(game.Game, fmt.Sprintf("a game on %s %d", strings.ToUpper(game.Protocol), game.Port))
}
