package secure

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/test/released"
)

func TestAnOlderMemberIsNamedAndNotLetIn(t *testing.T) {
	for name, c := range map[string]struct {
		secret uint8
		name   string
		loss   float64
		want   []string
	}{
		"plainly":         {1, "Olive", 0, []string{"Olive"}},
		"on a bad line":   {1, "Olive", 0.3, []string{"Olive"}},
		"with an escape":  {1, "Ol\x1bive", 0, []string{"Olive"}},
		"not with no key": {2, "Olive", 0, nil},
	} {
		for _, seat := range []netip.Addr{subnet.Host(2), subnet.Host(9)} {
			s := newSim(t, 1)
			alice, old := s.start(5, 5, 1, "Alice"), released.New(roomkey.Derive([]byte{c.secret}, "SK8"), seat, c.name)
			s.loss = c.loss
			s.filter = func(d datagram) bool {
				if answer := old.Answer(d.from, d.frame); d.to == seat && answer != nil {
					s.launch(datagram{from: seat, to: d.from, frame: answer})
				}
				return true
			}
			alice.SetRoster(alice.now(), Roster{Self: alice.address, Marked: []netip.Addr{seat}, Online: true})
			for range 60 {
				s.launch(datagram{from: seat, to: alice.address, frame: old.Announce(alice.address)})
				s.run(250 * time.Millisecond)
			}
			if got := alice.Presence(alice.now()); !slices.Equal(got.Older, c.want) || len(got.Peers) > 0 || got.Failed != 1-len(c.want) {
				t.Errorf("%s, at %v: %+v", name, seat, got)
			}
		}
	}
}

func TestAnOlderFrameOfAnyLengthNamesNobody(t *testing.T) {
	s, seat := newSim(t, 1), subnet.Host(2)
	alice, old := s.start(5, 5, 1, "Alice"), released.New(roomkey.Derive([]byte{1}, "SK8"), seat, "Olive")
	alice.SetRoster(alice.now(), Roster{Self: alice.address, Marked: []netip.Addr{seat}, Online: true})
	for size := range maxGreetingSize {
		for kind := range byte(5) {
			s.now += time.Second
			s.deliver(datagram{from: seat, to: alice.address, frame: old.Announce(alice.address)})
			s.deliver(datagram{from: seat, to: alice.address, frame: append([]byte{olderVersion, kind}, make([]byte, size)...)})
		}
	}
	if older := alice.Presence(alice.now()).Older; len(older) > 0 {
		t.Errorf("named %q", older)
	}
}
