// Package outages models a line that fails for moments, as Wi-Fi does. They pass
// with time, so no number of packets uses one up.
package outages

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Period is how often a Schedule repeats. Any stretch of that length has the same outages.
const Period = time.Minute

// Schedule holds the beginning and the end of each outage in turn.
type Schedule []time.Duration

// New returns outages that take a share of the time. They and the gaps between them are as long
// as the quantiles of an exponential distribution, in a seeded order, so one Period is a fair sample.
func New(seed uint64, share float64, mean time.Duration) (s Schedule) {
	random, down := rand.New(rand.NewPCG(seed, 0)), time.Duration(share*float64(Period))
	count, at := int(down/mean), time.Duration(0)
	gaps, lengths := quantiles(random, count, Period-down), quantiles(random, count, down)
	for i := range count {
		s = append(s, at+gaps[i], at+gaps[i]+lengths[i])
		at += gaps[i] + lengths[i]
	}
	return s
}

// quantiles gives each slice of the distribution its mean, so that they add up to total.
func quantiles(random *rand.Rand, count int, total time.Duration) (lengths []time.Duration) {
	above := func(slice int) float64 {
		tail := float64(count-slice) / float64(count)
		return tail * (1 - math.Log(max(tail, math.SmallestNonzeroFloat64)))
	}
	for _, slice := range random.Perm(count) {
		lengths = append(lengths, time.Duration(float64(total)*(above(slice)-above(slice+1))))
	}
	return lengths
}

// Left returns how much longer the line is down at a time, or 0 if it is up.
func (s Schedule) Left(at time.Duration) time.Duration {
	at %= Period
	if i, _ := slices.BinarySearch(s, at); i%2 == 1 {
		return s[i] - at
	}
	return 0
}

// Beyond returns the share of packets that nothing can deliver within a time.
func (s Schedule) Beyond(limit time.Duration) float64 {
	var total time.Duration
	for outage := range slices.Chunk(s, 2) {
		total += max(outage[1]-outage[0]-limit, 0)
	}
	return float64(total) / float64(Period)
}
