//go:build lab && linux

package bench

import (
	"slices"
	"testing"
	"time"
)

const (
	pingRounds = 2000
	rateRounds = 7
	rateSpan   = 500 * time.Millisecond
	// Beside a copy, a round trip can take many milliseconds.
	bulkRounds, bulkPings = 5, 400
)

// race is every route in one lab, so that all meet the same machine.
type race struct {
	*bench
	report
	bare, wireguard, nebulaRelayed *route
	direct, relayed, open          *route
}

func newRace(tb testing.TB) *race {
	b := newBench(tb)
	r := &race{
		bench: b, bare: b.bareLink(), wireguard: b.wireguard(), nebulaRelayed: b.nebula(true),
		direct: b.ghostlan(privateDirect, 2), relayed: b.ghostlan(privateRelayed, 2), open: b.ghostlan(openRelayed, 2),
	}
	r.routes = []*route{r.bare, r.wireguard, b.nebula(false), b.minimalLoop(), r.direct, r.nebulaRelayed, r.relayed, r.open}
	return r
}

// Each part runs once, since it takes longer than the default -benchtime.
func BenchmarkRivals(b *testing.B) {
	r := newRace(b)
	b.Run("latency", func(*testing.B) { r.latency() })
	b.Run("datagrams", func(*testing.B) { r.datagrams() })
	b.Run("tcp", func(*testing.B) { r.tcp() })
	b.Run("game", func(*testing.B) { r.copyBesideGame() })
	b.Run("bulk", func(*testing.B) { r.besideBulk() })
	r.memory()
	r.print()
}

func (r *race) latency() {
	middle, added, p99, cpu, lost := figures{}, figures{}, figures{}, figures{}, figures{}
	for i, result := range r.ping(pingRounds, r.routes...) {
		route := r.routes[i]
		middle[route], p99[route], lost[route] = result.median, result.p99, float64(result.lost)
		if route != r.bare { // which comes first
			added[route], cpu[route] = result.median-middle[r.bare], result.cpu
		}
	}
	r.add("median round trip, µs", middle)
	r.add("added latency, to wireguard-go's", added.over(r.wireguard))
	r.add("99th percentile, µs", p99)
	r.add("datagrams lost", lost)
	r.add("CPU for each paced datagram, µs", cpu)
	r.atMost("added latency, to wireguard-go's", added[r.direct]/added[r.wireguard], 0.50)
	r.atMost("99th percentile round trip, to wireguard-go's", p99[r.direct]/p99[r.wireguard], 0.70)
	r.atMost("CPU for each paced datagram, to wireguard-go's", cpu[r.direct]/cpu[r.wireguard], 0.50)
	r.atMost("added latency in a relayed private room, to relayed Nebula's", added[r.relayed]/added[r.nebulaRelayed], 0.9)
	r.atMost("added latency in an open room, to relayed Nebula's", added[r.open]/added[r.nebulaRelayed], 0.9)
}

func (r *race) rates(mode string, routes []*route, unit float64) figures {
	rates := figures{}
	for route, samples := range alternate(rateRounds, routes, func(route *route) float64 { return r.rate(mode, rateSpan, route) }) {
		rates[route] = median(samples) / unit
	}
	return rates
}

func (r *race) datagrams() {
	rates := r.rates("flood", r.routes, 1000)
	r.add("thousand echoed datagrams a second", rates)
	r.atLeast("echoed datagrams a second, to wireguard-go's", rates[r.direct]/rates[r.wireguard], 3)
}

func (r *race) tcpRoutes() []*route {
	return slices.DeleteFunc(slices.Clone(r.routes), func(route *route) bool { return route.udpOnly })
}

func (r *race) tcp() {
	rates := r.rates("copy", r.tcpRoutes(), 1e9/8)
	r.add("TCP, Gbit/s", rates)
	r.atLeast("TCP throughput, to wireguard-go's", rates[r.direct]/rates[r.wireguard], 1.5)
}

// copyBesideGame lets a transfer find its rate first.
func (r *race) copyBesideGame() {
	const rampUp, span = 10 * time.Second, 3 * time.Second
	rates := figures{}
	for _, route := range []*route{r.wireguard, r.direct, r.relayed} {
		game := r.driver.Start(r.load, "ping", "100000", route.target)
		r.rate("copy", rampUp, route)
		rates[route] = r.rate("copy", span, route) * 8 / 1e9
		game.Kill()
	}
	r.add("TCP beside a game, Gbit/s", rates)
}

func (r *race) besideBulk() {
	middle, p99, lost := figures{}, figures{}, figures{}
	for route, samples := range alternate(bulkRounds, r.tcpRoutes(), r.pingBesideCopy) {
		middle[route] = medianOf(samples, func(p pings) float64 { return p.median })
		p99[route] = medianOf(samples, func(p pings) float64 { return p.p99 })
		for _, sample := range samples {
			lost[route] += float64(sample.lost)
		}
	}
	r.add("beside a copy: median round trip, µs", middle)
	r.add("beside a copy: 99th percentile, µs", p99)
	r.add("beside a copy: datagrams lost", lost)
}

func (r *race) pingBesideCopy(route *route) pings {
	const rampUp = 200 * time.Millisecond
	bulk := r.start("copy", time.Minute, route)
	defer bulk.Kill()
	time.Sleep(rampUp)
	result := r.ping(bulkPings, route)[0]
	if !bulk.Running() {
		r.tb.Fatalf("the copy ended early: %v", bulk.Wait())
	}
	return result
}

func (r *race) memory() {
	resident := figures{}
	for _, route := range r.routes {
		if route != r.bare {
			resident[route] = max(r.residentMiB(route.carriers[0]), r.residentMiB(route.carriers[1]))
		}
	}
	r.add("resident memory after all that, MiB", resident)
	r.atMost("resident memory after load, MiB", resident[r.direct], 30)
}

// It judges no figure, and leaves out the rivals, which only `make bench` installs.
func TestTheHarnessMeasures(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	private := b.ghostlan(privateDirect, 2)
	if result := b.ping(10, private)[0]; result.median <= 0 || result.cpu <= 0 || b.residentMiB(private.carriers[0]) <= 0 {
		t.Errorf("got %+v", result)
	}
	for _, mode := range []string{"flood", "copy"} {
		if rate := b.rate(mode, rateSpan, private); rate <= 0 {
			t.Errorf("%s: %v a second", mode, rate)
		}
	}
}
