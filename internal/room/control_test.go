package room

import (
	"net/netip"
	"testing"

	"github.com/ghostlan/ghostlan/internal/fleet"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/relayclient"
)

func TestStrangersCannotFillTheInbox(t *testing.T) {
	relay, stranger := netip.MustParseAddrPort("192.0.2.1:40001"), netip.MustParseAddrPort("192.0.2.2:40001")
	r := &Room{inbox: relayclient.NewInbox()}
	r.view.Store(&View{Seats: [link.MaxRelays]fleet.Seat{1: {Status: relayclient.Status{RelayAddress: relay}}}})
	for range 2 * cap(r.inbox) {
		r.receiveControl(stranger, []byte{0})
	}
	dropped := r.backlog.Load()
	for range cap(r.inbox) / 2 {
		r.receiveControl(relay, []byte{0})
	}
	if dropped == 0 || r.backlog.Load() != dropped {
		t.Errorf("dropped %d of the stranger's, and %d of the relay's", dropped, r.backlog.Load()-dropped)
	}
}
