//go:build lab && games && linux

package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// These need the packages that `make games` installs. Each game has its master server turned off.

// play runs a shell script as the player, with a home of its own. It needs no screen.
func play(m member, script string) *lab.Process {
	return m.As(playerUID).WithEnv("SDL_VIDEODRIVER=x11,offscreen", "SDL_AUDIODRIVER=dummy", "LC_ALL=C").
		Start("bash", "-c", `export HOME=$(mktemp -d -p /run/games) && cd && `+script)
}

// newGameNight is a room of two players, neither of whom has given any setting.
func newGameNight(t *testing.T) *home {
	h := &home{lanParty: newLANParty(t, true)}
	for name, m := range map[string]*member{"alice": &h.alice, "bob": &h.bob} {
		*m = h.join(h.Player(name).WithEnv("SUDO_UID=1000"), "--port-mapping=false")
		m.MustRun("mkdir", "-m", "777", "/run/games")
	}
	return h
}

// guest is play for bob, where {alice} stands for her address.
func (h *home) guest(script string) *lab.Process {
	return play(h.bob, strings.ReplaceAll(script, "{alice}", h.alice.joined.Address.String()))
}

// openScreen gives bob a screen. Its socket is an abstract one, so only his PC has it and no file is left.
func (h *home) openScreen() {
	h.guest("exec Xvfb -displayfd 1 -nolisten unix -noreset -screen 0 800x600x24 2>/dev/null").WaitForOutput("0\n")
	h.bob.Host = h.bob.WithEnv("DISPLAY=:0")
}

// press is xdotool's words for a click that a slow game notices.
const press = "sleep 0.3 mousedown 1 sleep 0.2 mouseup 1 sleep 0.5 "

func click(x, y int) string { return fmt.Sprintf("mousemove %d %d %s", x, y, press) }

// expectFound repeats bob's search until it prints the text.
func (h *home) expectFound(search, text string) {
	h.Eventually(search+" finds "+text, func() bool { return strings.Contains(h.guest(search).Wait().Stdout, text) })
}

// expectAnswer sends the bytes that a client's window would, to the home network.
func (h *home) expectAnswer(from *lab.Socket, to netip.AddrPort, search string) {
	h.Eventually("the search is answered", func() bool {
		from.Send(to, []byte(search))
		answer, answered := from.TryReceive(lab.Silence)
		return answered && answer.From.Addr() == h.alice.joined.Address
	})
}

// expectOnlyHost starts a server on bob's PC. Once that is listed, his PC has looked at his client too.
func (h *home) expectOnlyHost(game lab.Game) {
	h.bob.ListenTCP(onPort("0.0.0.0", 25565))
	want := []lab.Game{game, h.bob.hosting("Minecraft", 25565, "tcp")}
	if h.bob.joined.Address.Less(h.alice.joined.Address) {
		want[0], want[1] = want[1], want[0]
	}
	h.alice.expectGames(want...)
	h.bob.expectGames(want...)
}

func TestDebiansOpenArena(t *testing.T) {
	h := newGameNight(t)
	const offline = " +set com_basegame baseoa +set fs_basepath /usr/lib/openarena +set com_legacyprotocol 71 +set com_protocol 71" +
		" +set sv_master1 '' +set sv_master2 '' +set cl_motd 0 +set com_standalone 1 +set bot_enable 0"
	server := play(h.alice, "exec /usr/lib/ioquake3/ioq3ded"+offline+" +set dedicated 1 +set sv_hostname Alices +map oa_dm1")
	// Its program is the engine's, and only its answer names the game.
	h.bob.expectGames(h.alice.hosting("Quake III engine game", 27960, "udp"))
	h.expectFound("quakestat -openarenas +"+homeBroadcast, "Alices")
	const client = "exec /usr/lib/ioquake3/ioquake3" + offline + " +set r_mode 0 +set r_fullscreen 0 +set s_initsound 0 +set com_maxfps 20 +set name Bob "
	browser := h.guest(client + "+set developer 1 +localservers")
	browser.WaitForOutput(h.alice.at(27960).String() + ": infoResponse")
	browser.Kill()
	h.guest(client + "+connect {alice}")
	server.WaitForOutput("ClientBegin: 0")
	h.expectOnlyHost(h.alice.hosting("OpenArena", 27960, "udp"))
}

const teeworldsClient = `mkdir -p .local/share/teeworlds && echo 'localhost 127.0.0.1' >.local/share/teeworlds/masters.cfg && exec teeworlds ` +
	`'cl_version_server localhost' 'cl_show_welcome 0' 'snd_enable 0' 'gfx_fullscreen 0' 'gfx_screen_width 320' 'gfx_screen_height 240' 'player_name Bob' ` +
	`'gfx_vsync 0' 'gfx_limitfps 1' 'gfx_maxfps 30' 'cl_show_menu_map 0' `

