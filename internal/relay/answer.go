package relay

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	// Twice what Ghostlan asks at its most anxious.
	queriesPerSecond = 30
	// Each change to a room is told to all of it. Beyond this rate changes wait
	// for the next sweep, so that joining and leaving cannot flood the room.
	announcementsPerSecond = 32
	// Making the lobby list visits every room, while a join that waits for the
	// lock holds up all forwarding. Beyond this rate the last list is sent again.
	lobbyListsPerSecond = 10
)

var pong = ghost.Empty(ghost.TypePong)

// affords reports whether a control reply may go to a source that has proved
// nothing. Replies that are no larger than their request need not ask.
func (w *worker) affords(to route, size int, burst time.Duration) bool {
	if !w.spendOnReply(to, size, burst) {
		w.drop(dropReplyBudget)
		return false
	}
	return true
}

// spendOnReply counts a reply among the unearned bytes, but does not ask that
// budget, so that no amount of traffic keeps a game from joining.
func (w *worker) spendOnReply(to route, size int, burst time.Duration) bool {
	if !w.replies.spend(w.now, burst, to.addr.Addr(), size, w.rules.replies) {
		return false
	}
	w.unearned.charge(w.now, to.addr.Addr(), size, w.rules.unearned)
	return true
}

// affordsRoster reports whether m may be told who is in its room. A game that
// is playing can pay with its credit, so neither its neighbours nor a forger
// can cut it off, and rosters leave half of the budget's burst to Joins.
func (w *worker) affordsRoster(m *member, size int) bool {
	if m.extended || w.spendOnReply(m.route, size, optional) || m.credit.pay(w.now, size) {
		return true
	}
	w.drop(dropReplyBudget)
	return false
}

// handlePing answers anyone, except a LAN probe that seeks a room we lack. A
// relay that only a private room may use has none for those who probe.
func (w *worker) handlePing(from route, broadcast bool, payload []byte) {
	if broadcast {
		ping, err := ghost.DecodeJoin(payload)
		inLobby := len(w.rooms) == 0 && !w.dedicated() && ping.Room == ghost.LobbyRoom
		if w.only.private() || (err == nil && ping.Room != "" && w.rooms[roomKey{code: ping.Room}] == nil && !inLobby) {
			return
		}
	}
	w.send(from, pong)
}

// handleExtHello answers in kind: one that is not sealed is a stranger's, wherever it is from.
func (w *worker) handleExtHello(from route, sender sender, payload []byte) error {
	hello, err := ghost.DecodeExtHello(payload)
	if err == nil {
		w.sendUnder(sender.answerUnder, from, w.info(from, sender.member, hello))
	}
	return err
}

func (w *worker) info(to route, asker *member, hello ghost.ExtHello) []byte {
	info := ghost.ExtInfo{
		Nonce: hello.Nonce, RelayID: w.id, Cookie: w.cookies.issue(w.now, to.endpoint), Observed: to.addr,
		TLSPort: w.tlsPort, TLSPin: w.tlsPin, TakesSecondLines: true, FleetNews: w.fleetNews(hello),
	}
	if !hello.Short {
		info.Key = w.key.Public()
	}
	if asker != nil {
		info.SessionID, info.PrivateTwin = asker.id, w.hasPrivateTwin(asker.room)
	}
	return info.EncodeIn(w.scratch[:])
}

func (w *worker) handleQuery(sender *member) {
	if !sender.listens() {
		w.drop(dropPortClosed)
		return
	}
	if !sender.queries.Take(w.now, time.Second/queriesPerSecond, time.Second) {
		w.drop(dropQueryLimit)
		return
	}
	if reply := w.sessions(sender); w.affordsRoster(sender, len(reply)) {
		w.tell(sender, reply)
	}
}

// announce tells the members of every changed room who is in it now.
func (w *worker) announce() {
	for _, room := range w.changed {
		room.changed = false
		if !room.announcements.Take(w.now, time.Second/announcementsPerSecond, urgent) {
			continue
		}
		for _, m := range room.members {
			if !m.owedRoster || !m.listens() {
				continue
			}
			if roster := w.roster(m); w.affordsRoster(m, len(roster)) {
				m.owedRoster = false
				w.tell(m, roster)
			}
		}
	}
	clear(w.changed)
	w.changed = w.changed[:0]
}

// roster spares Ghostlan members the query that a Hello would prompt.
func (w *worker) roster(to *member) []byte {
	if to.extended {
		return w.sessions(to)
	}
	hello := ghost.Hello{SessionID: to.id, Version: ghost.Version, Room: to.room.code, Roster: to.others(w.others[:0])}
	return hello.EncodeIn(w.scratch[:], ghost.Full)
}

func (w *worker) sessions(to *member) []byte {
	return ghost.SessionReply(to.others(w.others[:0])).EncodeIn(w.scratch[:], to.form())
}

var lobbySize = len(ghost.Rooms{}.Encode(ghost.Full))

func (w *worker) handleList(from route) {
	if w.rules.shutsOutPlain(from.addr.Addr()) {
		w.drop(dropShutOut)
	} else if w.affords(from, lobbySize, optional) {
		w.send(from, w.lobbyList())
	}
}

func (w *worker) handleExtList(from route, payload []byte) error {
	list, err := ghost.DecodeExtList(payload)
	if err != nil {
		return err
	}
	if _, verdict := w.screen(from, list.Cookie, list.Proof, ghost.MemberKey{}); verdict != ghost.Accepted {
		w.reply(presence{route: from, nonce: list.Nonce}, verdict, nil, false)
	} else if w.affordsProof(&w.proofs, proofsPerSecond, from, optional) {
		w.send(from, w.lobbyList())
	}
	return nil
}

// lobby keeps the encoded lobby list. Readers share it, so it has its own lock.
type lobby struct {
	mu      sync.Mutex
	encoded []byte
	current bool // cleared under the relay's write lock
	builds  pace.Meter
}

func (w *worker) lobbyList() []byte {
	l := &w.lobby
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.current && l.builds.Take(w.now, time.Second/lobbyListsPerSecond, time.Second) {
		l.encoded, l.current = w.fullestRooms().Encode(ghost.Full), true
	}
	return l.encoded
}

// fullestRooms lists as many open rooms as fit.
func (r *Relay) fullestRooms() ghost.Rooms {
	fullest := make([]*room, 0, ghost.MaxListedRooms+1)
	for _, candidate := range r.rooms {
		if candidate.private() {
			continue
		}
		at, _ := slices.BinarySearchFunc(fullest, candidate, func(a, b *room) int {
			return cmp.Or(len(b.members)-len(a.members), cmp.Compare(a.code, b.code))
		})
		fullest = slices.Insert(fullest, at, candidate)
		fullest = fullest[:min(len(fullest), ghost.MaxListedRooms)]
	}
	list := ghost.Rooms{Version: ghost.Version}
	for _, room := range fullest {
		entry := ghost.Room{Code: room.code, Members: uint8(len(room.members))}
		for _, m := range room.members {
			entry.Names = append(entry.Names, m.name)
		}
		list.Rooms = append(list.Rooms, entry)
	}
	return list
}
