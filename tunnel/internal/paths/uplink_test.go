package paths

import (
	"cmp"
	"slices"
	"testing"
	"time"
)

// copyFor has Alice send all that BulkRate allows, or what the line takes if that is no limit. It
// returns the share of the line that went to that, and the 99th percentile of her queue.
func (s *sim) copyFor(d time.Duration) (share float64, queue time.Duration) {
	n, credit, sent := s.alice, 0, 0
	var queues []time.Duration
	for end := s.now + d; s.now < end; s.step() {
		for credit += cmp.Or(n.local.BulkRate(), n.rate*11/10) / 1000; credit > 0; credit -= Cost(MaxWhole) {
			if n.busyTo <= s.now+n.queue {
				sent += Cost(MaxWhole)
			}
			n.Sending(Bulk, MaxWhole)
			n.Primary().CountSent()
			n.launch(n.Primary().Endpoint, frame{number: -1}, MaxWhole)
		}
		queues = append(queues, max(n.busyTo-s.now, 0))
	}
	slices.Sort(queues)
	return float64(sent) / d.Seconds() / float64(n.rate), queues[len(queues)*99/100]
}

func slowUplink(t *testing.T, seed uint64, megabits int) *sim {
	s := newSim(t, seed, Auto)
	s.wan.delay, s.alice.rate, s.alice.queue = 20*ms, megabits*125_000, 200*ms
	s.settle()
	return s
}

func TestATransferFillsTheLineAndNotItsQueue(t *testing.T) {
	eachSeed(t, 2, func(t *testing.T, seed uint64) {
		for megabits, longest := range map[int]time.Duration{2: 35 * ms, 10: 20 * ms, 100: 20 * ms} {
			share, queue := slowUplink(t, seed, megabits).copyFor(30 * time.Second)
			if t.Log(megabits, share, queue); share < 0.8 || queue > longest {
				t.Errorf("%d Mbit/s: %.2f of the line, and a queue of %v", megabits, share, queue)
			}
		}
	})
}

func TestJitterDoesNotStarveATransfer(t *testing.T) {
	eachSeed(t, 2, func(t *testing.T, seed uint64) {
		s := slowUplink(t, seed, 10)
		s.wan.jitter, s.relay.cut = 30*ms, true
		s.run(10 * time.Second)
		share, queue := s.copyFor(30 * time.Second)
		if t.Log(share, queue); share < 0.7 || queue > 80*ms {
			t.Errorf("%.2f of the line, and a queue of %v", share, queue)
		}
	})
}

func TestTheRateFollowsTheLineAndTheRoute(t *testing.T) {
	s := slowUplink(t, 1, 10)
	s.relay.cut = true
	s.copyFor(10 * time.Second)
	for what, change := range []func(){func() { s.alice.rate /= 2 }, func() { s.alice.rate *= 8 }, func() { s.wan.delay += 30 * ms }} {
		change()
		s.copyFor(time.Duration([]int{5, 7, 20}[what]) * time.Second)
		if share, queue := s.copyFor(10 * time.Second); share < 0.8 || queue > 25*ms {
			t.Errorf("after change %d: %.2f of the line, and a queue of %v", what, share, queue)
		}
	}
}

func TestATransferIsHeldBackOnlyWhileAGameIsPlayed(t *testing.T) {
	s := slowUplink(t, 1, 10)
	s.alice.playing, s.relay.cut = false, true
	s.run(playingFor + time.Second)
	for range 30 {
		s.alice.play(Game) // such as the start of another transfer
		if s.copyFor(time.Second); s.alice.local.BulkRate() != 0 {
			t.Fatalf("with no game the rate is %d", s.alice.local.BulkRate())
		}
	}
	s.alice.playing = true
	s.copyFor(3 * time.Second)
	if share, queue := s.copyFor(10 * time.Second); share < 0.7 || queue > 20*ms {
		t.Errorf("%.2f of the line, and a queue of %v", share, queue)
	}
}
