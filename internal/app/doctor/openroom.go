package doctor

import (
	"fmt"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/games"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// Games find the largest size that passes by sending a few that are too big.
const maxSizeProbes = 16

// isGames tells a game's UDP from that of a printer's or a mouse's software.
func isGames(number uint16) bool { return games.IsPlayedOnUDP(number) || games.LeadsElsewhere(number) }

var privateRoomFix = fault.Textf("%s, which carries any game: one player %s, and the others join with the invite.", fault.GoPrivate, fault.HostsARoom)

// judgeOpenRoom looks at what an open room would not carry.
func (t *traffic) judgeOpenRoom() {
	carried := where(t.flows, func(f control.Flow) bool { return !f.Inbound && f.Outcome == control.Carried })
	game, hosting := t.listener(port{protocolUDP, t.room.GamePort})
	refused := where(t.flows, func(f control.Flow) bool {
		return !f.Inbound && f.Outcome == control.Blocked && !remotePort(f).isSystems()
	})
	for _, f := range refused {
		// A browser's range of ports counts once, under its first.
		ports := distinct(where(refused, func(g control.Flow) bool { return localPort(g) == localPort(f) }), func(g control.Flow) uint16 { return g.RemotePort })
		scan := len(ports) >= scanSize
		gamePortUsed := len(carried) > 0 && idle(carried[0]) < idle(f)+liveTime
		socket, _ := t.listener(localPort(f))
		byTheGame := hosting && t.programAt(game) != "" && t.programAt(game) == t.programAt(socket)
		switch {
		case scan && !insists(f) && (gamePortUsed || hosting):
		case scan && f.RemotePort != slices.Min(ports):
		case f.Broadcast && (gamePortUsed || hosting) && !byTheGame:
		case gamePortUsed || byTheGame:
			if idle(f) < liveTime {
				t.find(checkGame, codeNeedsPrivateRoom, Warning,
					fmt.Sprintf("%s also sends to %s, but an open room carries only UDP %d.", t.who(socket), remotePort(f), t.room.GamePort), privateRoomFix)
			}
		case f.Protocol == protocolTCP:
			t.find(checkGame, codeNeedsPrivateRoom, Broken, fmt.Sprintf("A program tried %s, but an open room carries no TCP.", remotePort(f)), privateRoomFix)
		case f.Broadcast && slices.ContainsFunc(refused, func(g control.Flow) bool { return !g.Broadcast && remotePort(g) == remotePort(f) }):
			// The same port has stronger evidence.
		default:
			// It is the game if none has the room's port, and the port is a game's or the program has picked out a member.
			certain := !hosting && (isGames(f.RemotePort) || (socket != nil && !f.Broadcast))
			verb := "sent to"
			if socket != nil {
				verb = "sends to"
			}
			t.wrongGamePort(socket, verb, f.RemotePort, certain)
		}
	}
	if game == nil && len(carried) == 0 {
		t.judgeSilentHosts(refused)
	}
	t.judgeSizes(carried)
}

func (t *traffic) judgeSizes(carried []control.Flow) {
	for _, f := range where(t.flows, func(f control.Flow) bool { return f.Outcome == control.TooBig }) {
		adapted := f.Count <= maxSizeProbes && len(carried) > 0 && idle(carried[0]) <= idle(f)
		if socket, _ := t.listener(localPort(f)); socket != nil && !adapted {
			t.find(checkGame, codePacketTooBig, Warning,
				fmt.Sprintf("%s sends datagrams of more than %d bytes, which an open room cannot carry.", t.who(socket), ghost.MaxGameData),
				fault.Textf("%s, which carries any size, or lower the packet size in the game's settings.", fault.GoPrivate))
		}
	}
}

// judgeSilentHosts finds a game that waits on another port. It has no traffic
// to show, since the guests' own PCs drop their searches.
func (t *traffic) judgeSilentHosts(refused []control.Flow) {
	for _, s := range t.sockets {
		number := s.Local.Port()
		judged := slices.ContainsFunc(refused, func(f control.Flow) bool { return f.RemotePort == number })
		if !s.TCP && !s.Remote.IsValid() && isOffered(&s) && isGames(number) && !judged {
			t.wrongGamePort(&s, "listens on", number, false)
		}
	}
}

func (t *traffic) wrongGamePort(socket *sockets.Socket, verb string, number uint16, certain bool) {
	severity, code, fix := Warning, codeWrongGamePort, fault.Textf("%s, and reconnect with %s. Every member must do so.", fault.Leave, fault.Set("game_port", number))
	why := fmt.Sprintf("this open room carries %d", t.room.GamePort)
	if games.LeadsElsewhere(number) {
		code, why, fix = codeNeedsPrivateRoom, "games that use it play on TCP or on another port, and an open room carries one UDP port", privateRoomFix
	}
	if certain {
		severity = Broken
	} else {
		fix = "If that is your game, " + fix
	}
	t.find(checkGame, code, severity, fmt.Sprintf("%s %s UDP %d, but %s.", t.who(socket), verb, number, why), fix)
}
