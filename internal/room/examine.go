package room

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel"
)

const (
	// The system takes microseconds over a knock, unless it is very busy.
	knocks    = 3
	knockWait = 150 * time.Millisecond
	// Nothing answers on the discard port, and broadcasts to it stay out of the room.
	discardPort = 9
)

// ownSearches are where Ghostlan itself broadcasts: the knock, the search for a router, and those for hosts and members.
var ownSearches = []uint16{discardPort, 1900, ghost.DefaultPort, link.HomePort}

// Examine adds what the room has seen, and how the firewall treats it, to the doctor's evidence.
func (r *Room) Examine(ctx context.Context, exam *control.Examination) {
	self := r.View().Address
	if !self.IsValid() {
		return
	}
	var knocking sync.WaitGroup
	defer knocking.Wait()
	knocking.Go(func() { exam.Inbound, exam.Outbound = knock(r.Core, self, spareAddress(self, r.table.Snapshot())) })
	passages := watchArrivals(ctx, r.Core, r.adapter.Name())
	for _, f := range r.Flows() {
		flow := control.Flow{
			Member: f.Member, Inbound: f.Inbound, Protocol: "udp", Broadcast: f.Broadcast, LocalPort: f.LocalPort, RemotePort: f.RemotePort,
			Outcome: control.Outcome(f.Outcome.String()), Count: f.Count, IdleMS: f.Idle.Milliseconds(), Firewall: control.Untested,
		}
		if f.TCP {
			flow.Protocol = "tcp"
		} else if passage, watched := passages[arrivalOf(f)]; watched && isDeliveredUDP(f) {
			flow.Firewall = passage
		}
		exam.Flows = append(exam.Flows, flow)
	}
	exam.Flows = nameSenders(exam.Flows, r.owners)
}

// nameSenders fills in who sends what stays home. The doctor itself cannot see other users' programs.
func nameSenders(flows []control.Flow, owners *owners) []control.Flow {
	named := []control.Flow{}
	for _, f := range flows {
		if f.Outcome == control.StaysHome {
			senders := slices.DeleteFunc(owners.on([]tunnel.Port{{Number: f.LocalPort}}), func(s tunnel.Socket) bool { return int(s.Process) == os.Getpid() })
			if len(senders) == 0 && slices.Contains(ownSearches, f.RemotePort) {
				continue
			}
			for _, sender := range senders {
				// A game that uses mDNS shares its port with the system's responder.
				if f.Program == "" || sender.CouldBeGame() {
					f.Program = sender.Program
				}
			}
		}
		named = append(named, f)
	}
	return named
}

// spareAddress is nobody's, so that a firewall's refusal goes nowhere.
func spareAddress(self netip.Addr, table []members.Member) netip.Addr {
	spare := subnet.Broadcast.Prev()
	for spare == self || slices.ContainsFunc(table, func(m members.Member) bool { return m.Address == spare }) {
		spare = spare.Prev()
	}
	return spare
}

// knock sees whether a socket of our own can be reached from the room, and can send to it.
func knock(room *tunnel.Core, self, from netip.Addr) (inbound, outbound control.Passage) {
	inbound, outbound = control.Untested, control.Untested
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(self, 0)))
	if err != nil {
		return inbound, outbound
	}
	defer conn.Close()
	outbound = knockOut(conn)
	to, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	for range knocks {
		room.Knock(netip.AddrPortFrom(from, discardPort), to)
		_ = conn.SetReadDeadline(time.Now().Add(knockWait))
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			return control.Passed, outbound
		}
	}
	return control.Dropped, outbound
}
