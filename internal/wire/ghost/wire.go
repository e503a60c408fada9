package ghost

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
)

// Reasons that a datagram cannot be decoded.
var (
	ErrNotGhost  = errors.New("not a ghost datagram")
	ErrShort     = errors.New("datagram ends too soon")
	ErrBadLength = errors.New("a length or count is out of range")
	ErrVersion   = errors.New("unknown version")
)

var le = binary.LittleEndian

// Form chooses between the two ways to send a payload.
type Form bool

const (
	// Full pads a payload to its fixed size. Every v5 program takes it.
	Full Form = false
	// Trimmed leaves out unused entries and data.
	Trimmed Form = true
)

// Split checks a datagram's header and returns its payload, which shares its memory.
//
//	| magic 4 | type 1 | payload size 2 | payload |
func Split(datagram []byte) (Type, []byte, error) {
	if len(datagram) < HeaderSize || string(datagram[:len(magic)]) != magic {
		return 0, nil, ErrNotGhost
	}
	size := int(le.Uint16(datagram[5:]))
	switch {
	case size > MaxPayload:
		return 0, nil, ErrBadLength
	case size > len(datagram)-HeaderSize:
		return 0, nil, ErrShort
	}
	return Type(datagram[4]), datagram[HeaderSize : HeaderSize+size], nil
}

// Enclosed returns the payload of the first datagram of a type among several that lie end to end, or nil.
func Enclosed(datagrams []byte, want Type) []byte {
	for {
		t, payload, err := Split(datagrams)
		if err != nil || t == want {
			return payload
		}
		datagrams = datagrams[HeaderSize+len(payload):]
	}
}

// Empty returns a datagram without a payload: Pong, Leave, List or SessionQuery.
func Empty(t Type) []byte { return newWriter(t).finish() }

func putHeader(datagram []byte, t Type) {
	copy(datagram, magic)
	datagram[4] = byte(t)
	le.PutUint16(datagram[5:], uint16(len(datagram)-HeaderSize))
}

// A room address is a little-endian integer, and 0 is the zero Addr.
func getAddress(b []byte) netip.Addr {
	if le.Uint32(b) == 0 {
		return netip.Addr{}
	}
	return netip.AddrFrom4([4]byte{b[3], b[2], b[1], b[0]})
}

func putAddress(b []byte, addr netip.Addr) {
	var octets [4]byte
	if addr.Is4() {
		octets = addr.As4()
	}
	le.PutUint32(b, binary.BigEndian.Uint32(octets[:]))
}

// writer builds one control datagram. Text and lists are cut to their field.
type writer struct {
	b []byte
	t Type
}

func newWriter(t Type) *writer { return &writer{b: make([]byte, HeaderSize, 128), t: t} }

func writerIn(buf []byte, t Type) writer {
	w := writer{b: buf[:0], t: t}
	w.zeros(HeaderSize)
	return w
}

func (w *writer) u8(v uint8)     { w.b = append(w.b, v) }
func (w *writer) u16(v uint16)   { w.b = le.AppendUint16(w.b, v) }
func (w *writer) u32(v uint32)   { w.b = le.AppendUint32(w.b, v) }
func (w *writer) u64(v uint64)   { w.b = le.AppendUint64(w.b, v) }
func (w *writer) bytes(b []byte) { w.b = append(w.b, b...) }

func (w *writer) zeros(n int) {
	start := len(w.b)
	w.b = slices.Grow(w.b, max(n, 0))[:start+max(n, 0)]
	clear(w.b[start:])
}

func flagIf(set bool, bit uint8) uint8 {
	if set {
		return bit
	}
	return 0
}

func (w *writer) address(addr netip.Addr) {
	w.zeros(4)
	putAddress(w.b[len(w.b)-4:], addr)
}

func (w *writer) chars(s string, field int) {
	w.zeros(field)
	copy(w.b[len(w.b)-field:], s)
}

func (w *writer) text(s string, field int) {
	w.u8(uint8(min(len(s), field)))
	w.chars(s, field)
}

func (w *writer) finish() []byte {
	putHeader(w.b, w.t)
	return w.b
}

func (w *writer) finishAs(form Form, fullSize int) []byte {
	if form == Full {
		w.zeros(HeaderSize + fullSize - len(w.b))
	}
	return w.finish()
}

// reader takes fields off a payload. After the first error it yields zeros,
// so a decoder checks err once, at its end.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(ErrShort)
		return make([]byte, n)
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) u8() uint8           { return r.take(1)[0] }
func (r *reader) u16() uint16         { return le.Uint16(r.take(2)) }
func (r *reader) u32() uint32         { return le.Uint32(r.take(4)) }
func (r *reader) u64() uint64         { return le.Uint64(r.take(8)) }
func (r *reader) address() netip.Addr { return getAddress(r.take(4)) }

// count reads a one-byte length or count.
func (r *reader) count(limit int) int {
	n := int(r.u8())
	if n > limit {
		r.fail(ErrBadLength)
		return 0
	}
	return n
}

// chars reads length bytes of a fixed field, whose padding may be trimmed away.
func (r *reader) chars(length, field int) string {
	s := string(r.take(length))
	r.rest = r.rest[min(field-length, len(r.rest)):]
	return s
}

func (r *reader) text(field int) string { return r.chars(r.count(field), field) }
