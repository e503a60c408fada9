package secure

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"github.com/flynn/noise"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"golang.org/x/crypto/chacha20poly1305"
)

// This is a second implementation, from docs/protocol.md, with none of the
// package's constants. If it stops passing, released versions stop meeting new ones.
func TestTheWireFormatIsAsDocumented(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s := newSim(t, 1)
	bob, keys := s.start(3, 3, 1, "Bob"), roomkey.Derive([]byte{1}, "SK8")
	self := roomkey.NewIdentity()
	for self.ID().Compare(bob.id) > 0 {
		self = roomkey.NewIdentity()
	}
	bob.SetRoster(0, Roster{Self: bob.address, Online: true})
	bob.SetMembers(0, map[roomkey.ID]netip.Addr{self.ID(): subnet.Host(77)})
	exchange := func(frame []byte) (answer []byte) {
		s.flying = nil
		if s.deliver(datagram{from: subnet.Host(2), to: bob.address, frame: frame}); len(s.flying) > 0 {
			answer = s.flying[0].frame
		}
		return answer
	}
	announce, err := chacha20poly1305.NewX(keys.Announce)
	must(err)
	greet := func(step byte, echo, body []byte) []byte {
		nonce := make([]byte, 24)
		plaintext := slices.Concat([]byte{step, 0, 0}, self.Public[:], []byte("instance"), make([]byte, 8), []byte("our sixteen byte"), echo, body)
		answer := exchange(announce.Seal(slices.Concat([]byte{2, 1}, nonce), nonce, plaintext, []byte{2, 1}))
		opened, err := announce.Open(nil, answer[2:26], answer[26:], []byte{2, 1})
		if must(err); string(opened[99:115]) != "our sixteen byte" {
			t.Fatalf("the answer is %x", opened)
		}
		return opened
	}
	hello := greet(1, make([]byte, 16), nil)
	handshake, err := noise.NewHandshakeState(noise.Config{
		CipherSuite: noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256), Pattern: noise.HandshakeKK, Initiator: true,
		Prologue:     slices.Concat([]byte("ghostlan v2"), self.Public[:], []byte("instance"), hello[3:75]),
		PresharedKey: keys.Preshared, PresharedKeyPlacement: 2, StaticKeypair: noise.DHKey{Private: self.Seed, Public: self.Public[:32]}, PeerStatic: hello[3:35],
	})
	must(err)
	initiation, _, _, err := handshake.WriteMessage([]byte("mine"), []byte{0})
	must(err)
	response := greet(2, hello[83:99], initiation)
	flags, outward, inward, err := handshake.ReadMessage(nil, response[123:])
	if must(err); string(hello[:3]) != "\x01\x01\x00" || response[0] != 3 || string(response[119:123]) != "mine" || string(flags) != "\x00" {
		t.Fatalf("the response is %x", response)
	}

	// Noise's own cipher states count from 0, as frames do.
	data := func(plaintext string) []byte {
		header := binary.LittleEndian.AppendUint32(slices.Concat([]byte{2, 4}, response[115:119]), uint32(outward.Nonce()))
		frame, err := outward.Encrypt(slices.Clone(header), header, []byte(plaintext))
		must(err)
		return exchange(frame)
	}
	pong := data("\x84")
	plaintext, err := inward.Decrypt(nil, pong[:10], pong[10:])
	must(err)
	data("\x01whole")
	data("\x80\x01in ")
	data("\x81halves")
	data("\x8ca note")
	outward.SetNonce(7) // the run's two packets have 5 and 6
	ack := data("\x06\x02\x00\x01\x02\x00in\x01\x00\x01\x05\x00a run")
	data("\x07\x02\x00\x01\x05\x00a run")
	inward.SetNonce(uint64(binary.LittleEndian.Uint32(ack[6:])))
	if opened, err := inward.Decrypt(nil, ack[:10], ack[10:]); err != nil || string(opened) != "\x08\x07\x00\x00\x00\x02\x00\x01\x00" {
		t.Errorf("the acknowledgement is %x: %v", opened, err)
	}
	if string(plaintext) != "\x85" || string(bytes.Join(bob.received, []byte("|"))) != "whole|in halves|in|a run" || len(bob.news.Notes) != 1 {
		t.Errorf("the pong is %x; Bob got %q and %v", plaintext, bob.received, bob.news.Notes)
	}
	if data("\x86"); len(bob.names()) != 0 {
		t.Error("the goodbye was not taken")
	}
}
