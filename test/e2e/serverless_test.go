//go:build lab && linux

package e2e

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/standin"
)

// serverless is an internet with a DHT on it, and no relay or port mapping.
type serverless struct {
	*lab.Lab
	swarm *lab.Swarm
}

func newServerless(tb testing.TB) serverless {
	l := lab.New(tb)
	return serverless{l, l.StartSwarm(12)}
}

func (w serverless) behind(nat lab.NATKind, name string, options ...lab.NATOption) *lab.Host {
	return withDaemon(w.NAT(name+"-router", nat, options...).Host(name))
}

func (w serverless) host(pc *lab.Host) member { return member{pc, pc.HostRoom(w.swarm.Flag()...)} }

func (w serverless) join(pc *lab.Host, host member) member {
	return member{pc, pc.ConnectInvite(host.joined.Invite, w.swarm.Flag()...)}
}

func peerCalled(s lab.Status, name string) (peer lab.Peer) {
	if i := slices.IndexFunc(s.Peers, func(p lab.Peer) bool { return p.Name == name }); i >= 0 {
		peer = s.Peers[i]
	}
	return peer
}

func warningOf(s lab.Status, code string) string {
	if i := slices.IndexFunc(s.Warnings, func(w lab.Problem) bool { return w.Code == code }); i >= 0 {
		return s.Warnings[i].Message
	}
	return ""
}

// hardWays each return a host and a guest.
var hardWays = map[string]func(w serverless) (alice, bob *lab.Host){
	"two home routers": func(w serverless) (alice, bob *lab.Host) { return w.Player("alice"), w.Player("bob") },
	"double NAT that tracks unasked packets": func(w serverless) (alice, bob *lab.Host) {
		modem := w.NAT("bob-modem", lab.PortRestricted, lab.TrackingUnasked())
		return w.behind(lab.PortRestricted, "alice", lab.TrackingUnasked()), withDaemon(modem.NAT("bob-router", lab.PortRestricted, lab.TrackingUnasked()).Host("bob"))
	},
	"half the swarm dead": func(w serverless) (alice, bob *lab.Host) {
		w.swarm.KillHalf()
		return w.Player("alice"), w.Player("bob")
	},
	"nodes that lie": func(w serverless) (alice, bob *lab.Host) {
		w.swarm.AddLiars(3)
		return w.Player("alice"), w.Player("bob")
	},
}

// findDoom has Alice host a room and a match, and returns how long Bob took from connect to the lobby.
func findDoom(tb testing.TB, way func(serverless) (alice, bob *lab.Host)) time.Duration {
	w := newServerless(tb)
	alicePC, bobPC := way(w)
	alice := w.host(alicePC)
	startDoom(w.Lab, alice, "-privateserver", "-nodes", "2", "-deathmatch", "-warp", "1", "1")
	w.Eventually("Doom listens", func() bool { return alice.MustRun("ss", "-Huln", "sport", strconv.Itoa(doomPort)) != "" })
	alice.WaitForStatus("is on the DHT", func(s lab.Status) bool { return s.DHT.State == "working" })
	start := time.Now()
	bob := w.join(bobPC, alice)
	w.Eventually("the search lists her server", func() bool {
		return strings.Contains(startDoom(w.Lab, bob, "-localsearch").Wait().Stdout, alice.joined.Address.String()+" ")
	})
	took := time.Since(start)
	if bob.waitForPeer("goes direct", isDirect); alice.joined.HomeOnly || bob.joined.Relay.Address != "" {
		tb.Errorf("host printed %+v", alice.joined)
	}
	return took
}

func TestTwoHomesFindDoomWithNoServer(t *testing.T) {
	t.Parallel()
	for name, way := range hardWays {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			findDoom(t, way)
		})
	}
}

// symmetricPair returns as soon as the guest's connect has started.
func (w serverless) symmetricPair(n int) (host member, guest *lab.Host) {
	kinds := [2]lab.NATKind{lab.PortRestricted, lab.Symmetric}
	host, guest = w.host(w.behind(kinds[n%2], fmt.Sprint("alice", n))), w.behind(kinds[1-n%2], fmt.Sprint("bob", n))
	guest.Start("ghostlan", guest.WithDefaults(append([]string{"connect", host.joined.Invite}, w.swarm.Flag()...)...)...)
	return host, guest
}

// One pair in 50 has bad luck, so the test takes the first of three for each side that can be symmetric.
func TestASymmetricNATMeetsAPortRestrictedOneWithNoServer(t *testing.T) {
	t.Parallel()
	w := newServerless(t)
	var guests [2][]*lab.Host
	for n := range 6 {
		_, guest := w.symmetricPair(n)
		guests[n%2] = append(guests[n%2], guest)
	}
	for _, some := range guests {
		w.Eventually("one of the pairs goes direct", func() bool {
			time.Sleep(250 * time.Millisecond) // three commands for each look are a load
			return slices.ContainsFunc(some, func(guest *lab.Host) bool { return slices.ContainsFunc(guest.Status().Peers, isDirect) })
		})
	}
}

