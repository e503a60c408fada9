package ghost

import "crypto/ed25519"

// RoomTag is the public key that a private room is known by, beside its code.
// An open room's is zero.
type RoomTag [ed25519.PublicKeySize]byte

const (
	flagMayCreate = 1 << iota
	flagUnsure
	flagSecondLine
	flagMovable
	flagOffer
)

// ExtJoin joins a room, or resumes the membership that its key holds. The room's
// key signs what precedes its signature, and so does the member's.
//
//	| version 1 | nonce 8 | cookie 24 | key 32 | former session id 4 | Join 31 | flags 1 | tag 32 |
//	| token proof 16, or zeros | serial 4 and offer 48, if flagged | room's signature 64, or zeros | member's signature 64 |
type ExtJoin struct {
	Nonce  uint64
	Cookie Cookie
	// Key and Tag are filled in by decoding; Encode derives them.
	Key MemberKey
	Tag RoomTag
	// FormerID asks a restarted relay for the same session id. 0 asks for none.
	FormerID uint32
	Join     Join
	// MayCreate asks for a private room even if others have its code.
	MayCreate bool
	// Unsure says that the secret may be mistyped, though MayCreate is set.
	Unsure bool
	// SecondLine asks for another route for a present member, and moves nothing.
	SecondLine bool
	// Movable says that the member knows other relays, and will leave one that drains.
	Movable bool
	// Token is the relay's access token, if any. Encode sends only a proof of
	// it, which decoding puts in Proof.
	Token string
	Proof TokenProof
	// Offer begins a handshake with a relay that has a key. Serial goes with it, and orders the joins that share a cookie.
	Offer  Handshake
	Serial uint32
}

// Encode returns the signed datagram. roomKey is nil for an open room.
func (j ExtJoin) Encode(key, roomKey ed25519.PrivateKey) []byte {
	w := newExtWriter(TypeExtJoin)
	w.u64(j.Nonce)
	w.bytes(j.Cookie[:])
	w.bytes(key[ed25519.SeedSize:])
	w.u32(j.FormerID)
	j.Join.write(w)
	offers := j.Offer != Handshake{}
	w.u8(flagIf(j.MayCreate, flagMayCreate) | flagIf(j.Unsure, flagUnsure) | flagIf(j.SecondLine, flagSecondLine) | flagIf(j.Movable, flagMovable) |
		flagIf(offers, flagOffer))
	proof := ProveToken(j.Token, j.Cookie, MemberKey(key[ed25519.SeedSize:]))
	if roomKey == nil {
		w.zeros(len(RoomTag{}))
	} else {
		w.bytes(roomKey[ed25519.SeedSize:])
	}
	if w.bytes(proof[:]); offers {
		w.u32(j.Serial)
		w.bytes(j.Offer[:])
	}
	if roomKey == nil {
		w.zeros(ed25519.SignatureSize)
	} else {
		w.sign(joinContext, roomKey)
	}
	w.sign(joinContext, key)
	return w.finish()
}

// sign adds a signature of the payload so far.
func (w *writer) sign(context string, key ed25519.PrivateKey) {
	w.bytes(ed25519.Sign(key, append([]byte(context), w.b[HeaderSize:]...)))
}

func endsSigned(context string, payload, key []byte) bool {
	end := len(payload) - ed25519.SignatureSize
	return ed25519.Verify(key, append([]byte(context), payload[:end]...), payload[end:])
}

// DecodeExtJoin decodes an ExtJoin without checking its signatures, so that a
// relay can check the cookie, which is cheap, before it calls Verify.
func DecodeExtJoin(payload []byte) (ExtJoin, error) {
	r := newExtReader(payload)
	j := ExtJoin{
		Nonce: r.u64(), Cookie: Cookie(r.take(len(Cookie{}))), Key: MemberKey(r.take(len(MemberKey{}))),
		FormerID: r.u32(), Join: readJoin(&r),
	}
	flags := r.u8()
	j.MayCreate, j.Unsure, j.SecondLine = flags&flagMayCreate != 0, flags&flagUnsure != 0, flags&flagSecondLine != 0
	j.Movable = flags&flagMovable != 0
	j.Tag, j.Proof = RoomTag(r.take(len(RoomTag{}))), TokenProof(r.take(len(TokenProof{})))
	if flags&flagOffer != 0 {
		j.Serial, j.Offer = r.u32(), Handshake(r.take(len(Handshake{})))
	}
	r.take(2 * ed25519.SignatureSize)
	return j, r.err
}

// Verify reports whether the signatures that end the payload, which j was
// decoded from, are good.
func (j ExtJoin) Verify(payload []byte) bool {
	return endsSigned(joinContext, payload, j.Key[:]) &&
		(j.Tag == RoomTag{} || endsSigned(joinContext, payload[:len(payload)-ed25519.SignatureSize], j.Tag[:]))
}

// Verdict is a relay's answer to an ExtJoin.
type Verdict uint8

// The verdicts. A client treats one that it does not know as a refusal without a reason.
const (
	Accepted Verdict = iota
	RefusedVersion
	RefusedRoomFull
	RefusedAddressTaken
	RefusedBadRoom
	RefusedRelayFull
	RefusedStaleCookie
	RefusedWrongSecret
	RefusedTokenNeeded
	RefusedWrongToken
	RefusedBanned
	RefusedTooManyFromAddress
	RefusedTooManyRooms
	RefusedOtherRoom
)

// ExtJoinReply answers an ExtJoin, or refuses an ExtList.
//
//	| version 1 | nonce 8 | verdict 1 | protocol version 1 | session id 4 | room 1+8 | flags 1 | answer 48, to an offer |
type ExtJoinReply struct {
	Nonce     uint64
	Verdict   Verdict
	Version   uint8
	SessionID uint32
	Room      string
	// PrivateTwin says that another room, a private one, has the same code.
	PrivateTwin bool
	// Answer ends the handshake. The datagram is then sealed, and has others between its payload and its seal.
	Answer Handshake
}

const (
	flagPrivateTwin = 1 << iota
	flagTakesSecondLines
	flagDraining
	flagFull
	flagHasRoom
	flagHasGames
)

// Encode returns the datagram.
func (a ExtJoinReply) Encode() []byte { return a.EncodeIn(nil) }

// EncodeIn is Encode in buf's memory, if that is large enough.
func (a ExtJoinReply) EncodeIn(buf []byte) []byte {
	w := writerIn(buf, TypeExtJoinReply)
	w.u8(ExtVersion)
	w.u64(a.Nonce)
	w.u8(uint8(a.Verdict))
	w.u8(a.Version)
	w.u32(a.SessionID)
	w.text(a.Room, MaxRoomLength)
	if w.u8(flagIf(a.PrivateTwin, flagPrivateTwin)); a.Answer != (Handshake{}) {
		w.bytes(a.Answer[:])
	}
	return w.finish()
}

// DecodeExtJoinReply decodes an ExtJoinReply.
func DecodeExtJoinReply(payload []byte) (ExtJoinReply, error) {
	r := newExtReader(payload)
	a := ExtJoinReply{
		Nonce: r.u64(), Verdict: Verdict(r.u8()), Version: r.u8(), SessionID: r.u32(), Room: r.text(MaxRoomLength),
		PrivateTwin: r.u8()&flagPrivateTwin != 0,
	}
	if len(r.rest) >= len(a.Answer) {
		a.Answer = Handshake(r.rest)
	}
	return a, r.err
}
