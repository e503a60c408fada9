// Package seal authenticates what passes between a member and a relay that has a key.
// A Noise NK handshake inside the join gives a Session, which puts a tag on each datagram. It hides nothing.
package seal

import (
	"crypto/ecdh"
	"errors"

	"github.com/flynn/noise"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// ErrHandshake is the error for a message that was not made for this key and this member.
var ErrHandshake = errors.New("the handshake is not for this key")

// Secret is 32 random bytes: a relay's private key, or one side's for a single handshake.
type Secret [32]byte

// Identity is a relay's static key pair.
type Identity struct{ key *ecdh.PrivateKey }

// NewIdentity derives the public half.
func NewIdentity(secret Secret) *Identity { return &Identity{secret.key()} }

// Public returns the zero key for a nil Identity.
func (id *Identity) Public() ghost.RelayKey {
	if id == nil {
		return ghost.RelayKey{}
	}
	return ghost.RelayKey(id.key.PublicKey().Bytes())
}

// The member's key is the prologue, and signs the first message. So nobody can
// put that message into a join of their own, and pass off the relay's answer to it.
func begin(config noise.Config, member ghost.MemberKey, keys curve) *noise.HandshakeState {
	config.CipherSuite, config.Pattern = noise.NewCipherSuite(keys, noise.CipherAESGCM, noise.HashSHA256), noise.HandshakeNK
	config.Prologue = append([]byte("ghostlan relay\x00"), member[:]...)
	state, _ := noise.NewHandshakeState(config) // it fails only for a pre-shared key
	return state
}

// Answer takes a member's offer.
func (id *Identity) Answer(member ghost.MemberKey, offer ghost.Handshake, ephemeral Secret) (ghost.Handshake, *Session, error) {
	static := noise.DHKey{Private: []byte(staticName), Public: id.key.PublicKey().Bytes()}
	state := begin(noise.Config{StaticKeypair: static}, member, curve{id.key, ephemeral.key()})
	if _, _, _, err := state.ReadMessage(nil, offer[:]); err != nil {
		return ghost.Handshake{}, nil, ErrHandshake
	}
	answer, up, down, err := state.WriteMessage(nil, nil)
	if err != nil {
		return ghost.Handshake{}, nil, ErrHandshake
	}
	return ghost.Handshake(answer), newSession(down.UnsafeKey(), up.UnsafeKey()), nil
}

// Offer is a member's half of one handshake. It must be dropped once its Session
// is in use: a second Session from the same answer would repeat the first's nonces.
type Offer struct {
	Message ghost.Handshake
	Relay   ghost.RelayKey

	member    ghost.MemberKey
	ephemeral *ecdh.PrivateKey
}

// NewOffer fails for a relay key of low order.
func NewOffer(relay ghost.RelayKey, member ghost.MemberKey, ephemeral Secret) (*Offer, error) {
	o := &Offer{Relay: relay, member: member, ephemeral: ephemeral.key()}
	_, message, err := o.write()
	copy(o.Message[:], message)
	return o, err
}

func (o *Offer) write() (*noise.HandshakeState, []byte, error) {
	state := begin(noise.Config{Initiator: true, PeerStatic: o.Relay[:]}, o.member, curve{ephemeral: o.ephemeral})
	message, _, _, err := state.WriteMessage(nil, nil)
	return state, message, err
}

// Finish takes the relay's answer. It starts over each time, so that a forged one spoils nothing.
func (o *Offer) Finish(answer ghost.Handshake) (*Session, error) {
	state, _, err := o.write()
	if err != nil {
		return nil, ErrHandshake
	}
	_, up, down, err := state.ReadMessage(nil, answer[:])
	if err != nil {
		return nil, ErrHandshake
	}
	return newSession(up.UnsafeKey(), down.UnsafeKey()), nil
}