// forwarded is two players behind symmetric NATs, and two forwarders whom anyone can reach.
func forwarded(tb testing.TB) (alice, bob member, inUse member) {
	w := newServerless(tb)
	carol := w.host(withDaemon(w.Host("carol")))
	dave := w.join(withDaemon(w.Host("dave")), carol)
	alice, bob = w.join(w.behind(lab.Symmetric, "alice"), carol), w.join(w.behind(lab.Symmetric, "bob"), carol)
	status := alice.WaitForStatus("reaches Bob through a member", func(s lab.Status) bool {
		return peerCalled(s, "bob").Path == "member" && peerCalled(s, "bob").MTU != nil && isDirect(peerCalled(s, "carol")) && isDirect(peerCalled(s, "dave"))
	})
	bob.WaitForStatus("reaches both forwarders", func(s lab.Status) bool { return isDirect(peerCalled(s, "carol")) && isDirect(peerCalled(s, "dave")) })
	inUse, known := map[string]member{"carol": carol, "dave": dave}[peerCalled(status, "bob").Via]
	if !known {
		tb.Fatalf("Alice has %+v", status.Peers)
	}
	return alice, bob, inUse
}

func TestTwoSymmetricNATsPlayThroughAMemberAndOutliveIt(t *testing.T) {
	t.Parallel()
	alice, bob, inUse := forwarded(t)
	game, first := startMatch(alice, bob), peerCalled(alice.Status(), "bob").Via
	inUse.Daemon().Kill()
	game.waitForFlow()
	alice.WaitForStatus("uses the other, and hears that the first has left", func(s lab.Status) bool {
		return len(s.Peers) == 2 && peerCalled(s, "bob").Path == "member" && peerCalled(s, "bob").Via != first
	})
	if game.waitForFlow(); game.there.Stats().Duplicates+game.there.Stats().Corrupt > 0 {
		t.Errorf("%+v", game.there.Stats())
	}
}

func TestARoomOutlivesItsHost(t *testing.T) {
	t.Parallel()
	w := newServerless(t)
	alice := w.host(w.Player("alice"))
	bob, carol := w.join(w.Player("bob"), alice), w.join(w.Player("carol"), alice)
	for m, other := range map[*member]string{&bob: "carol", &carol: "bob"} {
		m.WaitForStatus("goes direct", func(s lab.Status) bool { return isDirect(peerCalled(s, other)) })
	}
	game := startMatch(bob, carol)
	there, back := game.there.Mark(), game.back.Mark()
	alice.Daemon().Kill()
	bob.WaitForPeers(1)
	dave := w.join(w.Player("dave"), alice)
	dave.WaitForPeers(2)
	game.waitForFlow()
	for stream, first := range map[*lab.Stream]int{game.there: there, game.back: back} {
		if lost, of := stream.LostSince(first); lost > 0 {
			t.Errorf("%d of %d were lost", lost, of)
		}
	}
	carol.Daemon().Kill()
	carol.StartDaemon()
	if game.waitForFlow(); carol.WaitForPeers(2).Address != carol.joined.Address {
		t.Error("Carol has another address")
	}
}

func TestAnInviteOutlivesEveryAddress(t *testing.T) {
	t.Parallel()
	for first := range 2 {
		t.Run(fmt.Sprint("member ", first, " comes first"), func(t *testing.T) {
			t.Parallel()
			w := newServerless(t)
			alice := w.host(w.Player("alice"))
			both := []member{alice, w.join(w.Player("bob"), alice)}
			alice.WaitForPeers(1)
			for _, m := range both {
				m.Disconnect()
				m.Network().Router().ChangeAddress()
				m.Network().ForgetMappings()
			}
			alone := w.join(both[first].Host, alice)
			alone.WaitForStatus("is told that nobody is there", func(s lab.Status) bool { return strings.Contains(warningOf(s, "alone"), "nobody else") })
			w.join(both[1-first].Host, alice)
			for _, m := range both {
				if status := m.WaitForPeers(1); status.Address != m.joined.Address || len(status.Warnings) > 0 {
					t.Errorf("%+v", status)
				}
			}
			exchangePayloads(both[0], both[1])
		})
	}
}

// noWay returns how long both sides took from connect to the diagnosis.
func noWay(tb testing.TB) time.Duration {
	w := newServerless(tb)
	alice, pc := w.host(w.behind(lab.Symmetric, "alice")), w.behind(lab.Symmetric, "bob")
	start := time.Now()
	for _, m := range []member{w.join(pc, alice), alice} {
		status := m.WaitForStatus("learns why", func(s lab.Status) bool { return strings.Contains(warningOf(s, "no_way_through"), "symmetric") })
		if len(status.Warnings) != 1 {
			tb.Errorf("%+v", status.Warnings)
		}
	}
	took := time.Since(start)
	// The cure that the warning names.
	w.join(withDaemon(w.Host("carol")), alice)
	alice.WaitForStatus("meets both, and stops warning", func(s lab.Status) bool { return len(s.Peers) == 2 && len(s.Warnings) == 0 })
	return took
}

