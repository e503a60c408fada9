//go:build lab && linux

package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

// The delay of each player's line, each way. A round trip between them takes 40 ms.
const lineDelay = 10 * time.Millisecond

// badLine runs an event on a fresh pair whose one-way stream has settled, and
// reports the worst of each figure that measure returns.
func badLine(b *testing.B, name string, flags []string, measure func(p pair, stream *lab.Stream) map[string]float64) {
	b.Run(name, func(b *testing.B) {
		worst := map[string]float64{}
		for b.Loop() {
			l := lab.New(b)
			alice, bob := l.Player("alice"), l.Player("bob")
			for _, pc := range []*lab.Host{alice, bob} {
				pc.Network().Router().Line().SetDelay(lineDelay)
			}
			p := pairOf(l, l.Host("relay").StartRelay(), alice, bob, flags...)
			stream := p.stream()
			p.alice.waitForPeer("has settled", func(peer lab.Peer) bool { return isDirect(peer) || peer.WhyRelayed.Code == "direct_off_here" })
			time.Sleep(2 * time.Second)
			for unit, value := range measure(p, stream) {
				worst[unit] = max(worst[unit], value)
			}
			worst["duplicates"] += float64(stream.Stats().Duplicates)
			alice.Daemon().Kill()
			bob.Daemon().Kill()
		}
		b.ReportMetric(0, "ns/op")
		for unit, value := range worst {
			b.ReportMetric(value, unit)
		}
	})
}

func milliseconds(d time.Duration) float64 { return float64(d.Milliseconds()) }

// gap measures what the game sees in the seconds after an event.
func gap(b *testing.B, event func(pair)) func(pair, *lab.Stream) map[string]float64 {
	return func(p pair, stream *lab.Stream) map[string]float64 {
		tcpWorks := p.chat(b)
		first := stream.Mark()
		event(p)
		time.Sleep(5 * time.Second)
		lost, _ := stream.LostSince(first)
		tcpWorks()
		return map[string]float64{"gap-ms": milliseconds(stream.Stats().LongestGap), "lost": float64(lost)}
	}
}

// comeback measures from the end of an outage to the first packet sent after it.
func comeback(begin, end func(pair), outage time.Duration) func(pair, *lab.Stream) map[string]float64 {
	return func(p pair, stream *lab.Stream) map[string]float64 {
		begin(p)
		time.Sleep(outage)
		ended := time.Now()
		end(p)
		first := stream.Mark()
		stream.WaitForFlow()
		return map[string]float64{"back-ms": milliseconds(stream.FirstArrivalSince(first).Sub(ended))}
	}
}

// BenchmarkBadLine measures the gaps in docs/connections.md.
func BenchmarkBadLine(b *testing.B) {
	relayed := []string{"--direct=false"}
	for _, redundancy := range []string{"auto", "off", "always"} {
		badLine(b, "direct_cut/"+redundancy, []string{"--redundancy", redundancy}, gap(b, pair.cutDirect))
	}
	badLine(b, "relay_dies/direct", nil, gap(b, func(p pair) { p.relay.Kill() }))
	for _, path := range []struct {
		name  string
		flags []string
	}{{"direct", nil}, {"relayed", relayed}} {
		badLine(b, "sender_moves/"+path.name, path.flags, gap(b, func(p pair) { p.alice.Network().Router().ChangeAddress() }))
		badLine(b, "receiver_moves/"+path.name, path.flags, gap(b, func(p pair) { p.bob.ChangeAddress() }))
		badLine(b, "sender_NAT_forgets/"+path.name, path.flags, gap(b, func(p pair) { p.alice.Network().ForgetMappings() }))
		badLine(b, "receiver_NAT_forgets/"+path.name, path.flags, gap(b, func(p pair) { p.bob.Network().ForgetMappings() }))
	}
	signal := func(signal syscall.Signal) func(pair) { return func(p pair) { p.bob.Daemon().Signal(signal) } }
	badLine(b, "frozen_90s", nil, comeback(signal(syscall.SIGSTOP), signal(syscall.SIGCONT), 90*time.Second))
	badLine(b, "relay_restarts/relayed", relayed, comeback(func(p pair) { p.relay.Kill() }, func(p pair) { p.relay.Start() }, 15*time.Second))
}
