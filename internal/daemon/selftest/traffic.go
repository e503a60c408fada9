package selftest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const errNoHome = skipped("This PC is on no IPv4 network.")

var (
	anywhere = netip.IPv4Unspecified()
	// group is in the range that stays on one site.
	group = netip.MustParseAddr("239.255.71.76")
)

// game is a game's socket. Each trial has new ones, so that a firewall takes nothing for an answer.
type game struct {
	*net.UDPConn
	mark []byte
}

// withGames gives a trial a socket that only listens, and one that sends.
func (r *rig) withGames(on netip.Addr, trial func(server, client game) (string, error)) (string, error) {
	network := "udp4"
	if on.Is6() {
		network = "udp6"
	}
	var games [2]game
	for i := range games {
		conn, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(netip.AddrPortFrom(on, 0)))
		if err != nil {
			return "", err
		}
		defer conn.Close()
		games[i] = game{conn, r.friend.mark}
	}
	return trial(games[0], games[1])
}

// at is the game's port on an address.
func (g game) at(addr netip.Addr) netip.AddrPort {
	return netip.AddrPortFrom(addr, g.LocalAddr().(*net.UDPAddr).AddrPort().Port())
}

func (g game) send(to netip.AddrPort, size int) {
	payload := make([]byte, max(size, len(g.mark)))
	copy(payload, g.mark)
	_, _ = g.WriteToUDPAddrPort(payload, to) // the trial tells what did not arrive
}

// hears reads what has come, for a moment.
func (g game) hears(sender netip.Addr) bool {
	_ = g.SetReadDeadline(time.Now().Add(pause))
	for buffer := make([]byte, mtu); ; {
		size, from, err := g.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return false
		} else if from.Addr() == sender && bytes.HasPrefix(buffer[:size], g.mark) {
			return true
		}
	}
}

func homeAddress() (home netip.Addr, ok bool) {
	if own := localnet.Addresses(); len(own) > 0 {
		home = own[0]
	}
	return home, home.Is4()
}

func isOwn(addr netip.Addr) bool {
	networks, _ := localnet.All() // with no list, this PC has no address
	return slices.ContainsFunc(networks, func(n localnet.Network) bool { return n.Prefix.Addr() == addr })
}

func notLetIn(what string) error {
	return fault.Newf(fault.SelfTestFailed, "%s does not reach a program that listens for it", what).
		Fix("let %s in through this PC's firewall. In a room, the doctor gives the command", subnet.Prefix)
}

func (r *rig) trySending(ctx context.Context) (string, error) {
	return r.withGames(anywhere, func(server, client game) (string, error) {
		want := sighting{from: self, to: server.at(member), size: mtu - ipv4.UDPOverhead}
		if !eventually(ctx, func() bool {
			client.send(want.to, want.size)
			return r.friend.saw(func(s sighting) bool { return s == want })
		}) {
			return "", failure("a datagram for a member does not come out of %s whole", r.adapter.Name())
		}
		return fmt.Sprintf("A datagram of %d bytes for a member came out of the adapter.", want.size), nil
	})
}

func (r *rig) tryDelivery(ctx context.Context) (string, error) {
	for _, to := range []netip.Addr{self, subnet.Broadcast, subnet.LimitedBroadcast} {
		if _, err := r.withGames(anywhere, func(server, _ game) (string, error) {
			if !eventually(ctx, func() bool { r.friend.send(server.at(to)); return server.hears(member) }) {
				return "", notLetIn(fmt.Sprint("a member's datagram to ", to))
			}
			return "", nil
		}); err != nil {
			return "", err
		}
	}
	return "A member's datagram, and both kinds of broadcast, reached a listening socket.", nil
}

func (r *rig) tryTCP(ctx context.Context) (string, error) {
	server, err := net.ListenTCP("tcp4", nil)
	if err != nil {
		return "", err
	}
	defer server.Close()
	to := netip.AddrPortFrom(member, server.Addr().(*net.TCPAddr).AddrPort().Port())
	client, err := new(net.Dialer).DialContext(ctx, "tcp4", to.String())
	if err != nil {
		return "", notLetIn("a member's TCP connection")
	}
	_ = client.(*net.TCPConn).SetLinger(0) // nothing is to be sent after the adapter has gone
	return "A member's connection reached a listening socket.", client.Close()
}

