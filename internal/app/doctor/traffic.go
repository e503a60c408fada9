package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// Long enough to try the game, leave it, and type a command.
	recentTime = time.Minute
	// What has been silent for less than this is still going on.
	liveTime = 10 * time.Second
	// Games go on sending for up to this long to a player who has quit.
	quitTime = 30 * time.Second
	// Whoever tries this many ports, or addresses, is looking around rather than failing.
	scanSize = 3
	// A server browser asks each port once a refresh. A game that wants in asks this often.
	insistentCount = 4
	// Below this are the system's TCP services, which it tries of its own accord.
	firstGamePort = 1024

	protocolUDP = "udp"
	protocolTCP = "tcp"
)

// traffic judges the room's flows against this PC's sockets.
type traffic struct {
	*Report
	room control.Status
	exam control.Examination
	// flows are the recent ones of exam.Flows, the latest first.
	flows   []control.Flow
	sockets []sockets.Socket
	program func(sockets.Socket) sockets.Program
	// notes are what was seen and is no fault.
	notes []string
}

func examineTraffic(_ context.Context, r *Report, e evidence) {
	if !e.connected() {
		r.skip(whyNoRoom(e), checkFirewall, checkGame)
		return
	}
	if e.exam == nil {
		r.skip(noEvidence, checkFirewall, checkGame)
		return
	}
	list, err := sockets.All()
	if err != nil {
		r.skip(fmt.Sprintf("This PC's sockets cannot be listed (%v).", err), checkFirewall, checkGame)
		return
	}
	programs := sync.OnceValue(func() []sockets.Program { return new(sockets.Finder).Programs(list) }) // seldom needed
	t := newTraffic(r, *e.status, *e.exam, list, func(s sockets.Socket) sockets.Program { return programs()[slices.Index(list, s)] })
	t.judgeFirewall(thisFirewall(e.status.Interface))
	t.judgeGame()
}

func newTraffic(r *Report, room control.Status, exam control.Examination, list []sockets.Socket, program func(sockets.Socket) sockets.Program) *traffic {
	t := &traffic{Report: r, room: room, exam: exam, sockets: list, program: program}
	t.flows = where(exam.Flows, func(f control.Flow) bool { return idle(f) < recentTime && f.Outcome != control.StaysHome })
	slices.SortStableFunc(t.flows, func(a, b control.Flow) int { return cmp.Compare(a.IdleMS, b.IdleMS) })
	return t
}

func (t *traffic) judgeGame() {
	t.judgeRequests()
	t.judgeAttempts()
	t.judgeBindings()
	t.judgeTargets()
	if !t.room.Private {
		t.judgeOpenRoom()
	}
	t.listAnnouncements()
	if t.exam.NoDiscovery {
		t.notes = append(t.notes, "With discovery off, games' broadcasts on the home network are not copied into the room.")
	}
	var partners []string
	for _, peer := range t.room.Peers {
		if t.exchanges(peer.Address, recentTime) {
			partners = append(partners, nameOf(peer))
		}
	}
	if t.room.Private {
		t.judgeHeldBack(len(partners) > 0)
	}
	switch notes := strings.Join(slices.Insert(t.notes, 0, ""), " "); {
	case len(partners) > 0:
		t.pass(checkGame, "Game traffic has gone to and from %s in the last minute.%s", and(partners), notes)
	case len(t.flows) > 0:
		t.pass(checkGame, "No fault shows in the last minute's traffic, but no game has talked with a member.%s", notes)
	default:
		t.skip("No game has used the room in the last minute: host or search in the game, then run the doctor again."+notes, checkGame)
	}
}

func idle(f control.Flow) time.Duration { return time.Duration(f.IdleMS) * time.Millisecond }

func where(flows []control.Flow, keep func(control.Flow) bool) []control.Flow {
	return slices.DeleteFunc(slices.Clone(flows), func(f control.Flow) bool { return !keep(f) })
}

