package guard

import (
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
)

func (s *scene) settled(ask func(time.Duration, ports.Port) string, port ports.Port) bool {
	if ask(s.now, port) == Undecided {
		s.round()
	}
	return ask(s.now, port) == pass
}

func TestARecordOpensOnlyTheListenerOfTheGameThatItNames(t *testing.T) {
	port := ports.TCP(41234)
	for _, holder := range []Socket{daemon.on(port), rootless.on(port), game.at("127.0.0.1", port), game.on(ports.UDP(port.Number))} {
		s := newScene(t, nil, nil)
		if s.sockets = []Socket{holder}; s.settled(s.Advertises, port) || s.passes(syn(port.Number)) {
			t.Errorf("%+v is taken for a game", holder)
		}
	}
	s := closedScene(t)
	if s.sockets = []Socket{game.on(port)}; s.settled(s.Advertises, port) {
		t.Error("a record crosses despite only")
	}

	s = newScene(t, nil, nil)
	s.sockets = []Socket{game.on(port)}
	s.settled(s.Serves, port) // a member can have this asked
	s.expect(blockedTCP, syn(port.Number))
	if !s.settled(s.Advertises, port) {
		t.Fatal("the game's record stays home")
	}
	s.now += time.Hour
	s.expect(pass, syn(port.Number))
	s.now, s.sockets = s.now+openFor, []Socket{devServer.on(port)}
	s.expect(blockedTCP, syn(port.Number))
}

func TestAKnownGamesPortIsServedOnlyWhileItIsHeld(t *testing.T) {
	s, port := newScene(t, nil, nil), ports.TCP(25565)
	if !s.settled(s.Advertises, port) || s.settled(s.Serves, port) {
		t.Error("with no socket")
	}
	if s.now, s.sockets = openFor, []Socket{daemon.on(port)}; !s.settled(s.Serves, port) {
		t.Error("with a service's socket")
	}
}
