package quic

import (
	"encoding/binary"
	"errors"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// A datagram that is too large for a QUIC packet goes in pieces, and is lost if any of them is.
//
//	whole:   | 0 | datagram |
//	a piece: | count 4 bits, index 4 bits | serial 4 | part |
const (
	pieceHeader = 5
	// QUIC's own overhead in a packet of packetSize is at most 44 bytes.
	maxPart   = 1150
	maxPieces = (ghost.MaxDatagram + maxPart - 1) / maxPart
	// A datagram waits for its other pieces until so many later ones have come in pieces.
	maxUnfinished = 8
)

var errNotDatagram = errors.New("the message is not a datagram")

type splitter struct {
	serial uint32
	buf    [pieceHeader + maxPart]byte
}

// split passes each piece to send, which must not keep it.
func (s *splitter) split(datagram []byte, send func([]byte) error) error {
	count := (len(datagram) + maxPart - 1) / maxPart
	if count <= 1 {
		return send(append(append(s.buf[:0], 0), datagram...))
	}
	s.serial++
	for i := range count {
		header := binary.BigEndian.AppendUint32(append(s.buf[:0], byte(count<<4|i)), s.serial)
		if err := send(append(header, datagram[i*maxPart:min((i+1)*maxPart, len(datagram))]...)); err != nil {
			return err
		}
	}
	return nil
}

type joiner [maxUnfinished]unfinished

type unfinished struct {
	serial uint32
	parts  [maxPieces][]byte
}

// join keeps the piece. If that completes a datagram, it is copied to buf, and n is not 0.
func (j *joiner) join(piece, buf []byte) (n int, err error) {
	if len(piece) > 1 && len(piece) <= 1+maxPart && piece[0] == 0 {
		return copy(buf, piece[1:]), nil
	}
	if len(piece) <= pieceHeader || len(piece) > pieceHeader+maxPart {
		return 0, errNotDatagram
	}
	count, index, serial := int(piece[0]>>4), int(piece[0]&15), binary.BigEndian.Uint32(piece[1:])
	if count > maxPieces || index >= count {
		return 0, errNotDatagram
	}
	u := &j[serial%maxUnfinished]
	if u.serial != serial {
		*u = unfinished{serial: serial}
	}
	u.parts[index] = piece[pieceHeader:]
	for _, part := range u.parts[:count] {
		if part == nil {
			return 0, nil
		} else if n+len(part) > ghost.MaxDatagram {
			return 0, errNotDatagram
		}
		n += copy(buf[n:], part)
	}
	*u = unfinished{}
	return n, nil
}
