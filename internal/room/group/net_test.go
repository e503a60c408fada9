package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	latency = 10 * time.Millisecond
	year    = 365 * 24 * time.Hour
)

var start = time.Unix(1_800_000_000, 0)

// pc is a player, whose Group is nil while away. Only those on one side of a split have sessions.
type pc struct {
	*Group
	Config
	id    roomkey.ID
	side  int
	skew  time.Duration
	timer time.Time
	// tap sees each note that arrives.
	tap func(note []byte)
}

type parcel struct {
	at       time.Time
	from, to *pc
	body     []byte
}

// network runs a room in virtual time.
type network struct {
	testing.TB
	random       *rand.Rand
	now          time.Time
	pcs          []*pc
	flying       []parcel
	loss         float64
	jitter       time.Duration
	secret       []byte
	invite       roomkey.Ticket
	notes, bytes int
}

// unowned returns a room as a password makes it.
func unowned(t *testing.T, seed uint64) *network {
	cryptotest.SetGlobalRandom(t, seed)
	return &network{TB: t, random: rand.New(rand.NewPCG(seed, 0)), now: start, secret: []byte("sixteen letters!")}
}

// owned returns a room and its founder, ann at .1.
func owned(t *testing.T, seed uint64) (*network, *pc) {
	n, founder := unowned(t, seed), roomkey.NewIdentity()
	n.secret, n.invite = founder.RoomSecret(), roomkey.NewTicket(1)
	ann := n.newPC("ann", 1)
	ann.Self, ann.id, ann.Settled = founder, founder.ID(), true
	return n, n.open(ann)
}

// four returns a room in which all are listed.
func four(t *testing.T) (n *network, ann, bob, cat, eve *pc) {
	n, ann = owned(t, 1)
	return n, ann, n.join("bob", 2), n.join("cat", 3), n.join("eve", 4)
}

func (n *network) newPC(name string, host uint8) *pc {
	self := roomkey.NewIdentity()
	p := &pc{id: self.ID(), Config: Config{Self: self, Secret: n.secret, Ticket: n.invite, Name: name, Address: subnet.Host(host)}}
	n.pcs = append(n.pcs, p)
	return p
}

func (n *network) join(name string, host uint8) *pc { return n.visit(n.newPC(name, host)) }

func (n *network) visit(p *pc) *pc {
	n.open(p)
	n.run(2 * time.Second)
	return p
}

func (n *network) clock(p *pc) time.Time { return n.now.Add(p.skew) }

func (n *network) open(p *pc) *pc {
	p.Group = Open(n.clock(p), p.Config)
	n.rewire()
	return p
}

func (n *network) leave(pcs ...*pc) {
	for _, p := range pcs {
		p.Config.Stored, p.Group = p.Group.Stored(), nil
	}
	n.rewire()
}

// split puts those PCs on a side of their own, or with none heals every split.
func (n *network) split(apart ...*pc) {
	for _, p := range n.pcs {
		if p.side = 0; slices.Contains(apart, p) {
			p.side = 1
		}
	}
	n.rewire()
	n.run(2 * time.Second)
}

func linked(a, b *pc) bool {
	return a.id != b.id && a.Group != nil && b.Group != nil && a.side == b.side
}

func (n *network) present() []*pc {
	return slices.DeleteFunc(slices.Clone(n.pcs), func(p *pc) bool { return p.Group == nil })
}

func (n *network) rewire() {
	n.flying = slices.DeleteFunc(n.flying, func(p parcel) bool { return !linked(p.from, p.to) })
	for _, p := range n.present() {
		var ids []roomkey.ID
		for _, other := range n.pcs {
			if linked(p, other) {
				ids = append(ids, other.id)
			}
		}
		p.SetPeers(n.clock(p), ids)
	}
}

func (n *network) poll(p *pc) {
	notes, _, next := p.Poll(n.clock(p))
	if p.timer = next; !next.IsZero() {
		p.timer = next.Add(-p.skew)
	}
	for _, note := range notes {
		if len(note.Body) > MaxNote {
			n.Fatalf("a note of %d bytes", len(note.Body))
		}
		n.notes, n.bytes = n.notes+1, n.bytes+len(note.Body)
		to := slices.IndexFunc(n.pcs, func(other *pc) bool { return other.id == note.To && linked(p, other) })
		if n.random.Float64() >= n.loss {
			at := n.now.Add(latency + time.Duration(n.random.Int64N(int64(n.jitter)+1)))
			i, _ := slices.BinarySearchFunc(n.flying, at.Add(1), func(p parcel, at time.Time) int { return p.at.Compare(at) })
			n.flying = slices.Insert(n.flying, i, parcel{at, p, n.pcs[to], note.Body})
		}
	}
}

func (n *network) run(duration time.Duration) {
	end, present := n.now.Add(duration), n.present()
	for range 1_000_000 {
		next := end.Add(1)
		for _, p := range present {
			if n.poll(p); !p.timer.IsZero() && p.timer.Before(next) {
				next = p.timer
			}
		}
		if len(n.flying) > 0 && n.flying[0].at.Before(next) {
			next = n.flying[0].at
		}
		if next.After(end) {
			n.now = end
			return
		}
		for n.now = next; len(n.flying) > 0 && !n.flying[0].at.After(next); {
			p := n.flying[0]
			if n.flying = n.flying[1:]; p.to.tap != nil {
				p.to.tap(p.body)
			}
			p.to.Handle(n.clock(p.to), p.from.id, p.body)
			n.poll(p.to)
		}
	}
	n.Fatal("the room never rests")
}

// list is as in "ann*=1 bob=2", with a star for an owner.
func (p *pc) list() string {
	var all []string
	for _, m := range p.Members() {
		if m.Owner {
			m.Name += "*"
		}
		all = append(all, fmt.Sprintf("%s=%d", m.Name, subnet.Number(m.Address)))
	}
	return strings.Join(all, " ")
}

func (p *pc) member(id roomkey.ID) Member {
	for _, m := range p.Members() {
		if m.ID == id {
			return m
		}
	}
	return Member{}
}

func (p *pc) host() uint8 { return subnet.Number(p.member(p.id).Address) }

func (n *network) want(list string, pcs ...*pc) {
	n.Helper()
	for _, p := range pcs {
		if p.list() != list || p.Standing() != Belongs {
			n.Fatalf("%s holds %q with standing %d, want %q", p.Name, p.list(), p.Standing(), list)
		}
	}
}

func (n *network) stands(p *pc, want Standing) {
	n.Helper()
	if got := p.Standing(); got != want {
		n.Fatalf("%s has standing %d, want %d", p.Name, got, want)
	}
}

func (n *network) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
	n.run(2 * time.Second)
}

func (n *network) refused(err error, code fault.Code, words string) {
	n.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), words) {
		n.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func (n *network) remove(owner, p *pc) {
	n.Helper()
	n.must(owner.Remove(n.clock(owner), []roomkey.ID{p.id}))
}

func (n *network) ticket(p *pc) roomkey.Ticket {
	n.Helper()
	ticket, ok := p.Group.Ticket()
	if !ok {
		n.Fatalf("%s holds no good ticket", p.Name)
	}
	return ticket
}
