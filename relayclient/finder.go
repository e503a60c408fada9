package relayclient

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	// No source can crowd out another: each has its own bound.
	maxFallbacks         = 16
	maxResolvers         = 8
	maxAddressesOfAnswer = 4

	// A relay is plain once it has answered this many tries without ever
	// answering the ExtHello that went with them.
	plainEvidence = 3
	// It takes more if Ghostlan's relay was there on an earlier visit.
	plainEvidenceAgainstMemory = 20
)

// finder races every way of reaching the relay. Nothing it sends names the
// room or the player.
type finder struct {
	conn     Conn
	random   *rand.Rand
	relay    hostport.Endpoint
	fallback []netip.AddrPort
	// questions ask for the relay's name: the system's resolver, then the others.
	questions []*question

	// id is what the relay answered with last, or what its invite says.
	id ghost.RelayID
	// mustExtend is set when id is more than a memory of an earlier visit. The
	// relay is then never taken for a plain one.
	mustExtend bool
	// key, unless it is zero, is the one that the relay must prove.
	key ghost.Fingerprint

	tls tlsAccess
	// wasPlain and wasTLS describe the link that was lost, if there was one.
	wasPlain, wasTLS bool
	// No stream is dialled before dialFrom. The last one was at dialedAt.
	dialFrom, dialedAt time.Time

	outageStart time.Time
	ends        time.Time
	candidates  []*candidate
}

// question is one resolver being asked for the relay's name.
type question struct {
	host     string
	resolver netip.AddrPort // the zero AddrPort is the system's
	askAt    time.Time
	asked    bool
	// awaited tells the Client to have this lookup running, and a new serial
	// to start it again.
	awaited bool
	serial  int
	addrs   []netip.Addr
	err     error
}

func (q *question) reset(askAt time.Time) {
	*q = question{host: q.host, resolver: q.resolver, serial: q.serial + 1, askAt: askAt}
}

type candidate struct {
	remote
	tryAt        time.Time
	tries        int
	quickTries   int
	pongs, lists int
	version      uint8 // from its lobby list, or 0
	dial         dial
}

func (c *candidate) plainAnswers() int { return max(c.pongs, c.lists) }

func newFinder(conn Conn, random *rand.Rand, endpoint hostport.Endpoint, relay Relay) *finder {
	f := &finder{conn: conn, random: random, relay: endpoint, fallback: relay.Fallback[:min(len(relay.Fallback), maxFallbacks)]}
	if _, numeric := endpoint.Numeric(); !numeric {
		f.questions = append(f.questions, &question{host: endpoint.Host})
		for _, resolver := range relay.Resolvers[:min(len(relay.Resolvers), maxResolvers)] {
			// The internet knows no home network's names, and need not learn them.
			if !endpoint.IsHomeName() || !localnet.IsPublic(resolver.Addr()) {
				f.questions = append(f.questions, &question{host: endpoint.Host, resolver: resolver})
			}
		}
	}
	return f
}

// begin starts a search. The address that worked last is tried at once if it
// did so in this run, over the link lost.
func (f *finder) begin(now, outageStart time.Time, last netip.AddrPort, lost *remote) {
	f.wasPlain, f.wasTLS = lost != nil && !lost.extended, lost != nil && lost.stream != nil
	if f.dialFrom = f.dialedAt.Add(backoff(now.Sub(outageStart))); lost == nil && !f.tls.only {
		f.dialFrom = latest(f.dialFrom, outageStart.Add(dialDelay))
	}
	f.outageStart, f.ends, f.candidates = outageStart, now.Add(searchTimeout), nil
	if now.Sub(outageStart) >= time.Minute {
		f.ends = now.Add(slowSearchTimeout)
	}
	if addr, numeric := f.relay.Numeric(); numeric {
		f.add(addr, fromNumeric, now)
	}
	for _, addr := range f.fallback {
		f.add(addr, fromFallback, now.Add(fallbackDelay))
	}
	if lost != nil {
		f.add(last, fromCache, now)
	}
	f.add(last, fromCache, now.Add(cacheDelay))
	f.addProxy(now.Add(fallbackDelay))
	for _, q := range f.questions {
		q.reset(f.ends)
	}
	if len(f.questions) > 0 {
		f.questions[0].askAt = now
		f.scheduleResolvers(now.Add(systemPatience))
	}
}

