package tunnel

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

var atHome = netip.MustParseAddr("192.168.1.20")

// bindAt gives the member one game on every port, and returns what the system is asked to include.
func (e *end) bindAt(addr netip.Addr, players bool) (included map[netip.Addr]bool) {
	included = map[netip.Addr]bool{}
	e.config.Sockets = func(wanted []Port) (sockets []Socket) {
		for _, port := range wanted {
			sockets = append(sockets, Socket{TCP: port.TCP, Local: netip.AddrPortFrom(addr, port.Number), Players: players})
		}
		return sockets
	}
	e.config.Include = func(at netip.Addr) func() {
		included[at] = true
		return func() { delete(included, at) }
	}
	e.SetHomes([]Home{netip.PrefixFrom(atHome, 24)})
	return included
}

func (e *end) settles(packet []byte) {
	e.asInsider(packet)
	synctest.Wait()
}

func TestOnlyAGameOnAPresentHomeAddressIsDeliveredThere(t *testing.T) {
	for name, c := range map[string]struct {
		bound   netip.Addr
		players bool
		port    uint16
		want    netip.Addr
	}{
		"the player's game":             {atHome, true, 12345, atHome},
		"a server on a known game port": {atHome, false, 27015, atHome},
		"a service":                     {atHome, false, 12345, netip.Addr{}},
		"a known service's port":        {atHome, true, 2049, netip.Addr{}},
		"loopback":                      {netip.MustParseAddr("127.0.0.1"), true, 27015, bob},
		"an address that has gone":      {atHome.Next(), true, 27015, bob},
		"every address":                 {netip.IPv4Unspecified(), true, 12345, bob},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := privatePair(t)
			b.bindAt(c.bound, c.players)
			a.settles(udpPacket(self, 5000, bob, c.port, []byte("join")))
			var want [][]byte
			if c.want.IsValid() {
				want = append(want, udpPacket(self, 5000, c.want, c.port, []byte("join")))
			}
			if !slices.EqualFunc(b.written, want, slices.Equal) {
				t.Errorf("%s: got %x", name, b.written)
			}
		})
	}
}

func TestAFlowNeverOutlivesItsHomeAddressAndAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := privatePair(t)
		included := b.bindAt(atHome, true)
		out, in := udpPacket(atHome, 12345, self, 27015, nil), udpPacket(self, 27015, bob, 12345, nil)
		b.fromGame(out)
		a.settles(in)
		a.discard, b.discard = true, true
		batch := [][]byte{slices.Clone(out)}
		if allocations := testing.AllocsPerRun(50, func() {
			copy(batch[0], out)
			b.send(b.Now(), batch, false)
			b.flush()
			a.asInsider(in)
		}); allocations != 0 || !included[atHome] || !bytes.Equal(a.written[0], udpPacket(bob, 12345, self, 27015, nil)) {
			t.Errorf("%v allocations, %v included, and %x sent", allocations, included, a.written)
		}
		b.discard, b.written = false, nil
		b.SetHomes(nil)
		if a.settles(in); !bytes.Equal(b.written[0], in) {
			t.Errorf("got %x", b.written)
		}
		if b.Close(); len(included) > 0 {
			t.Errorf("%v is still included", included)
		}
	})
}

func TestAGameWithNoSocketHereIsHeldUpOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := privatePair(t)
		b.SetHomes(nil)
		packet := udpPacket(self, 5000, bob, 27015, nil)
		a.settles(packet)
		b.config.Sockets = func([]Port) []Socket { time.Sleep(time.Millisecond); return nil }
		for sent := 2; sent < 100; sent++ {
			time.Sleep(100 * time.Millisecond)
			if a.asInsider(packet); len(b.written) != sent {
				t.Fatalf("packet %d was held", sent)
			}
		}
	})
}

func (e *end) lastWentTo() netip.Addr {
	p, _ := ipv4.View(e.written[len(e.written)-1])
	return p.To
}

func TestAGameThatRestartsAtAnotherAddressGetsItsFirstPacket(t *testing.T) {
	for pause, packet := range map[time.Duration][]byte{
		300 * time.Millisecond: tcpSYN(25565, nil), time.Hour: tcpSYN(25565, nil), 3 * time.Second: udpPacket(self, 5000, bob, 27015, nil),
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := privatePair(t)
			for _, at := range []netip.Addr{atHome, bob, atHome} {
				b.bindAt(at, true)
				b.start = b.start.Add(-pause)
				b.inMu.Lock()
				b.readmit(b.Private.now(), [][]byte{packet})
				b.inMu.Unlock()
				if synctest.Wait(); b.lastWentTo() != at {
					t.Errorf("after %v it went to %v, not %v; drops %v", pause, b.lastWentTo(), at, a.Drops())
				}
			}
		})
	}
}

