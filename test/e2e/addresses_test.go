//go:build lab && linux

package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"syscall"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

var roomSubnet = netip.MustParsePrefix("10.80.0.0/24")

func TestSixteenJoinAtOnce(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		players := sixteenPlayers(l)
		joinAtOnce(t, relay, players)
		expectDistinctAddresses(l, players)
	})
}

// Random choices seldom clash, so here everyone last had the same address.
func TestSixteenJoinAtOnceWantingTheSameAddress(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		const wanted = "10.80.0.7"
		players := sixteenPlayers(l)
		for _, player := range players {
			player.Connect(relay.Address(), testRoom, "--address", wanted)
			player.Disconnect()
		}
		joinAtOnce(t, relay, players)
		expectDistinctAddresses(l, players)
		if !slices.ContainsFunc(players, func(p *lab.Host) bool { return p.Status().Address.String() == wanted }) {
			t.Errorf("nobody got %s", wanted)
		}
	})
}

// They all have one name on the relay, and 120 handshakes to get through.
func TestSixteenJoinAPrivateRoomAtOnceWantingTheSameAddress(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		players := sixteenPlayers(l)
		for i, player := range players {
			players[i] = withPassword(player, goodPassword)
			players[i].Connect(relay.Address(), testRoom, "--address", "10.80.0.7")
			players[i].Disconnect()
		}
		joinAtOnce(t, relay, players)
		expectDistinctAddresses(l, players)
	})
}

func sixteenPlayers(l *lab.Lab) []*lab.Host {
	players := make([]*lab.Host, 16)
	for i := range players {
		players[i] = l.Player(fmt.Sprintf("player%d", i))
	}
	return players
}

// joinAtOnce holds the daemons still while the commands start, which is the slow part.
func joinAtOnce(t *testing.T, relay *lab.Relay, players []*lab.Host) {
	t.Helper()
	var joins []*lab.Process
	for _, player := range players {
		player.Daemon().Signal(syscall.SIGSTOP)
		joins = append(joins, player.StartConnect(relay.Address(), testRoom))
	}
	for _, player := range players {
		player.Daemon().Signal(syscall.SIGCONT)
	}
	for _, join := range joins {
		if status := lab.Decode[lab.Status](t, join.Wait()); status.State != "connected" {
			t.Errorf("connect returned %+v", status)
		}
	}
}

// expectDistinctAddresses waits until all agree on who is where, and the adapters too.
func expectDistinctAddresses(l *lab.Lab, players []*lab.Host) {
	l.Eventually("each has an address of its own that the others know", func() bool {
		owners := map[netip.Addr]string{}
		var peers []lab.Peer
		for _, player := range players {
			status := player.WaitForPeers(len(players) - 1)
			if !roomSubnet.Contains(status.Address) || !slices.Equal(adapterAddresses(player, status.Interface), []netip.Addr{status.Address}) {
				return false
			}
			owners[status.Address] = player.Name()
			peers = append(peers, status.Peers...)
		}
		return len(owners) == len(players) &&
			!slices.ContainsFunc(peers, func(p lab.Peer) bool { return owners[p.Address] != p.Name })
	})
}

func adapterAddresses(pc *lab.Host, name string) (addresses []netip.Addr) {
	adapter := pc.Interface(name)
	if adapter == nil {
		return nil
	}
	pc.Do(func() error {
		all, err := adapter.Addrs()
		for _, address := range all {
			if ip := netip.MustParsePrefix(address.String()).Addr(); ip.Is4() {
				addresses = append(addresses, ip)
			}
		}
		return err
	})
	return addresses
}

func TestTheFirstInAPasswordRoomKeepsItsAddress(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	alice, bob := withPassword(l.Player("alice"), goodPassword), withPassword(l.Player("bob"), goodPassword)
	for _, room := range []string{"ONE", "TWO", "THREE"} { // each has new keys, by which a tie would go
		first := alice.Connect(relay.Address(), room)
		expectFailure(t, bob.TryConnect(relay.Address(), room, "--address", first.Address.String()), "address_taken", 1)
		if now := alice.Status(); now.Address != first.Address {
			t.Errorf("alice has moved from %v to %v", first.Address, now.Address)
		}
	}
}

func TestAPlayerGetsItsLastAddressBack(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		alice := l.Player("alice")
		first := alice.Connect(relay.Address(), testRoom).Address
		alice.Disconnect()
		if again := alice.Connect(relay.Address(), testRoom).Address; again != first {
			t.Errorf("had %v, and now %v", first, again)
		}
	})
}

func TestAWiderHomeNetworkConnectsWithAWarning(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	alice := joinFrom(l.NAT("office", lab.PortRestricted, lab.WithSubnet("10.0.0.0/8")).Host("alice"), relay.Address())
	bob := joinFrom(l.NAT("home", lab.PortRestricted).Host("bob"), relay.Address())

	overlap := func(p lab.Problem) bool { return p.Code == "subnet_overlap" }
	if !slices.ContainsFunc(alice.joined.Warnings, overlap) || slices.ContainsFunc(bob.joined.Warnings, overlap) {
		t.Errorf("alice was warned of %+v, and bob of %+v", alice.joined.Warnings, bob.joined.Warnings)
	}
	startMatch(alice, bob)
}
