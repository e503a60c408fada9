package room

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/meet/dht"
	"github.com/ghostlan/ghostlan/internal/meet/reach"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/relayclient"
	"github.com/ghostlan/ghostlan/tunnel"
)

const (
	// No event tells that a line has been marked as metered.
	meteredInterval = 15 * time.Second
	// The DHT is asked for the line's address when a member has come, or none is known, and at most this often.
	reflectGap = 10 * time.Second
)

// secondLine is another way out of this PC, on which the members' paths stand by.
type secondLine struct {
	localnet.Line
	socket    *udp.Second
	reach     *reach.Gatherer
	reflector dht.Reflector
	close     func()

	// The control goroutine owns the rest.
	metered     bool
	reflectedAt time.Time
	members     int
}

// watchLines keeps a second line open while the PC has one.
func (m *meeting) watchLines(ctx context.Context) {
	var open *secondLine
	for ctx.Err() == nil {
		lines := m.room.config.Lines()
		// One that has taken over from the first stays, or its paths would be lost when they are needed.
		if open != nil && (!slices.Contains(lines, open.Line) || len(lines) > 1 && lines[0] == open.Line) {
			open.close()
			open = nil
		}
		if open == nil && len(lines) > 1 {
			open = m.openLine(ctx, lines[1])
		}
		var again <-chan time.Time
		if open != nil {
			again = time.After(meteredInterval)
		}
		metered := open != nil && len(lines) > 1 && open.Metered(ctx)
		m.room.call(func() {
			if m.room.stale = m.room.stale || m.second != open || open != nil && open.metered != metered; open != nil {
				open.metered = metered
			}
			m.second = open
		})
		select {
		case <-ctx.Done():
		case <-m.linesChanged:
		case <-again:
		}
	}
	if open != nil {
		open.close()
	}
}

func (m *meeting) openLine(ctx context.Context, line localnet.Line) *secondLine {
	r := m.room
	socket, err := r.link.OpenSecond(line.Local, line.Adapter)
	if err != nil {
		r.config.Log.Warn("cannot use this PC's second line", "address", line.Local, "error", err)
		return nil
	}
	s := &secondLine{Line: line, socket: socket}
	gathering := reach.Config{
		Port: socket.Port(), Send: s.send, Changed: func() { wake.Up(r.news) }, Log: r.config.Log,
		Machine: reach.Machine{Addresses: func() []netip.Addr { return []netip.Addr{line.Local} }, Resolve: r.config.Machine.Resolve},
	}
	if m.reach != nil {
		gathering.STUN = r.config.STUN
	}
	s.reach = reach.New(gathering)
	receivers := udp.Receivers{STUN: s.reach.HandleSTUN, DHT: s.reflected, Control: func(from netip.AddrPort, datagram []byte) {
		if r.view.Load().isRelay(from) && !r.secondInbox.Put(from, datagram) {
			r.backlog.Add(1)
		}
	}}
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	workers.Go(func() { s.reach.Run(ctx) })
	workers.Go(func() { _ = socket.Serve(receivers) }) // its paths then stop answering
	s.close = func() {
		cancel()
		_ = socket.Close()
		workers.Wait()
	}
	return s
}

func (s *secondLine) send(datagram []byte, to netip.AddrPort) {
	_, _ = s.socket.WriteToUDPAddrPort(datagram, to) // it is asked again
}

func (s *secondLine) reflected(_ netip.AddrPort, datagram []byte) {
	if seen, ok := s.reflector.Handle(datagram); ok {
		s.reach.SetObserved(seen)
	}
}

// offerSecond adds the second line to an offer. nodes are the DHT's, if the room uses that.
func (m *meeting) offerSecond(offer *tunnel.Offer, relay relayclient.Status, nodes []netip.AddrPort, members int) {
	s, client := m.second, m.room.client
	if s == nil {
		if client != nil {
			client.SetSecondLine(nil)
		}
		return
	}
	if client != nil {
		client.SetSecondLine(s.socket)
		s.reach.SetObserved(relay.SecondObserved)
	}
	own := s.reach.Snapshot()
	if len(nodes) > 0 && members > 0 && (members > s.members || own.NAT == reach.Unknown) && time.Since(s.reflectedAt) >= reflectGap {
		s.reflectedAt = time.Now()
		s.reflector.Ask(nodes, s.send)
	}
	s.members = members
	first := offer.Addresses[:min(len(offer.Addresses), max(reach.MaxAddresses-len(own.Addresses), reach.MaxAddresses/2))]
	offer.Addresses = slices.Concat(first, own.Addresses)
	offer.SecondLine = tunnel.SecondLine{Present: true, OnRelay: relay.SecondJoined, Metered: s.metered}
}
