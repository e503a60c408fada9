package roomkey

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

const (
	// SeedSize is that of the one secret that a member keeps for a room.
	SeedSize = 32
	// PublicSize is that of a member's two public keys.
	PublicSize = 64
)

// Public is a member's X25519 key for handshakes, then its Ed25519 key for signatures.
type Public [PublicSize]byte

// Static returns the X25519 key.
func (p Public) Static() []byte { return p[:PublicSize/2] }

// Signing returns the Ed25519 key.
func (p Public) Signing() ed25519.PublicKey { return p[PublicSize/2:] }

// ID names the member. It covers both keys, so that nobody can claim another's with one of their own.
func (p Public) ID() ID { return ID(p.hash("ghostlan member")) }

// RoomSecret is the secret of the room that this member has founded. So an
// invite names its room's founder at no cost in length.
func (p Public) RoomSecret() []byte { return p.hash("ghostlan founder") }

func (p Public) hash(purpose string) []byte {
	sum := sha256.Sum256(slices.Concat([]byte(purpose), []byte{0}, p[:]))
	return sum[:SecretSize]
}

// ID says who a member is.
type ID [16]byte

// Compare orders IDs by their bytes.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }

// Fingerprint is short enough to read out, as in "3f9a-07c2-d41e".
func (id ID) Fingerprint() string {
	digits := hex.EncodeToString(id[:6])
	return digits[:4] + "-" + digits[4:8] + "-" + digits[8:]
}

// Identity is this PC's keys in one room.
type Identity struct {
	Public
	// Seed is what is stored. It is also the X25519 private key.
	Seed   []byte
	Signer ed25519.PrivateKey
}

// NewIdentity returns a random one.
func NewIdentity() Identity {
	var seed [SeedSize]byte
	rand.Read(seed[:])
	return IdentityOf(seed)
}

// IdentityOf returns the keys that come from a seed.
func IdentityOf(seed [SeedSize]byte) Identity {
	static, _ := ecdh.X25519().NewPrivateKey(seed[:]) // fails only for another length
	signer := ed25519.NewKeyFromSeed(expand(seed[:], "ghostlan member", "signing"))
	return Identity{Public: Public(slices.Concat(static.PublicKey().Bytes(), signer[ed25519.SeedSize:])), Seed: seed[:], Signer: signer}
}

// TicketSize is 96 bits: a ticket is of use only to someone who has the room's secret too.
const TicketSize = 12

// Ticket is what an invite holds besides the room's secret. The zero Ticket is that of a room with no owner.
type Ticket struct {
	// Number is that of the owner's list that made it, from 1.
	Number uint32 `json:"number"`
	Secret []byte `json:"secret"`
}

// NewTicket returns a random one.
func NewTicket(number uint32) Ticket {
	ticket := Ticket{Number: number, Secret: make([]byte, TicketSize)}
	rand.Read(ticket.Secret)
	return ticket
}

// Key is what the ticket's bearer signs with.
func (t Ticket) Key(roomSecret []byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(expand(slices.Concat(roomSecret, t.Secret), "ghostlan ticket", "signing"))
}
