package guard

import (
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	_ "github.com/ghostlan/ghostlan/test/seeded"
)

func TestOwnConnectionWorksAfterWeeksOfSilence(t *testing.T) {
	s := closedScene(t)
	s.connect(40000)
	s.now += 30 * 24 * time.Hour
	s.expect(pass, tcp(bob, 25565, self, 40000, flagACK))
	s.expect(blockedTCP, tcp(bob, 25565, self, 40000, flagSYN))
	s.expect(blockedTCP, tcp(bob, 25566, self, 40000, flagACK))
	s.expect(blockedTCP, tcp(carol, 25565, self, 40000, flagACK))
	s.expect(blockedUDP, udp(bob, 25565, self, 40000))

	s.send(tcp(self, 40000, bob, 25565, flagFIN|flagACK))
	s.expect(pass, tcp(bob, 25565, self, 40000, flagFIN|flagACK))
	s.send(tcp(self, 40000, bob, 25565, flagACK))
	s.now += passingLifetime
	s.expect(blockedTCP, tcp(bob, 25565, self, 40000, flagACK))
}

func TestClientsThatDrawAServicePortStillConnect(t *testing.T) {
	newScene(t, nil, nil).connect(33060)
}

func TestConnectionSurvivesANewGuard(t *testing.T) {
	s := closedScene(t)
	s.send(tcp(self, 40000, bob, 25565, flagACK))
	s.expect(pass, tcp(bob, 25565, self, 40000, flagACK))
}

func TestIdleConnectionOutlastsFloods(t *testing.T) {
	s := closedScene(t)
	s.connect(40000)
	for port := range uint16(30000) {
		s.now += time.Millisecond
		s.send(udp(self, 1+port, bob, 7))
		s.send(tcp(self, 1+port, carol, 7, flagSYN))
		s.connect(1 + port)
		s.send(tcp(self, 1+port, bob, 25565, flagRST))
	}
	s.expect(pass, tcp(bob, 25565, self, 40000, flagACK))
}

func TestUDPRepliesComeFromWhereWeSent(t *testing.T) {
	s := closedScene(t)
	s.expect(blockedUDP, udp(bob, 2342, self, 40000))
	s.send(fragment(udp(self, 40000, bob, 2342), 0, 8))
	for range 3 {
		s.now += udpLifetime - 1
		s.expect(pass, udp(bob, 2342, self, 40000))
	}
	s.expect(blockedUDP, udp(bob, 2343, self, 40000))
	s.expect(blockedUDP, udp(carol, 2342, self, 40000))
	s.expect(blockedUDP, udp(bob, 2342, self, 40001))
	s.now += udpLifetime
	s.expect(blockedUDP, udp(bob, 2342, self, 40000))
}

func TestAnyoneMayAnswerABroadcastBriefly(t *testing.T) {
	for _, group := range []string{"255.255.255.255", "10.80.0.255", "192.168.1.255", "224.0.2.60"} {
		s := closedScene(t)
		s.send(udp(self, 40000, netip.MustParseAddr(group), 2342))
		s.now += broadcastLifetime - 1
		s.expect(pass, udp(bob, 2342, self, 40000))
		s.expect(pass, udp(carol, 5000, subnet.Broadcast, 40000))
		s.expect(blockedUDP, udp(bob, 2342, self, 2342))
		s.now++
		s.expect(blockedUDP, udp(bob, 2342, self, 40000))
	}
}

func TestAnswersAndResetsOpenNothing(t *testing.T) {
	for port, s := range map[uint16]*scene{445: newScene(t, nil, nil), 22: newScene(t, nil, nil), 7777: closedScene(t)} {
		for flags := range uint8(64) {
			if flags&(flagSYN|flagACK) != flagSYN {
				s.send(tcp(self, port, bob, 40000, flags))
			}
		}
		for flags := range uint8(64) {
			s.expect(blockedTCP, tcp(bob, 40000, self, port, flags))
		}
	}
	s := closedScene(t)
	s.send(udp(self, 137, subnet.Broadcast, 137))
	s.send(udp(self, 137, bob, 137))
	s.expect(blockedUDP, udp(bob, 137, self, 137))
	request := udp(bob, 40000, self, 7777)
	s.send(packet(ipv4.ICMP, self, bob, slices.Concat([]byte{icmpUnreachable, 3, 0, 0, 0, 0, 0, 0}, request)))
	s.expect(blockedUDP, request)
}

func TestICMP(t *testing.T) {
	s, ours := closedScene(t), udp(self, 40000, bob, 2342)
	for kind := range 256 {
		want := blockedICMP
		if slices.Contains([]int{0, 3, 8, 11, 12}, kind) {
			want = pass
		}
		s.expect(want, icmp(bob, uint8(kind), ours[:28]))
	}
	s.expect(blockedICMP, icmp(carol, icmpUnreachable, ours))
	s.expect(blockedICMP, icmp(bob, icmpUnreachable, udp(carol, 1, bob, 2)))
	s.expect(blockedICMP, icmp(bob, icmpUnreachable, udp(self, 1, netip.MustParseAddr("192.168.1.1"), 2)))
	s.expect(blockedICMP, icmp(bob, icmpUnreachable, ours[:19]))
	s.expect(blockedICMP, fragment(icmp(bob, icmpUnreachable, ours), 0, 40))
	s.expect(pass, fragment(icmp(bob, icmpEcho, ours), 0, 40))
}

