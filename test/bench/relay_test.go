//go:build lab && linux

package bench

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/bots"
	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	botRate, botSize = 20, 200
	playSpan         = 10 * time.Second
	saturationSpan   = 500 * time.Millisecond
	saturationRounds = 11
)

// loaded is a relay or the bare forwarder, with bots on its own host's loopback.
type loaded struct {
	*bots.Crowd
	process *lab.Process
}

func (b *bench) crowd(program string, members int, echo bool) loaded {
	host := b.newHost()
	l := loaded{process: host.Start(program)}
	l.process.WaitForOutput("listening")
	host.Do(func() (err error) {
		l.Crowd, err = bots.Open(bots.Config{
			Relay: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), lab.RelayPort), Sources: netip.MustParsePrefix("127.1.0.0/16"),
			Members: members, RoomSize: 4, Echo: echo,
		})
		return err
	})
	b.tb.Cleanup(l.Close)
	b.must(l.Join())
	return l
}

// watch returns a run's result, and the microseconds of CPU that each packet took.
func (b *bench) watch(l loaded, run func() bots.Result) (bots.Result, float64) {
	before := b.cpuTime(l.process)
	result := run()
	if result.Received == 0 || result.Reordered+result.Misdelivered > 0 {
		b.tb.Fatalf("packets went astray: %+v", result)
	}
	return result, float64((b.cpuTime(l.process) - before).Microseconds()) / float64(result.Received)
}

func BenchmarkRelayAtScale(tb *testing.B) {
	b := newBench(tb)
	for _, members := range []int{200, 2000, 8000} {
		column, l := &route{name: fmt.Sprint(members, " members")}, b.crowd("ghostlan-relay", members, false)
		result, cpu := b.watch(l, func() bots.Result { return l.Play(playSpan, botRate, botSize, nil) })
		resident := b.residentMiB(l.process)
		r := &report{routes: []*route{column}}
		r.add("packets a second", figures{column: result.Rate()})
		r.add("dropped by the generator", figures{column: float64(result.OwnDrops)})
		r.add("median delay, µs", figures{column: float64(result.MedianDelay.Microseconds())})
		r.add("99th percentile delay, µs", figures{column: float64(result.P99Delay.Microseconds())})
		r.add("CPU, % of a core", figures{column: cpu * result.Rate() / 1e4})
		r.atMost("loss, %", 100*result.Lost(), 0.1)
		r.atMost("resident memory, MiB", resident, 100)
		r.print()
		l.process.Kill()
	}
}

func BenchmarkRelayRate(tb *testing.B) {
	b := newBench(tb)
	forwarder := filepath.Join(tb.TempDir(), "forwarder")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", forwarder, "./testdata/forwarder")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("the forwarder does not build: %v\n%s", err, output)
	}
	bare, many, few := &route{name: "bare forwarder"}, &route{name: "2000 members"}, &route{name: "200 members"}
	crowds := map[*route]loaded{bare: b.crowd(forwarder, 2000, true), many: b.crowd("ghostlan-relay", 2000, false), few: b.crowd("ghostlan-relay", 200, false)}
	r, costs := &report{routes: []*route{bare, many, few}}, map[*route][]float64{}
	rates := alternate(saturationRounds, r.routes, func(column *route) float64 {
		l := crowds[column]
		result, cpu := b.watch(l, func() bots.Result { return l.Saturate(saturationSpan, botSize) })
		costs[column] = append(costs[column], cpu)
		return result.Rate()
	})
	rate, cpu := figures{}, figures{}
	for _, column := range r.routes {
		rate[column], cpu[column] = median(rates[column]), median(costs[column])
	}
	r.add("packets a second, saturated", rate)
	r.add("CPU for each packet, µs", cpu)
	r.atLeast("rate, to the bare forwarder's", rate[many]/rate[bare], 0.8)
	// The bots share the cores, which flatters the ratio above.
	r.atLeast("packets for each CPU second, to the bare forwarder's", cpu[bare]/cpu[many], 0.8)
	r.atMost("CPU for each packet, 2000 members to 200", cpu[many]/cpu[few], 1.15)
	r.print()
}
