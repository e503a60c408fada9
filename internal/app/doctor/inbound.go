package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
)

// attempts returns the flows that present members began, to a port here.
func (t *traffic) attempts() []control.Flow {
	return where(t.flows, func(f control.Flow) bool {
		return f.Inbound && t.name(f.Member) != "" && (f.Outcome == control.Blocked || f.Outcome == control.Carried) && !t.wasInvited(f)
	})
}

// wasInvited reports whether a program here had lately spoken, so that the flow
// is an answer, or the tail of a game that has quit.
func (t *traffic) wasInvited(in control.Flow) bool {
	return !in.Broadcast && slices.ContainsFunc(t.exam.Flows, func(out control.Flow) bool {
		switch {
		case out.Inbound || !gotThrough(out) || out.Protocol != in.Protocol || idle(out)-idle(in) > quitTime:
			return false
		case !t.room.Private:
			// An open room hands the game port whatever a closed socket was due.
			return out.Broadcast || out.Member == in.Member
		default:
			return out.LocalPort == in.LocalPort && (out.Broadcast || (out.Member == in.Member && out.RemotePort == in.RemotePort))
		}
	})
}

// judgeAttempts looks at what members have tried to reach on this PC.
func (t *traffic) judgeAttempts() {
	attempts := t.attempts()
	scans := where(attempts, func(f control.Flow) bool {
		alike := where(attempts, func(g control.Flow) bool { return g.Member == f.Member && g.Protocol == f.Protocol && !g.Broadcast })
		return !f.Broadcast && len(distinct(alike, localPort)) >= scanSize
	})
	t.judgeScans(scans)
	for _, p := range distinct(attempts, localPort) {
		socket, reachable := t.listener(p)
		// A broadcast or a scan is meant for a port only if some game has it.
		meant := where(attempts, func(f control.Flow) bool {
			return localPort(f) == p && (isOffered(socket) || (!f.Broadcast && !slices.Contains(scans, f)))
		})
		switch {
		case len(meant) == 0 || reachable || p.isSystems():
		case socket != nil:
			severity := Warning
			if slices.ContainsFunc(meant, func(f control.Flow) bool { return !f.Broadcast }) || !t.room.Private || isGames(p.number) {
				severity = Broken
			}
			t.wrongAddress(severity, socket, p)
		default:
			t.nothingListens(meant, p)
		}
	}
}

// judgeScans tells a game with several ports from a server browser, which does not insist.
func (t *traffic) judgeScans(scans []control.Flow) {
	for _, member := range distinct(scans, memberOf) {
		tries := where(scans, func(f control.Flow) bool { return f.Member == member })
		insistent := where(tries, func(f control.Flow) bool { return insists(f) && !localPort(f).isSystems() })
		if len(insistent) == 0 || t.exchanges(member, recentTime) || slices.ContainsFunc(tries, func(f control.Flow) bool {
			socket, _ := t.listener(localPort(f))
			return isOffered(socket)
		}) {
			t.notes = append(t.notes, t.name(member)+" has tried a number of ports here, as a server browser does.")
			continue
		}
		first := slices.MinFunc(insistent, func(a, b control.Flow) int { return cmp.Compare(a.LocalPort, b.LocalPort) })
		t.find(checkGame, codeNothingListens, Broken,
			fmt.Sprintf("%s is trying %s and other ports, and nothing here listens on them.", t.name(member), localPort(first)), hostHereFix)
	}
}

// isOffered reports whether there is a socket, and one that is meant for other PCs.
func isOffered(socket *sockets.Socket) bool {
	return socket != nil && !socket.Local.Addr().IsLoopback()
}

const hostHereFix fault.Text = "Host the game on this PC, on that port. If another player hosts, give out that player's address instead."

func (t *traffic) nothingListens(tries []control.Flow, p port) {
	severity := Broken
	if !slices.ContainsFunc(tries, func(f control.Flow) bool { return !t.exchanges(f.Member, liveTime) }) {
		severity = Warning // they play here on another port
	}
	who := subject(t.names(tries), "is trying", "are trying")
	if idle(tries[0]) >= liveTime {
		who = and(t.names(tries)) + " tried"
	}
	fix := hostHereFix
	if tries[0].Outcome == control.Blocked {
		fix += fault.Textf(" If this PC forwards the port to a game in a container or on another machine, %s.", fault.AllowPort.With(p.item()))
	}
	t.find(checkGame, codeNothingListens, severity, fmt.Sprintf("%s %s, and nothing here listens on it.", who, p), fix)
}

// judgeBindings finds a game that is tied to another adapter before any member tries it.
func (t *traffic) judgeBindings() {
	ports := distinct(where(t.flows, func(f control.Flow) bool {
		// A browser's call, or Discord's, tries a member from a socket on each adapter.
		return f.Outcome == control.ForeignSource && !f.Broadcast && !slices.ContainsFunc(t.flows, func(g control.Flow) bool {
			return !g.Inbound && gotThrough(g) && g.Member == f.Member && remotePort(g) == remotePort(f)
		})
	}), localPort)
	if !t.room.Private {
		ports = append(ports, port{protocolUDP, t.room.GamePort})
	}
	for _, p := range ports {
		if socket, reachable := t.listener(p); socket != nil && !reachable {
			t.wrongAddress(Broken, socket, p)
		} else if socket == nil && t.sendsFromElsewhere(p) {
			t.find(checkGame, codeWrongAddress, Warning, "A program sent to the room from another of this PC's addresses, which the room does not carry.", t.bindFix())
		}
	}
}

// sendsFromElsewhere is for a TCP client, whose socket is in no list of listeners.
func (t *traffic) sendsFromElsewhere(p port) bool {
	return p.protocol == protocolTCP && slices.ContainsFunc(t.flows, func(f control.Flow) bool {
		return f.Outcome == control.ForeignSource && localPort(f) == p && idle(f) < liveTime
	})
}

func (t *traffic) wrongAddress(severity Severity, socket *sockets.Socket, p port) {
	t.find(checkGame, codeWrongAddress, severity,
		fmt.Sprintf("%s listens for %s on %s only, so the room cannot reach it.", t.who(socket), p, socket.Local.Addr()), t.bindFix())
}

func (t *traffic) bindFix() fault.Text {
	return ifYourGame(fault.Textf("set its address to %s (%s), or to all addresses (0.0.0.0), and restart it", t.room.Address, t.room.Interface))
}
