package vnet

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEventsAreGatheredQuicklyButNotOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := make(chan struct{}, 1)
		var calls atomic.Int32
		go gather(t.Context(), events, func() { calls.Add(1) })
		callsAfter := func(burst, quiet time.Duration) int32 {
			for range burst.Milliseconds() {
				select {
				case events <- struct{}{}:
				default:
				}
				time.Sleep(time.Millisecond)
			}
			time.Sleep(quiet)
			synctest.Wait()
			return calls.Swap(0)
		}
		if got := callsAfter(10*time.Millisecond, settleTime); got != 1 {
			t.Errorf("%d calls for one burst", got)
		}
		if got := callsAfter(0, time.Hour); got != 0 {
			t.Errorf("%d calls for nothing", got)
		}
		if got := callsAfter(time.Second, time.Second); got < 10 || got > 11 {
			t.Errorf("%d calls for a second of events", got)
		}
	})
}
