package ghost

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// RelayKey is a relay's static X25519 public key. It is zero for a relay that has none.
type RelayKey [32]byte

// Fingerprint names a RelayKey in an invite. To match one takes some 2^96 tries.
type Fingerprint [12]byte

// Handshake is one of the two Noise messages that a join and its reply carry. It is zero in one that has none.
type Handshake [48]byte

// Fingerprint is zero for the zero key.
func (k RelayKey) Fingerprint() Fingerprint {
	if k == (RelayKey{}) {
		return Fingerprint{}
	}
	sum := sha256.Sum256(append([]byte("ghostlan relay key\x00"), k[:]...))
	return Fingerprint(sum[:])
}

// String returns 24 hex digits, or "" for the zero Fingerprint.
func (f Fingerprint) String() string { return spell(f[:]) }

// ParseFingerprint is the inverse of String.
func ParseFingerprint(text string) (f Fingerprint, err error) {
	if !unspell(f[:], text) {
		err = errors.New("a relay key is 24 hex digits")
	}
	return f, err
}

func spell(name []byte) string {
	for _, b := range name {
		if b != 0 {
			return hex.EncodeToString(name)
		}
	}
	return ""
}

func unspell(name []byte, text string) bool {
	raw, err := hex.DecodeString(text)
	return err == nil && (text == "" || len(raw) == len(name) && copy(name, raw) > 0)
}
