package seal

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// A private room's frames are sized to fill a path, so its Game datagrams have no room for a seal.
// On their way to the relay they are packed, which saves exactly as much.
//
//	| 0xc8, or 0xc9 for a second line 1 | receiver's seat 1 | data |
const (
	packedMarker     = 0xc8
	packedHeaderSize = ghost.GameHeaderSize - Size
)

// IsPacked reports whether a datagram begins as a packed Game does.
func IsPacked(datagram []byte) bool {
	return len(datagram) >= packedHeaderSize && datagram[0]&^1 == packedMarker
}

// pack appends a Game for one seat in its packed form, and any other datagram as it is.
func pack(to, datagram []byte) []byte {
	t, payload, _ := ghost.Split(datagram)
	if t != ghost.TypeGame {
		return append(to, datagram...)
	}
	game, err := ghost.DecodeGame(payload)
	marker := byte(packedMarker)
	if first, isSecond := subnet.SplitLine(game.To); isSecond {
		game.To, marker = first, packedMarker|1
	}
	if err != nil || !subnet.IsMember(game.To) {
		return append(to, datagram...)
	}
	return append(append(to, marker, subnet.Number(game.To)), game.Data...)
}

// Unpack turns a packed Game that has been opened into an ordinary one, in the memory that it had with its seal.
// It returns any other datagram as it is.
func Unpack(opened []byte) []byte {
	if !IsPacked(opened) || len(opened) > packedHeaderSize+ghost.MaxGameData {
		return opened
	}
	to, game := subnet.OnLine(opened[1], opened[0] != packedMarker), opened[:len(opened)+Size]
	copy(game[ghost.GameHeaderSize:], opened[packedHeaderSize:])
	return ghost.WrapGame(game, to, netip.Addr{}, ghost.Trimmed)
}
