package carrier

import (
	"encoding/binary"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	// A game has no use for a packet that has waited this long.
	maxWait = 100 * time.Millisecond
	// Room for the burst that one TCP send of a game or a download makes.
	maxBacklog = 128 << 10
	// Room for a few rounds of joins, keepalives and member lists.
	maxSpared = 8 << 10
)

// backlog holds what the line has yet to take, in order. Old game traffic gives
// way to new. Control datagrams are spared, or a busy line would look dead.
type backlog struct {
	fresh queue
	// spared are older than all of fresh.
	spared queue
	// Times are stored as distances from epoch.
	epoch time.Time
}

func (b *backlog) empty() bool { return b.fresh.size() == 0 && b.spared.size() == 0 }

func (b *backlog) push(now time.Time, datagram []byte) (dropped uint64) {
	if b.empty() {
		b.epoch = now
	}
	dropped = b.trim(now, maxBacklog-entryHeader-len(datagram))
	b.fresh.push(now.Sub(b.epoch), datagram)
	return dropped
}

// pop copies the next datagram, if there is one, into buf.
func (b *backlog) pop(now time.Time, buf []byte) (datagram []byte, dropped uint64) {
	dropped = b.trim(now, maxBacklog)
	switch {
	case b.spared.size() > 0:
		datagram = b.spared.pop()
	case b.fresh.size() > 0:
		datagram = b.fresh.pop()
	}
	return append(buf[:0], datagram...), dropped
}

func (b *backlog) trim(now time.Time, size int) (dropped uint64) {
	for b.fresh.size() > size || b.fresh.size() > 0 && now.Sub(b.epoch)-b.fresh.firstTime() > maxWait {
		datagram := b.fresh.pop()
		if !isControl(datagram) {
			dropped++
			continue
		}
		for ; b.spared.size()+entryHeader+len(datagram) > maxSpared; dropped++ {
			b.spared.pop()
		}
		b.spared.push(0, datagram)
	}
	return dropped
}

func isControl(datagram []byte) bool {
	t, _, err := ghost.Split(datagram)
	return err == nil && t != ghost.TypeGame && t != ghost.TypePose && t != ghost.TypePoseChunk && t != ghost.TypeExtProbe
}

// queue keeps its entries end to end in one buffer, which grows only as far as
// a connection has needed.
//
//	| time 8 | length 2 | datagram |
type queue struct {
	entries []byte
	head    int
}

const entryHeader = 10

func (q *queue) size() int { return len(q.entries) - q.head }

func (q *queue) push(at time.Duration, datagram []byte) {
	if q.head >= q.size() { // so a byte is moved at most once for each that has left
		q.entries, q.head = q.entries[:copy(q.entries, q.entries[q.head:])], 0
	}
	q.entries = binary.NativeEndian.AppendUint64(q.entries, uint64(at))
	q.entries = binary.NativeEndian.AppendUint16(q.entries, uint16(len(datagram)))
	q.entries = append(q.entries, datagram...)
}

func (q *queue) firstTime() time.Duration {
	return time.Duration(binary.NativeEndian.Uint64(q.entries[q.head:]))
}

// pop's result is valid until the next push.
func (q *queue) pop() []byte {
	start := q.head + entryHeader
	q.head = start + int(binary.NativeEndian.Uint16(q.entries[start-2:]))
	return q.entries[start:q.head]
}
