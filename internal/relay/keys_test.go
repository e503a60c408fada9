package relay

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// keyed is a client that offers a handshake. Its port is also its key's number and its room address.
type keyed struct {
	port    uint16
	roomKey ed25519.PrivateKey
	offer   *seal.Offer
	serial  uint32
	keys    seal.Keys
	session *seal.Session
}

func (k *keyed) join(cookie ghost.Cookie) ghost.ExtJoin {
	k.serial++
	k.offer, _ = seal.NewOffer(relayKey.Public(), ghost.MemberKey(key(uint8(k.port))[ed25519.SeedSize:]), seal.Secret{1: uint8(k.port), 2: uint8(k.serial)})
	return ghost.ExtJoin{Cookie: cookie, Join: joinAs("SK8", uint8(k.port)), MayCreate: true, Offer: k.offer.Message, Serial: k.serial}
}

func (k *keyed) sign(join ghost.ExtJoin) []byte { return join.Encode(key(uint8(k.port)), k.roomKey) }

func (k *keyed) seal(datagram []byte) []byte {
	sealed, _ := k.keys.Seal(nil, datagram, false)
	return sealed
}

// enter sends a join, and takes the session that its answer gives.
func (r *rig) enter(k *keyed, join []byte) ghost.ExtJoinReply {
	r.t.Helper()
	reply := r.verdict(k.port, join)
	k.session, _ = k.offer.Finish(reply.Answer)
	if _, _, ok := k.session.Open(r.inbox[k.port][0]); !ok {
		r.t.Fatalf("the verdict %+v has no good seal", reply)
	}
	k.keys.Require(k.roomKey != nil)
	k.keys.Use(k.session, false)
	return reply
}

func (r *rig) keyedPair(private bool) (alice, bob *keyed) {
	alice, bob = &keyed{port: 1}, &keyed{port: 2}
	for _, k := range []*keyed{alice, bob} {
		if private {
			k.roomKey = key(99)
		}
		r.expectVerdict("join", r.enter(k, k.sign(k.join(r.info(k.port).Cookie))), ghost.Accepted)
	}
	return alice, bob
}

func TestNobodyCanActFromAKeyedMembersEndpoint(t *testing.T) {
	for _, private := range []bool{false, true} {
		r := newRig(t)
		r.configure(func(s *Settings) { s.MemberPackets, s.AddressPackets, s.PrefixPackets = 10, 10, 10 })
		alice, bob := r.keyedPair(private)
		recorded, altered := alice.seal(game(2, 100)), alice.seal(game(2, 100))
		r.from(1, recorded)
		altered[50]++
		forgeries := [][]byte{
			game(2, 100), game(0, 100), pose(ghost.TypePose, 0, trimmedPose), ghost.Probe{}.Encode(0), ghost.Empty(ghost.TypeSessionQuery),
			recorded, altered, bob.seal(game(2, 100)),
		}
		forge := func() {
			for _, forgery := range forgeries {
				r.from(1, forgery)
				r.expect(nil)
			}
		}
		for range 20 {
			forge()
		}
		r.expectDrops(map[string]uint64{"bad_seal": uint64(20 * len(forgeries))})
		r.from(1, alice.seal(game(2, 100)))
		want := ghost.Game{To: subnet.Host(2), From: subnet.Host(1), Data: make([]byte, 100)}.Encode(ghost.Trimmed)
		if got := r.inbox[2]; len(got) != 1 || !bytes.HasPrefix(got[0], want) || !bob.keys.Admits(ghost.TypeGame, got[0]) || private != (len(got[0]) == len(want)) {
			t.Errorf("after the flood, her own packet came as %x", got)
		}

		for range Expiry / time.Second {
			forge()
			if r.from(1, ghost.Empty(ghost.TypeList)); r.info(1).SessionID != 0 {
				t.Fatal("a stranger's hello was taken for hers")
			}
			r.from(2, bob.seal(ghost.ExtHello{}.Encode()))
			r.wait(time.Second)
		}
		if members := r.Stats().GhostlanMembers; members != 1 {
			t.Errorf("%d members are alive, where only Bob has spoken", members)
		}
	}
}

