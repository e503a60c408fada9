package discovery

import (
	"bytes"
	"net/netip"
)

// Respeller puts the room's address in place of a home one in a game's announcement. Its zero value is ready.
type Respeller struct{ buffers [2][]byte }

// Respell finds each of homes in either byte order or as text. It returns nil if there is none.
// The result is valid until the next call.
func (r *Respeller) Respell(payload []byte, homes []netip.Addr, self netip.Addr) (changed []byte) {
	var homeText, selfText [len("255.255.255.255")]byte
	to, spelt := self.As4(), self.AppendTo(selfText[:0])
	apply := func(find, put []byte, isText bool) {
		if bytes.Contains(payload, find) {
			if made, ok := replace(r.buffers[0][:0], payload, find, put, isText); ok {
				payload, changed, r.buffers = made, made, [2][]byte{r.buffers[1], made}
			}
		}
	}
	for _, home := range homes {
		from := home.As4()
		apply(from[:], to[:], false)
		apply([]byte{from[3], from[2], from[1], from[0]}, []byte{to[3], to[2], to[1], to[0]}, false)
		apply(home.AppendTo(homeText[:0]), spelt, true)
	}
	return changed
}

func replace(out, rest, find, put []byte, isText bool) (_ []byte, replaced bool) {
	for {
		before, after, found := bytes.Cut(rest, find)
		if out = append(out, before...); !found {
			return out, replaced
		}
		switch rest = after; {
		case !isText:
			out, replaced = append(out, put...), true
		case len(out) > 0 && isDigit(out[len(out)-1]) || len(rest) > 0 && isDigit(rest[0]):
			out = append(out, find...) // it is part of another address
		default:
			out, rest = putText(out, rest, len(find), put)
			replaced = true
		}
	}
}

// putText keeps the string around an address whole: a field of fixed size keeps its size,
// and a length that stands before the string follows it.
func putText(out, rest []byte, old int, put []byte) (_, _ []byte) {
	const lengthSize = 4
	start, end, grown := len(out), 0, len(put)-old
	for start > 0 && isPrintable(out[start-1]) {
		start--
	}
	for end < len(rest) && isPrintable(rest[end]) {
		end++
	}
	size := len(out) - start + old + end
	for at := min(start, len(out)-1); at >= max(start-lengthSize, 0); at-- {
		// A length of 32 or more is printable itself, and a zero may end the string and count.
		if stated := int(out[at]); at == start && stated == size-1 && start+len(rest)-end > 0 || at < start && (stated == size || stated == size+1) {
			out[at] = byte(stated + grown)
			return append(out, put...), rest
		}
	}
	out = append(out, put...)
	if after := rest[end:]; len(after)-len(bytes.TrimLeft(after, "\x00")) > max(grown, 1) {
		return append(append(out, rest[:end]...), make([]byte, max(-grown, 0))...), after[max(grown, 0):]
	}
	return out, rest
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isPrintable(c byte) bool { return ' ' <= c && c <= '~' }
