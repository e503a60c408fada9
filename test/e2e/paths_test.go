//go:build lab && linux

package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

// One room holds two players of each kind, so that it has every pair of kinds.
func TestEveryPairOfNATsCanPlayAndTheRightOnesGoDirect(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	const open, restricted, symmetric, double = "open", "restricted", "symmetric", "double"
	homes := map[string]func(name string) *lab.Host{
		open:       func(name string) *lab.Host { return l.Host(name, lab.IPv4Only) },
		restricted: func(name string) *lab.Host { return l.NAT(name+"-nat", lab.PortRestricted).Host(name) },
		symmetric:  func(name string) *lab.Host { return l.NAT(name+"-nat", lab.Symmetric).Host(name) },
		double: func(name string) *lab.Host {
			return l.NAT(name+"-isp", lab.PortRestricted).NAT(name+"-nat", lab.PortRestricted).Host(name)
		},
	}
	var players []member
	for kind, home := range homes {
		for _, name := range []string{kind + "1", kind + "2"} {
			player := member{Host: withDaemon(home(name))}
			if len(players) == 0 {
				player.joined = player.HostRoom("--relay", relay.Address())
			} else {
				player.joined = player.ConnectInvite(players[0].joined.Invite)
			}
			players = append(players, player)
		}
	}
	fits := func(here string, peer lab.Peer) bool {
		switch kinds := []string{strings.TrimRight(here, "12"), strings.TrimRight(peer.Name, "12")}; {
		case slices.Contains(kinds, open) || !slices.Contains(kinds, symmetric):
			return isDirect(peer)
		case kinds[0] == kinds[1]:
			return peer.WhyRelayed.Code == "symmetric_nats"
		default:
			return peer.RTT != nil // a spray is a matter of chance, and has its own test
		}
	}
	sockets := map[string]*lab.Socket{}
	for _, player := range players {
		player.WaitForStatus("has the right path to everyone", func(s lab.Status) bool {
			return len(s.Peers) == len(players)-1 && !slices.ContainsFunc(s.Peers, func(peer lab.Peer) bool { return !fits(player.Name(), peer) })
		})
		sockets[player.Name()] = player.ListenUDP(lab.GamePort)
	}
	for _, from := range players {
		for _, to := range players {
			if from.Host != to.Host {
				sockets[from.Name()].Send(to.at(lab.GamePort), []byte(from.Name()))
				sockets[to.Name()].Expect(from.at(lab.GamePort), []byte(from.Name()))
			}
		}
		if from.Name() == symmetric+"1" {
			// News of an address starts another search.
			l.Eventually("status says why", func() bool {
				return strings.Contains(from.MustRun("ghostlan", "status"), "Relayed to symmetric2: both routers seem to be symmetric NATs")
			})
		}
		if router := from.Network().Router(); !strings.HasPrefix(from.Name(), open) && flowsThrough(router) > 1500 {
			t.Errorf("punching to %d members opened %d flows at %s", len(players)-1, flowsThrough(router), router.Name())
		}
	}
}

func flowsThrough(router *lab.Host) (count int) {
	router.Do(func() error {
		flows, err := netlink.ConntrackTableList(netlink.ConntrackTable, netlink.FAMILY_V4)
		count = len(flows)
		return err
	})
	return count
}

func TestHousematesUseTheirLAN(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	home := l.NAT("router", lab.Symmetric)
	p := pairOf(l, l.Host("relay").StartRelay(), withDaemon(home.Host("alice")), withDaemon(home.Host("bob")))
	if peer := p.alice.waitForPeer("goes direct", isDirect); peer.Endpoint.Addr() != p.bob.IPv4() {
		t.Errorf("the path leads to %v", peer.Endpoint)
	}
	p.waitForDirect()
	game := startMatch(p.alice, p.bob)
	home.Router().Line().Cut()
	p.alice.WaitForState("reconnecting")
	game.waitForFlow()
}

