package secure

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// A member can seal anything, so plaintexts are fuzzed as well as frames. That
// covers the messages of package paths too.
func FuzzOpen(f *testing.F) {
	s := newSim(f, 1)
	tape := s.record()
	s.talk(s.pair())
	for _, d := range *tape {
		f.Add(d.frame, []byte{byte(kindHead), byte(KindPacket), 1}, []byte{byte(kindTail), 2}, false)
	}
	room := netip.MustParseAddr("::ffff:10.80.0.9").AsSlice()
	f.Add([]byte{}, slices.Concat([]byte{byte(kindPath), 3, 1, 0, 0, 0, 1, 1}, room, []byte{0, 80}), []byte("\x89\x01token678\x0cfourfour"), true)
	f.Add([]byte{}, []byte("\x89\x02token678\x03fourfourfour"), []byte{byte(KindPacket | flagTwice), 1}, true)
	f.Add([]byte{}, []byte("\x06\x02\x00\x01\x01\x00a\x01\x00\x01\x01\x00b"), []byte("\x08\x09\x00\x00\x00\x01\x00"), true)
	for kind := kindForward; kind <= kindFirst; kind++ {
		f.Add([]byte{stepHello}, append([]byte{byte(kind), 2}, make([]byte, 71)...), append([]byte{byte(kind), 3}, make([]byte, 18)...), true)
	}
	f.Fuzz(func(t *testing.T, frame, first, second []byte, direct bool) {
		s := newSim(t, 1)
		s.direct = true
		alice, bob := s.pair()
		var via netip.AddrPort
		if direct {
			via = alice.endpoint()
		}
		s.deliver(datagram{from: alice.address, to: bob.address, via: via, frame: frame[:min(len(frame), ghost.MaxGameData)]})
		if len(bob.received) > 0 {
			t.Error("a frame without the keys was opened")
		}
		// Whoever has the secret can also greet, with a good cookie and any step.
		way := link.Through(0).WithSeat(2)
		if len(frame) > 0 {
			g := greeting{Step: frame[0], Echo: bob.doorstep.cookie(bob.now(), way)}
			s.deliver(datagram{from: alice.address, to: bob.address, frame: alice.sealGreeting(alice.now(), way, g, frame[1:min(len(frame), 200)])})
		}
		session := alice.member(bob.address).current.Load()
		for _, plaintext := range [][]byte{first, second} {
			buffer := alice.sender.seal(session, session.next(1), nil, plaintext[:min(len(plaintext), paths.MaxWhole)])
			s.deliver(datagram{from: alice.address, to: bob.address, via: via, frame: buffer[frameStart:]})
		}
		s.run(100 * time.Millisecond)
		if slices.ContainsFunc(bob.received, func(body []byte) bool { return len(body) > MaxBody }) {
			t.Error("a body is too long")
		}
	})
}
