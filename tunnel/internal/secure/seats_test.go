package secure

import "testing"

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
