package relay

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

func TestThoseKeptOutCannotUseUpOthersJoins(t *testing.T) {
	const token = "open-sesame-open-sesame"
	for _, settings := range []func(*Settings){
		func(s *Settings) { s.Token = token },
		func(s *Settings) { s.Bans = []netip.Prefix{netip.MustParsePrefix("203.0.113.0/29")} },
	} {
		r := newRig(t)
		r.configure(settings)
		for _, client := range []uint16{1, 1001, 2001, 3001} { // enough for their prefix's budget
			cookie := r.info(client).Cookie
			r.repeat(300, client, ghost.ExtList{Cookie: cookie}.Encode())
			r.repeat(300, client, ghost.ExtJoin{Cookie: cookie, Join: joinAs("SK8", 1)}.Encode(key(1), nil))
		}
		join := ghost.ExtJoin{Cookie: r.info(9001).Cookie, Join: joinAs("SK8", 9), Token: token}
		r.expectVerdict("a neighbour", r.verdict(9001, join.Encode(key(9), nil)), ghost.Accepted)
	}
}

func TestABanEndsItsHolds(t *testing.T) {
	r := newRig(t)
	r.extJoin(1, 1, joinAs("SK8", 1))
	r.extJoin(1001, 2, joinAs("SK8", 2))
	r.wait(Expiry)
	r.configure(func(s *Settings) { s.Bans = []netip.Prefix{netip.PrefixFrom(addressOf(1).Addr(), 32)} })
	r.expectVerdict("the banned one's address", r.extJoin(2001, 3, joinAs("SK8", 1)), ghost.Accepted)
	r.expectVerdict("the other's", r.extJoin(2002, 4, joinAs("SK8", 2)), ghost.RefusedAddressTaken)
	r.checkTables()
}

func TestAReplayedJoinDoesNotPushOutTheEndpointsNextMember(t *testing.T) {
	r := newRig(t)
	recorded := ghost.ExtJoin{Cookie: r.info(1).Cookie, Join: joinAs("A", 1)}.Encode(key(1), nil)
	r.from(1, recorded)
	r.leave(1, 1)
	id := r.extJoin(1, 2, joinAs("B", 1)).SessionID
	if r.from(1, recorded); r.info(1).SessionID != id {
		t.Error("the member is gone")
	}
}

func TestRejoiningBringsNoFreshBurst(t *testing.T) {
	r := newRig(t)
	r.configure(func(s *Settings) { s.AddressPackets = 100 })
	r.extJoin(1001, 0, joinAs("SK8", 99))
	flooded := 0
	for n := range uint8(10) {
		r.extJoin(uint16(n), n+1, joinAs("SK8", 1))
		r.repeat(200, uint16(n), game(99, 1))
		flooded += len(r.inbox[1001]) - 1 // the roster
		if n%2 == 0 {
			r.extJoin(2001, n+1, joinAs("SK8", 1)) // to take what it owes elsewhere
		}
		r.leave(uint16(n), n+1)
	}
	if flooded < 100 || flooded > 102 {
		t.Errorf("%d packets passed in 10 ms, at 100 a second", flooded)
	}
	if r.wait(2 * time.Second); len(r.addresses) != 1 || len(r.prefixes) != 1 {
		t.Errorf("still remembers %v and %v, with one member left", r.addresses, r.prefixes)
	}
}

func TestOneIPv6SiteCannotFillTheRelay(t *testing.T) {
	r := newRig(t)
	r.configure(func(s *Settings) { s.MaxMembersPerAddress = 1 })
	join := func(site, subnet, keyNumber uint8) ghost.ExtJoinReply {
		send := func(datagram []byte) {
			r.inbox = map[uint16][][]byte{}
			from := netip.MustParseAddrPort(fmt.Sprintf("[2001:db8:%d:%d::1]:1", site, subnet))
			r.Handle(r.now, udp.Message{Data: datagram, Remote: from, Local: asked})
		}
		send(ghost.ExtHello{}.Encode())
		send(ghost.ExtJoin{Cookie: first(r, 1, ghost.DecodeExtInfo, ghost.TypeExtInfo).Cookie, Join: joinAs("", 1)}.Encode(key(keyNumber), nil))
		return first(r, 1, ghost.DecodeExtJoinReply, ghost.TypeExtJoinReply)
	}
	for n := range uint8(sourcesPerSite) {
		r.expectVerdict("within its share", join(1, n, n), ghost.Accepted)
	}
	r.expectVerdict("one more", join(1, 50, 50), ghost.RefusedTooManyFromAddress)
	r.expectVerdict("moving within the site", join(1, 50, 0), ghost.Accepted)
	r.expectVerdict("another site", join(2, 50, 50), ghost.Accepted)
	r.wait(Expiry)
	r.expectVerdict("when they have gone", join(1, 60, 60), ghost.Accepted)
	if r.wait(Expiry); r.Stats().HeldSeats != sourcesPerSite+1 {
		t.Errorf("the two sites hold %d seats", r.Stats().HeldSeats)
	}
	r.checkTables()
}

