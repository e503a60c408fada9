package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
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
}

func (t *traffic) judgeFirewall(system firewall) {
	letIn, profile := fault.Plain(system.letIn), ""
	if windows := t.exam.Firewall; windows != nil {
		letIn, profile = letInOnWindows(*windows), fmt.Sprintf(" Windows counts it as a %s network.", windows.Profile)
	}
	if relay := t.room.Relay; relay != nil && relay.Embedded {
		letIn += fault.Textf(". Also let in UDP %d from anywhere, for the relay on this PC", relay.Address.Port())
	}
	found := t.judgeBlockedPrograms() || t.judgeDroppedPorts(letIn, system.letInPort)
	if t.exam.Inbound == control.Dropped && !found {
		severity, message := Broken, "This PC's firewall drops what members send to %s, so games cannot be found or joined."
		if slices.ContainsFunc(t.flows, func(f control.Flow) bool {
			return f.Firewall == control.Passed || (!f.Inbound && f.Outcome == control.Accepted)
		}) {
			severity, message = Warning, "This PC's firewall lets only some ports in on %s, so LAN searches and other games may fail."
		}
		t.find(checkFirewall, codeFirewallDrops, severity, fmt.Sprintf(message, t.room.Interface), letIn)
	}
	if t.exam.Outbound == control.Dropped {
		t.find(checkFirewall, codeFirewallDrops, Broken,
			fmt.Sprintf("This PC's firewall stops programs from sending to %s, as a VPN's kill switch does.", t.room.Interface), fault.Plain(system.letOut))
	}
	if t.exam.Inbound == control.Untested {
		t.skip("The service could not open a socket on the room's address.", checkFirewall)
	} else {
		t.pass(checkFirewall, "A test packet from the room got in through %s.%s", t.room.Interface, profile)
	}
}

// judgeDroppedPorts reports members' packets that were seen not to reach a listening program.
func (t *traffic) judgeDroppedPorts(letIn fault.Text, letInPort func(port) string) (found bool) {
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
			fix := letIn
			if t.exam.Inbound == control.Passed { // other ports are open, so this one may be closed on purpose
				fix = ifYourGame(fault.Plain(letInPort(p)))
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

// letInOnWindows goes by the profile that the room's network really has, which is Public until it can be changed.
func letInOnWindows(windows control.Firewall) fault.Text {
	switch {
	case windows.Shut:
		return fault.Textf("in Windows Security, open \"Firewall & network protection\" and then \"%s network\", and untick \"Blocks all incoming connections\"", windows.Profile)
	case windows.On:
		return fault.Textf("%s, which renews its rule in Windows Firewall. If that does not help, "+
			"allow %s in any antivirus program or VPN, or ask whoever manages this PC", fault.Reconnect, subnet.Prefix)
	default:
		return fault.Textf("allow %s in your antivirus program's firewall or your VPN, since Windows Firewall is off for %s networks", subnet.Prefix, windows.Profile)
	}
}

// judgeBlockedPrograms reports a rule against a program that members have tried to reach.
func (t *traffic) judgeBlockedPrograms() (found bool) {
	if t.exam.Firewall == nil {
		return false
	}
	for _, p := range distinct(where(t.attempts(), gotThrough), localPort) {
		if socket, reachable := t.listener(p); reachable && slices.Contains(t.exam.Firewall.Blocked, p.item()) {
			t.find(checkFirewall, codeFirewallDrops, Broken,
				fmt.Sprintf("Windows Firewall has a rule that keeps members from %s, which listens on %s. Windows makes such a rule "+
					"when its question about a program is cancelled, and whatever is answered if the account is not an administrator's.",
					cmp.Or(t.programAt(socket), "a program"), p),
				ifYourGame(fault.Textf("%s, which lets in the room and nobody else", fault.Unblock.With(p.item()))))
			found = true
		}
	}
	return found
}
