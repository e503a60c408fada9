package guard

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Socket is a UDP socket or a TCP listener of this PC's.
type Socket struct {
	TCP bool
	// Remote is set if a UDP socket is connected.
	Local, Remote netip.AddrPort
	// Players is set if it belongs to the player's account.
	Players bool
	// Process and Program are zero if the system does not tell. Program is safe to print.
	Process uint32
	Program string
}

// Round is the questions of one moment, with all that is needed to answer them
// away from the packet path: TakeInbound, TakeOutbound, Judge, and then each Settle.
type Round struct {
	now           time.Duration
	policy        *policy
	in, out       map[Question][]uint16
	announcements []announcement
	// opened holds the process to which each TCP port was open at its last verdict.
	opened map[ports.Port]uint32
	// goneSenders holds the verdicts that still stand, by the port that is sent to.
	goneSenders map[uint16]bool
	// advertised holds the last verdict on a record that named each port.
	advertised map[ports.Port]datedVerdict

	self                    netip.Addr
	homes                   []netip.Addr
	sockets                 []Socket
	inVerdicts, outVerdicts []Verdict
}

// TakeInbound begins a round. It must not overlap Inbound.
func (g *Guard) TakeInbound(now time.Duration) *Round {
	r := &Round{now: now, policy: g.policy.Load(), homes: g.Homes(), in: maps.Clone(g.In.open), opened: map[ports.Port]uint32{}, goneSenders: map[uint16]bool{}}
	for q := range r.in {
		if last := g.In.known[q]; last.open && !q.Advert {
			r.opened[q.Port] = last.holder.Process
		}
	}
	return r
}

// TakeOutbound must not overlap Outbound. Coming second, it has every
// announcement that a member can have acted on.
func (g *Guard) TakeOutbound(r *Round) {
	r.out, r.advertised = maps.Clone(g.Out.open), map[ports.Port]datedVerdict{}
	for q := range r.in {
		r.advertised[q.Port] = g.Out.known[Question{Port: q.Port, Advert: true}]
	}
	for q := range r.out {
		last, known := g.Out.known[Question{SearchTo: q.SearchTo}]
		if age := r.now - last.at; known && (age < openFor || last.holder.Local.IsValid() && age < senderMemory) {
			r.goneSenders[q.SearchTo] = last.open
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(r.in)), func(q Question) bool { return q.Port.TCP }) {
		r.announcements = g.announcements.clone()
	}
}

// Judge answers the questions. self is this PC's room address, and socketsOn asks the system.
func (r *Round) Judge(self netip.Addr, socketsOn func([]ports.Port) []Socket) {
	var wanted []ports.Port
	for _, q := range slices.AppendSeq(slices.Collect(maps.Keys(r.in)), maps.Keys(r.out)) {
		wanted = append(wanted, q.Port)
	}
	for _, a := range r.announcements {
		wanted = append(wanted, ports.UDP(a.from))
	}
	if len(wanted) == 0 {
		return
	}
	r.self, r.sockets = self, socketsOn(wanted)
	for q := range r.in {
		if q.Advert {
			r.inVerdicts = append(r.inVerdicts, r.judgeAdvert(q))
			continue
		}
		holder, _ := r.holder(q.Port, r.hearsTheRoom)
		r.inVerdicts = append(r.inVerdicts, Verdict{q, r.opens(q.Port, &holder), holder, r.binding(q.Port)})
	}
	r.judgeSenders(socketsOn)
}

func (r *Round) opens(port ports.Port, holder *Socket) bool {
	return r.policy.canOpen(port) && holder.CouldBeGame() && (!port.TCP || ports.IsGameOrService(port) || r.isAnnounced(port, holder))
}

func (r *Round) judgeSenders(socketsOn func([]ports.Port) []Socket) {
	var unknown []Question
	var wanted []ports.Port
	for q, named := range r.out {
		if q.Advert {
			r.outVerdicts = append(r.outVerdicts, r.judgeAdvert(q))
		} else if sender, found := r.holder(q.Port, isOffered); found {
			open := sender.CouldBeGame()
			r.outVerdicts = append(r.outVerdicts, Verdict{Question: q, open: open, holder: sender}, Verdict{Question: Question{SearchTo: q.SearchTo}, open: open, holder: sender})
		} else if open, known := r.goneSenders[q.SearchTo]; known {
			r.outVerdicts = append(r.outVerdicts, Verdict{Question: q, open: open})
		} else {
			unknown, wanted = append(unknown, q), append(wanted, pointedAt(q, named)...)
		}
	}
	if len(unknown) == 0 {
		return
	}
	// A program that has closed the socket already is known by a port that it listens on and names.
	r.sockets = socketsOn(wanted)
	for _, q := range unknown {
		open := slices.ContainsFunc(pointedAt(q, r.out[q]), r.couldBeGames)
		r.outVerdicts = append(r.outVerdicts, Verdict{Question: q, open: open}, Verdict{Question: Question{SearchTo: q.SearchTo}, open: open})
	}
}

func pointedAt(search Question, named []uint16) []ports.Port {
	all := []ports.Port{ports.UDP(search.SearchTo)}
	for _, number := range named {
		all = append(all, ports.UDP(number), ports.TCP(number))
	}
	return all
}

// SettleInbound must not overlap Inbound.
func (g *Guard) SettleInbound(now time.Duration, r *Round) { g.In.settle(now, r.inVerdicts) }

// SettleOutbound must not overlap Outbound.
func (g *Guard) SettleOutbound(now time.Duration, r *Round) { g.Out.settle(now, r.outVerdicts) }

// holder returns the socket on a port. Where several share it, one that is no game's counts.
func (r *Round) holder(port ports.Port, counts func(*Socket) bool) (holder Socket, found bool) {
	for _, s := range r.sockets {
		if s.TCP == port.TCP && s.Local.Port() == port.Number && counts(&s) && (!found || holder.CouldBeGame()) {
			holder, found = s, true
		}
	}
	return holder, found
}

func isOffered(s *Socket) bool { return !s.Local.Addr().IsLoopback() }

func (r *Round) hearsTheRoom(s *Socket) bool {
	addr := subnet.Four(s.Local.Addr())
	reached := addr.IsUnspecified() || addr == r.self || subnet.IsGroup(addr) || slices.Contains(r.homes, addr)
	return reached && (!s.Remote.IsValid() || subnet.Holds(s.Remote.Addr()))
}

func (r *Round) couldBeGames(port ports.Port) bool {
	holder, _ := r.holder(port, isOffered)
	return holder.CouldBeGame() && !ports.IsService(port) && !ports.IsDevelopers(port)
}

// isAnnounced takes a process's word for its own ports only, since any two bytes
// look like a port. A member can draw an answer, and have a number echoed in it,
// so no answer opens a debugger or a development server.
func (r *Round) isAnnounced(port ports.Port, listener *Socket) bool {
	if listener.Process != 0 && r.opened[port] == listener.Process || r.isAdvertised(port, listener) {
		return true // games stop announcing when the match begins
	}
	return slices.ContainsFunc(r.announcements, func(a announcement) bool {
		sender, _ := r.holder(ports.UDP(a.from), isOffered)
		if sender.Process != 0 && sender.Process == listener.Process {
			return a.mentions(port.Number) && (a.to != 0 || !ports.IsDevelopers(port))
		}
		// A launcher may announce a server, and a sender may be gone. Then the port must be spelt out, to all.
		unproven := sender.Process == 0 || ports.IsGame(ports.UDP(a.to))
		return unproven && a.to != 0 && r.now-a.at < unprovenLifetime && a.spells(port.Number) && r.couldBeGames(port)
	})
}
