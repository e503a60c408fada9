package group

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// A list that was once stored must open for ever: add a file for a new version, and keep this one.
const storedV1 = "testdata/stored-v1.json"

// sample is Zoë's visit to the room in storedV1, where ann has made bob an owner and bob has removed eve.
func sample(t testing.TB) Config {
	stored, err := os.ReadFile(storedV1)
	if err != nil {
		t.Fatal(err)
	}
	return Config{
		Self: identity(3), Secret: identity(1).RoomSecret(), Ticket: roomkey.Ticket{Number: 1, Secret: []byte("first ticket")},
		Address: subnet.Host(99), Stored: stored,
	}
}

func identity(n byte) roomkey.Identity { return roomkey.IdentityOf([roomkey.SeedSize]byte{n}) }

func TestVersion1Opens(t *testing.T) {
	p := pc{Group: Open(start.Add(time.Hour), sample(t))}
	ticket, ok := p.Group.Ticket()
	if p.list() != "ann*=1 bob*=2 Zoë=3" || !ok || ticket.Number != 2 || !p.Returning() || !p.rules.removes(identity(4).ID()) {
		t.Errorf("the list is %s, with ticket %v", p.list(), ticket)
	}
	if ann := p.cards[identity(1).ID()]; !p.rules.pinsName(ann) || !p.rules.pinsAddress(ann) {
		t.Error("the pins are lost")
	}
}

func TestADamagedRecordIsSkipped(t *testing.T) {
	config := sample(t)
	last := bytes.LastIndex(config.Stored, []byte(`","seen"`))
	copy(config.Stored[last-9:], "!")
	if g := Open(start, config); len(g.Members()) != 2 || !g.Returning() {
		t.Errorf("the list is %v", g.Members())
	}
}

func TestStoredChangesOnlyWithNews(t *testing.T) {
	n, ann, bob, _, _ := four(t)
	before := ann.Group.Stored()
	n.split(bob)
	if n.split(); &before[0] != &ann.Group.Stored()[0] {
		t.Error("a lost session is worth a disk write")
	}
}

func mustBeSound(t *testing.T, g *Group) {
	taken := map[any]bool{}
	for _, m := range g.Members() {
		if taken[m.Address] || taken[m.Name] || !subnet.IsMember(m.Address) || m.ID == identity(4).ID() && g.rules.number == 2 {
			t.Fatalf("the list is %v", g.Members())
		}
		taken[m.Address], taken[m.Name] = true, true
	}
	config := g.config
	config.Stored = g.Stored()
	if again := Open(start, config); len(again.Members()) != len(g.Members()) {
		t.Fatalf("%v is stored as %v", g.Members(), again.Members())
	}
}

func FuzzStored(f *testing.F) {
	config := sample(f)
	f.Add([]byte(config.Stored))
	f.Add([]byte(`{"version":1,"records":[{},{"record":"Ag==","seen":-1},7]}`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		config.Stored = stored
		mustBeSound(t, Open(start, config))
	})
}

// The input is taken as a note, and as a record that an owner has signed.
func FuzzHandle(f *testing.F) {
	config := sample(f)
	bob := &Group{config: Config{Self: identity(2), Secret: config.Secret}}
	whole := Open(start, config).whole
	f.Add(summary(whole.hashes, flagAsks))
	f.Add(pack([]record{{raw: make([]byte, MaxNote)}})[1])
	for _, r := range whole.records {
		f.Add(pack([]record{r})[0])
		f.Add(r.raw[:max(len(r.raw)-65, 1)])
		f.Add(r.raw[:max(len(r.raw)-64, 1)])
	}
	f.Fuzz(func(t *testing.T, note []byte) {
		g, from := Open(start, config), identity(2).ID()
		g.Greet(start, from)
		g.Handle(start, from, note)
		mustBeSound(t, g)
		for _, signed := range pack([]record{{raw: bob.seal(note)}}) {
			g.Handle(start, from, signed)
		}
		g.Poll(start)
	})
}
