package secure

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/test/outages"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

const (
	ms       = time.Millisecond
	gameSize = 228
	gameTick = time.Second / 60
)

// match is a game's packets from Alice to Bob, on a line of Alice's that is 20 ms long.
type match struct {
	*sim
	alice, bob *node
	size       int
	sentAt     []time.Duration
	delays     map[int]time.Duration
	overtaken  map[int]bool
	newest     int
	// bytes are what Alice has put on her line.
	bytes int
	drops func() bool
}

func newMatch(t *testing.T, seed uint64, redundancy paths.Redundancy) *match {
	m := &match{sim: newSim(t, seed), size: gameSize, delays: map[int]time.Duration{}, overtaken: map[int]bool{}, drops: func() bool { return false }}
	m.direct, m.redundancy, m.grain, m.delay = true, redundancy, ms, 20*ms
	m.alice, m.bob = m.pair()
	m.filter = func(d datagram) bool {
		if d.from == m.alice.address {
			m.bytes += d.size + 28
		}
		return !m.drops()
	}
	m.play(3 * time.Second)
	return m
}

func (m *match) send() {
	body := bytes.Repeat(le.AppendUint32(nil, uint32(len(m.sentAt))), m.size/4)
	m.sentAt = append(m.sentAt, m.now)
	m.alice.send(m.bob, body)
}

func (m *match) pass(d time.Duration, playing bool) {
	for end := m.now + d; m.now < end; m.bob.received = nil {
		if playing && m.now%gameTick < ms {
			m.send()
		}
		m.step()
		for _, body := range m.bob.received {
			number := int(le.Uint32(body))
			if _, twice := m.delays[number]; twice || !bytes.Equal(body, bytes.Repeat(body[:4], len(body)/4)) {
				m.t.Fatalf("packet %d came twice, or damaged", number)
			}
			m.delays[number], m.overtaken[number], m.newest = m.now-m.sentAt[number], number < m.newest, max(number, m.newest)
		}
	}
}

// outcome is in percent. late includes lost, and cost is relative to the game's own frames.
type outcome struct{ lost, late, overtaken, cost float64 }

func (m *match) play(d time.Duration) (o outcome) {
	first, before := len(m.sentAt), m.bytes
	m.pass(d, true)
	end, one := len(m.sentAt), 100/float64(len(m.sentAt)-first)
	o.cost = float64(m.bytes-before) * one / float64(m.size+DirectHeaderSize+dataOverhead+28)
	m.pass(500*ms, true)
	for number := first; number < end; number++ {
		delay, came := m.delays[number]
		if !came {
			o.lost += one
		}
		if !came || delay > m.delay+50*ms {
			o.late += one
		}
		if m.overtaken[number] {
			o.overtaken += one
		}
	}
	return o
}

func TestOutagesAreRepairedAboutAsSoonAsCanBe(t *testing.T) {
	t.Parallel()
	var total outcome
	const seeds = 4
	for seed := range uint64(seeds) {
		m, schedule := newMatch(t, seed, paths.Auto), outages.New(seed, 0.05, 65*ms)
		m.drops = func() bool { return schedule.Left(m.now) > 0 }
		m.play(5 * time.Second)
		o := m.play(outages.Period)
		total = outcome{total.lost + o.lost/seeds, total.late + o.late/seeds, total.overtaken + o.overtaken/seeds, total.cost + o.cost/seeds}
	}
	if t.Logf("%+v", total); total.lost > 0.1 || total.late > 2.55 || total.overtaken > 1 || total.cost > 400 {
		t.Errorf("saw %+v", total)
	}
}

func TestRandomLossIsRepairedOnShortAndLongPaths(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		delay            time.Duration
		loss, lost, late float64
	}{{ms, 0.05, 0, 0.1}, {20 * ms, 0.05, 0, 0.1}, {80 * ms, 0.05, 0, 0.1}, {20 * ms, 0.3, 0.3, 3}} {
		m := newMatch(t, 1, paths.Auto)
		m.delay, m.loss = c.delay, c.loss
		m.play(15 * time.Second)
		if o := m.play(30 * time.Second); o.lost > c.lost || o.late > c.late || o.cost > 700 {
			t.Errorf("%+v: saw %+v", c, o)
		}
	}
}

func TestACleanLinePaysNothing(t *testing.T) {
	t.Parallel()
	off, auto := newMatch(t, 1, paths.Off), newMatch(t, 1, paths.Auto)
	auto.loss = 0.05
	auto.play(5 * time.Second)
	auto.loss = 0
	auto.play(40 * time.Second)
	if with, without := auto.play(10*time.Second), off.play(10*time.Second); with.cost > without.cost+1 || with.late > 0 {
		t.Errorf("saw %+v, and without redundancy %+v", with, without)
	}
}

func TestTheLastPacketBeforeAPauseIsRepaired(t *testing.T) {
	for _, c := range []struct{ outage, within time.Duration }{{5 * ms, 50 * ms}, {150 * ms, 250 * ms}} {
		m := newMatch(t, 1, paths.Auto)
		m.loss = 0.05
		m.play(3 * time.Second)
		m.loss = 0
		m.pass(time.Second, false)
		back := m.now + c.outage
		m.drops = func() bool { return m.now < back }
		m.send()
		m.pass(time.Second, false)
		if delay, came := m.delays[len(m.sentAt)-1]; !came || delay > m.delay+c.within {
			t.Errorf("after an outage of %v it came: %v, in %v", c.outage, came, delay)
		}
	}
}