func TestARefusalAtTheHomeAddressEndsTheFlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := privatePair(t)
		b.bindAt(atHome, false)
		in := udpPacket(self, 27015, bob, 12345, nil)
		b.fromGame(udpPacket(atHome, 12345, self, 27015, nil))
		a.settles(in)
		refusal := append(make([]byte, ipv4.ICMPOverhead), b.written[0]...)
		ipv4.PutPortUnreachable(refusal, atHome, self)
		b.fromGame(refusal)
		if a.settles(in); len(b.written) != 1 || len(a.written) != 1 {
			t.Errorf("the port's next holder got %x, and the member %x", b.written[1:], a.written[1:])
		}
		b.bindAt(bob, true)
		time.Sleep(3 * time.Second)
		if a.settles(in); b.lastWentTo() != bob {
			t.Error("the flow still leads to the home address")
		}
	})
}

func TestAMembersGroupsCrowdOutNoHomeAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := privatePair(t)
		included := b.bindAt(atHome, true)
		for i := range byte(2 * maxInclusions) {
			a.settles(sixPacket(subnet.LinkLocal(self), netip.AddrFrom16([16]byte{0xff, 2, 14: 1, 15: i}), ipv4.UDP, sixUDP(27015)...))
		}
		if a.settles(udpPacket(self, 5000, bob, 27015, nil)); b.lastWentTo() != atHome || len(included) != maxInclusions+1 {
			t.Errorf("it went to %v, with %d included", b.lastWentTo(), len(included))
		}
	})
}

func TestHalfOpenConnectionsCrowdOutNoHomeFlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flagsAt, synAck, ack = 33, 0x12, 0x10
		a, b := privatePair(t)
		b.bindAt(atHome, true)
		accept := func(port uint16) {
			b.fromGame(with(with(udpPacket(atHome, 25565, self, port, make([]byte, 12)), 9, ipv4.TCP), flagsAt, synAck))
		}
		accept(50000)
		a.settles(with(tcpSYN(25565, nil), flagsAt, ack))
		time.Sleep(time.Millisecond)
		for port := range uint16(10000) {
			accept(1024 + port)
		}
		if a.settles(with(tcpSYN(25565, nil), flagsAt, ack)); b.lastWentTo() != atHome {
			t.Error("the connection was forgotten")
		}
	})
}

// sixPacket has a right checksum if it is UDP.
func sixPacket(from, to netip.Addr, protocol byte, body ...byte) []byte {
	packet := slices.Concat([]byte{6 << 4, 0, 0, 0, 0, byte(len(body)), protocol, 64}, from.AsSlice(), to.AsSlice(), body)
	if p, _ := ipv4.View(packet); protocol == ipv4.UDP {
		ipv4.SealUDP(packet, &p)
	}
	return packet
}

func sixUDP(port uint16) []byte {
	return []byte{0x13, 0x88, byte(port >> 8), byte(port), 0, 9, 0, 0, 7}
}