// No client is told an address: bob picks the server from the list that its own LAN search fills.
func TestDebiansGamesAreJoinedFromTheirOwnLANLists(t *testing.T) {
	const openTTD = `printf '[network]\nclient_name = Bob\nserver_game_type = local\n[gui]\nrefresh_rate = 10\n[game_creation]\nmap_x = 6\nmap_y = 6\n' >cfg && ` +
		`OTTD_COORDINATOR_CS=localhost exec stdbuf -oL openttd -c cfg -s null -m null -d net=3 `
	for _, game := range []struct {
		name, protocol string
		port           uint16
		server, client string
		ready          string // what the client prints first, if input must not come sooner
		input          string // for xdotool, and harmless when repeated
		joined         string // what the server then prints
	}{
		{
			name: "OpenTTD", protocol: "tcp", port: 3979,
			server: openTTD + "-D 0.0.0.0",
			client: openTTD + "-v sdl -r 800x600",
			input:  click(500, 245) + click(240, 574) + click(100, 62) + click(620, 550), // Multiplayer, Search LAN, the first row, Join game
			joined: "has joined the game",
		},
		{
			name: "Teeworlds", protocol: "udp", port: 8303,
			server: "exec teeworlds-server 'sv_register 0'",
			client: teeworldsClient + "'cl_skip_start_menu 1' 'ui_browser_page 6' 'debug 1' 'console_output_level 2'", // the page Local
			ready:  "broadcasting for servers",
			input:  "sleep 2 key Down sleep 0.5 key Return",
			joined: "player has entered the game",
		},
		{
			name: "Freeciv", protocol: "tcp", port: 5556,
			// Guests connect to the name in its answer. That is the PC's own by default, which a room does not resolve.
			server: "exec stdbuf -oL freeciv-server --identity alice.ghost.internal < <(sleep 300)",
			client: "exec freeciv-gtk3.22 --Plugin none --Meta http://localhost/ --name Bob",
			input:  click(510, 412) + click(160, 130) + "click --repeat 2 1", // Connect to Network Game, the first row
			joined: "Bob has connected",
		},
		{
			name: "Cube 2: Sauerbraten", protocol: "udp", port: 28785,
			server: "exec cube2-server -m",
			client: `exec cube2 -t0 -w800 -h600 '-xmastername ""; autoupdateservers 0; maxfps 10; searchlan 1; showgui servers'`,
			// It follows only the mouse's movements, and only with the focus: to the top, then down to the first row.
			input:  "search --name Cube windowfocus sleep 0.5 mousemove_relative -- 0 -600 sleep 0.3 mousemove_relative 0 278 " + press,
			joined: "client connected",
		},
	} {
		t.Run(game.name, func(t *testing.T) {
			h := newGameNight(t)
			server, hosted := play(h.alice, game.server), h.alice.hosting(game.name, game.port, game.protocol)
			h.bob.expectGames(hosted)
			h.openScreen()
			h.guest(game.client).WaitForOutput(game.ready)
			h.Eventually("bob is in the game", func() bool {
				h.bob.Run("xdotool", strings.Fields(game.input+" sleep 1")...)
				return strings.Contains(server.Output(), game.joined)
			})
			h.expectOnlyHost(hosted)
		})
	}
}

func TestDebiansDDNet(t *testing.T) {
	h := newGameNight(t)
	server := play(h.alice, "exec DDNet-Server 'sv_register 0' 'sv_name Alices' 'sv_port 8303' 'sv_map Tutorial'")
	h.bob.expectGames(h.alice.hosting("DDNet", 8303, "udp"))
	h.expectFound("quakestat -tees +"+homeBroadcast+":8303", "Alices")
	h.guest(teeworldsClient + "'connect {alice}:8303'")
	server.WaitForOutput("player has entered the game")
	h.expectOnlyHost(h.alice.hosting("DDNet", 8303, "udp"))
}

// Its client's window lists no LAN server in the lab, not even one on the same PC, so the test searches.
func TestDebiansBZFlag(t *testing.T) {
	h := newGameNight(t)
	server := play(h.alice, "exec stdbuf -oL bzfs -dd")
	h.bob.expectGames(h.alice.hosting("BZFlag", 5154, "tcp"))
	h.expectAnswer(h.bob.ListenUDP(0), onPort(everyone, 5154), "\x00\x02\x04\x04\x00\x00")
	h.guest("exec bzadmin -ui stdboth Bob@{alice} < <(sleep 300)")
	server.WaitForOutput("Player Bob")
	h.expectOnlyHost(h.alice.hosting("BZFlag", 5154, "tcp"))
}
