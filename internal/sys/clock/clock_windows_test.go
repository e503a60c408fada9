package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAYearOfCountsLosesNothing(t *testing.T) {
	const perSecond, year = 10_000_000, 365 * 24 * time.Hour
	if got := duration(int64(year.Seconds())*perSecond+3, perSecond); got != year+300 {
		t.Errorf("got %v", got)
	}
}

func TestNowMovesAsTheCounterDoesWithoutAllocating(t *testing.T) {
	if allocations := testing.AllocsPerRun(1000, func() {
		before, now, after := query(queryCounter), Now().Sub(startTime), query(queryCounter)
		if now < duration(before-startCount, frequency) || now > duration(after-startCount, frequency) {
			t.Fatal("the reading is not the counter's")
		}
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestVirtualTimeIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := Now()
		time.Sleep(time.Hour)
		if got := Since(start); got != time.Hour {
			t.Errorf("got %v", got)
		}
	})
}