func TestTwoSymmetricNATsAloneAreToldWhy(t *testing.T) {
	t.Parallel()
	noWay(t)
}

// The other cure, and it need not be the host's router.
func TestAGuestsOpenRouterJoinsTwoSymmetricNATs(t *testing.T) {
	t.Parallel()
	w := newServerless(t)
	alice, pc := w.host(w.behind(lab.Symmetric, "alice")), w.behind(lab.Symmetric, "bob")
	pc.Network().StartUPnP(standin.Quirks{})
	w.join(pc, alice).waitForPeer("goes direct", isDirect)
}

func TestABlockedDHTIsNamedAndTheHomeNetworkNeedsNone(t *testing.T) {
	t.Parallel()
	w := newServerless(t)
	w.swarm.Host().Line().Cut()
	alice := w.host(w.Player("alice"))
	for _, m := range []member{w.join(w.Player("bob"), alice), alice} {
		m.WaitForStatus("learns why", func(s lab.Status) bool { return warningOf(s, "dht_blocked") != "" && warningOf(s, "alone") == "" })
	}
	alice.ChangeAddress() // so that the invite's is no use
	exchangePayloads(alice, w.join(withDaemon(alice.Network().Host("sister")), alice))
}

func TestStoredNodesStandInForDeadRouters(t *testing.T) {
	t.Parallel()
	w := newServerless(t)
	alice, pc := w.host(w.Player("alice")), w.Player("bob")
	w.join(pc, alice)
	pc.Disconnect()
	pc.MustRun("ghostlan", "forget", alice.joined.Room)
	pc.Daemon().Stop()
	pc.StartDaemon()
	pc.ConnectInvite(alice.joined.Invite, "--dht", "198.51.100.250:6881,router.invalid:6881")
	pc.WaitForPeers(1)
}

func TestANamedRelaysRoomOutlivesIt(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	p := pairOf(l, l.Host("relay").StartRelay(), withDaemon(l.Host("alice")), l.Player("bob"))
	p.waitForDirect()
	game := startMatch(p.alice, p.bob)
	p.relay.Kill()
	p.bob.Daemon().Kill()
	p.bob.StartDaemon()
	game.waitForFlow()
	carol := l.Player("carol")
	carol.ConnectInvite(p.alice.joined.Invite)
	carol.WaitForStatus("reaches Bob, and misses the relay", func(s lab.Status) bool {
		return s.State == "connected" && isDirect(peerCalled(s, "bob")) && warningOf(s, "no_answer") != ""
	})
}

func TestTheSwarmLearnsNothingAndIsLittleTroubled(t *testing.T) {
	t.Parallel()
	const settle, window = 15 * time.Second, 20 * time.Second
	w := newServerless(t)
	capture := w.swarm.Capture()
	players := []member{w.host(w.Player("alice"))}
	for _, name := range []string{"bobby", "carol", "david"} {
		players = append(players, w.join(w.Player(name), players[0]))
	}
	players[0].WaitForPeers(3)
	// The pauses are the measurement: a slow machine can only send less in them.
	time.Sleep(settle)
	before, start := len(capture.Packets()), time.Now()
	time.Sleep(window)
	packets, asking := map[netip.Addr]float64{}, map[netip.Addr]bool{}
	for _, packet := range capture.Packets()[before:] {
		// Nodes also ask, in vain, those who announced earlier.
		if packets[packet.Client.Addr()]++; packet.ToNode {
			asking[packet.Client.Addr()] = true
		}
	}
	if rates := slices.Collect(maps.Values(packets)); len(asking) != 2 || slices.Max(rates)/time.Since(start).Seconds() >= 2 {
		t.Errorf("in %v, both ways: %v", window, packets)
	}

	invite, err := config.ParseInvite(players[0].joined.Invite)
	if err != nil {
		t.Fatal(err)
	}
	secrets := [][]byte{[]byte(invite.Room), invite.Secret, invite.Ticket.Secret, []byte("alice"), []byte("bobby"), []byte("ghostlan")}
	for _, m := range players {
		id, _ := hex.DecodeString(strings.ReplaceAll(m.Status().Peers[0].Fingerprint, "-", ""))
		secrets = append(secrets, id)
	}
	for _, m := range players {
		m.Disconnect()
	}
	left := time.Now()
	// None of these may use the DHT.
	relay := w.Host("relay").StartRelay()
	for i, flags := range [][]string{{"--relay", relay.Address()}, {"--direct=false"}, {"--open"}, {"--password-file", "-"}} {
		players[i].WithStdin(goodPassword).HostRoom(append(flags, w.swarm.Flag()...)...)
	}
	time.Sleep(3 * time.Second)
	for _, packet := range capture.Packets() {
		if slices.ContainsFunc(secrets, func(secret []byte) bool { return bytes.Contains(packet.Payload, secret) }) ||
			packet.ToNode && (packet.At.After(left) || !bytes.Contains(packet.Payload, []byte("2:roi1e"))) {
			t.Fatalf("%v sent %q", packet.Client, packet.Payload)
		}
	}
}