func TestOtherProtocolsAreBlockedEvenWithAllPortsOpen(t *testing.T) {
	s := newScene(t, []string{"1-65535"}, nil)
	for protocol := range 256 {
		if protocol != ipv4.ICMP && protocol != ipv4.TCP && protocol != ipv4.UDP {
			whole := packet(uint8(protocol), bob, self, portsBody(1, 27015))
			s.expect(blockedProtocol, whole)
			s.expect(blockedProtocol, fragment(whole, 32, 64))
		}
	}
}

func TestFragments(t *testing.T) {
	s := newScene(t, nil, nil)
	game, ssh := tcp(bob, 40000, self, 25565, flagSYN), tcp(bob, 40000, self, 22, flagSYN)
	s.expect(pass, fragment(game, 24, 64))
	s.expect(pass, fragment(game, 0, 24))
	s.expect(blockedTCP, fragment(ssh, 0, 24))
	for _, cut := range [][2]int{{0, 0}, {0, 8}, {0, 16}, {0, 20}, {8, 64}, {16, 64}, {24, 24}, {24, 30}} {
		s.expect(badFragment, fragment(game, cut[0], cut[1]))
	}
	beyondTheEnd := fragment(game, 24, 64)
	be.PutUint16(beyondTheEnd[6:], fragmentOffset)
	s.expect(badFragment, beyondTheEnd)
	s.expect(malformed, game[:50])
	s.expect(malformed, packet(ipv4.TCP, bob, self, game[20:39]))
}

// However a system resolves overlaps, each byte of what it assembles comes from
// a fragment that passed. So no such fragment may supply part of a refused header.
func TestNoFragmentOfARefusedHeaderPasses(t *testing.T) {
	s := newScene(t, nil, nil)
	s.connect(445)
	refused := [][]byte{tcp(bob, 25565, self, 445, flagSYN), tcp(bob, 1, self, 22, flagACK), udp(bob, 1, self, 161), icmp(bob, 5, make([]byte, 56))}
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.SampledFrom(refused).Draw(t, "packet")
		start := fragmentUnit * rapid.IntRange(0, 7).Draw(t, "start")
		end := rapid.IntRange(start, 64).Draw(t, "end")
		if start < headerSize(&ipv4.Packet{Protocol: whole[9]}) && s.passes(fragment(whole, start, end)) {
			t.Fatal("it passed")
		}
	})
}

func TestUDPAgreesWithAPlainModel(t *testing.T) {
	type conversation struct {
		local, remote uint16
		member        netip.Addr
	}
	rapid.Check(t, func(rt *rapid.T) {
		s, until := closedScene(t), map[conversation]time.Duration{}
		for range 100 {
			s.now += rapid.SampledFrom([]time.Duration{0, time.Second, 4 * time.Second, time.Minute}).Draw(rt, "pause")
			c := conversation{
				rapid.SampledFrom([]uint16{137, 27015, 40000, 40001}).Draw(rt, "local"),
				rapid.Uint16Range(0, 1).Draw(rt, "remote"), rapid.SampledFrom([]netip.Addr{bob, carol}).Draw(rt, "member"),
			}
			search := conversation{local: c.local}
			switch rapid.IntRange(0, 3).Draw(rt, "step") {
			case 0:
				s.send(udp(self, c.local, c.member, c.remote))
				until[c] = s.now + udpLifetime
			case 1:
				s.send(udp(self, c.local, subnet.Broadcast, c.remote))
				until[search] = s.now + broadcastLifetime
			default:
				want := c.local == 27015 || c.local != 137 && s.now < max(until[c], until[search])
				if s.passes(udp(c.member, c.remote, self, c.local)) != want {
					rt.Fatalf("%v at %v: want %v", c, s.now, want)
				}
				if s.now < until[c] {
					until[c] = s.now + udpLifetime
				}
			}
		}
	})
}

func TestBothDirectionsRunAtOnce(t *testing.T) {
	s := closedScene(t)
	s.connect(40000)
	s.expect(blockedTCP, tcp(bob, 7, self, 445, flagACK))
	var both sync.WaitGroup
	both.Go(func() {
		for port := range uint16(10000) {
			s.send(tcp(self, port, carol, 7, flagSYN))
			s.send(tcp(self, 40000, bob, 25565, flagACK))
		}
	})
	for range 10000 {
		s.expect(pass, tcp(bob, 25565, self, 40000, flagACK))
		s.expect(blockedTCP, tcp(bob, 7, self, 445, flagACK))
	}
	both.Wait()
}

func TestNothingIsAllocated(t *testing.T) {
	s := closedScene(t)
	out := [][]byte{udp(self, 40000, bob, 1), udp(self, 40001, subnet.Broadcast, 1), tcp(self, 40000, bob, 1, flagSYN)}
	in := [][]byte{udp(bob, 1, self, 40000), tcp(bob, 1, self, 22, flagACK), icmp(bob, icmpUnreachable, out[0])}
	if allocations := testing.AllocsPerRun(100, func() {
		for i := range out {
			s.send(out[i])
			s.passes(in[i])
		}
	}); allocations != 0 {
		t.Fatalf("%v allocations", allocations)
	}
}

func BenchmarkPacketAndReply(b *testing.B) {
	for name, s := range map[string]*scene{"open port": newScene(b, nil, nil), "closed port": closedScene(b)} {
		b.Run(name, func(b *testing.B) {
			out, in := udp(self, 40000, bob, 2342), udp(bob, 2342, self, 40000)
			for b.Loop() {
				s.send(out)
				s.passes(in)
			}
		})
	}
}