func TestRepeatedAndReplayedJoinsLeaveTheSessionAlone(t *testing.T) {
	r := newRig(t)
	alice, _ := r.keyedPair(false)
	r.wait(time.Millisecond)
	cookie := r.info(1).Cookie
	earlier := alice.sign(alice.join(cookie))
	r.enter(alice, earlier)
	latest := alice.sign(alice.join(cookie))
	reply := r.enter(alice, latest)
	if again := r.verdict(1, latest); again != reply {
		t.Errorf("the answer was %+v, and is now %+v", reply, again)
	}
	r.expectVerdict("an earlier join with the same cookie", r.verdict(1, earlier), ghost.RefusedStaleCookie)
	r.expectVerdict("one without a handshake", r.verdict(1, alice.sign(ghost.ExtJoin{Cookie: cookie, Join: joinAs("SK8", 1)})), ghost.RefusedStaleCookie)
	if r.from(1, alice.seal(game(2, 1))); len(r.inbox[2]) != 1 {
		t.Error("her session has ended")
	}
	r.wait(Expiry - time.Second)
	r.from(1, latest)
	if r.wait(time.Second); r.Stats().GhostlanMembers != 0 {
		t.Error("a replay has kept her alive")
	}
}

func TestAnOverheardCookieDisplacesOnlyASilentMember(t *testing.T) {
	r := newRig(t)
	r.keyedPair(false)
	r.expectVerdict("while she is heard", r.extJoin(1, 7, joinAs("SK8", 1)), ghost.RefusedStaleCookie)
	r.wait(endpointKept)
	r.expectVerdict("once she is not", r.extJoin(1, 7, joinAs("SK8", 1)), ghost.Accepted)
}

func TestNobodyCanEarnARefusalForAnothersOffer(t *testing.T) {
	r := newRig(t)
	r.configure(func(s *Settings) { s.Token = "correct-horse-battery" })
	alice := &keyed{port: 1}
	join := alice.join(r.info(1).Cookie)
	r.expectVerdict("her own", r.enter(alice, alice.sign(join)), ghost.RefusedTokenNeeded)
	join.Cookie = r.info(2).Cookie
	unsigned := alice.sign(join)
	unsigned[len(unsigned)-1]++
	for _, forgery := range [][]byte{join.Encode(key(2), nil), unsigned} {
		r.from(2, forgery)
		r.expect(nil)
	}
}

func TestThoseWhoAreKeptOutCostFewHandshakesAndNobodysJoin(t *testing.T) {
	r := newRig(t)
	r.configure(func(s *Settings) { s.Token = "correct-horse-battery" })
	alice := &keyed{port: 1}
	join := alice.join(r.info(1).Cookie)
	if r.repeat(300, 1, alice.sign(join)); len(r.inbox[1]) != 1+2*refusalsPerSecond.address { // the first is the cookie
		t.Errorf("%d were answered", len(r.inbox[1]))
	}
	join.Token = "correct-horse-battery"
	r.expectVerdict("with the token", r.enter(alice, alice.sign(join)), ghost.Accepted)
}

func TestAnswersToStrangersAreNoLargerThanTheirRequests(t *testing.T) {
	r := newRig(t)
	alice, _ := r.keyedPair(false)
	for _, request := range [][]byte{ghost.ExtHello{Room: "SK8"}.Encode(), ghost.ExtHello{Short: true}.Encode(), alice.sign(alice.join(ghost.Cookie{}))} {
		if r.from(1, request); len(r.inbox[1]) != 1 || len(r.inbox[1][0]) > len(request) {
			t.Errorf("%x was answered with %x", request, r.inbox[1])
		}
	}
	r.from(1, ghost.ExtHello{Room: "SK8"}.Encode())
	if info := first(r, 1, ghost.DecodeExtInfo, ghost.TypeExtInfo); !info.HasRoom || info.Key != relayKey.Public() {
		t.Errorf("a fleet's question from a member's endpoint got %+v", info)
	}
}

