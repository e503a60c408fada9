package discovery

import (
	"net/netip"
	"testing"
	"time"
)

func TestNoisyPortsLeaveAGameAlone(t *testing.T) {
	for _, c := range []struct {
		name               string
		noisyPorts         uint16
		gameSize, gameRate int
		noiseRate          int
	}{
		{"a game that plays by broadcast", 1, 1472, 128, 500},
		{"announcements", 20, 100, 10, 1500},
	} {
		const seconds = 4
		f, noise, nextTurn := newFilter(), 0, time.Duration(0)
		for now := time.Duration(0); now < seconds*time.Second; now += time.Millisecond / 2 {
			for port := range c.noisyPorts {
				if send(f, now, udp(wired, toPort(9000+port), hello)) == carry {
					noise++
				}
			}
			if now >= nextTurn {
				nextTurn += time.Second / time.Duration(c.gameRate)
				expectDrop(t, c.name, send(f, now, udp(wired, toAll, make([]byte, c.gameSize))), carry)
			}
		}
		if noise < c.noiseRate*(seconds-1) || noise > c.noiseRate*(seconds+1) {
			t.Errorf("%s: %d noisy packets passed in %d s, want about %d a second", c.name, noise, seconds, c.noiseRate)
		}
	}
}

func passing(tries int, try func(i int) string) (passed int) {
	for i := range tries {
		if try(i) == carry {
			passed++
		}
	}
	return passed
}

func TestHoppingPortsMeetsTheTotalLimit(t *testing.T) {
	f := newFilter()
	if got := passing(5000, func(i int) string { return send(f, 0, udp(wired, toPort(uint16(10000+i)), hello)) }); got != 1500 {
		t.Errorf("%d passed", got)
	}
}

func TestEachMemberHasItsOwnLimit(t *testing.T) {
	f := newFilter()
	if got := passing(5000, func(int) string { return f.Inbound(0, udp(friend, toAll, hello), friendAddr, netip.Addr{}) }); got != 1000 {
		t.Errorf("%d passed", got)
	}
	expectDrop(t, "that member", f.Inbound(0, udp(friend, toAll, hello), friendAddr, netip.Addr{}), dropRateLimited)
	expectDrop(t, "another", f.Inbound(0, udp(inRoom, toAll, hello), self, netip.Addr{}), carry)
}

func TestFragmentsAreLimitedAsOneDatagram(t *testing.T) {
	f := newFilter()
	for i := range 100 {
		want := carry
		if i >= 500/8 {
			want = dropRateLimited
		}
		for _, part := range split(udp(wired, toAll, make([]byte, 8*unitSize)), 1480) {
			expectDrop(t, "a fragment", send(f, 0, part), want)
		}
	}

	parts := split(udp(friend, toAll, make([]byte, 60000)), 8)
	if got := passing(len(parts), func(i int) string { return f.Inbound(0, parts[i], friendAddr, netip.Addr{}) }); got > 1200 {
		t.Errorf("%d tiny fragments passed behind one head", got)
	}
}
