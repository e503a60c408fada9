package group

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

func TestAFirstMeetingTakesOneRoundTrip(t *testing.T) {
	n, ann := owned(t, 1)
	n.crowd(40)
	bob := n.open(n.newPC("bob", 2))
	if n.run(2 * latency); !bob.Agreed(ann.id) || len(bob.Members()) != 42 {
		t.Fatalf("bob holds %s", bob.list())
	}
	host := bob.host()
	if n.run(latency); !ann.Agreed(bob.id) {
		t.Error("ann has not agreed")
	}
	if n.must(nil); bob.host() != host {
		t.Error("bob moved after agreeing")
	}
}

func TestAJoinIsCheapAndThenTheRoomIsQuiet(t *testing.T) {
	n, ann := owned(t, 1)
	for i := range 30 {
		n.open(n.newPC(fmt.Sprint("guest", i), 2))
	}
	n.run(20 * time.Second)
	n.notes, n.bytes = 0, 0
	n.join("last", 2)
	n.want(ann.list(), n.pcs...)
	if t.Logf("a join: %d notes, %d bytes", n.notes, n.bytes); n.bytes > 32*32<<10 {
		t.Error("that is over 32 KiB for each member")
	}
	n.notes = 0
	for _, p := range n.pcs {
		if _, changed, next := p.Poll(n.now); changed || !next.IsZero() {
			t.Errorf("%s has news or a timer", p.Name)
		}
	}
	if allocs := testing.AllocsPerRun(10, func() { ann.Poll(n.now) }); allocs > 0 {
		t.Errorf("an idle Poll allocates %v times", allocs)
	}
	if n.run(time.Hour); n.notes > 0 {
		t.Errorf("%d notes in a quiet hour", n.notes)
	}
}

func TestARemovalReachesEveryoneOverALossyLine(t *testing.T) {
	for seed := range uint64(30) {
		n, ann := owned(t, seed)
		bob, cat, eve := n.join("bob", 2), n.join("cat", 3), n.join("eve", 4)
		n.loss, n.jitter = 0.2, 30*time.Millisecond
		if err := ann.Remove(n.now, []roomkey.ID{eve.id}); err != nil {
			t.Fatal(err)
		}
		n.run(1200 * time.Millisecond)
		n.want(withoutEve, bob, cat)
		n.stands(eve, Removed)
	}
}

func TestALastingDisagreementIsATrickle(t *testing.T) {
	n, ann, _, _, eve := four(t)
	n.remove(ann, eve)
	n.run(5 * time.Minute)
	n.bytes = 0
	if n.run(time.Hour); n.bytes > 3*4*3600 { // 4 bytes a second with each member
		t.Errorf("%d bytes in an hour", n.bytes)
	}
}

func TestRenewalsDoNotMakeTheOwnerSign(t *testing.T) {
	n, ann, bob, _, _ := four(t)
	before := ann.founder
	n.leave(bob)
	if n.visit(bob); ann.founder != before {
		t.Error("ann has signed again")
	}
}

func TestAStrangerSeesNoNames(t *testing.T) {
	n, _, _, _, _ := four(t)
	n.invite = roomkey.NewTicket(1)
	stranger := n.newPC("stranger", 9)
	stranger.tap = func(note []byte) {
		for _, p := range n.pcs[:4] {
			if bytes.Contains(note, p.cards[p.id].Proof[:]) {
				t.Errorf("the stranger has %s's card", p.Name)
			}
		}
	}
	n.stands(n.visit(stranger), Retired)
}

func TestAPeerIsMetered(t *testing.T) {
	n, ann, _, _, eve := four(t)
	sent := 0
	for i := range 100_000 {
		now := n.now.Add(time.Duration(i) * 10 * time.Microsecond)
		ann.Handle(now, eve.id, summary(nil, flagAsks))
		notes, _, _ := ann.Poll(now)
		for _, note := range notes {
			sent += len(note.Body)
		}
	}
	if sent > 5*bytesPerSecond {
		t.Errorf("%d bytes in a second", sent)
	}
	taken := 0
	for range 300 {
		eve.issue(n.now, eve.cards[eve.id].cardHead, "eve")
		ann.Greet(n.now, eve.id)
		if ann.Handle(n.now, eve.id, pack([]record{eve.cards[eve.id].record})[0]) {
			taken++
		}
	}
	if taken > 4*recordsPerSecond {
		t.Errorf("%d records at once", taken)
	}
}

func TestNoChangedByteOfARecordIsTaken(t *testing.T) {
	n, ann, bob, _, _ := four(t)
	n.leave(bob)
	n.must(ann.Promote(n.now, bob.id))
	n.must(ann.Rename(n.now, "anna"))
	before := bytes.Clone(n.open(bob).Group.Stored())
	for _, r := range ann.introduction.records {
		for i := range r.raw {
			raw := slices.Clone(r.raw)
			raw[i] ^= 1
			if bob.accept(n.now, ann.id, raw); bob.edited {
				t.Fatalf("byte %d of a record of kind %d can be changed", i, r.raw[0])
			}
		}
	}
	if !bytes.Equal(before, bob.Group.Stored()) {
		t.Error("what is stored has changed")
	}
}

func TestTheLargestSummaryAndCharterFit(t *testing.T) {
	charter := binary.Size(charterHead{}) + binary.Size([maxEntries]entry{}) + binary.Size([maxTombstones]tombstone{}) + 64
	if len(summary(make([]hash, maxCards+2*maxOwners), 0)) > MaxNote || len(pack([]record{{raw: make([]byte, charter)}})) > maxParts {
		t.Errorf("a charter may have %d bytes", charter)
	}
}
