package bots

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// MinSize is the least data that a packet can have.
//
//	| sender 4 | its count of packets 4 | time sent 8 | zeros |
const MinSize = 16

// Delays are kept to this step, up to a second.
const delayStep = 10 * time.Microsecond

var (
	le    = binary.LittleEndian
	hello = ghost.ExtHello{}.Encode()
	query = ghost.Empty(ghost.TypeSessionQuery)
)

// outbox batches datagrams for one line at a time.
type outbox struct {
	line     *line
	messages []udp.Message
	buffers  [udp.BatchSize][ghost.FullGameSize + seal.Room]byte
	failed   int
	err      error
}

func (c *Crowd) send(from *bot, datagram []byte) {
	o := &c.outbox
	if o.line != from.line || len(o.messages) == len(o.buffers) {
		o.flush()
		o.line = from.line
	}
	data := append(o.buffers[len(o.messages)][:0], datagram...)
	if session := from.session.Load(); session != nil {
		data = session.Seal(data)
	}
	o.messages = append(o.messages, udp.Message{Data: data, Remote: c.config.Relay, Local: from.local})
}

func (o *outbox) flush() {
	if len(o.messages) > 0 {
		var sent int
		sent, o.err = o.line.writer.Write(o.messages)
		o.failed += len(o.messages) - sent
		o.messages = o.messages[:0]
	}
}

// sendGame writes its fields into datagram, which has the size to send.
func (c *Crowd) sendGame(from *bot, datagram []byte) {
	from.sent++
	data := datagram[ghost.GameHeaderSize:]
	le.PutUint32(data, uint32(from.index))
	le.PutUint32(data[4:], from.sent)
	le.PutUint64(data[8:], uint64(time.Since(c.start)))
	c.send(from, ghost.WrapGame(datagram, subnet.Host(from.next.number), subnet.Host(from.number), ghost.Trimmed))
}

// tally is what has arrived in one run.
type tally struct {
	began    time.Duration
	received atomic.Int64

	mu                      sync.Mutex
	reordered, misdelivered int
	delays                  [time.Second / delayStep]uint32
}

func (c *Crowd) read(l *line) {
	reader := l.socket.NewReader(0)
	for {
		messages, err := reader.Read()
		if err != nil {
			return
		}
		now, t := time.Since(c.start), c.tally.Load()
		t.mu.Lock()
		for _, m := range messages {
			if to := l.bots[m.Local]; to != nil {
				c.receive(now, t, to, m.Data)
			}
		}
		t.mu.Unlock()
		select {
		case c.progress <- struct{}{}:
		default:
		}
	}
}

func (c *Crowd) receive(now time.Duration, t *tally, to *bot, datagram []byte) {
	switch kind, payload, _ := ghost.Split(datagram); kind {
	case ghost.TypeExtInfo:
		if info, err := ghost.DecodeExtInfo(payload); err == nil {
			to.info.Store(&info)
		}
	case ghost.TypeExtJoinReply:
		if reply, err := ghost.DecodeExtJoinReply(payload); err == nil {
			if offer := to.offer.Load(); offer != nil && to.session.Load() == nil {
				session, _ := offer.Finish(reply.Answer) // nil for a stale cookie
				to.session.Store(session)
			}
			to.verdict.Store(&reply.Verdict)
		}
	case ghost.TypeGame:
		if game, err := ghost.DecodeGame(payload); err == nil && len(game.Data) >= MinSize {
			c.receiveGame(now, t, to, game.Data)
		}
	default:
	}
}

func (c *Crowd) receiveGame(now time.Duration, t *tally, to *bot, data []byte) {
	from, count, sentAt := c.bots[le.Uint32(data)%uint32(len(c.bots))], le.Uint32(data[4:]), time.Duration(le.Uint64(data[8:]))
	meant := from.next
	if c.config.Echo {
		meant = from
	}
	switch {
	case sentAt < t.began || sentAt > now: // a straggler of the last run
		return
	case to != meant:
		t.misdelivered++
		return
	case count <= from.arrived:
		t.reordered++
	}
	from.arrived = max(from.arrived, count)
	t.delays[min(int((now-sentAt)/delayStep), len(t.delays)-1)]++
	t.received.Add(1)
}

func (t *tally) percentile(fraction float64) time.Duration {
	left := int64(fraction * float64(t.received.Load()))
	for step, count := range &t.delays {
		if left -= int64(count); left < 0 {
			return time.Duration(step+1) * delayStep
		}
	}
	return 0
}
