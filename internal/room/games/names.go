package games

import (
	"bytes"
	"hash/crc32"
	"slices"
	"strings"
	"sync"

	"github.com/ghostlan/ghostlan/internal/room/ports"
)

// index is the table of known games, by what they are looked up by.
type index struct {
	playedOn map[ports.Port][]*ports.Game
	byWord   map[string]*ports.Game
	names    map[uint32]string
}

var table = sync.OnceValue(func() index {
	t := index{map[ports.Port][]*ports.Game{}, map[string]*ports.Game{}, map[uint32]string{}}
	for _, game := range ports.Games() {
		for _, port := range game.Play {
			t.playedOn[port] = append(t.playedOn[port], game)
		}
		for _, word := range append([]string{plain(game.Name)}, game.Words...) {
			if t.byWord[word] == nil {
				t.byWord[word] = game
			}
		}
		t.names[idOf(game.Name)] = game.Name
	}
	return t
})

// idOf is the same in every version that has the name, and 0 for none.
func idOf(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

// IsPlayedOn reports whether a known game takes its players on the port.
func IsPlayedOn(port ports.Port) bool { return len(table().playedOn[port]) > 0 }

// IsPlayedOnUDP reports whether the number alone suggests a game that is played by UDP, and needs no TCP.
func IsPlayedOnUDP(number uint16) bool {
	return isTelling(ports.UDP(number)) && slices.ContainsFunc(table().playedOn[ports.UDP(number)], func(g *ports.Game) bool {
		return !slices.Contains(g.Play, ports.TCP(number))
	})
}

// LeadsElsewhere reports whether a UDP port only serves to find a game, or belongs to one that is played on TCP.
func LeadsElsewhere(number uint16) bool {
	return ports.OnlyFinds(ports.UDP(number)) || ports.IsGame(ports.UDP(number)) && isTelling(ports.TCP(number)) && !IsPlayedOnUDP(number)
}

// plain keeps letters and digits, in lower case.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(text))
}

// stem turns "teeworlds_srv.exe" into "teeworlds", and reports whether the name is a dedicated server's.
func stem(program string) (word string, dedicated bool) {
	program, _, _ = strings.Cut(program, ".")
	word = plain(program)
	for _, ending := range []string{"dedicatedserver", "dedicated", "server", "srv", "ded"} {
		if start, ok := strings.CutSuffix(word, ending); ok {
			return start, true
		}
	}
	// Linux cuts a name after 15 bytes.
	if start, _, ok := strings.Cut(word, "serv"); ok && len(program) == 15 {
		return start, true
	}
	return word, strings.HasPrefix(word, "srcds") || strings.HasPrefix(word, "hlds")
}

// agreedGame returns the game that an announcement names on one of that game's ports, or else the one that the program is called after.
func agreedGame(program string, held []Socket) *ports.Game {
	var named []*ports.Game
	for _, s := range held {
		for _, a := range s.Said {
			for _, word := range wordsIn(a.Payload) {
				if game := table().byWord[word]; game != nil && (uses(game, s.Port) || uses(game, ports.UDP(a.From)) || uses(game, ports.UDP(a.To))) {
					named = append(named, game)
				}
			}
		}
	}
	if i := slices.IndexFunc(ports.Games(), func(g *ports.Game) bool { return slices.Contains(named, g) }); i >= 0 {
		return ports.Games()[i]
	}
	return table().byWord[program]
}

// wordsIn returns each whole field of text, alone and after the one before it, which may be its key.
func wordsIn(payload []byte) (words []string) {
	key := ""
	for field := range bytes.FieldsFuncSeq(payload, func(r rune) bool { return r < ' ' || strings.ContainsRune(`\[]`, r) }) {
		word := plain(string(field))
		words, key = append(words, word, key+word), word
	}
	return words
}

func uses(game *ports.Game, port ports.Port) bool {
	return slices.Contains(game.Play, port) || slices.Contains(game.Side, port)
}

// likeliestGames returns, of the games that are played on one of the ports, those that use most of them.
func likeliestGames(held []Socket) (likeliest []*ports.Game) {
	most := 0
	for _, s := range held {
		for _, game := range table().playedOn[s.Port] {
			count := len(slices.DeleteFunc(slices.Clone(held), func(s Socket) bool { return !uses(game, s.Port) }))
			if count > most {
				most, likeliest = count, nil
			}
			if count == most && !slices.Contains(likeliest, game) {
				likeliest = append(likeliest, game)
			}
		}
	}
	return likeliest
}
