package bulk

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

func TestAGamesLargeWritesAreNoTransfer(t *testing.T) {
	var q Queue
	for second := range 30 {
		for range 10 {
			if q.Holds(time.Duration(second)*time.Second, 1, 1400) {
				t.Fatalf("14 kB a second became a transfer after %d s", second)
			}
		}
	}
}

func TestATransferStaysOneHoweverSlowlyItIsLetGo(t *testing.T) {
	var q Queue
	for range 12 {
		q.Holds(0, 1, 1400)
	}
	now := time.Duration(0)
	for range 100 {
		if now += 100 * time.Millisecond; !q.Holds(now, 1, 1400) || !q.Holds(now, 1, 52) || q.Holds(now, 2, 52) {
			t.Fatalf("wrong after %v", now)
		}
	}
	if q.Add(1, 1, netip.Addr{}, nil); !q.Holds(now+lifetime, 1, 52) {
		t.Error("a packet may overtake those of its flow that wait")
	}
	if q.Next(now, 0); q.Holds(now+lifetime, 1, 52) {
		t.Error("it stays a transfer for ever")
	}
}

func TestFlowsTakeTurnsAndTheLongestLoses(t *testing.T) {
	var q Queue
	dropped := 0
	for i, flow := range append(slices.Repeat([]Flow{1}, leastWaiting), 2, 2) {
		dropped += q.Add(1, flow, netip.Addr{}, []byte{byte(i)})
	}
	var order []byte
	for p, _ := q.Next(0, 0); p != nil; p, _ = q.Next(0, 0) {
		order = append(order, p.Data[0])
	}
	if want := []byte{2, 16, 3, 17, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; dropped != 2 || !slices.Equal(order, want) {
		t.Errorf("%d were dropped, and the order was %v", dropped, order)
	}
}

func TestTheQueueShrinksWithTheRate(t *testing.T) {
	var q Queue
	for range 2 * maxWaiting {
		q.Add(1e9, 1, netip.Addr{}, nil)
	}
	if full := q.waiting; full != maxWaiting || q.Add(1, 1, netip.Addr{}, nil) != full+1-leastWaiting {
		t.Errorf("it held %d, and then %d", full, q.waiting)
	}
}

func TestTheRateIsKeptWithoutAllocating(t *testing.T) {
	const rate, span = 1_250_000, 10 * time.Second
	var q Queue
	data, sent, now := make([]byte, 1400), 0, time.Duration(0)
	step := func() {
		for range 3 {
			if q.Passes(now, rate, len(data)) {
				sent++
			} else {
				q.Add(rate, 1, netip.Addr{}, data)
			}
		}
		p, wait := q.Next(now, rate)
		for ; p != nil; p, wait = q.Next(now, rate) {
			sent++
		}
		now += wait + 500*time.Microsecond // the timer is late
	}
	for now < span {
		step()
	}
	if got := float64(sent*paths.Cost(len(data))) / now.Seconds(); got < 0.99*rate || got > 1.01*rate || testing.AllocsPerRun(100, step) > 0 {
		t.Errorf("%.0f bytes a second, with %v allocations", got, testing.AllocsPerRun(100, step))
	}
}

func TestAGameIsOneAgainAfterItsMapHasLoaded(t *testing.T) {
	var q Queue
	for range 100 {
		q.Holds(0, 1, 1400)
	}
	for now := time.Duration(0); now < 10*time.Second; now += 50 * time.Millisecond {
		if q.Holds(now, 1, 900) && now >= time.Second {
			t.Fatalf("18 kB a second are still a transfer after %v", now)
		}
	}
}
