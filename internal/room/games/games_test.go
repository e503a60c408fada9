package games

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
)

const now = time.Minute

var tcp, udp = ports.TCP, ports.UDP

func on(port ports.Port) Socket { return Socket{Port: port} }

func (s Socket) served() Socket    { s.Served = now; return s }
func (s Socket) asked() Socket     { s.Asked = now; return s }
func (s Socket) announced() Socket { s.Announced = true; return s }
func (s Socket) allowed() Socket   { s.Allowed = true; return s }

func (s Socket) said(to uint16, text string) Socket {
	s.Said = append(s.Said, Announcement{At: now, From: 50000, To: to, Payload: []byte(text)})
	return s
}

// program makes the sockets those of one process, which is the player's unless it stands in for a container.
func program(name string, sockets ...Socket) []Socket {
	for i := range sockets {
		sockets[i].Program, sockets[i].Process, sockets[i].Own = name, idOf(name+sockets[0].Port.String()), name != "docker-proxy"
	}
	return sockets
}

// underWine gives the programs' sockets one process.
func underWine(programs ...[]Socket) []Socket {
	sockets := slices.Concat(programs...)
	for i := range sockets {
		sockets[i].Process = 1
	}
	return sockets
}

func text(games []Hosted) string {
	var rows []string
	for _, g := range games {
		rows = append(rows, strings.TrimSpace(fmt.Sprint(g.Name, " ", g.Port)))
	}
	return strings.Join(rows, ", ")
}

