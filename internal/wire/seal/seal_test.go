package seal

import (
	"bytes"
	"slices"
	"testing"

	"github.com/flynn/noise"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

var (
	relay  = NewIdentity(Secret{1: 1})
	member = ghost.MemberKey{2}
)

func shake(t testing.TB) (offer *Offer, answer ghost.Handshake, members, relays *Session) {
	offer, err := NewOffer(relay.Public(), member, Secret{1: 3})
	if err == nil {
		answer, relays, err = relay.Answer(member, offer.Message, Secret{1: 4})
	}
	if err == nil {
		members, err = offer.Finish(answer)
	}
	if err != nil {
		t.Fatal(err)
	}
	return offer, answer, members, relays
}

func opens(s *Session, sealed []byte) bool {
	_, _, ok := s.Open(sealed)
	return ok
}

func TestAHandshakeIsBetweenOneRelayAndOneMember(t *testing.T) {
	offer, answer, _, _ := shake(t)
	if _, _, err := NewIdentity(Secret{1: 9}).Answer(member, offer.Message, Secret{}); err == nil {
		t.Error("another relay has answered")
	}
	if _, _, err := relay.Answer(ghost.MemberKey{9}, offer.Message, Secret{}); err == nil {
		t.Error("it was answered for another member")
	}
	later, _ := NewOffer(relay.Public(), member, Secret{1: 5})
	if _, err := later.Finish(answer); err == nil {
		t.Error("an old answer has served a new offer")
	}
	if _, err := NewOffer(ghost.RelayKey{1}, member, Secret{}); err == nil {
		t.Error("a key of low order was taken")
	}
}

// This member is written from docs/protocol.md, on Noise's own curve.
func TestTheRelayAgreesWithTheSpecification(t *testing.T) {
	key := relay.Public()
	state, _ := noise.NewHandshakeState(noise.Config{
		CipherSuite: noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256), Pattern: noise.HandshakeNK,
		Initiator: true, PeerStatic: key[:], Prologue: append([]byte("ghostlan relay\x00"), member[:]...),
	})
	offer, _, _, _ := state.WriteMessage(nil, nil)
	answer, relays, _ := relay.Answer(member, ghost.Handshake(offer), Secret{1: 4})
	_, up, _, err := state.ReadMessage(nil, answer[:])
	if err != nil {
		t.Fatal(err)
	}
	tag := up.Cipher().Encrypt(nil, 0x010203, []byte("ollie"), nil)
	if !opens(relays, append([]byte("ollie\x03\x02\x01"), tag[:12]...)) {
		t.Error("its datagram does not open")
	}
}

func TestEachDatagramOpensOnceInAnyOrderAndOneDirection(t *testing.T) {
	_, _, members, relays := shake(t)
	// The counter goes on past the 24 bits that are sent.
	for start := uint64(0); start < 1<<26; start += 1<<22 - 1 {
		members.sent.Store(start)
		var sealed [][]byte
		for range 8 {
			sealed = append(sealed, members.Seal([]byte("ollie")))
		}
		for _, datagram := range slices.Backward(sealed) {
			if opens(members, datagram) || !opens(relays, datagram) || opens(relays, datagram) {
				t.Fatalf("near %d, it was reflected, refused or replayed", start)
			}
		}
	}
}

func TestAPrivateRoomsGameDoesNotGrow(t *testing.T) {
	_, _, members, relays := shake(t)
	var keys Keys
	keys.Require(true)
	keys.Use(members, false)
	for _, size := range []int{0, 1, ghost.MaxGameData} {
		for _, second := range []bool{false, true} {
			game := ghost.Game{To: subnet.OnLine(7, second), Data: bytes.Repeat([]byte{5}, size)}.Encode(ghost.Trimmed)
			sealed, _ := keys.Seal(nil, game, false)
			if opened, _, _ := relays.Open(sealed); len(sealed) != len(game) || !bytes.Equal(Unpack(opened), game) {
				t.Errorf("%x went as %x", game, sealed)
			}
		}
	}
}

func TestOnceAKeyIsKnownAnOpenRoomTakesNothingUnsealed(t *testing.T) {
	var keys Keys
	game := ghost.Game{}.Encode(ghost.Full)
	before := keys.Admits(ghost.TypeGame, game)
	if keys.Require(false); !before || keys.Admits(ghost.TypeGame, game) {
		t.Errorf("without a key it is %v, and with one not refused", before)
	}
}

// FuzzOpen takes its input as a forgery, and as what a member has sealed.
func FuzzOpen(f *testing.F) {
	f.Add([]byte{packedMarker | 1, 7, 1})
	f.Add(ghost.Game{To: subnet.Host(7)}.Encode(ghost.Trimmed))
	f.Add(slices.Concat(ghost.Empty(ghost.TypePong), ghost.Empty(ghost.TypeGame)))
	_, _, members, relays := shake(f)
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if opens(members, datagram) {
			t.Fatal("a forgery has opened")
		}
		opened, _, ok := relays.Open(members.Seal(slices.Clone(datagram)))
		if !ok || !bytes.Equal(opened, datagram) {
			t.Fatalf("it opened as %x", opened)
		}
		game, err := ghost.DecodeGame(ghost.Enclosed(Unpack(opened), ghost.TypeGame))
		if IsPacked(datagram) && err == nil && !bytes.Equal(game.Data, datagram[packedHeaderSize:]) {
			t.Errorf("it unpacked as %+v", game)
		}
	})
}

func FuzzHandshake(f *testing.F) {
	offer, answer, _, _ := shake(f)
	f.Add(offer.Message[:])
	f.Add(answer[:])
	f.Fuzz(func(t *testing.T, input []byte) {
		var message ghost.Handshake
		copy(message[:], input)
		_, _, offerErr := relay.Answer(member, message, Secret{})
		_, answerErr := offer.Finish(message)
		if (offerErr == nil) != (message == offer.Message) || (answerErr == nil) != (message == answer) {
			t.Errorf("as an offer: %v, as an answer: %v", offerErr, answerErr)
		}
	})
}
