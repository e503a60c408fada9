package group

import (
	"encoding/json"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

const (
	storedVersion = 1
	// seenStep is how finely the time of a last sight is stored, in seconds.
	seenStep = 600
)

type stored struct {
	Version int            `json:"version"`
	Records []storedRecord `json:"records"`
}

type storedRecord struct {
	Record []byte `json:"record"`
	// Seen is a card's, in Unix seconds.
	Seen int64 `json:"seen,omitempty"`
}

// Stored returns the list for a later visit's Config. It holds the ticket's secret. Callers must not change it.
func (g *Group) Stored() json.RawMessage {
	if g.stored == nil {
		all := stored{Version: storedVersion}
		for _, r := range g.whole.records {
			one := storedRecord{Record: r.raw}
			if r.raw[0] == kindCard {
				one.Seen = g.seen[r.id] / seenStep * seenStep
			}
			all.Records = append(all.Records, one)
		}
		g.stored, _ = json.Marshal(all) // fails only for other types
	}
	return g.stored
}

// load checks each stored record as if a stranger had sent it, and skips what fails.
func (g *Group) load(now time.Time) {
	var all stored
	_ = json.Unmarshal(g.config.Stored, &all) // which fills what it can
	if all.Version != storedVersion {
		all.Records = nil
	}
	var cards []*card
	seen := map[roomkey.ID]int64{}
	for _, r := range all.Records {
		if len(r.Record) == 0 || r.Record[0] != kindCard {
			g.accept(now, roomkey.ID{}, r.Record)
		} else if c := parseCard(r.Record); c != nil && c.id != g.self {
			cards, seen[c.id] = append(cards, c), r.Seen
		} else if c != nil && g.genuine(c) {
			g.cards[g.self], g.returning = c, c.settled()
		}
	}
	// A member goes by its list: an invite with a higher number could be anyone's invention.
	if own := g.cards[g.self]; g.founder == nil || !g.rules.lists(g.self) && (own == nil || !g.rules.admits(own)) {
		g.floor = g.config.Ticket.Number
		g.applyCharters()
	}
	for _, c := range cards {
		if g.rules.admits(c) && len(g.known) < maxCards-1 && g.genuine(c) {
			g.cards[c.id], g.known[c.id] = c, true
			g.seen[c.id] = max(seen[c.id], 0)
			if c.Stamp <= clock(now) {
				g.see(c.id, int64(c.Stamp))
			}
		}
	}
}

// see notes that a member was there at that time.
func (g *Group) see(id roomkey.ID, unix int64) {
	if old := g.seen[id]; unix > old && g.cards[id] != nil {
		g.seen[id], g.changed = unix, true
		if unix/seenStep != old/seenStep {
			g.stored = nil
		}
	}
}

func (g *Group) seePresent(now time.Time) {
	g.see(g.self, now.Unix())
	for id := range g.peers {
		g.see(id, now.Unix())
	}
}
