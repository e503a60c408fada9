package seal

import (
	"slices"
	"sync/atomic"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// Keys hands a membership's Sessions from the goroutine that joins, which alone changes them, to those
// that carry game traffic. The zero Keys are for a relay without a key, and let everything pass as it is.
type Keys struct{ ring atomic.Pointer[ring] }

type ring struct {
	private bool
	// The relay goes on using previous until it has heard from first.
	first, previous, second *Session
}

// Reset forgets everything, for another membership.
func (k *Keys) Reset() { k.ring.Store(nil) }

// Require says that the relay has a key, so that what it has not sealed is refused from now on.
func (k *Keys) Require(private bool) { k.ring.CompareAndSwap(nil, &ring{private: private}) }

// Use follows Require, with a Session for the first line or the second.
func (k *Keys) Use(session *Session, secondLine bool) {
	r := *k.ring.Load()
	if secondLine {
		r.second = session
	} else {
		r.first, r.previous = session, r.first
	}
	k.ring.Store(&r)
}

// Seal returns a Game or a Probe as the relay takes it. If that differs, it lies in buffer's spare capacity, and
// grown is buffer with it appended.
func (k *Keys) Seal(buffer, datagram []byte, secondLine bool) (sealed, grown []byte) {
	r := k.ring.Load()
	if r == nil {
		return datagram, buffer
	}
	session := r.first
	if secondLine {
		session = r.second
	}
	if session == nil {
		return datagram, buffer
	}
	buffer = slices.Grow(buffer, len(datagram)+Room)
	if sealed = buffer[len(buffer):]; r.private {
		sealed = session.Seal(pack(sealed, datagram))
	} else {
		sealed = session.Seal(append(sealed, datagram...))
	}
	return slices.Clip(sealed), buffer[:len(buffer)+len(sealed)]
}

// Admits reports whether a Game or a Probe that bears the relay's address is to be believed.
// A private room's Game has no seal: its sender has sealed the frame inside.
func (k *Keys) Admits(t ghost.Type, datagram []byte) bool {
	r := k.ring.Load()
	if r == nil || r.private && t == ghost.TypeGame {
		return true
	}
	if _, _, ok := r.first.Open(datagram); ok {
		return true
	}
	_, _, ok := r.previous.Open(datagram)
	return ok
}