func TestAnAddressAndAPrefixHaveRatesOfTheirOwn(t *testing.T) {
	const size, sent = 83, 300 // 100 bytes with the header
	for reason, test := range map[string]struct {
		limit     func(*Settings)
		neighbour uint16
	}{
		"address_packet_limit": {func(s *Settings) { s.AddressPackets = 100 }, 2},
		"address_byte_limit":   {func(s *Settings) { s.AddressBytes = 10_000 }, 2},
		"prefix_packet_limit":  {func(s *Settings) { s.PrefixPackets = 100 }, 1002},
		"prefix_byte_limit":    {func(s *Settings) { s.PrefixBytes = 10_000 }, 1002},
	} {
		r := newRig(t)
		r.configure(test.limit)
		r.extJoin(1, 1, joinAs("SK8", 1))
		r.extJoin(test.neighbour, 2, joinAs("SK8", 2))
		r.extJoin(10003, 3, joinAs("SK8", 3))
		r.join(4, joinAs("SK8", 4))
		r.repeat(sent, 4, game(3, size)) // a plain member may be forged, so it counts apart
		before := r.Stats().Drops[reason]
		r.repeat(sent, 1, game(3, size))
		r.repeat(sent, test.neighbour, game(3, size))
		r.expectDrops(map[string]uint64{reason: before + 2*sent - 100})
		if r.from(10003, game(1, size)); len(r.inbox[1]) != 1 {
			t.Errorf("%s has stopped another prefix", reason)
		}
	}
}

// The figure is for a private room's members, who each send 60 frames a second to every other, and repeat them.
func TestTheDefaultRatesCarryALANParty(t *testing.T) {
	const frames = ghost.MaxMembers * 4340
	if s := DefaultSettings(); s.AddressPackets < frames || s.AddressBytes < frames*ghost.FullGameSize || s.PrefixPackets < 2*frames || s.PrefixBytes < 2*frames*ghost.FullGameSize {
		t.Errorf("a full room behind one router, or two in a prefix, would be held back by %+v", s)
	}
}

// crossing returns a function that takes one packet from a sender through the relay, and checks it for its receiver.
func crossing(t failer, kind string, size int) func() {
	r := newRig(t)
	r.configure(func(s *Settings) { s.MemberBytes = 1 << 30 })
	alice, bob := new(keyed), new(keyed)
	if kind == "unsealed" {
		r.extJoin(1, 1, joinAs("SK8", 1))
		r.extJoin(2, 2, joinAs("SK8", 2))
	} else {
		alice, bob = r.keyedPair(kind == "private")
	}
	datagram, in, buffer, arrived := game(2, size), message(1, nil), make([]byte, 0, ghost.MaxDatagram), false
	r.deliver = func(m udp.Message) { arrived = bob.keys.Admits(ghost.TypeGame, m.Data) }
	return func() {
		sealed, _ := alice.keys.Seal(buffer, datagram, false)
		in.Data, arrived, r.now = append(in.Data[:0], sealed...), false, r.now.Add(time.Millisecond)
		if r.Handle(r.now, in); !arrived {
			t.Fatalf("the packet was dropped")
		}
	}
}

func TestSealedPacketsCrossWithoutAllocating(t *testing.T) {
	for _, kind := range []string{"open", "private"} {
		if allocations := testing.AllocsPerRun(100, crossing(t, kind, ghost.MaxGameData)); allocations > 0 {
			t.Errorf("%s: %v allocations", kind, allocations)
		}
	}
}

func BenchmarkSeals(b *testing.B) {
	for _, size := range []int{200, ghost.MaxGameData} {
		for _, kind := range []string{"unsealed", "private", "open"} {
			b.Run(fmt.Sprint(size, "/", kind), func(b *testing.B) {
				cross := crossing(b, kind, size)
				for b.ReportAllocs(); b.Loop(); {
					cross()
				}
			})
		}
	}
}
