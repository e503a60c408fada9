package secure

import "github.com/ghostlan/ghostlan/tunnel/internal/paths"

// The two halves leave back to back, so this many can wait only after loss.
const waitingHalves = 16

// halves is one peer's reassembly table: 13 kB, and never more.
type halves struct {
	waiting [waitingHalves]waitingHalf
	stored  uint64
}

type waitingHalf struct {
	// index and head name the body: its session, and its head's counter.
	index, head uint32
	kind        Kind   // kindHead or kindTail
	age         uint64 // the order of arrival, or 0 for a free place
	size        int
	data        [paths.MinWhole]byte
}

// find returns the other half of a body if it is there, and else the place to
// wait in: a free one, or the oldest.
func (h *halves) find(index, head uint32, which Kind) (place *waitingHalf, found bool) {
	place = &h.waiting[0]
	for i := range h.waiting {
		other := &h.waiting[i]
		if other.age != 0 && other.index == index && other.head == head && other.kind != which {
			return other, true
		}
		if other.age < place.age {
			place = other
		}
	}
	return place, false
}

// join takes a half. If it completes a body, that is written over half, whose
// capacity must allow for MaxBody, and its kind and size are returned.
func (h *halves) join(s *session, counter uint32, which Kind, half []byte) (kind Kind, size int, drop string) {
	head := counter
	if which == kindTail {
		head--
	}
	if len(half) == 0 || len(half) > paths.MinWhole {
		return 0, 0, dropMalformed
	}
	other, found := h.find(s.localIndex, head, which)
	if !found {
		if other.age != 0 {
			drop = dropHalfLost
		}
		h.stored++
		other.index, other.head, other.kind, other.age, other.size = s.localIndex, head, which, h.stored, copy(other.data[:], half)
		return 0, 0, drop
	}
	other.age = 0
	first, second := other.data[:other.size], half
	if which == kindHead {
		first, second = half, first
	}
	kind, size = Kind(first[0]), len(first)-1+len(second)
	if size > min(MaxBody, cap(half)) {
		return 0, 0, dropMalformed
	}
	// In this order neither copy overwrites what the other still needs.
	if body := half[:size]; which == kindHead {
		copy(body[copy(body, first[1:]):], second)
	} else {
		copy(body[len(first)-1:], second)
		copy(body, first[1:])
	}
	return kind, size, ""
}
