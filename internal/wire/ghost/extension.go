package ghost

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"net/netip"
)

// ExtVersion begins every extension payload. Decoders ignore bytes after the
// fields they know, so adding a field at the end needs no new version.
const ExtVersion = 1

const (
	// An ExtHello is padded beyond the size of its answer, so that a forged one
	// amplifies nothing and the answer has room to grow.
	extHelloSize = 144
	// The first release's has no room for the relay's key in its answer.
	shortHelloSize = 128
	// The contexts keep a signature or a proof from meaning anything elsewhere.
	joinContext  = "ghostlan join\x00"
	leaveContext = "ghostlan leave\x00"
	tokenContext = "ghostlan token\x00"
)

// RelayID tells one relay from another. It is a name, not a proof.
type RelayID [8]byte

// String returns 16 hex digits, or "" for the zero id.
func (id RelayID) String() string { return spell(id[:]) }

// ParseRelayID is the inverse of String.
func ParseRelayID(text string) (id RelayID, err error) {
	if !unspell(id[:], text) {
		err = errors.New("a relay id is 16 hex digits")
	}
	return id, err
}

// Cookie is opaque to a client. Returning it shows that the client receives
// at the address it sends from.
type Cookie [24]byte

// MemberKey is the public key that a member is recognised by when it resumes.
type MemberKey [ed25519.PublicKeySize]byte

func newExtWriter(t Type) *writer {
	w := newWriter(t)
	w.u8(ExtVersion)
	return w
}

func newExtReader(payload []byte) reader {
	r := reader{rest: payload}
	if r.u8() != ExtVersion {
		r.fail(ErrVersion)
	}
	return r
}

// ExtHello asks whether a relay is Ghostlan's, and keeps a member alive. It
// names no player, and a room only to ask a fleet's relay whether it has that.
//
//	| highest version 1 | nonce 8 | room 1+8 | tag 32 | zeros |
type ExtHello struct {
	Nonce uint64
	Room  string
	Tag   RoomTag
	// Short says that it is too small to be answered with the relay's key.
	Short bool
}

// Encode returns the datagram.
func (h ExtHello) Encode() []byte {
	w := newExtWriter(TypeExtHello)
	w.u64(h.Nonce)
	w.text(h.Room, MaxRoomLength)
	w.bytes(h.Tag[:])
	if h.Short {
		return w.finishAs(Full, shortHelloSize)
	}
	return w.finishAs(Full, extHelloSize)
}

// DecodeExtHello accepts later versions too: the answer says which to speak.
func DecodeExtHello(payload []byte) (ExtHello, error) {
	switch {
	case len(payload) < shortHelloSize:
		return ExtHello{}, ErrShort
	case payload[0] < ExtVersion:
		return ExtHello{}, ErrVersion
	}
	hello := ExtHello{Nonce: le.Uint64(payload[1:]), Tag: RoomTag(payload[10+MaxRoomLength:]), Short: len(payload) < extHelloSize}
	if size := payload[9]; size <= MaxRoomLength {
		hello.Room = string(payload[10:][:size])
	}
	return hello, nil
}

// FleetNews is what members choose among a fleet's relays by.
type FleetNews struct {
	// Draining says that the relay is about to stop, and Full that new rooms should go elsewhere.
	Draining, Full bool
	// HasRoom is for the room that the ExtHello named. HasGames says that it is open, and has a member who cannot move.
	HasRoom, HasGames bool
}

func (n FleetNews) flags() byte {
	return flagIf(n.Draining, flagDraining) | flagIf(n.Full, flagFull) | flagIf(n.HasRoom, flagHasRoom) | flagIf(n.HasGames, flagHasGames)
}

// ExtInfo answers an ExtHello.
//
//	| version 1 | nonce 8 | relay id 8 | cookie 24 | session id 4 | address 16 | port 2 | flags 1 |
//	| TLS port 2 | TLS pin 32 | relay's key 32, if it has one |
type ExtInfo struct {
	Nonce   uint64
	RelayID RelayID
	Cookie  Cookie
	// SessionID is the asker's, or 0 if it is not a member.
	SessionID uint32
	// Observed is where the ExtHello came from.
	Observed netip.AddrPort
	// PrivateTwin is as in ExtJoinReply.
	PrivateTwin bool
	// TakesSecondLines says that the relay knows ExtJoin.SecondLine.
	TakesSecondLines bool
	FleetNews
	// TLSPort is where the relay takes WebSockets, or 0.
	TLSPort uint16
	// TLSPin is the SHA-256 pin of its certificate, or zeros if a CA vouches for it.
	TLSPin [sha256.Size]byte
	Key    RelayKey
}

// Encode returns the datagram.
func (i ExtInfo) Encode() []byte { return i.EncodeIn(nil) }

// EncodeIn is Encode in buf's memory, if that is large enough.
func (i ExtInfo) EncodeIn(buf []byte) []byte {
	w := writerIn(buf, TypeExtInfo)
	w.u8(ExtVersion)
	w.u64(i.Nonce)
	w.bytes(i.RelayID[:])
	w.bytes(i.Cookie[:])
	w.u32(i.SessionID)
	addr := i.Observed.Addr().As16()
	w.bytes(addr[:])
	w.u16(i.Observed.Port())
	w.u8(flagIf(i.PrivateTwin, flagPrivateTwin) | flagIf(i.TakesSecondLines, flagTakesSecondLines) | i.flags())
	w.u16(i.TLSPort)
	if w.bytes(i.TLSPin[:]); i.Key != (RelayKey{}) {
		w.bytes(i.Key[:])
	}
	return w.finish()
}

// DecodeExtInfo decodes an ExtInfo.
func DecodeExtInfo(payload []byte) (ExtInfo, error) {
	r := newExtReader(payload)
	i := ExtInfo{
		Nonce: r.u64(), RelayID: RelayID(r.take(len(RelayID{}))), Cookie: Cookie(r.take(len(Cookie{}))),
		SessionID: r.u32(),
	}
	i.Observed = netip.AddrPortFrom(netip.AddrFrom16([16]byte(r.take(16))).Unmap(), r.u16())
	flags := r.u8()
	i.PrivateTwin, i.TakesSecondLines = flags&flagPrivateTwin != 0, flags&flagTakesSecondLines != 0
	i.FleetNews = FleetNews{flags&flagDraining != 0, flags&flagFull != 0, flags&flagHasRoom != 0, flags&flagHasGames != 0}
	i.TLSPort, i.TLSPin = r.u16(), [sha256.Size]byte(r.take(sha256.Size))
	if len(r.rest) >= len(i.Key) {
		i.Key = RelayKey(r.rest)
	}
	return i, r.err
}