// end stops the lookups, but for those that may yet give the winner's other
// addresses, which are worth having for invites.
func (f *finder) end(winner netip.Addr) {
	for _, q := range f.questions {
		q.awaited = q.awaited && winner.IsValid() && (!q.resolver.IsValid() || slices.Contains(q.addrs, winner))
	}
}

// aliases returns the addresses that a resolver gave along with addr.
func (f *finder) aliases(addr netip.AddrPort) (aliases []netip.AddrPort) {
	for _, q := range f.questions {
		for _, other := range q.addrs {
			if slices.Contains(q.addrs, addr.Addr()) && other != addr.Addr() && usable(other) {
				aliases = append(aliases, netip.AddrPortFrom(other, f.relay.Port))
			}
		}
	}
	return aliases
}

// endpoints returns what a resolver gave, with the relay's port.
func (f *finder) endpoints(q *question) (endpoints []netip.AddrPort) {
	for _, addr := range q.addrs {
		endpoints = append(endpoints, netip.AddrPortFrom(addr, f.relay.Port))
	}
	return endpoints
}

// retryNow repeats what has failed, and leaves alone what is under way.
func (f *finder) retryNow(now time.Time) {
	f.ends = earliest(f.ends, now.Add(searchTimeout))
	for _, c := range f.candidates {
		c.tryAt = earliest(c.tryAt, now.Add(retryInterval))
		if !c.dial.startAt.IsZero() && c.dial.err != nil {
			c.dial.startAt = earliest(c.dial.startAt, c.tryAt)
		}
	}
	for _, q := range f.questions {
		if q.err != nil && !q.resolver.IsValid() {
			q.reset(now)
		}
	}
}

func (f *finder) scheduleResolvers(first time.Time) {
	for i, q := range f.questions[1:] {
		q.askAt = earliest(q.askAt, first.Add(time.Duration(i)*resolverStagger))
	}
}

// usable rules out what filtering resolvers answer, and our own adapter.
func usable(addr netip.Addr) bool {
	return addr.IsValid() && !addr.IsUnspecified() && !addr.IsMulticast() && !subnet.Prefix.Contains(addr)
}

func (f *finder) add(addr netip.AddrPort, from source, tryAt time.Time) {
	if !usable(addr.Addr()) {
		return
	}
	if c := f.candidate(addr); c != nil {
		if c.source.standIn() && !from.standIn() {
			c.source = from
		}
		c.tryAt = earliest(c.tryAt, tryAt)
		return
	}
	f.candidates = append(f.candidates, &candidate{
		remote: remote{conn: f.conn, random: f.random, addr: addr, source: from}, tryAt: tryAt,
	})
}

func (f *finder) candidate(addr netip.AddrPort) *candidate {
	for _, c := range f.candidates {
		if udp.SameEndpoint(c.addr, addr) {
			return c
		}
	}
	return nil
}

// remote returns nil for an address that is no candidate's.
func (f *finder) remote(addr netip.AddrPort) *remote {
	if c := f.candidate(addr); c != nil {
		return &c.remote
	}
	return nil
}

// resolved takes the addresses of one family from a resolver.
func (f *finder) resolved(now time.Time, q *question, addrs []netip.Addr) {
	if !q.awaited {
		return
	}
	from := fromSystem
	if q.resolver.IsValid() {
		from = fromResolver
	}
	for _, addr := range addrs[:min(len(addrs), maxAddressesOfAnswer)] {
		q.addrs = append(q.addrs, addr.Unmap())
		f.add(netip.AddrPortFrom(addr.Unmap(), f.relay.Port), from, now)
	}
}

