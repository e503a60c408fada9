package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"golang.zx2c4.com/wireguard/replay"
)

const (
	counterSize = 3
	tagSize     = 12
	nonceSize   = 12

	// Size is how many bytes a seal adds to the end of a datagram.
	//
	//	| the counter's low 24 bits 3 | AES-256-GCM's tag, with the datagram as associated data 12 |
	Size = counterSize + tagSize
	// Room is how much spare capacity a datagram needs to be sealed without allocating.
	Room = Size + nonceSize
)

// Session is one side's keys for one route. It is safe for concurrent use.
type Session struct {
	out, in cipher.AEAD
	sent    atomic.Uint64
	// next is one more than the highest counter that has been taken.
	next atomic.Uint64

	// A route's datagrams come to one goroutine, so this is not contended.
	mu     sync.Mutex
	window replay.Filter
	nonce  [nonceSize]byte
}

func newSession(out, in [32]byte) *Session { return &Session{out: newAEAD(out), in: newAEAD(in)} }

func newAEAD(key [32]byte) cipher.AEAD {
	block, _ := aes.NewCipher(key[:]) // both sizes are allowed
	aead, _ := cipher.NewGCMWithTagSize(block, tagSize)
	return aead
}

// Seal appends the seal.
func (s *Session) Seal(datagram []byte) []byte {
	size, counter := len(datagram), s.sent.Add(1)-1
	// The nonce lies behind the seal, because one on the stack would escape.
	datagram = slices.Grow(datagram, Room)
	nonce := binary.BigEndian.AppendUint64(append(datagram[size+Size:size+Size], 0, 0, 0, 0), counter)
	return s.out.Seal(append(datagram, byte(counter), byte(counter>>8), byte(counter>>16)), nonce, nil, datagram)
}

// Open returns the datagram without its seal, and its place among those that were sent.
// It takes each only once. A nil Session opens nothing.
func (s *Session) Open(sealed []byte) (datagram []byte, counter uint64, ok bool) {
	size := len(sealed) - Size
	if s == nil || size < 0 {
		return nil, 0, false
	}
	datagram, trailer := sealed[:size], sealed[size:]
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.next.Load()
	counter = nearest(next, uint32(trailer[0])|uint32(trailer[1])<<8|uint32(trailer[2])<<16)
	binary.BigEndian.PutUint64(s.nonce[nonceSize-8:], counter)
	if _, err := s.in.Open(nil, s.nonce[:], trailer[counterSize:], datagram); err != nil || !s.window.ValidateCounter(counter, math.MaxInt64) {
		return nil, 0, false
	}
	if counter >= next {
		s.next.Store(counter + 1)
	}
	return datagram, counter, true
}

// nearest returns the counter with these low 24 bits that is closest to next.
func nearest(next uint64, low uint32) uint64 {
	return next + uint64(int32((low-uint32(next))<<8)>>8)
}

// Confirmed reports whether the other side has shown that it has this Session.
func (s *Session) Confirmed() bool { return s.next.Load() > 0 }
