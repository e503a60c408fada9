package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
)

// The system answers a SYN at once, whatever the listening program is doing.
const synAnswerTime = 300 * time.Millisecond

// firewall is this PC's. Which one is installed decides only the advice.
type firewall struct {
	// letIn and letOut say how to open it for the room, and letInPort for one port. Each is a clause.
	letIn, letOut string
	letInPort     func(port) string
	// letInHome says how to open it for housemates' searches.
	letInHome string
	// unblock says how to remove a rule against a program, or returns "" if there is none.
	unblock func(program sockets.Program, protocol string) string
}

func (t *traffic) judgeFirewall(system firewall) {
	if relay := t.room.Relay; relay != nil && relay.Embedded {
		system.letIn += fmt.Sprintf(". Also let in UDP %d from anywhere, for the relay on this PC", relay.Address.Port())
	}
	found := t.judgeBlockedPrograms(system) || t.judgeDroppedPorts(system)
	if t.exam.Inbound == control.Dropped && !found {
		severity, message := Broken, "This PC's firewall drops what members send to %s, so games cannot be found or joined."
		if slices.ContainsFunc(t.flows, func(f control.Flow) bool {
			return f.Firewall == control.Passed || (!f.Inbound && f.Outcome == control.Accepted)
		}) {
			severity, message = Warning, "This PC's firewall lets only some ports in on %s, so LAN searches and other games may fail."
		}
		t.find(checkFirewall, codeFirewallDrops, severity, fmt.Sprintf(message, t.room.Interface), sentence(system.letIn))
	}
	if t.exam.Outbound == control.Dropped {
		t.find(checkFirewall, codeFirewallDrops, Broken,
			fmt.Sprintf("This PC's firewall stops programs from sending to %s, as a VPN's kill switch does.", t.room.Interface), sentence(system.letOut))
	}
	if t.exam.Inbound == control.Untested {
		t.skip("The service could not open a socket on the room's address.", checkFirewall)
	} else {
		t.pass(checkFirewall, "A test packet from the room got in through %s.", t.room.Interface)
	}
}

// judgeDroppedPorts reports members' packets that were seen not to reach a listening program.
func (t *traffic) judgeDroppedPorts(system firewall) (found bool) {
	dropped := where(t.flows, func(f control.Flow) bool {
		return t.name(f.Member) != "" && ((f.Firewall == control.Dropped && !t.isAnswered(f)) || t.isUnansweredSYN(f))
	})
	for _, p := range distinct(dropped, localPort) {
		if socket, reachable := t.listener(p); reachable {
			names := t.names(where(dropped, func(f control.Flow) bool { return localPort(f) == p }))
			listener := "a program"
			if name := t.programAt(socket); name != "" {
				listener = name
			}
			fix := sentence(system.letIn)
			if t.exam.Inbound == control.Passed { // other ports are open, so this one may be closed on purpose
				fix = ifYourGame(system.letInPort(p))
			}
			t.find(checkFirewall, codeFirewallDrops, Broken,
				fmt.Sprintf("This PC's firewall drops what %s to %s, where %s listens.", subject(names, "sends", "send"), p, listener), fix)
			found = true
		}
	}
	return found
}

// isAnswered is true of a server in a container, whose packets are forwarded
// and so never come out behind the firewall.
func (t *traffic) isAnswered(in control.Flow) bool {
	return slices.ContainsFunc(t.flows, func(out control.Flow) bool {
		return !out.Inbound && gotThrough(out) && out.Member == in.Member && localPort(out) == localPort(in) && idle(out) < liveTime
	})
}

func (t *traffic) isUnansweredSYN(syn control.Flow) bool {
	if !syn.Inbound || syn.Protocol != protocolTCP || syn.Outcome != control.Carried || idle(syn) >= liveTime || (syn.Count < 2 && idle(syn) < synAnswerTime) {
		return false
	}
	return !slices.ContainsFunc(t.flows, func(out control.Flow) bool {
		answer := !out.Inbound && out.Member == syn.Member && localPort(out) == localPort(syn)
		return answer && (out.RemotePort == syn.RemotePort || idle(out) <= idle(syn))
	})
}

// judgeBlockedPrograms reports a rule against a program that members have tried to reach.
func (t *traffic) judgeBlockedPrograms(system firewall) (found bool) {
	if system.unblock == nil {
		return false
	}
	for _, p := range distinct(where(t.attempts(), gotThrough), localPort) {
		socket, reachable := t.listener(p)
		if !reachable {
			continue
		}
		if fix := system.unblock(t.program(*socket), p.protocol); fix != "" {
			t.find(checkFirewall, codeFirewallDrops, Broken,
				fmt.Sprintf("A firewall rule keeps members from %s, which listens on %s.", t.programAt(socket), p), ifYourGame(fix))
			found = true
		}
	}
	return found
}
