package doctor

import (
	"fmt"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/ghost"
)

const (
	// Games find the largest size that passes by sending a few that are too big.
	maxSizeProbes = 16
	// Below this are the system's services, which it tries of its own accord.
	firstGamePort = 1024

	privateRoomFix = "Use a private room, which carries every port: one player runs `ghostlan host`, and the others join with the invite."
)

// judgeTargets looks at whom programs here have tried to reach.
func (t *traffic) judgeTargets() {
	sent := where(t.flows, func(f control.Flow) bool {
		return !f.Inbound && !f.Broadcast && f.Outcome == control.Carried
	})
	if len(distinct(where(sent, func(f control.Flow) bool { return t.name(f.Member) == "" }), memberOf)) >= scanSize {
		return // a sweep of the room's addresses, to which most say no
	}
	for _, out := range sent {
		socket, _ := t.listener(localPort(out))
		fromMember := where(t.exam.Flows, func(in control.Flow) bool { return in.Inbound && in.Member == out.Member })
		fromPort := where(fromMember, func(in control.Flow) bool { return remotePort(in) == remotePort(out) })
		tried := distinct(where(sent, func(f control.Flow) bool { return f.Member == out.Member && f.Protocol == out.Protocol }), remotePort)
		switch name := t.name(out.Member); {
		case out.Protocol == udp && socket == nil: // the game has quit
		case name == "" && len(fromMember) == 0 && idle(out) < liveTime:
			t.find(checkGame, codeNoSuchMember, Warning, fmt.Sprintf("%s is trying %s, which is nobody's address in this room.", t.who(socket), out.Member),
				"Give the game the host's address as `ghostlan status` shows it.")
		case name != "" && len(fromPort) > 0 && !slices.ContainsFunc(fromPort, gotThrough) && len(tried) < scanSize && !t.exchanges(out.Member, recentTime):
			t.find(checkGame, codeMemberNotListening, Warning, fmt.Sprintf("%s tried %s at %s, whose PC refused it.", t.who(socket), remotePort(out), name),
				"Check who hosts and on which port, and ask them to run `ghostlan doctor`.")
		}
	}
}

// judgeOpenRoom looks at what an open room would not carry.
func (t *traffic) judgeOpenRoom() {
	carried := where(t.flows, func(f control.Flow) bool { return !f.Inbound && f.Outcome == control.Carried })
	_, hosting := t.listener(port{udp, t.room.GamePort})
	refused := where(t.flows, func(f control.Flow) bool { return !f.Inbound && f.Outcome == control.Blocked })
	for _, f := range refused {
		// A browser's range of ports counts once, under its first.
		ports := distinct(where(refused, func(g control.Flow) bool { return localPort(g) == localPort(f) }), func(g control.Flow) uint16 { return g.RemotePort })
		scan := len(ports) >= scanSize
		gamePortUsed := len(carried) > 0 && idle(carried[0]) < idle(f)+liveTime
		socket, _ := t.listener(localPort(f))
		switch {
		case scan && (gamePortUsed || f.RemotePort != slices.Min(ports)):
		case f.Broadcast && (gamePortUsed || hosting): // the game is on the right port, so this is another program
		case f.Protocol == tcp && f.RemotePort < firstGamePort:
		case gamePortUsed:
			if idle(f) < liveTime {
				t.find(checkGame, codeNeedsPrivateRoom, Warning,
					fmt.Sprintf("%s also sends to %s, but an open room carries only UDP %d.", t.who(socket), remotePort(f), t.room.GamePort), privateRoomFix)
			}
		case f.Protocol == tcp:
			t.find(checkGame, codeNeedsPrivateRoom, Broken, fmt.Sprintf("A program tried %s, but an open room carries no TCP.", remotePort(f)), privateRoomFix)
		default:
			t.wrongGamePort(f, t.who(socket), socket != nil)
		}
	}
	for _, f := range where(t.flows, func(f control.Flow) bool { return f.Outcome == control.TooBig }) {
		adapted := f.Count <= maxSizeProbes && len(carried) > 0 && idle(carried[0]) <= idle(f)
		if socket, _ := t.listener(localPort(f)); socket != nil && !adapted {
			t.find(checkGame, codePacketTooBig, Warning,
				fmt.Sprintf("%s sends datagrams of more than %d bytes, which an open room cannot carry.", t.who(socket), ghost.MaxGameData),
				"Use a private room, which carries any size, or lower the packet size in the game's settings.")
		}
	}
}

// wrongGamePort is certain only of a running program that has picked out a
// member: a broadcast may be from a printer's or a mouse's software.
func (t *traffic) wrongGamePort(f control.Flow, who string, running bool) {
	severity, verb, fix := Warning, "sent", "If that is your game, disconnect"
	if running {
		verb = "sends"
	}
	if running && !f.Broadcast {
		severity, fix = Broken, "Disconnect"
	}
	if f.Broadcast && slices.ContainsFunc(t.flows, func(g control.Flow) bool {
		return !g.Inbound && !g.Broadcast && g.Outcome == control.Blocked && remotePort(g) == remotePort(f)
	}) {
		return // the same port has stronger evidence
	}
	t.find(checkGame, codeWrongGamePort, severity,
		fmt.Sprintf("%s %s to %s, but this open room carries %d.", who, verb, remotePort(f), t.room.GamePort),
		fmt.Sprintf("%s, and reconnect with `--game-port %d`. Every member must do so.", fix, f.RemotePort))
}