func TestIPv6JoinsTwoSymmetricNATs(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	player := func(name string) *lab.Host {
		return withDaemon(l.NAT(name+"-nat", lab.Symmetric, lab.WithIPv6()).Host(name))
	}
	p := pairOf(l, l.Host("relay").StartRelay(), player("alice"), player("bob"))
	peer := p.alice.waitForPeer("goes direct and knows the size", func(peer lab.Peer) bool { return isDirect(peer) && peer.MTU != nil })
	if peer.Endpoint.Addr() != p.bob.IPv6() || *peer.MTU != 1423 {
		t.Errorf("the path leads to %v, with an MTU of %d", peer.Endpoint, *peer.MTU)
	}
	crossesIntact(t, p.alice, p.bob, "v6")
}

func TestAPlainRelayTellsNoPublicAddress(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	p := pairOf(l, l.Host("relay").StartPlainRelay(plainrelay.Quirks{}), l.Player("alice"), l.Player("bob"))
	p.alice.waitForRelay("no_public_address")
}

func TestWithDirectOffNoPacketLeavesForAMember(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay()
	alice, bob := member{Host: withDaemon(l.Host("alice", lab.IPv4Only))}, member{Host: withDaemon(l.Host("bob", lab.IPv4Only))}
	// Had Bob learnt Alice's address he would try it, and had she tried his he would see it.
	bob.WithStdin(fmt.Sprintf(`table ip spy {
		counter seen {}
		chain in { type filter hook input priority 0; ip saddr %[1]v counter name seen; }
		chain out { type filter hook output priority 0; ip daddr %[1]v counter name seen; }
	}`, alice.IPv4())).MustRun("nft", "-f", "-")
	alice.joined = alice.HostRoom("--relay", relay.Address(), "--direct=false")
	bob.joined = bob.ConnectInvite(alice.joined.Invite)
	startMatch(alice, bob)
	alice.waitForRelay("direct_off_here")
	bob.waitForRelay("direct_off_there")
	sawNothing := func() bool {
		return strings.Contains(bob.MustRun("nft", "list", "counter", "ip", "spy", "seen"), "packets 0 ")
	}
	if !sawNothing() {
		t.Error("Bob saw Alice's address")
	}
	if alice.MustRun("ping", "-c1", bob.IPv4().String()); sawNothing() {
		t.Error("the counter counts nothing")
	}
}

func TestTheRelayWinsOverASlowDirectPath(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay, alice, bob := l.Host("relay").StartRelay(), withDaemon(l.Host("alice", lab.IPv4Only)), withDaemon(l.Host("bob", lab.IPv4Only))
	detour := l.Host("detour", lab.IPv4Only)
	detour.Sysctl("net.ipv4.ip_forward", "1")
	for _, pc := range []*lab.Host{alice, bob, detour} {
		for _, adapter := range []string{"all", lab.Adapter} {
			pc.Sysctl("net.ipv4.conf."+adapter+".accept_redirects", "0")
			pc.Sysctl("net.ipv4.conf."+adapter+".send_redirects", "0")
		}
	}
	detour.Line().SetDelay(75 * time.Millisecond)
	alice.MustRun("ip", "route", "add", bob.IPv4().String(), "via", detour.IPv4().String())
	p := pairOf(l, relay, alice, bob)
	game := startMatch(p.alice, p.bob)
	p.alice.waitForRelay("relay_is_better")
	alice.MustRun("ip", "route", "delete", bob.IPv4().String())
	p.waitForDirect()
	game.waitForFlow()
}

func TestAPathsSizeIsFoundAndFollowed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	hasMTU := func(mtu int) func(lab.Peer) bool {
		return func(peer lab.Peer) bool { return isDirect(peer) && peer.MTU != nil && *peer.MTU == mtu }
	}
	p.alice.waitForPeer("fills 1500 bytes", hasMTU(1443))

	// A router that would fragment hides a narrow link from any probe that allows it.
	p.bob.Disconnect()
	p.alice.Network().Router().MustRun("ip", "route", "add", netip.PrefixFrom(p.bob.Network().Router().IPv4(), 32).String(), "dev", lab.Adapter, "mtu", "lock", "1400")
	p.bob.joined = p.bob.ConnectInvite(p.alice.joined.Invite)
	p.alice.waitForPeer("fills 1400 bytes", hasMTU(1343))
	p.alice.homeLine().Block("ip frag-off & 0x3fff != 0")
	crossesIntact(t, p.alice, p.bob, "mtu")
}
