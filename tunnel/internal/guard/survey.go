package guard

import (
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/games"
	"github.com/ghostlan/ghostlan/internal/room/ports"
)

// TakeSurvey begins a round that asks about every port, and settles nothing. It must not overlap Outbound.
func (g *Guard) TakeSurvey(now time.Duration) *Round {
	r := &Round{now: now, policy: g.policy.Load(), homes: g.Homes(), announcements: g.announcements.clone(), advertised: map[ports.Port]datedVerdict{}}
	for q, verdict := range g.Out.known {
		if q.Advert && verdict.open {
			r.advertised[q.Port] = verdict
		}
	}
	return r
}

// Announcing returns the ports that have sent an announcement, or are spelt out in one or in a record.
func (r *Round) Announcing() map[uint16]bool {
	numbers := map[uint16]bool{}
	for _, a := range r.announcements {
		for _, number := range append(numbersInText(a.payload), a.from) {
			numbers[number] = true
		}
	}
	for port := range r.advertised {
		numbers[port.Number] = true
	}
	return numbers
}

// Reachable returns the ports among these sockets at which a member could arrive unasked.
// announced holds the process of each that was announced at the last survey.
func (r *Round) Reachable(self netip.Addr, sockets []Socket, announced map[ports.Port]uint32) (found []games.Socket) {
	r.self, r.sockets, r.opened = self, sockets, announced
	for _, s := range sockets {
		port := ports.Port{TCP: s.TCP, Number: s.Local.Port()}
		holder, hears := r.holder(port, r.hearsTheRoom)
		if !hears || holder != s || s.Remote.IsValid() || !r.policy.isOpen(port) && !r.opens(port, &s) {
			continue
		}
		socket := games.Socket{Port: port, Process: s.Process, Program: s.Program, Own: s.CouldBeGame(), Allowed: r.policy.named.Has(port)}
		socket.Announced = port.TCP && r.isAnnounced(port, &s) || r.isAdvertised(port, &s)
		for _, a := range r.announcements {
			sender, _ := r.holder(ports.UDP(a.from), isOffered)
			if own := sender.Process != 0 && sender.Process == s.Process; own || a.from == port.Number || a.spells(port.Number) {
				socket.Said = append(socket.Said, games.Announcement{At: a.at, From: a.from, To: a.to, Payload: a.payload})
				socket.Announced = socket.Announced || own && !port.TCP && a.pointsAt(port.Number)
			}
		}
		found = append(found, socket)
	}
	return found
}

// pointsAt leaves out the ports that a search has too, and two bytes that may match a client's port by chance.
func (a *announcement) pointsAt(udpPort uint16) bool {
	return udpPort != a.from && udpPort != a.to && a.mentions(udpPort) && (udpPort < firstClientPort || a.spells(udpPort))
}