func TestAThinLineIsNotOverloaded(t *testing.T) {
	t.Parallel()
	// The game needs 20 kB a second with its pings. A short queue is a policer, which shows no delay.
	for _, c := range []struct {
		rate  int
		queue time.Duration
	}{{24_000, 300 * ms}, {40_000, 300 * ms}, {24_000, 20 * ms}} {
		m := newMatch(t, 1, paths.Auto)
		m.alice.rate, m.alice.queue, m.loss = c.rate, c.queue, 0.02
		m.play(time.Minute)
		o := m.play(2 * time.Minute)
		if t.Logf("%+v: %+v", c, o); o.lost > 1 || o.late > 5 {
			t.Errorf("%+v: saw %+v", c, o)
		}
	}
}

func TestLargePacketsAreRepairedToo(t *testing.T) {
	m := newMatch(t, 1, paths.Auto)
	m.size, m.loss = 1300, 0.05
	m.play(3 * time.Second)
	if o := m.play(10 * time.Second); o.lost > 0.4 {
		t.Errorf("saw %+v", o)
	}
}

func TestBothSidesSeeTheLinesLossAndTheGames(t *testing.T) {
	for redundancy, left := range map[paths.Redundancy]float64{paths.Auto: 0, paths.Off: 0.2} {
		m := newMatch(t, 1, redundancy)
		m.filter = func(d datagram) bool { return d.from != m.alice.address || m.random.Float64() >= 0.2 }
		m.play(25 * time.Second)
		alice, bob := m.alice.Path(m.now, m.bob.address), m.bob.Path(m.now, m.alice.address)
		got := []float64{alice.Out.Rate(), bob.In.Rate(), alice.GameOut.Rate(), bob.GameIn.Rate(), alice.In.Rate(), bob.Out.Rate()}
		for i, want := range []float64{0.2, 0.2, left, left, 0, 0} {
			if got[i] < want*0.8 || got[i] > want*1.2+0.01 || bob.GameIn.Sent < 1000 || alice.In.Sent == 0 {
				t.Fatalf("redundancy %v: the rates are %.3f", redundancy, got)
			}
		}
	}
}

func TestAMalformedRunDeliversNoMoreThanItsGoodStart(t *testing.T) {
	_, alice, bob := directPair(t, paths.Off)
	p := alice.member(bob.address)
	const good = "\x01\x00\x01\x02\x00ok"
	for _, rest := range []string{"\x02", "\x00\x00\x01\x00\x00", "\xff\xff\x01\x00\x00", "\x02\x00\x01\x09\x00short", "\x02\x00\x80\x00\x00", string(bytes.Repeat([]byte(good), maxRun))} {
		bob.received, bob.drops = nil, map[string]int{}
		alice.sender.queueWhole(p, p.sendable(), p.paths.Way(), p.sendable().next(3)+2, kindRun, []byte(good+rest))
		alice.sender.Flush()
		if alice.sim.run(100 * ms); !slices.EqualFunc(bob.received, [][]byte{[]byte("ok")}, bytes.Equal) || bob.drops[dropMalformed] != 1 {
			t.Errorf("%x: got %q, with the drops %v", rest, bob.received, bob.drops)
		}
	}
}

func TestRepairDoesNotAllocate(t *testing.T) {
	m := newMatch(t, 1, paths.Auto)
	m.loss = 0.05
	m.play(5 * time.Second)
	frame, body, losing, delivered := make([]byte, 0, ghost.MaxDatagram), make([]byte, gameSize), false, 0
	var flying [8][ghost.MaxDatagram]byte
	var sizes []int
	hold := func(datagrams [][]byte, to []link.Endpoint) int {
		for i, datagram := range datagrams {
			if !losing && !to[i].IsRelay() {
				sizes = append(sizes, copy(flying[len(sizes)][:], datagram[DirectHeaderSize:]))
			}
		}
		return len(datagrams)
	}
	m.alice.sender.send, m.alice.answerer.send, m.bob.answerer.send = hold, hold, hold
	arrive := func(to, from *node) {
		for i, size := range sizes {
			delivered += len(to.Open(m.now, link.At(from.endpoint()), append(frame[:FrameOffset], flying[i][:size]...), FrameOffset))
		}
		sizes = sizes[:0]
		to.Flush()
	}
	allocations := testing.AllocsPerRun(100, func() {
		for _, losing = range [...]bool{true, false} {
			m.now += gameTick
			m.alice.send(m.bob, body)
		}
		arrive(m.bob, m.alice)
		arrive(m.alice, m.bob)
		arrive(m.bob, m.alice)
		arrive(m.alice, m.bob)
	})
	if allocations > 0 || delivered < 200 {
		t.Errorf("%v allocations, and %d of 202 packets came", allocations, delivered)
	}
}