func (r *rig) tryIPv6(ctx context.Context) (string, error) {
	// On Windows it attaches a moment after IPv4. A room, too, then sets the address again.
	attaching, cancel := context.WithTimeout(ctx, patience/3)
	defer cancel()
	if !eventually(attaching, func() bool { return r.adapter.SetAddress(self, false) == nil && isOwn(subnet.Six(self)) }) {
		return "", skipped("IPv6 is turned off for the adapter.")
	}
	return r.withGames(subnet.Six(self), func(server, client game) (string, error) {
		if !eventually(ctx, func() bool { client.send(server.at(subnet.Six(member)), 0); return server.hears(subnet.Six(member)) }) {
			return "", failure("IPv6 does not get to a member and back, so games that use only IPv6 will not work")
		}
		return "A datagram went to a member, and one came back.", nil
	})
}

func (r *rig) tryClosedPort(ctx context.Context) (string, error) {
	return r.withGames(anywhere, func(server, _ game) (string, error) {
		closed := server.at(self)
		_ = server.Close()
		if !eventually(ctx, func() bool {
			r.friend.send(closed)
			return r.friend.saw(func(s sighting) bool { return s.refused && s.to == closed })
		}) {
			return "", failure("a datagram for a closed port is not refused, so members will be slow to learn that a game has ended")
		}
		return "A datagram for a closed port was refused.", nil
	})
}

func (r *rig) tryHomeAddress(ctx context.Context) (string, error) {
	home, ok := homeAddress()
	if !ok {
		return "", errNoHome
	}
	undo := r.adapter.Include(home)
	if undo == nil {
		return "", skipped("A VPN overrides the home adapter, which is therefore left alone.")
	}
	defer undo()
	return r.withGames(home, func(server, client game) (string, error) {
		if !eventually(ctx, func() bool {
			r.friend.send(server.at(home))
			client.send(client.at(member), 0)
			return server.hears(member) && r.friend.saw(func(s sighting) bool { return s.to == client.at(member) })
		}) {
			return "", failure("a game that is bound to the home address cannot talk with a member")
		}
		return "A socket that is bound to the home address heard a member, and reached one.", nil
	})
}

// searches sends a game's searches from an unbound socket until each kind has come by a way that fits.
// The port has a listener, as a game's has, since some ways of watching see only what nobody takes.
func (r *rig) searches(ctx context.Context, server, client game, fits func(way) bool) (missing netip.Addr) {
	for _, to := range []netip.Addr{subnet.LimitedBroadcast, group} {
		if !eventually(ctx, func() bool {
			client.send(server.at(to), 0)
			return r.friend.saw(func(s sighting) bool { return s.to == server.at(to) && fits(s.way) })
		}) {
			return to
		}
	}
	return missing
}

func (r *rig) tryCapture(ctx context.Context) (string, error) {
	if r.captureErr != nil {
		return "", r.captureErr
	}
	return r.withGames(anywhere, func(server, client game) (string, error) {
		if missing := r.searches(ctx, server, client, func(way) bool { return true }); missing.IsValid() {
			return "", failure("a game's search to %v does not reach the room, so lobbies will be empty", missing)
		}
		if r.friend.saw(func(s sighting) bool { return s.way == byCapture && s.to == server.at(subnet.LimitedBroadcast) }) {
			return "A game's broadcast and multicast were seen on their way to the home network.", nil
		}
		return "A game's broadcast and multicast came out of the room's adapter. The home network was not watched.", nil
	})
}

func (r *rig) tryDetour(ctx context.Context) (string, error) {
	home, ok := homeAddress()
	if !ok {
		return "", errNoHome
	} else if r.capture == nil || !r.capture.Detour() {
		return "", skipped("Only Windows has a second way to games' searches.")
	}
	return r.withGames(anywhere, func(server, client game) (string, error) {
		if missing := r.searches(ctx, server, client, func(by way) bool { return by == byAdapter }); missing.IsValid() {
			return "", failure("the detour does not bring a search to %v into the room, so lobbies may be empty during a download", missing)
		}
		// What came before the detour began would pass for its echo.
		return r.withGames(anywhere, func(server, client game) (string, error) {
			if !eventually(ctx, func() bool { client.send(server.at(subnet.LimitedBroadcast), 0); return server.hears(home) }) {
				return "", failure("the detour does not send a search again at home, so devices there may not be found during a download")
			}
			return "With the room's adapter first, searches reached the room, and were sent again at home.", nil
		})
	})
}
