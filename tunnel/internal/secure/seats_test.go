package secure

import (
	"fmt"
	"testing"
	"time"
)

func TestOnlyOneWhoIsSureOfAnotherSecretContradicts(t *testing.T) {
	for name, c := range map[string]struct{ unsure, hasFriend, dead, want bool }{
		"a host":                      {want: true},
		"a lone guest":                {unsure: true},
		"a guest who has met another": {unsure: true, hasFriend: true, want: true},
		"one who has gone":            {dead: true},
	} {
		s := newSim(t, 1)
		first := s.start(2, 2, 1, "Alice")
		if first.config.Unsure = c.unsure; c.hasFriend {
			s.start(3, 3, 1, "Bob").config.Unsure = true
		}
		s.list()
		s.run(strangerAfter)
		s.filter = func(d datagram) bool { return !c.dead || d.from != first.address }
		newcomer := s.start(9, 9, 2, "Carol")
		s.list()
		if s.run(strangerAfter); newcomer.Presence(newcomer.now()).Contradicted != c.want {
			t.Errorf("after %s, contradicted is %v", name, !c.want)
		}
	}
}

// connect returns once nobody is awaited, so a retry here would be waited for.
func TestOneWhoIsMetAtHomeIsKnownAtItsSeatWithoutARetry(t *testing.T) {
	for seed := range uint64(64) {
		s := newSim(t, seed)
		s.direct, s.delay = true, simStep
		alice, bob := s.start(2, uint8(2+seed%2*2), 1, "Alice"), s.start(3, 3, 1, "Bob")
		alice.SetRoster(alice.now(), Roster{Self: alice.address, Online: true})
		bob.call(alice)
		s.run(time.Duration(seed/4) * simStep)
		if seed%4 < 2 {
			s.list()
		} else {
			s.list(alice, bob) // neither has the other's card yet
		}
		s.within(retryInterval-simStep, fmt.Sprint("with seed ", seed, " bob hears that nobody is awaited"), func() bool {
			return bob.told.Awaited == 0 && bob.told.Peers != nil && bob.told.Peers[0].Seats[0] == alice.address
		})
	}
}
