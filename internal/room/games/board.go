package games

import (
	"encoding/binary"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
)

const (
	// Interval is how often a member looks for its games, and repeats their list.
	Interval = 2 * time.Second
	// Lifetime outlasts the loss of two lists in a row.
	Lifetime = 7 * time.Second

	// A list is up to maxHosted of | 1 for TCP, 0 for UDP | port 2 | CRC-32 of the name 4 |, big-endian.
	maxHosted = 16
	entrySize = 7
)

// Encode returns the list for the members.
func Encode(games []Hosted) (list []byte) {
	for _, game := range games {
		protocol := byte(0)
		if game.Port.TCP {
			protocol = 1
		}
		list = binary.BigEndian.AppendUint16(append(list, protocol), game.Port.Number)
		list = binary.BigEndian.AppendUint32(list, idOf(game.Name))
	}
	return list
}

// Board holds the latest list of each member, by the last byte of its address. Its zero value is ready.
type Board [256]struct {
	list []byte
	at   time.Duration
}

// Hear takes a member's list.
func (b *Board) Hear(now time.Duration, member uint8, list []byte) {
	b[member].list, b[member].at = append(b[member].list[:0], list[:min(len(list), maxHosted*entrySize)]...), now
}

// Games returns what a member hosts. Names come from this PC's own table, so no member's text is ever shown.
func (b *Board) Games(now time.Duration, member uint8) (games []Hosted) {
	for list := b[member].list; len(list) >= entrySize && now-b[member].at < Lifetime; list = list[entrySize:] {
		if port := (ports.Port{TCP: list[0] == 1, Number: binary.BigEndian.Uint16(list[1:])}); list[0] <= 1 && port.Number != 0 {
			games = append(games, Hosted{table().names[binary.BigEndian.Uint32(list[3:])], port})
		}
	}
	return games
}