// distinct returns the values that the flows have, in order of first appearance.
func distinct[T comparable](flows []control.Flow, value func(control.Flow) T) (values []T) {
	for _, f := range flows {
		if v := value(f); !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values
}

// port is a protocol and a number.
type port struct {
	protocol string
	number   uint16
}

func (p port) String() string { return fmt.Sprintf("%s %d", strings.ToUpper(p.protocol), p.number) }

// item is the port as `ghostlan allow` takes it.
func (p port) item() string { return fmt.Sprintf("%d/%s", p.number, p.protocol) }

func (p port) isSystems() bool { return p.protocol == protocolTCP && p.number < firstGamePort }

func localPort(f control.Flow) port      { return port{f.Protocol, f.LocalPort} }
func remotePort(f control.Flow) port     { return port{f.Protocol, f.RemotePort} }
func memberOf(f control.Flow) netip.Addr { return f.Member }

// gotThrough is true of what a program, rather than the system, has sent across.
func gotThrough(f control.Flow) bool {
	return f.Outcome == control.Carried || f.Outcome == control.Accepted
}

func insists(f control.Flow) bool {
	return !f.Broadcast && f.Count >= insistentCount && idle(f) < liveTime
}

// exchanges reports whether programs here and at the member have both lately sent to the other.
func (t *traffic) exchanges(member netip.Addr, within time.Duration) bool {
	across := where(t.flows, func(f control.Flow) bool {
		return f.Member == member && !f.Broadcast && gotThrough(f) && idle(f) < within
	})
	return len(distinct(across, func(f control.Flow) bool { return f.Inbound })) == 2
}

// name is empty for an address that no member has now.
func (t *traffic) name(member netip.Addr) string {
	for _, peer := range t.room.Peers {
		if peer.Address == member {
			return nameOf(peer)
		}
	}
	return ""
}

func (t *traffic) names(flows []control.Flow) (names []string) {
	for _, member := range distinct(flows, memberOf) {
		names = append(names, t.name(member))
	}
	slices.Sort(names)
	return names
}

// listener returns the socket on a local port, if any, and whether the room can reach it.
func (t *traffic) listener(p port) (found *sockets.Socket, reachable bool) {
	for i, s := range t.sockets {
		if s.TCP != (p.protocol == protocolTCP) || s.Local.Port() != p.number || (s.Remote.IsValid() && !subnet.Holds(s.Remote.Addr())) {
			continue
		}
		addr := subnet.Four(s.Local.Addr())
		// A private room delivers to this PC's home addresses too.
		if addr.IsUnspecified() || addr == t.room.Address || subnet.IsGroup(addr) || t.room.Private && addr.Is4() && !addr.IsLoopback() {
			return &t.sockets[i], true
		}
		if found == nil || found.Local.Addr().IsLoopback() {
			found = &t.sockets[i]
		}
	}
	return found, false
}

// programAt names what holds a socket, or returns "".
func (t *traffic) programAt(socket *sockets.Socket) string {
	if socket == nil {
		return ""
	}
	return safetext.Clean(t.program(*socket).Name)
}

// who begins a sentence about what holds a socket.
func (t *traffic) who(socket *sockets.Socket) string {
	if name := t.programAt(socket); name != "" {
		return "The program " + name
	}
	return "A program"
}

func (t *traffic) listAnnouncements() {
	carried := where(t.flows, func(f control.Flow) bool { return f.Broadcast && (f.Outcome == control.Carried || f.Inbound) })
	destination := func(f control.Flow) uint16 {
		if f.Inbound {
			return f.LocalPort
		}
		return f.RemotePort
	}
	for _, number := range slices.Sorted(slices.Values(distinct(carried, destination))) {
		a := Announcement{Port: number, HeardFrom: []Sender{}}
		for _, f := range where(carried, func(f control.Flow) bool { return destination(f) == number }) {
			if member := (Sender{t.name(f.Member), f.Member}); !f.Inbound {
				socket, _ := t.listener(localPort(f))
				a.Sent, a.Program = a.Sent+f.Count, cmp.Or(a.Program, t.programAt(socket))
			} else if member.Name != "" && !slices.Contains(a.HeardFrom, member) {
				a.HeardFrom = append(a.HeardFrom, member)
			}
		}
		slices.SortFunc(a.HeardFrom, func(a, b Sender) int { return a.Address.Compare(b.Address) })
		if a.Sent > 0 || len(a.HeardFrom) > 0 {
			t.Announcements = append(t.Announcements, a)
		}
	}
}
