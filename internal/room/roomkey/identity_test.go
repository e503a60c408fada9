package roomkey_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"testing"

	"golang.org/x/crypto/curve25519"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// Stored seeds and sent invites rest on these.
func TestWhatComesFromASeedNeverChanges(t *testing.T) {
	self := roomkey.IdentityOf([roomkey.SeedSize]byte{1})
	id, ticket := self.ID(), roomkey.Ticket{Number: 1, Secret: []byte("first ticket")}
	for _, c := range []struct{ what, got, want string }{
		{"ID", hex.EncodeToString(id[:]), "275f80291a5e20baca102489ba0deab7"},
		{"fingerprint", id.Fingerprint(), "275f-8029-1a5e"},
		{"room's secret", hex.EncodeToString(self.RoomSecret()), "ed5afb1f2f1dbd69b4a10c7a85fa0de8"},
		{"ticket's seed", hex.EncodeToString(ticket.Key(self.RoomSecret()).Seed()), "234aca5e6dac6ad595f2ec09e1add05046519630ddf4f987125753c91b3f7603"},
	} {
		if c.got != c.want {
			t.Errorf("the %s is %s, want %s", c.what, c.got, c.want)
		}
	}
}

func TestAnIdentitysKeysMatch(t *testing.T) {
	self := roomkey.NewIdentity()
	if static, _ := curve25519.X25519(self.Seed, curve25519.Basepoint); !bytes.Equal(static, self.Static()) {
		t.Error("the seed is not the handshake's private key")
	}
	if !ed25519.Verify(self.Signing(), nil, ed25519.Sign(self.Signer, nil)) {
		t.Error("a signature fails")
	}
	if self.ID() == roomkey.NewIdentity().ID() {
		t.Error("two new identities are one")
	}
}

func TestAnIDAndARoomsSecretCoverBothKeys(t *testing.T) {
	self := roomkey.NewIdentity().Public
	for i := range self {
		other := self
		other[i] ^= 1
		if other.ID() == self.ID() || bytes.Equal(other.RoomSecret(), self.RoomSecret()) {
			t.Errorf("byte %d counts for nothing", i)
		}
	}
}

func TestATicketsKeyIsForOneRoom(t *testing.T) {
	ticket, room := roomkey.NewTicket(1), []byte("sixteen letters!")
	key := ticket.Key(room)
	if len(ticket.Secret) != roomkey.TicketSize || key.Equal(roomkey.NewTicket(1).Key(room)) || key.Equal(ticket.Key([]byte("another's secret"))) {
		t.Error("two tickets have one key")
	}
}
