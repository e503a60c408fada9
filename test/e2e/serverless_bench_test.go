//go:build lab && linux

package e2e

import (
	"maps"
	"slices"
	"testing"
	"time"
)

// worst reports the longest of a scene's times.
func worst(b *testing.B, scene func() time.Duration) {
	var longest time.Duration
	for b.Loop() {
		longest = max(longest, scene())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(longest.Seconds(), "worst-s")
}

// BenchmarkServerless times what a room with no relay promises. Earlier scenes' daemons stay, idle, until it ends.
func BenchmarkServerless(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(hardWays)) {
		b.Run("lobby/"+name, func(b *testing.B) { worst(b, func() time.Duration { return findDoom(b, hardWays[name]) }) })
	}
	b.Run("diagnosis", func(b *testing.B) { worst(b, func() time.Duration { return noWay(b) }) })
	b.Run("forwarder killed", func(b *testing.B) {
		worst(b, func() time.Duration {
			alice, bob, inUse := forwarded(b)
			game := startMatch(alice, bob)
			time.Sleep(time.Second)
			inUse.Daemon().Kill()
			time.Sleep(3 * time.Second)
			game.waitForFlow()
			return max(game.there.Stats().LongestGap, game.back.Stats().LongestGap)
		})
	})
	b.Run("symmetric", func(b *testing.B) {
		w, direct, n := newServerless(b), 0.0, 0
		worst(b, func() (took time.Duration) {
			host, guest := w.symmetricPair(n)
			defer host.Daemon().Kill()
			defer guest.Daemon().Kill()
			n++
			for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(250 * time.Millisecond) {
				if slices.ContainsFunc(guest.Status().Peers, isDirect) {
					direct++
					return time.Since(start)
				}
			}
			return 0
		})
		b.ReportMetric(direct, "direct")
	})
}
