package doctor

import (
	"fmt"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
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
		case out.Protocol == protocolUDP && socket == nil: // the game has quit
		case name == "" && len(fromMember) == 0 && idle(out) < liveTime:
			t.find(checkGame, codeNoSuchMember, Warning, fmt.Sprintf("%s is trying %s, which is nobody's address in this room.", t.who(socket), out.Member),
				fault.Textf("Give the game the host's address as %s shows it.", fault.Status))
		case name != "" && len(fromPort) > 0 && !slices.ContainsFunc(fromPort, gotThrough) && len(tried) < scanSize && !t.exchanges(out.Member, recentTime):
			t.find(checkGame, codeMemberNotListening, Warning, fmt.Sprintf("%s tried %s at %s, whose PC refused it.", t.who(socket), remotePort(out), name),
				fault.Textf("Check who hosts and on which port, and ask them to %s.", fault.RunDoctor))
		}
	}
}
