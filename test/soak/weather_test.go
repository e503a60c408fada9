//go:build lab && linux

package soak

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// maxOverlap is how many players are in trouble at once.
	maxOverlap = 4
	// A relay's outage lasts up to this many gaps between faults.
	maxOutageGaps = 6
)

// A fault does its harm, and returns what ends it.
type fault struct {
	name string
	// endsDaemon faults spare half of the players, whose daemons must last to show leaks.
	endsDaemon bool
	begin      func(w *weather, p *player) (end func())
}

var faults = []fault{
	{"leave", false, func(w *weather, p *player) func() {
		p.Disconnect()
		return func() { w.join(p) }
	}},
	{"kill", true, func(_ *weather, p *player) func() {
		p.Daemon().Kill()
		return func() { p.StartDaemon() }
	}},
	{"loss", false, func(w *weather, p *player) func() {
		p.Line().SetLoss(0.05 + 0.25*w.random.Float64())
		return func() { p.Line().SetLoss(0) }
	}},
	{"cut", false, func(_ *weather, p *player) func() {
		p.Line().Cut()
		return p.Line().Repair
	}},
	{"no UDP", false, func(_ *weather, p *player) func() {
		p.Line().Block("meta l4proto udp")
		return p.Line().Repair
	}},
	{"restart", true, func(w *weather, p *player) func() {
		if result := p.Daemon().Stop(); result.ExitCode != 0 {
			w.t.Fatalf("failed: %v", result)
		}
		return func() { p.StartDaemon() }
	}},
	{"NAT forgets", false, func(_ *weather, p *player) func() {
		if p.home != nil {
			p.home.ForgetMappings()
		}
		return func() {}
	}},
}

type weather struct {
	*world
	random *rand.Rand

	next    int // faults take turns, so that even a short run has each
	counts  map[string]int
	history []string
}

func newWeather(world *world) *weather {
	w := &weather{world: world, random: rand.New(rand.NewPCG(*seed, 0)), counts: map[string]int{}}
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("the last storm, with seed %d: %q", *seed, w.history)
		}
	})
	return w
}

type trouble struct {
	*player
	end func()
}

// storm returns with every fault ended.
func (w *weather) storm(restartRelay bool) {
	w.history = nil
	var troubles []trouble
	relayAt := w.random.IntN(w.faults)
	for i := range w.faults {
		if len(troubles) == maxOverlap {
			over := w.random.IntN(len(troubles))
			troubles[over].end()
			troubles = slices.Delete(troubles, over, over+1)
		}
		f := faults[w.next%len(faults)]
		w.next++
		p := w.pick(f, troubles)
		w.note(f.name, p.Name())
		troubles = append(troubles, trouble{p, f.begin(w, p)})
		if restartRelay && i == relayAt {
			w.restartRelay()
		}
		time.Sleep(w.gap)
	}
	for _, trouble := range troubles {
		trouble.end()
	}
}

func (w *weather) pick(f fault, troubles []trouble) *player {
	fit := slices.DeleteFunc(slices.Clone(w.players), func(p *player) bool {
		return (f.endsDaemon && p.isSteady()) || slices.ContainsFunc(troubles, func(t trouble) bool { return t.player == p })
	})
	return fit[w.random.IntN(len(fit))]
}

// isSteady holds for every kind of home in turn.
func (p *player) isSteady() bool { return (p.number+p.number/8)%2 == 0 }

func (w *weather) restartRelay() {
	if w.counts["relay kill"] <= w.counts["relay stop"] {
		w.note("relay kill", "relay")
		w.relay.Kill()
	} else {
		w.note("relay stop", "relay")
		w.relay.Process.Stop()
	}
	time.Sleep(time.Duration(w.random.IntN(maxOutageGaps+1)) * w.gap)
	w.relay.Start()
	w.favourRelay()
}

func (w *weather) note(fault, victim string) {
	w.counts[fault]++
	w.history = append(w.history, time.Now().Format(time.TimeOnly+".0 ")+victim+": "+fault)
}
