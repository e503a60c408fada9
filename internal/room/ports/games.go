package ports

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:generate go run ./generate gamedig@5.3.3 gamedig.txt

// Each line of these is the fields of a Game, between tabs. Ports are items of allow.
var (
	//go:embed gamedig.txt
	gamedig string
	//go:embed classics.txt
	classics string
)

// Game is a line of the table of known games.
type Game struct {
	Name string
	// Play is where players connect, the likeliest first. Side is what else it uses, as for searches.
	Play, Side []Port
	// Words are what its programs are called, and what its announcements say, besides its name.
	Words []string
}

// Games returns the table. A classic comes first, and replaces gamedig's line of the same name.
var Games = sync.OnceValue(func() (games []*Game) {
	for line := range strings.Lines(classics + gamedig) {
		fields := strings.Split(strings.TrimSpace(line)+"\t\t\t", "\t")
		if fields[1] != "" && !slices.ContainsFunc(games, func(g *Game) bool { return g.Name == fields[0] }) {
			games = append(games, &Game{fields[0], slices.DeleteFunc(listOf(fields[1]), OnlyFinds), listOf(fields[2]), strings.Fields(fields[3])})
		}
	}
	return games
})

func listOf(items string) (list []Port) {
	err := eachPort(strings.Fields(items), func(number uint16, tcp, udp bool) {
		if tcp {
			list = append(list, TCP(number))
		}
		if udp {
			list = append(list, UDP(number))
		}
	})
	if err != nil {
		panic(err)
	}
	return list
}

var gameSet = lazily(func() (items []string) {
	for line := range strings.Lines(classics + gamedig) {
		fields := strings.Split(line+"\t\t", "\t")
		items = append(items, strings.Fields(fields[1]+" "+fields[2])...)
	}
	return items
})

var searchSet = lazily(func() []string {
	return strings.Fields("2757/udp 3979/udp 4445/udp 4555/udp 6073 6111/udp 8777/udp 11754/udp 20151/udp 28784/udp 47624/udp 47777/udp")
})

// OnlyFinds reports whether games are looked for on the port, and then played on another.
func OnlyFinds(p Port) bool { return searchSet().Has(p) }

// shared are games' ports that servers use too: Docker Swarm, PhotoPrism and
// SQL Server within DirectPlay's range, Oracle, Dex and Istio.
var sharedSet = lazily(func() []string { return strings.Fields("2100/tcp 2300-2400/tcp 5556/tcp 15000/tcp") })

// IsGameOrService reports whether the port is a game's if a player's own program has it.
func IsGameOrService(p Port) bool { return sharedSet().Has(p) && !IsService(p) && !IsDevelopers(p) }

// IsGame reports whether the number alone shows that the port is a game's.
func IsGame(p Port) bool {
	return gameSet().Has(p) && !sharedSet().Has(p) && !IsService(p) && !IsDevelopers(p)
}
