// Package released stands in for the first release's side of a private room's
// handshake, in frames of version 1. It has no sockets of its own.
package released

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"net/netip"
	"slices"

	"github.com/flynn/noise"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

const (
	announcement, initiation, response = "\x01\x01", "\x01\x02", "\x01\x03"
	announcementSize, initiationSize   = 82, 144
	macSize                            = 16
)

var suite = noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256)

// Member is at one address on a relay.
type Member struct {
	keys    roomkey.Keys
	address netip.Addr
	static  noise.DHKey
	profile []byte
}

// New takes a name of up to 16 bytes.
func New(keys roomkey.Keys, address netip.Addr, name string) *Member {
	static, _ := suite.GenerateKeypair(nil) // fails only if the system has no randomness
	return &Member{keys, address, static, slices.Concat([]byte{0, byte(len(name))}, []byte(name), make([]byte, 16-len(name)))}
}

func ends(from, to netip.Addr) []byte { return append(from.AsSlice(), to.AsSlice()...) }

// Announce returns what the release keeps sending to a member whom it has not met.
func (m *Member) Announce(to netip.Addr) []byte {
	aead, _ := chacha20poly1305.NewX(m.keys.Announce)
	nonce := []byte(rand.Text()[:aead.NonceSize()])
	return aead.Seal(append([]byte(announcement), nonce...), nonce, slices.Concat(m.static.Public, make([]byte, 8)), append([]byte(announcement), ends(m.address, to)...))
}

// Answer returns the next frame of the handshake, or nil for one that the release would drop.
func (m *Member) Answer(from netip.Addr, frame []byte) []byte {
	config := noise.Config{
		CipherSuite: suite, Pattern: noise.HandshakeIK, Initiator: m.address.Less(from), Prologue: append([]byte("ghostlan v1"), ends(from, m.address)...),
		PresharedKey: m.keys.Preshared, PresharedKeyPlacement: 2, StaticKeypair: m.static,
	}
	switch {
	case config.Initiator && len(frame) == announcementSize && string(frame[:2]) == announcement:
		aead, _ := chacha20poly1305.NewX(m.keys.Announce)
		offer, err := aead.Open(nil, frame[2:26], frame[26:], append([]byte(announcement), ends(from, m.address)...))
		if err != nil {
			return nil
		}
		config.Prologue, config.PeerStatic = append([]byte("ghostlan v1"), ends(m.address, from)...), offer[:32]
		state, _ := noise.NewHandshakeState(config)
		frame, _, _, _ = state.WriteMessage([]byte(initiation+"mine"), append([]byte("stamp678"), m.profile...))
	case !config.Initiator && len(frame) == initiationSize && string(frame[:2]) == initiation:
		body := frame[:len(frame)-macSize]
		state, _ := noise.NewHandshakeState(config)
		if _, _, _, err := state.ReadMessage(nil, body[6:]); err != nil || !bytes.Equal(frame, m.withMAC(body, from, m.address)) {
			return nil
		}
		frame, _, _, _ = state.WriteMessage(append([]byte(response+"mine"), frame[2:6]...), m.profile)
	default:
		return nil
	}
	return m.withMAC(frame, m.address, from)
}

func (m *Member) withMAC(frame []byte, from, to netip.Addr) []byte {
	mac := hmac.New(sha256.New, m.keys.MAC)
	mac.Write(slices.Concat(frame, ends(from, to)))
	return slices.Concat(frame, mac.Sum(nil)[:macSize])
}
