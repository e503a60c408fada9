// Package roomkey makes a private room's secret, and the keys that come from it.
// docs/protocol.md is the specification.
package roomkey

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"

	"golang.org/x/crypto/argon2"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	// SecretSize is 128 bits.
	SecretSize = 16
	// Marker is the name under which every member of a private room joins the relay.
	Marker = "[private]"

	// Every derivation names the version and the room, so that nothing learned
	// or precomputed for one room helps with another.
	saltPrefix = "ghostlan v1 room "

	// RFC 9106's second recommendation. Changing these changes every password's room.
	argonPasses    = 3
	argonMemoryKiB = 64 << 10
	argonLanes     = 4
)

// NewRoom returns a random code and secret.
func NewRoom() (code string, secret []byte) {
	secret = make([]byte, SecretSize)
	rand.Read(secret)
	return rand.Text()[:ghost.MaxRoomLength], secret
}

// Stretch turns a password, in NFC, into the secret of a room.
func Stretch(password, room string) []byte {
	return argon2.IDKey([]byte(password), []byte(saltPrefix+room), argonPasses, argonMemoryKiB, argonLanes, SecretSize)
}

// WrongPassword is the error for a newcomer whose secret is not that of the room's members.
func WrongPassword(room string) error {
	return fault.Newf(fault.WrongPassword, "the members of room %s have another password or invite than yours", room).
		Fix("check its spelling, or ask the host for a fresh invite")
}

// Keys are a room's keys. Each has one job, and none reveals another.
type Keys struct {
	// Relay signs joins. Its public half is the tag that a relay knows the room by.
	Relay ed25519.PrivateKey
	// Announce encrypts announcements.
	Announce []byte
	// MAC guards handshakes, so that strangers cost no Diffie-Hellman.
	MAC []byte
	// Preshared goes into each handshake.
	Preshared []byte
	// DHT makes the hashes under which members meet there.
	DHT []byte
}

// Derive returns the keys of a room.
func Derive(secret []byte, room string) Keys {
	derive := func(purpose string) []byte { return expand(secret, saltPrefix+room, purpose) }
	return Keys{
		Relay: ed25519.NewKeyFromSeed(derive("relay")), Announce: derive("announce"), MAC: derive("mac"), Preshared: derive("preshared"), DHT: derive("dht"),
	}
}

func expand(secret []byte, salt, purpose string) []byte {
	key, _ := hkdf.Key(sha256.New, secret, []byte(salt), purpose, sha256.Size) // fails only for a huge length
	return key
}
