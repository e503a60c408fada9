package ghost

import "crypto/ed25519"

// ExtLeave ends the membership that its key holds. Ghostlan's relay ignores a
// plain Leave in such a member's name, since anyone could forge one.
//
//	| version 1 | cookie 24 | key 32 | member's signature 64 |
type ExtLeave struct {
	Cookie Cookie
	// Key is filled in by decoding; Encode derives it.
	Key MemberKey
}

// Encode returns the signed datagram.
func (l ExtLeave) Encode(key ed25519.PrivateKey) []byte {
	w := newExtWriter(TypeExtLeave)
	w.bytes(l.Cookie[:])
	w.bytes(key[ed25519.SeedSize:])
	w.sign(leaveContext, key)
	return w.finish()
}

// DecodeExtLeave decodes an ExtLeave without checking its signature.
func DecodeExtLeave(payload []byte) (ExtLeave, error) {
	r := newExtReader(payload)
	l := ExtLeave{Cookie: Cookie(r.take(len(Cookie{}))), Key: MemberKey(r.take(len(MemberKey{})))}
	r.take(ed25519.SignatureSize)
	return l, r.err
}

// Verify reports whether the signature that ends the payload, which l was
// decoded from, is good.
func (l ExtLeave) Verify(payload []byte) bool { return endsSigned(leaveContext, payload, l.Key[:]) }

// ExtShutdown tells a member that the relay is stopping. Its nonce is that of
// the member's last accepted ExtJoin, which a stranger does not know.
//
//	| version 1 | nonce 8 | flags 1 |
type ExtShutdown struct {
	Nonce uint64
	// RoomClosed says that the relay served this room alone, on its host's PC. Earlier relays send no flags.
	RoomClosed bool
}

const flagRoomClosed = 1

// Encode returns the datagram.
func (s ExtShutdown) Encode() []byte {
	w := newExtWriter(TypeExtShutdown)
	w.u64(s.Nonce)
	w.u8(flagIf(s.RoomClosed, flagRoomClosed))
	return w.finish()
}

// DecodeExtShutdown decodes an ExtShutdown.
func DecodeExtShutdown(payload []byte) (ExtShutdown, error) {
	r := newExtReader(payload)
	s := ExtShutdown{Nonce: r.u64()}
	s.RoomClosed = len(r.rest) > 0 && r.u8()&flagRoomClosed != 0
	return s, r.err
}
