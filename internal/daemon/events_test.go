package daemon

import (
	"reflect"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
)

func TestEventsFollowKeysAndNotNames(t *testing.T) {
	before := []control.Peer{{Fingerprint: "a", Name: "deck"}, {Fingerprint: "b", Name: "Bob"}, {Fingerprint: "c", Name: "Carol", SessionID: 1}}
	now := []control.Peer{{Fingerprint: "d", Name: "deck"}, {Fingerprint: "b", Name: "Rob"}, {Fingerprint: "c", Name: "Carol", SessionID: 2}}
	want := []control.Event{{Kind: "left", Name: "deck"}, {Kind: "joined", Name: "deck"}, {Kind: "renamed", Name: "Rob", Former: "Bob"}}
	if got := changes(before, now, time.Time{}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
