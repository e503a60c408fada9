package daemon

import (
	"context"
	"sync"
	"testing"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestAJoinLastsWhileAnyCallerWaits(t *testing.T) {
	d, request := startDaemon(t, t.TempDir()), openRequest(silentSocket(t).LocalAddr().String())
	startWaiting := func() (giveUp func()) {
		ctx, cancel := context.WithCancel(t.Context())
		waiting, result := make(chan struct{}), make(chan error, 1)
		go func() {
			started := sync.OnceFunc(func() { close(waiting) })
			defer started()
			_, err := d.Connect(ctx, request, func(string) { started() })
			result <- err
		}()
		<-waiting
		return func() {
			cancel()
			expectCode(t, <-result, fault.Cancelled)
		}
	}
	first, second := startWaiting(), startWaiting()
	first()
	if d.connection().ctx.Err() != nil {
		t.Error("the first caller's Ctrl-C ended the second's join")
	}
	second()
	if status := d.status(); status.State != control.Disconnected {
		t.Errorf("a join went on with nobody waiting: %+v", status)
	}
}
