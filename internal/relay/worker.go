package relay

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
)

// output takes UDP datagrams. It copies those that it keeps until flush.
type output interface {
	queue(udp.Message)
	flush() (failed int)
}

type unbuffered func(udp.Message)

func (u unbuffered) queue(m udp.Message) { u(m) }
func (unbuffered) flush() int            { return 0 }

// worker is what one goroutine needs to handle datagrams without allocating.
type worker struct {
	*Relay
	out     output
	cookies cookieJar
	// now and rules are fixed for a batch.
	now   time.Duration
	rules *rules
	// received and sent reach the shared counters once for each batch.
	received, sent Traffic

	others  [ghost.MaxMembers]ghost.Member
	scratch [ghost.MaxDatagram]byte // for an answer
	sealed  [ghost.MaxDatagram]byte // for one with a seal
	inbound [ghost.MaxDatagram]byte // for a stream's datagram
}

func (r *Relay) newWorker(out output) *worker {
	return &worker{Relay: r, out: out, cookies: newCookieJar(r.cookieKey[:])}
}

func (w *worker) begin(now time.Time) { w.now, w.rules = now.Sub(w.start), w.Relay.rules.Load() }

func (w *worker) flush() {
	if failed := w.out.flush(); failed > 0 {
		w.counters.drops[dropSendFailed].Add(uint64(failed))
	}
	w.counters.received.take(&w.received)
	w.counters.sent.take(&w.sent)
}

// lock begins a change. What is queued leaves first, so that no other core waits
// for it. Rules are read again, so that no join slips past a new ban.
func (w *worker) lock() {
	w.flush()
	w.mu.Lock()
	w.rules = w.Relay.rules.Load()
}

// unlock sends the rosters first, or those of a later change could overtake them.
func (w *worker) unlock() {
	w.announce()
	w.flush()
	w.mu.Unlock()
}

// handle acts on a datagram from UDP, or else from the stream.
func (w *worker) handle(in udp.Message, stream *Stream) {
	if in.Bounced {
		w.handleBounce(in.Remote)
		return
	}
	w.received.add(in.Data)
	from := route{endpoint{in.Remote, stream}, in.Local}
	t, payload, err := ghost.Split(in.Data)
	switch {
	case err != nil && !seal.IsPacked(in.Data):
	case t == ghost.TypeJoin:
		err = w.handleJoin(from, payload)
	case t == ghost.TypeExtJoin:
		err = w.handleExtJoin(from, payload)
	case t == ghost.TypeLeave:
		w.handleLeave(from)
	case t == ghost.TypeExtLeave:
		err = w.handleExtLeave(from, payload)
	default:
		if err != nil { // it is packed
			t, err = ghost.TypeGame, nil
		}
		w.mu.RLock()
		if !w.stopped {
			err = w.dispatch(from, in, t)
		}
		w.mu.RUnlock()
	}
	if err != nil {
		w.drop(dropMalformed)
	}
}

// sender is whom a datagram is from. Its member is nil for a stranger, and for a forger.
type sender struct {
	*member
	bySecond bool
	// answerUnder is nil unless the datagram was sealed.
	answerUnder *seal.Session
	whyNot      dropReason
}

// identify also returns the datagram without its seal.
func (w *worker) identify(from endpoint, t ghost.Type, datagram []byte) (sender, []byte) {
	m, bySecond := w.byEndpoint[from], false
	if m == nil && (t == ghost.TypeGame || t == ghost.TypeExtHello) {
		m = w.bySecond[from]
		bySecond = m != nil
	}
	if m == nil && t == ghost.TypeGame {
		if moved := w.byPrevious[from]; moved != nil && w.now-moved.movedAt < moveGrace {
			m = moved
		}
	}
	if m == nil {
		return sender{whyNot: dropNotAMember}, datagram
	}
	keys := &m.keying
	if bySecond {
		keys = &m.second.keying
	}
	// One who still says hello under the former session has missed our answer, and is told to ask again.
	opened, current, ok := keys.open(w.now, datagram)
	if !ok || !current && t == ghost.TypeExtHello {
		return sender{whyNot: dropBadSeal}, datagram
	}
	return sender{member: m, bySecond: bySecond, answerUnder: keys.session}, opened
}

// dispatch handles all that changes no table.
func (w *worker) dispatch(from route, in udp.Message, t ghost.Type) error {
	sender, datagram := w.identify(from.endpoint, t, in.Data)
	_, payload, err := ghost.Split(datagram)
	if err != nil && sender.member != nil {
		return err
	}
	// A game that inherits the endpoint of a dead Ghostlan member must not keep
	// that member alive with the Pings it sends while shut out.
	if sender.member != nil && (!sender.extended || t != ghost.TypePing) {
		sender.hear(w.now, len(datagram))
	}
	switch t {
	case ghost.TypeExtHello:
		return w.handleExtHello(from, sender, payload)
	case ghost.TypeExtList:
		return w.handleExtList(from, payload)
	case ghost.TypePing:
		w.handlePing(from, in.Broadcast, payload)
	case ghost.TypeList:
		w.handleList(from)
	case ghost.TypeGame, ghost.TypePose, ghost.TypePoseChunk, ghost.TypeExtProbe, ghost.TypeSessionQuery:
		if sender.member != nil {
			return w.handleFromMember(sender.member, sender.bySecond, t, datagram, payload)
		}
		w.drop(sender.whyNot)
	default:
		w.drop(dropUnknownType)
	}
	return nil
}

func (w *worker) handleFromMember(sender *member, bySecond bool, t ghost.Type, datagram, payload []byte) error {
	switch t {
	case ghost.TypeGame:
		return w.forwardGame(sender, bySecond, datagram, payload)
	case ghost.TypeExtProbe:
		return w.forwardProbe(sender, datagram, payload)
	case ghost.TypeSessionQuery:
		w.handleQuery(sender)
		return nil
	default:
		return w.forwardPose(sender, datagram)
	}
}

// send checks no budget: its callers do.
func (w *worker) send(to route, datagram []byte) {
	w.sent.add(datagram)
	if to.stream == nil {
		w.out.queue(udp.Message{Data: datagram, Remote: to.addr, Local: to.asked})
	} else if !to.stream.deliver(datagram) {
		w.drop(dropStreamBlocked)
	}
}
