//go:build lab && linux

package e2e

import (
	"io"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestDiscoveryListsADoomServerAndAMatchStarts(t *testing.T) {
	inBothKindsOfRoom(t, func(t *testing.T, party *lanParty) {
		var flags []string
		if !party.private {
			flags = []string{"--game-port", strconv.Itoa(doomPort)}
		}
		alice, bob := party.join(party.Player("alice"), flags...), party.join(party.Player("bob"), flags...)
		atHome := bob.Network().Host("tv").ListenUDP(doomPort)
		server := startDoom(party.Lab, alice, "-privateserver", "-nodes", "2", "-deathmatch", "-warp", "1", "1")
		party.Eventually("Doom listens", func() bool { return alice.MustRun("ss", "-Huln", "sport", strconv.Itoa(doomPort)) != "" })

		// A search ends after some seconds, which a busy machine's server may miss.
		party.Eventually("the search lists her server", func() bool {
			return strings.Contains(startDoom(party.Lab, bob, "-localsearch").Wait().Stdout, alice.joined.Address.String()+" ")
		})
		if from := atHome.Receive().From.Addr(); from != bob.IPv4() {
			t.Errorf("his TV heard a search from %v", from)
		}

		// Nobody types an address.
		client := startDoom(party.Lab, bob, "-autojoin")
		server.WaitForOutput("player 1 of 2")
		client.WaitForOutput("player 2 of 2")
		client.WaitForOutput("deathmatch: 1")
		if party.private {
			bob.expectGames(alice.hosting("Chocolate Doom", doomPort, "udp"))
		}
	})
}

func TestDiscoveryOfAMinecraftWorld(t *testing.T) {
	t.Parallel()
	const announcePort, worldPort, announcement = 4445, 41234, "[MOTD]Alice's world[/MOTD][AD]41234[/AD]"
	party := newLANParty(t, true)
	pc := party.Player("bob")
	// His server list is open before he joins the room.
	list := pc.ListenUDP(announcePort)
	joinGroup(pc, list, minecraftGroup, "")
	alice, bob := party.join(party.Player("alice")), party.join(pc)
	tablet := alice.Network().Host("tablet")
	atHome := tablet.ListenUDP(announcePort)
	joinGroup(tablet, atHome, minecraftGroup, "")

	world, announcer := alice.ListenTCP(onPort("0.0.0.0", worldPort)), alice.ListenUDP(0)
	announcer.Send(onPort(minecraftGroup, announcePort), []byte(announcement))
	atHome.Expect(netip.AddrPortFrom(alice.IPv4(), announcer.Port()), []byte(announcement))
	heard := list.Receive()
	if string(heard.Payload) != announcement || heard.From.Addr() != alice.joined.Address {
		t.Fatalf("heard %q from %v", heard.Payload, heard.From)
	}

	client, err := bob.Dial("tcp", netip.AddrPortFrom(heard.From.Addr(), worldPort).String())
	if err != nil {
		t.Fatal(err)
	}
	deadline := time.Now().Add(lab.Patience)
	_, _ = world.SetDeadline(deadline), client.SetDeadline(deadline)
	served, err := world.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(served, "welcome")
	_ = served.Close()
	if got, err := io.ReadAll(client); string(got) != "welcome" {
		t.Errorf("read %q, %v", got, err)
	}
	list.ExpectSilence()
}