func TestWhatIsHosted(t *testing.T) {
	for name, c := range map[string]struct {
		sockets []Socket
		want    string
	}{
		"a port that one game has":       {program("x", on(tcp(3979)), on(udp(3979))), "OpenTTD 3979/tcp"},
		"a shared port":                  {program("x", on(udp(8303))), "8303/udp"},
		"a shared port, and its program": {program("teeworlds_srv.exe", on(udp(8303))), "Teeworlds 8303/udp"},
		"a name that Linux has cut":      {program("valheim_server.", on(udp(2456)), on(udp(2457))), "Valheim 2456/udp"},
		"a server on another port":       {program("teeworlds-serve", on(udp(9000))), "Teeworlds 9000/udp"},
		"a query port below the game's":  {program("x", on(udp(28784)).served(), on(udp(28785)), on(udp(28786))), "Cube 2: Sauerbraten 28785/udp"},
		"ports that several games share": {program("x", on(udp(27015)).served(), on(udp(7777))), "7777/udp"},
		"an unknown server on 27015":     {program("my_server", on(udp(27015))), "27015/udp"},
		"an engine":                      {program("srcds_linux", on(udp(27015)), on(udp(27005)), on(udp(27020))), "Half-Life or Source game 27015/udp"},
		"an answer that names the game":  {program("srcds.exe", on(udp(27015)).said(0, "I\x11Not Dota 2\x00gm_flat\x00Garry's Mod\x00")), "Garry's Mod 27015/udp"},
		"a game before its engine":       {program("ioq3ded", on(udp(27960)).said(0, `\gamename\Quake3Arena\protocol\71`)), "OpenArena 27960/udp"},
		"a name from another port":       {program("x", on(udp(8303)).said(0, "\x00Minecraft\x00")), "8303/udp"},
		"a world that is opened to LAN":  {program("java", on(tcp(41234)).announced().said(4445, "[MOTD]w[/MOTD][AD]41234[/AD]"), on(udp(4445))), "Minecraft 41234/tcp"},
		"an unknown game that announces": {program("x", on(udp(12000)).served(), on(tcp(12345)).announced()), "12345/tcp"},
		"an unknown game that answers":   {program("x", on(udp(12000)).served()), "12000/udp"},
		"an allowed port":                {program("x", on(tcp(12345)).allowed()), "12345/tcp"},
		"a host in a game's own window":  {program("x", on(udp(27960)).served()), "27960/udp"},
		"a high port, and its program":   {program("factorio", on(udp(34197))), "Factorio 34197/udp"},
		"a container": {
			slices.Concat(program("docker-proxy", on(tcp(25565))), program("docker-proxy", on(udp(25565))), program("docker-proxy", on(udp(2457)).served())),
			"Minecraft 25565/tcp",
		},
		"a game beside its store under Wine": {
			underWine(program("steam.exe", on(udp(27015)).served()), program("wineserver", on(tcp(3979))), program("openttd.exe", on(udp(3979)))),
			"OpenTTD 3979/tcp",
		},
		"a guest under Wine": {underWine(program("wineserver64", on(tcp(6112)).asked()), program("war3.exe", on(udp(6112)))), ""},
		"two servers":        {slices.Concat(program("DDNet-Server", on(udp(8304))), program("DDNet-Server", on(udp(8303)))), "DDNet 8303/udp, DDNet 8304/udp"},

		"a menu":                          {program("ioquake3", on(udp(27960))), ""},
		"a guest on the game's port":      {program("chocolate-doom", on(udp(2342)).asked()), ""},
		"a guest that listens":            {program("war3.exe", on(tcp(6112)).asked(), on(udp(6112))), ""},
		"a searcher":                      {program("java", on(udp(4445)), on(udp(50000)).said(4445, "anyone?")), ""},
		"DirectPlay's finder":             {program("dpnsvr.exe", on(udp(6073)).served()), ""},
		"QUIC that lands on a game's":     {program("x", on(udp(34197)), on(udp(44400))), ""},
		"a call between browsers":         {program("firefox-esr", on(udp(34197)).served()), ""},
		"a call in an unknown program":    {program("x", on(udp(50001)).served()), ""},
		"Steam":                           {program("steam.exe", on(udp(27015)).served()), ""},
		"Discord":                         {program("Discord", on(udp(7777))), ""},
		"a program that only listens":     {program("x", on(udp(12000)), on(udp(3000)), on(tcp(5556))), ""},
		"an allowed service or dev. tool": {program("x", on(tcp(445)).allowed(), on(tcp(8080)).allowed().served()), ""},
	} {
		if got := text(new(Recogniser).Recognise(now, c.sockets)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestEvidenceLastsAsLongAsItsSocket(t *testing.T) {
	var r Recogniser
	turned := on(udp(12000)).served()
	turned.Asked = now + 2*turnabout
	for i, step := range []struct {
		sockets []Socket
		want    string
	}{
		{program("a", on(udp(12000)).served()), "12000/udp"},
		{program("a", on(udp(12000))), "12000/udp"},
		{program("a", turned), ""},
		{program("b", on(udp(12000)).served()), ""},
		{program("c", on(udp(8303)).said(0, "DDNet")), "8303/udp"},
	} {
		if got := text(r.Recognise(now+time.Duration(i)*Interval, step.sockets)); got != step.want {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestAHostThatIsBackInItsMenuGoesWithinTenSeconds(t *testing.T) {
	var r Recogniser
	for _, since := range []time.Duration{0, lull, 10*time.Second - Interval} {
		if got := r.Recognise(now+since, program("ioquake3", on(udp(27960)).served())); len(got) == 1 != (since <= lull) {
			t.Errorf("%v after its last answer: %v", since, got)
		}
	}
}

func TestOnlyAGamesOwnUDPPortSuitsAnOpenRoom(t *testing.T) {
	for want, numbers := range map[bool][]uint16{true: {2302, 2342, 7777, 19132, 27015, 27960}, false: {3979, 4445, 6073, 6112, 8777, 25565, 3000, 44400}} {
		for _, number := range numbers {
			if IsPlayedOnUDP(number) != want {
				t.Errorf("%d: want %v", number, want)
			}
		}
	}
}

func TestAListLapsesAndNamesOnlyKnownGames(t *testing.T) {
	var board Board
	board.Hear(now, 7, Encode([]Hosted{{"OpenTTD", tcp(3979)}, {"\x1b[2J", udp(9)}}))
	if got := text(board.Games(now+Lifetime-1, 7)); got != "OpenTTD 3979/tcp, 9/udp" {
		t.Errorf("got %q", got)
	}
	if got := append(board.Games(now+Lifetime, 7), board.Games(now, 8)...); got != nil {
		t.Errorf("got %v", got)
	}
	if len(table().names) != len(ports.Games()) {
		t.Error("two names have one checksum")
	}
}

func FuzzBoard(f *testing.F) {
	f.Add(Encode(slices.Repeat([]Hosted{{"Doom", udp(666)}}, 2*maxHosted)))
	f.Fuzz(func(t *testing.T, list []byte) {
		var board Board
		board.Hear(now, 1, list)
		if games := board.Games(now, 1); len(games) > maxHosted || slices.ContainsFunc(games, func(g Hosted) bool { return g.Port.Number == 0 }) {
			t.Errorf("got %v", games)
		}
	})
}