func TestChurnCannotKeepTheRelayMakingLobbyLists(t *testing.T) {
	r := newRig(t)
	listed := func() int {
		r.from(10001, ghost.Empty(ghost.TypeList))
		return len(first(r, 10001, ghost.DecodeRooms, ghost.TypeRooms).Rooms)
	}
	for n := range ghost.MaxListedRooms {
		r.join(uint16(n), joinAs("", 1))
		if got := listed(); got != min(n+1, lobbyListsPerSecond) {
			t.Fatalf("%d of %d rooms are listed", got, n+1)
		}
	}
	if r.wait(time.Second / lobbyListsPerSecond); listed() != ghost.MaxListedRooms {
		t.Error("the list stays stale")
	}
}

func TestThreeRoomsOfGamesBehindOneNATGetTheirRostersAndLetAFourthIn(t *testing.T) {
	const games = 3 * ghost.MaxMembers
	r := newRig(t)
	for client := range uint16(games) {
		r.wait(50 * time.Millisecond)
		r.join(client, joinAs(fmt.Sprint("R", client%3), uint8(client+1)))
	}
	for range 5 {
		r.wait(time.Second)
		for client := range uint16(games) {
			r.from(client, joinAs("", 1).Encode(ghost.TypePing))
			r.from(client, ghost.Empty(ghost.TypeSessionQuery))
			first(r, client, ghost.DecodeSessionReply, ghost.TypeSessionReply)
		}
	}
	if r.join(999, joinAs("LATE", 1)).SessionID == 0 {
		t.Error("a latecomer was refused")
	}
}

func TestForgedQueriesBringNoMoreThanTheBudgetAndTheCredit(t *testing.T) {
	r := newRig(t)
	r.configure(func(s *Settings) { s.UnprovenBytesPerAddress = 1024 })
	r.join(1, joinAs("SK8", 1))
	got := r.meterTraffic()
	r.play(10*time.Second, func() { r.repeat(1, 1, ghost.Empty(ghost.TypeSessionQuery)) })
	if most := 12*1024 + creditRatio*r.Stats().Received.Bytes; got[1].Bytes > most {
		t.Errorf("the victim got %d bytes, and may get %d", got[1].Bytes, most)
	}
}

// lockWatcher counts the game datagrams that leave while forwarding is stopped.
type lockWatcher struct {
	relay                 *Relay
	queued, free, blocked int
}

func (o *lockWatcher) queue(m udp.Message) {
	o.queued += count(ghost.Type(m.Data[4]) == ghost.TypeGame)
}

func (o *lockWatcher) flush() int {
	if o.relay.mu.TryRLock() {
		o.relay.mu.RUnlock()
		o.free += o.queued
	} else {
		o.blocked += o.queued
	}
	o.queued = 0
	return 0
}

func TestAJoinDoesNotStopOtherCoresForTheBatchBeforeIt(t *testing.T) {
	r, _ := mixedRoom(t)
	out := &lockWatcher{relay: r.Relay}
	w := r.newWorker(out)
	w.begin(r.now)
	w.handle(message(3, game(4, 1)), nil)
	w.handle(message(9, joinAs("SK8", 9).Encode(ghost.TypeJoin)), nil)
	if out.free != 1 || out.blocked != 0 {
		t.Errorf("%d left freely, and %d under the lock", out.free, out.blocked)
	}
}
