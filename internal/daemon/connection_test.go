package daemon

import (
	"context"
	"testing"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/vnet"
)

type scriptedWatch struct {
	vnet.System
	script func(changed func(woke bool))
}

func (w scriptedWatch) Watch(_ context.Context, changed func(bool)) error {
	w.script(changed)
	return nil
}

func TestChatterIsNotAMove(t *testing.T) {
	c, present := &connection{ctx: t.Context(), network: make(chan struct{}, 1)}, ""
	c.system.fingerprint = func() string { return present }
	c.system.outlook = func() localnet.Outlook { return localnet.Routed }
	c.system.System = scriptedWatch{script: func(changed func(bool)) {
		for i, step := range []struct {
			network     string
			woke, moved bool
		}{
			{"home", false, false}, {"cafe", false, true}, {"home", false, true}, {"home", false, true}, {"home", false, false},
			{"home", true, true}, {"home", false, true}, {"home", false, false},
			{"hotel", false, true},
		} {
			present = step.network
			changed(step.woke)
			if got := c.moved.Swap(false); got != step.moved || len(c.network) != 1 {
				t.Fatalf("event %d: moved is %v, with %d signals", i, got, len(c.network))
			}
			<-c.network
		}
	}}
	c.watchNetwork("home")
}
