// Package games tells which of this PC's sockets are games that it hosts, and
// words that for the members. It does no I/O and reads no clock.
package games

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
)

// Hosted is a game at the port that a player would type. Name is from the table of known games, or empty.
type Hosted struct {
	Name string
	Port ports.Port
}

// Socket is a port that members can reach.
type Socket struct {
	Port ports.Port
	// Process and Program are zero if the system does not tell.
	Process uint32
	Program string
	// Own is set for a program of the player's that could be a game, and Allowed if the player has listed the port.
	Own, Allowed bool
	// Announced is set if the room has been pointed to the port. Said is what its program has announced or answered.
	Announced bool
	Said      []Announcement
	Role
}

// Announcement is a broadcast, or with To at 0 an answer to a member's.
type Announcement struct {
	At       time.Duration
	From, To uint16
	Payload  []byte
}

// Role is when a port last sent to a member who had spoken first, and to one who had not. Zero is never.
type Role struct{ Served, Asked time.Duration }

const (
	// A port that has gone on asking for this long after it last served has become a guest's.
	turnabout = 5 * time.Second
	// On a port that guests bind too, a game that has served nobody for this long may be back in its menu.
	lull = 7 * time.Second
)

// boundByGuests are the ports of games that take them whether they host, play or only show a menu.
var boundByGuests, _ = ports.Parse(strings.Fields(`2056/udp 2302/udp 3074/udp 6112-6119 12203/udp 20100/udp 27005/udp 27015-27017/udp
	27666/udp 27960-27963/udp 28004/udp 28070/udp 28960-28963/udp 29070/udp 30720/udp 54792/udp`))

// bystanders are browsers, chat programs and stores. They have many sockets, and talk to members too.
var bystanders = strings.Fields(`chrome chromium chromiumbrowse firefox firefoxbin firefoxesr socketprocess msedge msedgewebview2 brave opera
	vivaldi vivaldibin electron discord discordptb discordcanary vesktop teams msteams slack zoom skype telegram signal signaldesktop
	mumble murmur murmurd ts3 ts3clientwin64 steam steamwebhelper steamservice epicgameslauncher battle galaxyclient obs obs64`)

// Recogniser remembers when each socket appeared, so that what another program did on its port counts for nothing.
// Its zero value is ready.
type Recogniser struct {
	seen   map[identity]history
	lookAt time.Duration
}

type identity struct {
	port    ports.Port
	process uint32
}

type history struct {
	since time.Duration
	Role
}

// Recognise returns one game at most for each process, sorted by port.
func (r *Recogniser) Recognise(now time.Duration, sockets []Socket) (found []Hosted) {
	seen, processes := map[identity]history{}, map[identity][]Socket{}
	for _, s := range sockets {
		id := identity{s.Port, s.Process}
		h, known := r.seen[id]
		if !known {
			h.since = r.lookAt
		}
		s.Said = slices.DeleteFunc(s.Said, func(a Announcement) bool { return a.At < h.since })
		// A server that has been found stays one.
		if !boundByGuests.Has(s.Port) {
			s.Served = max(s.Served, h.Served)
		} else if !s.Port.TCP && now-s.Served > lull {
			s.Served = 0
		}
		s.Role = Role{after(h.since, s.Served), after(h.since, s.Asked)}
		if seen[id] = (history{h.since, s.Role}); s.Process != 0 {
			id.port = ports.Port{}
		}
		processes[id] = append(processes[id], s)
	}
	r.seen, r.lookAt = seen, now
	for _, held := range processes {
		if game, ok := recognise(held); ok {
			found = append(found, game)
		}
	}
	slices.SortFunc(found, func(a, b Hosted) int {
		return cmp.Or(cmp.Compare(a.Port.Number, b.Port.Number), cmp.Compare(a.Port.Protocol(), b.Port.Protocol()))
	})
	// A container has a process for each protocol.
	found = slices.CompactFunc(found, func(a, b Hosted) bool { return a.Port.Number == b.Port.Number })
	return found[:min(len(found), maxHosted)]
}

func after(since, at time.Duration) time.Duration {
	if at < since {
		return 0
	}
	return at
}

// recognise takes the sockets of one process.
func recognise(held []Socket) (Hosted, bool) {
	// Under Wine these are a whole prefix's, which may hold a store as well as its game.
	held = slices.DeleteFunc(held, func(s Socket) bool {
		program, _ := stem(s.Program)
		return slices.Contains(bystanders, program)
	})
	program, dedicated := "", false
	if i := slices.IndexFunc(held, func(s Socket) bool { return !strings.HasPrefix(s.Program, "wineserver") }); i >= 0 {
		program, dedicated = stem(held[i].Program)
	}
	game := agreedGame(program, held)
	hosting := slices.DeleteFunc(slices.Clone(held), func(s Socket) bool { return !s.hosts(game, dedicated) })
	if len(hosting) == 0 {
		return Hosted{}, false
	}
	// In another game's table a side port may be the main one, so the game that has most of the ports speaks.
	likeliest := likeliestGames(held)
	if game != nil {
		likeliest = []*ports.Game{game}
	}
	best := slices.MinFunc(hosting, func(a, b Socket) int {
		return cmp.Or(cmp.Compare(a.rank(likeliest), b.rank(likeliest)), cmp.Compare(a.Port.Number, b.Port.Number))
	})
	if game != nil || len(likeliest) == 1 && isTelling(best.Port) && slices.Contains(likeliest[0].Play, best.Port) {
		return Hosted{likeliest[0].Name, best.Port}, true
	}
	return Hosted{Port: best.Port}, true
}

// hosts takes the game that the program or its announcements agree on, if any.
func (s *Socket) hosts(game *ports.Game, dedicated bool) bool {
	guest := s.Asked > 0 && (s.Served == 0 || s.Asked > s.Served+turnabout)
	serving, known, chosen := s.Served > 0 && !guest, IsPlayedOn(s.Port), s.Port.Number < ports.FirstClientPort
	switch {
	case ports.OnlyFinds(s.Port) || ports.IsService(s.Port):
		return false
	case dedicated && (isTelling(s.Port) || game != nil && (known || chosen)):
		return true
	case guest && (!s.Port.TCP || boundByGuests.Has(s.Port)):
		return false
	case !s.Port.TCP && boundByGuests.Has(s.Port):
		return serving
	case isTelling(s.Port), game != nil && slices.Contains(game.Play, s.Port):
		return true
	case !s.Own:
		return known && serving
	default:
		return s.Announced || s.Allowed && !ports.IsDevelopers(s.Port) || serving && (known || !s.Port.TCP && (chosen || len(s.Said) > 0))
	}
}

// isTelling reports whether games are played on the port, and nothing else is likely to have it.
func isTelling(port ports.Port) bool {
	return IsPlayedOn(port) && ports.IsGame(port) && port.Number < ports.FirstClientPort
}

// rank is lowest for the port that a player would type.
func (s *Socket) rank(games []*ports.Game) int {
	return slices.Index([]bool{
		slices.ContainsFunc(games, func(g *ports.Game) bool { return slices.Contains(g.Play, s.Port) }),
		s.Announced && s.Port.TCP,
		s.Announced,
		!slices.ContainsFunc(games, func(g *ports.Game) bool { return slices.Contains(g.Side, s.Port) }),
		true,
	}, true)
}