func TestIPv6PassesByIPv4sRules(t *testing.T) {
	from, to, game := subnet.Six(self), subnet.LinkLocal(bob), sixUDP(27015)
	icmp := func(kind byte, quoted ...byte) []byte {
		return sixPacket(from, to, ipv4.ICMP6, append([]byte{kind, 0, 0, 0, 0, 0, 0, 0}, quoted...)...)
	}
	for name, c := range map[string]struct {
		packet []byte
		drop   string
	}{
		"a game's":                 {sixPacket(from, to, ipv4.UDP, game...), ""},
		"a ping":                   {icmp(128), ""},
		"an error about our own":   {icmp(2, sixPacket(to, from, ipv4.UDP, game...)...), ""},
		"a first fragment":         {sixPacket(from, to, 44, append([]byte{ipv4.UDP, 0, 0, 1, 0, 0, 0, 9}, game[:8]...)...), ""},
		"a service's":              {sixPacket(from, to, ipv4.UDP, sixUDP(445)...), "blocked_udp"},
		"another member's source":  {sixPacket(subnet.Six(carol), to, ipv4.UDP, game...), "forged_source"},
		"a source from elsewhere":  {sixPacket(netip.MustParseAddr("2001:db8::a50:2"), to, ipv4.UDP, game...), "forged_source"},
		"a mapped source":          {sixPacket(netip.AddrFrom16(self.As16()), to, ipv4.UDP, game...), "malformed"},
		"a mapped group":           {sixPacket(from, netip.MustParseAddr("::ffff:224.0.2.60"), ipv4.UDP, game...), "malformed"},
		"the home network":         {sixPacket(from, netip.MustParseAddr("2001:db8::1"), ipv4.UDP, game...), "not_for_us"},
		"a router's advertisement": {icmp(134), "blocked_icmp"},
		"a redirect":               {icmp(137), "blocked_icmp"},
		"an error about another's": {icmp(1, sixPacket(to, netip.MustParseAddr("2001:db8::1"), ipv4.UDP, game...)...), "blocked_icmp"},
		"a source route":           {sixPacket(from, to, 43, append([]byte{ipv4.UDP, 0, 0, 0, 0, 0, 0, 0}, game...)...), "blocked_protocol"},
		"a header in a fragment":   {sixPacket(from, to, 44, append([]byte{60, 0, 0, 1, 0, 0, 0, 9}, game[:8]...)...), "blocked_protocol"},
		"a fragment over the ports": {
			sixPacket(from, to, 44, append([]byte{ipv4.TCP, 0, 0, 8, 0, 0, 0, 9}, game[:8]...)...), "bad_fragment",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := privatePair(t)
			a.settles(c.packet)
			if drops := b.Drops(); c.drop == "" && (len(b.written) != 1 || !bytes.Equal(b.written[0], c.packet)) ||
				c.drop != "" && (len(b.written) > 0 || len(drops) != 1 || drops[0].Reason != c.drop) {
				t.Errorf("%s: %d delivered, and the drops are %v", name, len(b.written), drops)
			}
		})
	}
}

func TestAnIPv6GroupFromHomeReachesAllNodesWhereTheSystemWillNotJoin(t *testing.T) {
	group, home := netip.MustParseAddr("ff02::1234"), netip.MustParseAddr("fe80::1")
	for _, joins := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			a, b := privatePair(t)
			to := group
			if b.bindAt(netip.IPv6Unspecified(), true); !joins {
				to, b.config.Include = subnet.AllNodes, func(netip.Addr) func() { return nil }
			}
			a.Forward(sixPacket(home, group, ipv4.UDP, sixUDP(27015)...))
			a.flush()
			if synctest.Wait(); len(b.written) != 1 || !bytes.Equal(b.written[0], sixPacket(subnet.LinkLocal(self), to, ipv4.UDP, sixUDP(27015)...)) {
				t.Errorf("got %x; drops %v and %v", b.written, a.Drops(), b.Drops())
			}
		})
	}
}

// Either side may be given anything: a game by its adapter, and a member by an insider.
func FuzzPrivatePackets(f *testing.F) {
	f.Add(udpPacket(atHome, 5000, subnet.Broadcast, 27015, []byte("192.168.1.20")))
	f.Add(udpPacket(self, 5000, bob, 27015, nil))
	f.Add(tcpSYN(25565, nil))
	f.Add(sixPacket(subnet.Six(self), subnet.AllNodes, 44, append([]byte{ipv4.UDP, 0, 0, 1, 0, 0, 0, 9}, sixUDP(27015)[:8]...)...))
	f.Add(sixPacket(subnet.Six(self), subnet.Six(bob), ipv4.ICMP6, append([]byte{1, 4, 0, 0, 0, 0, 0, 0}, sixPacket(subnet.Six(bob), subnet.Six(self), ipv4.UDP, sixUDP(9)...)...)...))
	f.Fuzz(func(t *testing.T, packet []byte) {
		synctest.Test(t, func(t *testing.T) {
			a, b := privatePair(t)
			a.bindAt(atHome, true)
			b.bindAt(atHome, true)
			packet = packet[:min(len(packet), PrivateMTU)]
			a.fromGame(packet)
			a.Forward(packet)
			a.settles(packet)
			for _, written := range b.written {
				if p, ok := ipv4.View(written); !ok || p.From != self || p.To != bob && p.To != atHome && !subnet.IsGroup(p.To) {
					t.Errorf("delivered %x", written)
				}
			}
		})
	})
}
