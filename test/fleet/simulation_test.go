//go:build lab && linux

package fleet

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/fleet"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// The members are the product's Plans. Relays and the network are modelled: a seat is taken in
// one step, and members who share a relay, or a member, hear where the other is in the next.

const (
	simRelays, simMembers = 20, 100_000
	step                  = 250 * time.Millisecond
	// Members come and relays fail until stormEnds. A list is stale until its member next asks DNS by the clock.
	stormEnds, staleFor = 40 * time.Second, 5 * time.Minute
	// A room has ended when it has been whole for calmFor, and at the latest at simEnds.
	calmFor, simEnds = 90 * time.Second, 10 * time.Minute
)

type simRelay struct {
	fleet.Relay
	id ghost.RelayID
	// It is up from one time until another, and drains for the last 10 s of that if it does.
	from, until time.Duration
	drains      bool
}

func (r *simRelay) up(now time.Duration) bool { return now >= r.from && now < r.until }

type simMember struct {
	*fleet.Plan
	comesAt, due time.Duration
	list         []fleet.Relay
	// blocked has a bit for each relay that it cannot reach, seated for each that it is on, and says those that it tells of.
	blocked, seated, says uint32
}

type world struct {
	random *rand.Rand
	relays []*simRelay
	list   []fleet.Relay
	byName map[string]int
}

func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), byName: map[string]int{}}
	for i := range simRelays {
		address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 51, 100, byte(i)}), ghost.DefaultPort)
		r := &simRelay{Relay: fleet.Relay{Name: fmt.Sprint("relay", i, ":40001"), Addresses: []netip.AddrPort{address}, Weight: 1}, id: ghost.RelayID{byte(i + 1)}, until: math.MaxInt64}
		switch at := time.Duration(w.random.Int64N(int64(stormEnds))); {
		case i < 2:
			r.from = at
		case i < 6:
			r.until, r.drains = at, i%2 == 0
		}
		w.relays, w.list, w.byName[r.Name] = append(w.relays, r), append(w.list, r.Relay), i
	}
	return w
}

// newMember has a third of them lack a fifth of the list, and a tenth fail to reach a fifth of the relays.
func (w *world) newMember(room string) *simMember {
	m := &simMember{Plan: fleet.NewPlan(room, true), comesAt: time.Duration(w.random.Int64N(int64(stormEnds/step))) * step}
	if w.random.IntN(4) == 0 {
		m.comesAt = stormEnds / 2 // some come at the same moment
	}
	stale, cutOff := w.random.IntN(3) == 0, w.random.IntN(10) == 0
	for i, r := range w.relays {
		if r.from <= m.comesAt && (!stale || w.random.IntN(5) > 0) {
			m.list = append(m.list, r.Relay)
		}
		if cutOff && w.random.IntN(5) == 0 {
			m.blocked |= 1 << i
		}
	}
	return m
}

// together returns those whom a member has met.
func together(members []*simMember, m *simMember) (met []*simMember) {
	for met = []*simMember{m}; ; {
		i := slices.IndexFunc(members, func(other *simMember) bool {
			return !slices.Contains(met, other) && slices.ContainsFunc(met, func(known *simMember) bool { return known.seated&other.seated != 0 })
		})
		if i < 0 {
			return met[1:]
		}
		met = append(met, members[i])
	}
}

func (w *world) drive(now time.Duration, members []*simMember, m *simMember) (changed bool) {
	others := func(relay int) (count int) {
		for _, other := range members {
			if other != m && other.seated&(1<<relay) != 0 {
				count++
			}
		}
		return count
	}
	var heard [][]ghost.RelayID
	for _, other := range together(members, m) {
		var ids []ghost.RelayID
		for i, r := range w.relays {
			if other.says&(1<<i) != 0 {
				ids = append(ids, r.id)
			}
		}
		heard = append(heard, ids)
	}
	m.SetMembers(heard)
	seated, says, sweeps := uint32(0), uint32(0), m.Sweep(now)
	for _, site := range m.Sites() {
		if !sweeps && !site.Seated {
			continue
		}
		i := w.byName[site.Name]
		r := w.relays[i]
		reached, draining := r.up(now) && m.blocked&(1<<i) == 0, r.drains && r.until-now < 10*time.Second
		if sweeps && reached && w.random.IntN(50) > 0 {
			m.Heard(now, site, r.Addresses[0], r.id, ghost.FleetNews{Draining: draining, HasRoom: others(i) > 0 || m.seated&(1<<i) != 0})
		}
		switch {
		case !site.Seated:
		case !reached || draining && m.seated&(1<<i) == 0:
			m.SeatFailed(now, site)
		default:
			m.SeatWorks(now, site, r.id, others(i), draining)
			if seated |= 1 << i; !site.Leaving {
				says |= 1 << i
			}
		}
	}
	changed = seated != m.seated || says != m.says
	m.seated, m.says, m.due = seated, says, m.Decide(now)
	return changed
}

func isSplit(members []*simMember) bool {
	return slices.ContainsFunc(members, func(m *simMember) bool {
		return slices.ContainsFunc(members, func(other *simMember) bool { return other.seated&m.seated == 0 })
	})
}

// play returns the room's members at the end, and from when on each two have shared a relay.
func (w *world) play(room string, size int) (members []*simMember, wholeAt time.Duration) {
	for range size {
		members = append(members, w.newMember(room))
	}
	for now, stirred, split := time.Duration(0), false, true; now < min(simEnds, max(stormEnds, wholeAt)+calmFor); now += step {
		all := stirred || now <= stormEnds+step && slices.ContainsFunc(w.relays[2:6], func(r *simRelay) bool {
			return (now-r.until+10*time.Second)/step == 0 || (now-r.until)/step == 0
		})
		stirred = false
		for _, m := range members {
			if now == m.comesAt {
				m.SetList(now, m.list, nil)
			}
			if now == m.comesAt+staleFor {
				m.SetList(now, w.list, nil)
				m.due = now
			}
			if now >= m.comesAt && (all || now >= m.due) {
				stirred = w.drive(now, members, m) || stirred
			}
		}
		if stirred {
			split = isSplit(members)
		}
		if split {
			wholeAt = now + step
		}
	}
	return members, wholeAt
}

func TestNoRoomOfALargeFleetEndsSplit(t *testing.T) {
	t.Parallel()
	w, load, seats, rooms, last := newWorld(1), make([]int, simRelays), 0, 0, stormEnds
	slow := 0
	for placed := 0; placed < simMembers; rooms++ {
		members, wholeAt := w.play(fmt.Sprint("ROOM", rooms), min(2+w.random.IntN(5), simMembers-placed))
		if placed += len(members); isSplit(members) {
			t.Fatalf("room %d is split", rooms)
		}
		if last = max(last, wholeAt); wholeAt > stormEnds+time.Minute {
			slow++
		}
		for _, m := range members {
			for i := range load {
				load[i], seats = load[i]+int(m.seated>>i&1), seats+int(m.seated>>i&1)
			}
		}
	}
	t.Logf("%d rooms have %d seats, by relay %v; %d took over a minute after the storm, and the last %v", rooms, seats, load, slow, last-stormEnds)
	if even := seats / (simRelays - 4); slow > rooms/1000 || seats > 21*simMembers/10 || slices.Max(load) > even*6/5 {
		t.Errorf("%d seats, by relay %v", seats, load)
	}
}
