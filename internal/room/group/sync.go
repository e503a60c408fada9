package group

import (
	"maps"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

const (
	maxPeers = 48
	// A summary is repeated at firstRetry for the 2 s that a removal may take, then ever more slowly.
	firstRetry, quickTries, lastRetry = 200 * time.Millisecond, 8, 2 * time.Minute
	// A summary that lacks a record this soon after it was sent has crossed it on the way.
	inFlight = firstRetry * 3 / 4

	// What one peer can cause. A burst holds the largest list.
	bytesPerSecond, recordsPerSecond, burst = 32 << 10, 64, 4 * time.Second
)

// view is the records that a peer may see, in the order in which each makes the next valid.
type view struct {
	records []record
	// hashes are sorted.
	hashes []hash
}

func viewOf(records []record) view {
	v := view{records: records}
	for _, r := range records {
		v.hashes = append(v.hashes, r.hash)
	}
	slices.SortFunc(v.hashes, hash.compare)
	return v
}

func has(sorted []hash, h hash) bool {
	_, ok := slices.BinarySearchFunc(sorted, h, hash.compare)
	return ok
}

// peer is the exchange with someone who has a session, member or not.
type peer struct {
	view view
	// theirs and flags are from its last summary, if one was heard.
	theirs []hash
	flags  byte
	heard  bool

	agreed bool
	// refused is set when there was no room for its card.
	refused bool
	// answer and push are owed at the next Poll: a summary, and what it lacks.
	answer, push bool
	// due is when to ask for its summary, and zero while that equals ours.
	due   time.Time
	tries int
	sent  map[hash]time.Time
	parts map[hash]*[maxParts][]byte

	bytesOut, recordsIn pace.Meter
}

// survey lays out the views.
func (g *Group) survey() {
	var records []record
	for _, id := range g.signers {
		if c := g.charters[id]; c != nil {
			records = append(records, c.record)
		}
	}
	g.public = viewOf(records)
	records = append(records, g.cards[g.self].record)
	g.introduction = viewOf(records)
	for _, id := range sortedIDs(g.cards) {
		if id != g.self {
			records = append(records, g.cards[id].record)
		}
	}
	for i, key := range g.rules.tickets {
		// Without a charter, whoever is a member holds the ticket already.
		if secret := g.tickets[key]; secret != nil && g.rules.owners != nil && slices.Index(g.rules.tickets, key) == i {
			records = append(records, ticketRecord(secret))
		}
	}
	g.whole = viewOf(records)
}

func (g *Group) admits(id roomkey.ID) bool {
	return g.cards[id] != nil && g.rules.admits(g.cards[g.self])
}

// viewFor shows a stranger this member's card only if one of the two has to go first.
func (g *Group) viewFor(id roomkey.ID) view {
	switch {
	case g.admits(id):
		return g.whole
	case !g.rules.lists(g.self) && !g.rules.removes(id) || g.rules.lists(id):
		return g.introduction
	default:
		return g.public
	}
}

func (g *Group) holdsAll(hashes []hash) bool {
	return !slices.ContainsFunc(hashes, func(h hash) bool { return !has(g.whole.hashes, h) })
}

// schedule sets a peer's timer. News from others waits, since its author is telling everyone.
func (g *Group) schedule(now time.Time, id roomkey.ID, p *peer) {
	shown := g.viewFor(id)
	news := !slices.Equal(shown.hashes, p.view.hashes)
	if p.view = shown; news {
		p.tries = 0
	}
	switch soon := now.Add(firstRetry); {
	case p.heard && slices.Equal(p.theirs, shown.hashes):
		p.due, p.tries = time.Time{}, 0
	case news && g.authored:
		p.due = now
	case p.due.IsZero() || news && soon.Before(p.due):
		p.due = soon
	}
}

// speak returns the notes that are owed to a peer.
func (g *Group) speak(now time.Time, id roomkey.ID, p *peer) (notes []Note) {
	ask := !p.due.IsZero() && !now.Before(p.due)
	if !ask && !p.answer && !p.push {
		return nil
	}
	bodies := pack(g.lacking(now, p, ask))
	if ask || p.answer {
		bodies = append(bodies, summary(p.view.hashes, when(ask, flagAsks)|when(g.admits(id), flagAdmits)|when(p.refused && g.cards[id] == nil, flagFull)))
	}
	if ask {
		p.tries++
		p.due = now.Add(min(firstRetry<<min(max(p.tries-quickTries, 0), 10), lastRetry))
	}
	p.answer, p.push = false, false
	for _, body := range bodies {
		if p.bytesOut.Take(now.Sub(g.opened), pace.Cost(len(body), bytesPerSecond), burst) {
			notes = append(notes, Note{id, body})
		}
	}
	return notes
}

// lacking returns the records to send: all that a fresh summary lacks, and otherwise only this member's own.
func (g *Group) lacking(now time.Time, p *peer, ask bool) (records []record) {
	maps.DeleteFunc(p.sent, func(_ hash, at time.Time) bool { return now.Sub(at) >= inFlight })
	for _, r := range p.view.records {
		own := r.id == g.self && (p.heard || r.raw[0] == kindCard) || r.raw[0] == kindTicket && p.heard && g.rules.owns(g.self)
		if _, sent := p.sent[r.hash]; (p.push || ask && own) && !sent && !has(p.theirs, r.hash) {
			records, p.sent[r.hash] = append(records, r), now
		}
	}
	return records
}

// Greet starts the exchange anew with a peer that has a fresh session.
func (g *Group) Greet(now time.Time, id roomkey.ID) {
	g.greet(now, id)
	g.touch(now)
}

func (g *Group) greet(now time.Time, id roomkey.ID) {
	old := g.peers[id]
	if id == g.self || old == nil && len(g.peers) >= maxPeers {
		return
	}
	p := &peer{due: now, sent: map[hash]time.Time{}, parts: map[hash]*[maxParts][]byte{}}
	if old != nil {
		p.bytesOut.Charge(now.Sub(g.opened), old.bytesOut.Debt(now.Sub(g.opened)))
		p.recordsIn.Charge(now.Sub(g.opened), old.recordsIn.Debt(now.Sub(g.opened)))
	}
	g.peers[id], g.changed = p, true
}

// SetPeers says who has a session now. Those who are new to it are greeted.
func (g *Group) SetPeers(now time.Time, ids []roomkey.ID) {
	if len(ids) == len(g.peers) && !slices.ContainsFunc(ids, func(id roomkey.ID) bool { return g.peers[id] == nil }) {
		return
	}
	g.seePresent(now)
	maps.DeleteFunc(g.peers, func(id roomkey.ID, _ *peer) bool { return !slices.Contains(ids, id) })
	for _, id := range ids {
		if g.peers[id] == nil {
			g.greet(now, id)
		}
	}
	g.changed = true
	g.touch(now)
}

// Handle takes a note, and does not keep it. It reports false for one that is
// malformed, forged, beyond its sender's allowance, or from someone who is no peer.
func (g *Group) Handle(now time.Time, from roomkey.ID, note []byte) (ok bool) {
	p := g.peers[from]
	if p == nil || len(note) < 2 || len(note) > MaxNote {
		return false
	}
	if note[0] == noteSummary {
		if ok = p.readSummary(note); ok {
			g.refresh(now)
		}
		return ok
	}
	records, ok := p.unpack(note)
	for _, raw := range records {
		if !has(g.whole.hashes, hashOf(raw)) {
			ok = ok && p.recordsIn.Take(now.Sub(g.opened), pace.Cost(1, recordsPerSecond), burst) && g.accept(now, from, slices.Clone(raw))
		}
	}
	if learned := g.edited; learned || p.answer {
		g.refresh(now)
		// If this note came after its summary, that was answered too early.
		if learned && p.heard && g.holdsAll(p.theirs) {
			p.answer, p.push = true, true
		}
	}
	return ok
}
