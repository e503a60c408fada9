//go:build lab && linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func (m member) hosting(game string, port uint16, protocol string) lab.Game {
	return lab.Game{Member: m.joined.Name, Game: game, Address: m.joined.Address, Port: port, Protocol: protocol}
}

func (m member) expectGames(want ...lab.Game) {
	m.WaitForStatus(fmt.Sprint("lists the games ", want), func(s lab.Status) bool { return slices.Equal(s.Games, want) })
}

func TestHostedGamesComeAndGo(t *testing.T) {
	h := newHome(t)
	player := h.alice.As(playerUID)
	// None of these is a hosted game: a quiet socket, a menu, a search, a closed port, and another user's.
	h.run(player, "udp 12001 udp 27960 tcp 12002 send "+everyone+" 2342 anyone?")
	h.run(h.alice.As(serviceUID), "tcp 5556")
	trains := h.run(player, "tcp 3979 udp 3979")
	world := h.run(player, "tcp 41234 send "+minecraftGroup+" 4445 [MOTD]Mine[/MOTD][AD]%p[/AD]")
	want := []lab.Game{h.alice.hosting("OpenTTD", 3979, "tcp"), h.alice.hosting("Minecraft", 41234, "tcp")}
	h.alice.expectGames(want...)
	h.bob.expectGames(want...)
	carol := h.join(h.Player("carol"), "--port-mapping=false")
	carol.expectGames(want...)

	if got := lab.Decode[[]lab.Game](t, carol.Ghostlan("games")); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	for _, command := range []string{"games", "status"} {
		if got := h.bob.MustRun("ghostlan", command); !strings.Contains(got, "OpenTTD    "+h.alice.at(3979).String()) {
			t.Errorf("%s prints\n%s", command, got)
		}
	}
	trains.Kill()
	h.bob.expectGames(want[1])
	world.Kill()
	h.bob.expectGames()
}

func TestHostedGameIsToldFromItsGuestOnTheSamePort(t *testing.T) {
	h := newHome(t)
	h.run(h.alice.As(playerUID), "udp 27015")
	guest := h.bob.ListenUDP(27015)
	guest.Send(onPort(everyone, 27015), []byte("anyone?"))
	h.bob.expectGames(h.alice.hosting("", 27015, "udp"))
	guest.Send(h.alice.at(27015), []byte("let me in"))
	// Once this shows, bob's PC has looked at its sockets again.
	h.run(h.bob.Host, "tcp 25565")
	h.alice.WaitForStatus("lists his server alone", func(s lab.Status) bool {
		guest.Send(h.alice.at(27015), []byte("still here"))
		return len(s.Games) == 2 && slices.Contains(s.Games, h.bob.hosting("Minecraft", 25565, "tcp"))
	})
	if got := h.bob.MustRun("ghostlan", "games"); !strings.Contains(got, "a game on UDP 27015") {
		t.Error(got)
	}
}

func TestHostedGamesKeepToOnlyAndDiscovery(t *testing.T) {
	h := newHome(t)
	quiet := h.join(h.Player("carol"), "--port-mapping=false", "--discovery=false")
	h.run(quiet.Host, "tcp 3979")
	strict := h.join(h.Player("dave"), "--port-mapping=false", "--only", "25565/tcp")
	h.run(strict.Host, "tcp 3979")
	h.run(strict.Host, "tcp 25565")
	for _, m := range []member{h.bob, quiet, strict} {
		m.expectGames(strict.hosting("Minecraft", 25565, "tcp"))
	}
}

func TestHostedGamesNeedAPrivateRoom(t *testing.T) {
	t.Parallel()
	party := newLANParty(t, false)
	pc := party.Player("alice")
	expectFailure(t, pc.Ghostlan("games"), "not_connected", 1)
	party.join(pc)
	if got := pc.MustRun("ghostlan", "games"); !strings.Contains(got, "An open room cannot show") {
		t.Error(got)
	}
	if got := pc.Ghostlan("games").Stdout; got != "[]\n" {
		t.Error(got)
	}
}
