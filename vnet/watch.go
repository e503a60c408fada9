package vnet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A change comes as a burst of events, which this gathers into one call.
	settleTime = 30 * time.Millisecond
	// A network that keeps changing is looked at no more often than this.
	minWatchInterval = 100 * time.Millisecond
)

// Watch calls changed soon after an adapter, an address or a route changes, or
// the machine wakes from sleep, at most ten times a second. woke tells
// which. It does nothing in between. It returns when ctx ends or it cannot watch.
func Watch(ctx context.Context, changed func(woke bool)) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := make(chan struct{}, 1)
	note := func() {
		select {
		case events <- struct{}{}:
		default:
		}
	}
	var woke atomic.Bool
	workers.Go(func() { gather(ctx, events, func() { changed(woke.Swap(false)) }) })
	// Without it, a wake still shows in the links that come back, or in the relay's silence.
	workers.Go(func() {
		_ = watchSleep(ctx, func() {
			woke.Store(true)
			note()
		})
	})
	return watchLinks(ctx, note)
}

func gather(ctx context.Context, events <-chan struct{}, changed func()) {
	for last := (time.Time{}); ; last = time.Now() {
		select {
		case <-ctx.Done():
			return
		case <-events:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(settleTime, minWatchInterval-time.Since(last))):
		}
		select {
		case <-events:
		default:
		}
		changed()
	}
}
