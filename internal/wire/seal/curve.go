package seal

import (
	"crypto/ecdh"
	"io"

	"github.com/flynn/noise"
)

// curve is noise.DH25519 for one side of one handshake. That derives the public key
// anew for every exchange, which doubles what a join costs a relay.
type curve struct{ static, ephemeral *ecdh.PrivateKey }

func (s Secret) key() *ecdh.PrivateKey {
	key, _ := ecdh.X25519().NewPrivateKey(s[:]) // any 32 bytes will do
	return key
}

// Noise only hands a private key back to DH, so it is given a name for it.
const staticName, ephemeralName = "s", "e"

func (c curve) GenerateKeypair(io.Reader) (noise.DHKey, error) {
	return noise.DHKey{Private: []byte(ephemeralName), Public: c.ephemeral.PublicKey().Bytes()}, nil
}

func (c curve) DH(name, public []byte) ([]byte, error) {
	theirs, err := ecdh.X25519().NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	if string(name) == staticName {
		return c.static.ECDH(theirs)
	}
	return c.ephemeral.ECDH(theirs)
}

func (curve) DHLen() int     { return noise.DH25519.DHLen() }
func (curve) DHName() string { return noise.DH25519.DHName() }
