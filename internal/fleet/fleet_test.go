package fleet

import (
	"context"
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/relayclient"
)

// someRelays have no addresses, so nothing is sent to them.
func someRelays(count int) (list []Relay) {
	for i := range count {
		list = append(list, Relay{Name: fmt.Sprintf("r%d.example.net:40001", i)})
	}
	return list
}

// newFleet returns one that has been running for a time, and never asks DNS.
func newFleet(t *testing.T, running time.Duration) *Fleet {
	through, err := udp.NewLink(0, link.MaxRelays)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = through.Close() })
	f, err := New(through, Config{Client: relayclient.Config{Relay: relayclient.Relay{Address: "relays.example.net"}, Room: "ROOM", Name: "ann"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.cancel)
	f.start, f.listing = time.Now().Add(-running), listing{askAt: farOff, singleAt: farOff, othersAt: farOff}
	return f
}

func TestALateListStillGetsItsTimeToJoin(t *testing.T) {
	f := newFleet(t, firstJoinWait)
	f.takeList(someRelays(3), true, true)
	if _, _, err := f.Poll(); err != nil {
		t.Fatalf("it gave up before any relay could answer: %v", err)
	}
	f.start = f.start.Add(-firstJoinWait)
	f.plan.chooseAt = farOff // so that no seat is taken
	if _, _, err := f.Poll(); !fault.Is(err, fault.NoAnswer) {
		t.Errorf("it waits for ever: %v", err)
	}
}

func TestOneRelaysRefusalEndsOnlyAFirstJoin(t *testing.T) {
	for _, joined := range []bool{false, true} {
		f := newFleet(t, 0)
		f.takeList(someRelays(3), true, true)
		f.config.Restore = joined
		f.noteRefusal(&seat{site: f.plan.Sites()[1]}, fault.New(fault.WrongToken, "wrong token"))
		if (f.failure == nil) != joined {
			t.Errorf("joined elsewhere: %v, and the failure is %v", joined, f.failure)
		}
	}
}

func TestSilentDNSCostsAListNoMoreThanOneName(t *testing.T) {
	names, _ := hostport.ParseList("a.example.net,b.example.net,c.example.net,d.example.net", ghost.DefaultPort)
	synctest.Test(t, func(t *testing.T) {
		silent := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}}
		began := time.Now()
		records, sure := lookUpRecords(t.Context(), silent, names, func(hostport.Endpoint) bool { return true })
		if took := time.Since(began); sure || len(records) != len(names) || took > lookupTimeout {
			t.Errorf("it took %v, and sure is %v", took, sure)
		}
	})
}

func TestDNSCannotSetAsideARelaysKey(t *testing.T) {
	const known = "0123456789abcdef01234567"
	for key, asks := range map[[2]string]bool{{}: true, {relayclient.AnyKey, known}: true, {known, ""}: false, {"", known}: false} {
		f := newFleet(t, 0)
		f.config.Relay.Key, f.config.Memory.RelayKey = key[0], key[1]
		if f.beginListing(); (min(f.listing.askAt, f.listing.othersAt) != farOff) != asks {
			t.Errorf("with the key %q, the listing is %+v", key, f.listing)
		}
	}
}