// concluded notes that a resolver has nothing more to say. If the system's gave
// nothing, no other source need wait for it.
func (f *finder) concluded(now time.Time, q *question, err error) {
	if !q.awaited {
		return
	}
	q.awaited, q.err = false, err
	if q.resolver.IsValid() || slices.ContainsFunc(q.addrs, usable) {
		return
	}
	f.scheduleResolvers(now)
	for _, c := range f.candidates {
		c.tryAt = earliest(c.tryAt, now)
	}
}

func (f *finder) tick(now time.Time) {
	for _, q := range f.questions {
		if !q.asked && !now.Before(q.askAt) {
			q.asked, q.awaited = true, true
		}
	}
	for _, c := range f.candidates {
		if !now.Before(c.tryAt) {
			f.try(now, c)
		}
		f.tickDial(now, c)
	}
}

func (f *finder) try(now time.Time, c *candidate) {
	if !f.tls.only {
		c.tryUDP(now)
	}
	if c.tries++; c.tries == 1 {
		f.planDial(now, c)
	}
	c.tryAt = now.Add(backoff(now.Sub(f.outageStart)))
	f.hurry(now, c)
}

func (c *candidate) tryUDP(now time.Time) {
	c.sendHello(now)
	c.send(ghost.Join{Version: ghost.Version}.Encode(ghost.TypePing))
	// A relay may keep its Pongs for members, but its lobby is for anyone.
	if c.tries > 0 && c.pongs == 0 && !c.extended {
		c.send(ghost.Empty(ghost.TypeList))
	}
}

// hurry settles quickly whether a relay that has answered is plain.
func (f *finder) hurry(now time.Time, c *candidate) {
	soon := now.Add(confirmInterval)
	if c.plainAnswers() > 0 && !c.extended && c.quickTries < 2*plainEvidenceAgainstMemory && f.mayBePlain(c) && soon.Before(c.tryAt) {
		c.quickTries++
		c.tryAt = soon
	}
}

func (f *finder) deadline() time.Time {
	deadline := f.ends
	for _, q := range f.questions {
		if !q.asked {
			deadline = earliest(deadline, q.askAt)
		}
	}
	for _, c := range f.candidates {
		for _, at := range []time.Time{c.tryAt, c.dial.startAt, c.dial.greetAt} {
			deadline = earliest(deadline, at)
		}
	}
	return deadline
}

// handle takes a datagram, and returns its sender if that ends the search.
func (f *finder) handle(now time.Time, from netip.AddrPort, t ghost.Type, payload []byte) *candidate {
	c := f.candidate(from)
	if c == nil || c.tries == 0 || f.tls.only {
		return nil
	}
	switch t {
	case ghost.TypeExtInfo:
		c.takeInfo(now, payload)
	case ghost.TypePong:
		c.pongs++
	case ghost.TypeRooms:
		if list, err := ghost.DecodeRooms(payload); err == nil {
			c.lists, c.version = c.lists+1, list.Version
		}
	default:
		return nil
	}
	if f.accepts(c) {
		return c
	}
	f.hurry(now, c)
	return nil
}

func (f *finder) knowsID() bool { return f.id != ghost.RelayID{} }

func (f *finder) knowsKey() bool { return f.key != ghost.Fingerprint{} }

func (f *finder) needsID(c *candidate) bool { return f.knowsID() && c.source.standIn() }

func (f *finder) mayBePlain(c *candidate) bool {
	return !f.mustExtend && !f.knowsKey() && !f.needsID(c)
}

// accepts takes the relay's own name or address whatever id it gives. An answer
// with the wrong key never gets this far.
func (f *finder) accepts(c *candidate) bool {
	switch {
	case c.extended:
		return !f.needsID(c) || c.id == f.id
	case f.knowsID():
		return f.mayBePlain(c) && c.plainAnswers() >= plainEvidenceAgainstMemory
	default:
		return f.mayBePlain(c) && c.plainAnswers() >= plainEvidence
	}
}
