package guard

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// Beyond this many kinds of announcement, the one that was last made longest ago is forgotten.
	maxAnnouncements = 32
	// A member's latest searches are remembered, and each for this many answers.
	maxSearches      = 4
	answersToASearch = 4
	// searchClock is where a search's time wraps, in seconds.
	searchClock = 1 << 23
	// One whose sender cannot be seen counts for this long, since its game may have quit.
	unprovenLifetime = 10 * time.Second
	// More numbers than this in one text are a game's state, not its address.
	maxNumbers = 64
)

// announcement is a broadcast that went to the room, or an answer to a member's.
type announcement struct {
	// to is 0 for an answer.
	from, to uint16
	at       time.Duration
	payload  []byte
}

// announcements keeps the latest of each size, since a game has a few kinds of message.
type announcements struct {
	made [maxAnnouncements]announcement
	// searches is written by Inbound: | second 23 | member's port 16 | searched port 16 | answers left 8 |
	searches [256][maxSearches]atomic.Int64
}

func (a *announcements) note(now time.Duration, from, to uint16, payload []byte) {
	slot := &a.made[0]
	for i := range a.made {
		old := &a.made[i]
		if old.from == from && old.to == to && len(old.payload) == len(payload) {
			slot = old
			break
		}
		if old.at < slot.at || old.from == 0 {
			slot = old
		}
	}
	*slot = announcement{from: from, to: to, at: now, payload: append(slot.payload[:0], payload...)}
}

func (a *announcements) noteSearch(now time.Duration, p *ipv4.Packet) {
	from, to := p.Ports()
	pair := uint32(from)<<16 | uint32(to)
	searches := &a.searches[subnet.Number(p.From)]
	slot := &searches[0]
	for i := range searches {
		if uint32(searches[i].Load()>>8) == pair {
			slot = &searches[i]
			break
		}
		if searches[i].Load() < slot.Load() {
			slot = &searches[i]
		}
	}
	slot.Store(int64(now/time.Second%searchClock)<<40 | int64(pair)<<8 | answersToASearch)
}

// answers reports whether a datagram of this PC's goes back to a member from a port that it has just
// searched. One from any other port, to the socket that searched, may answer too.
func (a *announcements) answers(now time.Duration, p *ipv4.Packet) (does, may bool) {
	from, to := p.Ports()
	searches := &a.searches[subnet.Number(p.To)]
	for i := range searches {
		switch word := searches[i].Load(); {
		case uint16(word>>24) != to || uint8(word) == 0 || (now/time.Second-time.Duration(word>>40))%searchClock >= broadcastLifetime/time.Second:
		case uint16(word>>8) == from:
			searches[i].CompareAndSwap(word, word-1)
			return true, true
		default:
			may = true
		}
	}
	return false, may
}

func (a *announcements) clone() (made []announcement) {
	for _, one := range a.made {
		if one.payload = bytes.Clone(one.payload); one.from != 0 {
			made = append(made, one)
		}
	}
	return made
}

// spells reports whether the port stands in the payload as a number in text.
func (a *announcement) spells(port uint16) bool {
	return slices.Contains(numbersInText(a.payload), port)
}

// mentions also takes the UDP port of the same number, and two bytes in either order.
func (a *announcement) mentions(port uint16) bool {
	return a.from == port || a.to == port || a.spells(port) ||
		bytes.Contains(a.payload, be.AppendUint16(nil, port)) || bytes.Contains(a.payload, binary.LittleEndian.AppendUint16(nil, port))
}

// numbersInText returns the runs of digits that could be a game's port, in ASCII or UTF-16.
func numbersInText(payload []byte) (numbers []uint16) {
	const firstGamePort = 1024
	for _, text := range [][]byte{payload, bytes.ReplaceAll(payload, []byte{0}, nil)} {
		for digits := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
			if number, err := strconv.ParseUint(string(digits), 10, 16); err == nil && number >= firstGamePort && len(numbers) < maxNumbers {
				numbers = append(numbers, uint16(number))
			}
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
