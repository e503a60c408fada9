package outages

import (
	"math"
	"testing"
	"time"
)

func TestAPeriodIsAFairSample(t *testing.T) {
	const mean, limit = 65 * time.Millisecond, 50 * time.Millisecond
	for seed := range uint64(3) {
		s, down := New(seed, 0.05, mean), 0
		for at := range 60_000 {
			if s.Left(17*time.Second+time.Duration(at)*time.Millisecond) > 0 {
				down++
			}
		}
		if want := 0.05 * math.Exp(-float64(limit)/float64(mean)); down < 2980 || down > 3020 || math.Abs(s.Beyond(limit)-want) > 0.0002 {
			t.Errorf("down for %d ms, and %.4f is beyond %v, not %.4f", down, s.Beyond(limit), limit, want)
		}
	}
}
