package dht

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

const (
	// never is long before the start, and safe to subtract.
	never = time.Duration(math.MinInt64 / 2)

	blockedAfter = 8 * time.Second
	// renewGap spaces the announces that a flapping network asks for.
	renewGap = 5 * time.Second
	// resolveGap outlasts resolveTime, so that lookups of names do not pile up.
	resolveGap = 6 * time.Second
	storeGap   = 30 * time.Minute

	maxNodes     = 64
	seedsPerTry  = 16
	routerCopies = 2 // addresses of one name
)

// machine is the client without its I/O. It is told the time before each call.
type machine struct {
	key  []byte
	id   id
	rand *rand.ChaCha8

	now   time.Duration
	wall  time.Time
	out   output
	meter meter

	routers      [MaxRouters][]netip.AddrPort
	good, stored []netip.AddrPort // the latest to answer first
	resolvedAt   time.Duration
	storedAt     time.Duration

	// forwarded is announced in place of the port that each node sees, unless it is 0.
	forwarded uint16
	// ownMarks tells when each was made. They outlast a visit in the DHT.
	ownMarks map[netip.AddrPort]time.Duration

	visit
}

// visit is all that is forgotten at Rest.
type visit struct {
	role              Role
	roleAt, stirredAt time.Duration

	queries []*query
	heard   bool
	heardAt time.Duration
	// trying says that nobody has answered since tryingSince.
	trying      bool
	tryingSince time.Duration
	roundTrip   time.Duration

	hours
	renewWanted bool
	renewAt     time.Duration

	mirror    mirror
	records   map[netip.Addr]*record
	sightings []Sighting
	// stale says that the sightings must be gathered again.
	stale bool
}

type output struct {
	datagrams []datagram
	// resolve asks for setRouter.
	resolve bool
	wait    time.Duration
}

func newMachine(key []byte, nodes []netip.AddrPort, seed [32]byte) *machine {
	m := &machine{key: key, rand: rand.NewChaCha8(seed), resolvedAt: never, storedAt: never, ownMarks: map[netip.AddrPort]time.Duration{}}
	_, _ = m.rand.Read(m.id[:])
	for _, addr := range slices.Backward(nodes) {
		m.remember(addr)
	}
	m.stored = slices.Clone(m.good)
	return m
}

// setTime takes a clock that never jumps, and the wall's, which only chooses the hour.
func (m *machine) setTime(now time.Duration, wall time.Time) {
	m.meter.earn(now-m.now, m.tempo().cost)
	m.now, m.wall = now, wall
}

func (m *machine) tempo() tempo {
	if m.now-m.stirredAt >= stillAfter {
		return still
	}
	return lively
}

func (m *machine) setRole(role Role) {
	if role == m.role {
		return
	}
	if role == Rest || m.role == Rest {
		m.visit = visit{trying: true, tryingSince: m.now}
	}
	m.role, m.roleAt, m.sweep = role, m.now, sweep{}
	m.stir()
}

func (m *machine) stir() {
	m.stirredAt = m.now
	m.pollAt, m.spareAt = min(m.pollAt, m.now+lively.poll), min(m.spareAt, m.now+lively.spare)
}

func (m *machine) networkChanged() {
	m.mirror.witnesses, m.renewWanted = nil, true
	for _, q := range m.queries {
		q.outdated = true
	}
}

func (m *machine) setForwarded(port uint16) {
	m.renewWanted, m.forwarded = m.renewWanted || port != m.forwarded, port
}

func (m *machine) setRouter(index int, addrs []netip.Addr, port uint16) {
	var found []netip.AddrPort
	for _, addr := range addrs {
		if addr = addr.Unmap(); addr.Is4() && len(found) < routerCopies {
			found = append(found, netip.AddrPortFrom(addr, port))
		}
	}
	if len(found) > 0 {
		m.routers[index] = found
	}
	for _, t := range m.topics {
		if !t.settled {
			t.seed(found)
		}
	}
}

// seeds are where a lookup starts. Routers are spared while other nodes will do.
func (m *machine) seeds(failures int) (addrs []netip.AddrPort) {
	// Once each has had its try, a few will do, and the meter is left full for the day when one answers.
	tries := seedsPerTry
	if failures >= maxNodes/seedsPerTry {
		tries = seedsPerTry / 8
	}
	for i := range min(len(m.good), tries) {
		addrs = append(addrs, m.good[(failures*tries+i)%len(m.good)])
	}
	if m.state() == Working && failures == 0 && len(addrs) == seedsPerTry { // the first few to answer may all be liars
		return addrs
	}
	if m.now-m.resolvedAt >= resolveGap {
		m.resolvedAt, m.out.resolve = m.now, true
	}
	return append(addrs, slices.Concat(m.routers[:]...)...)
}

func (m *machine) remember(addr netip.AddrPort) {
	if usable(addr) {
		m.good = slices.DeleteFunc(m.good, func(other netip.AddrPort) bool { return other.Addr() == addr.Addr() })
		m.good = slices.Insert(m.good[:min(len(m.good), maxNodes-1)], 0, addr)
	}
}

// due reports whether the time has come, and otherwise has step called then.
func (m *machine) due(at time.Duration) bool {
	if at > m.now {
		m.out.wait = min(m.out.wait, at-m.now)
	}
	return at <= m.now
}

// step does whatever is due.
func (m *machine) step() output {
	m.out = output{wait: time.Hour}
	if m.role == Rest {
		return m.out
	}
	m.out.wait = m.tempo().poll // the wall's clock may jump
	m.expire()
	m.chooseHours()
	if m.renewWanted && m.due(m.renewAt) {
		m.renewWanted, m.renewAt = false, m.now+renewGap
		for _, t := range m.topics {
			m.lookAgain(t)
		}
	}
	m.gather()
	m.poll()
	for _, t := range m.topics {
		m.tend(t)
	}
	m.useSpare()
	if m.searchedOwn && m.now-m.storedAt >= storeGap {
		m.stored, m.storedAt = slices.Clone(m.good), m.now
	}
	if m.trying {
		m.due(m.tryingSince + blockedAfter)
	}
	return m.out
}

func (m *machine) state() State {
	switch {
	case m.role == Rest:
		return Resting
	case m.trying && m.now-m.tryingSince >= blockedAfter:
		return Blocked
	case m.heard:
		return Working
	}
	return Starting
}

func (m *machine) snapshot() Snapshot {
	return Snapshot{State: m.state(), Searched: m.searched(), Seen: m.mirror.seen(), Sightings: m.sightings, Nodes: m.stored}
}
