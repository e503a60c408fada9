package ghost

import "strings"

// NormaliseRoom upper-cases a room code and drops all but A-Z and 0-9, as the
// game does. Unlike the game it does not cut the result to MaxRoomLength, so
// that a caller can refuse a long code instead of joining another room.
func NormaliseRoom(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case 'a' <= r && r <= 'z':
			return r - 'a' + 'A'
		case 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
			return r
		}
		return -1
	}, text)
}

// ValidRoom reports whether code is 1 to MaxRoomLength of A-Z and 0-9.
func ValidRoom(code string) bool {
	return code != "" && len(code) <= MaxRoomLength && NormaliseRoom(code) == code
}

// NewRoomCode draws one with intN. Codes get read aloud, so it avoids 0, O, 1 and I.
func NewRoomCode(intN func(int) int) string {
	const alphabet = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
	var code [6]byte
	for i := range code {
		code[i] = alphabet[intN(len(alphabet))]
	}
	return string(code[:])
}
