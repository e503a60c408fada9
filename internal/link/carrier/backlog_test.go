package carrier

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	_ "github.com/ghostlan/ghostlan/test/seeded"
)

func TestABacklogIsBoundedOrderedAndFresh(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			b               backlog
			now             = time.Unix(1e9, 0)
			sent            [][]byte
			sentAt          []time.Time
			next            uint32
			popped, dropped uint64
			buf             = make([]byte, ghost.MaxDatagram)
		)
		pop := func(t *rapid.T) {
			got, lost := b.pop(now, buf)
			if dropped += lost; len(got) == 0 {
				return
			}
			number := numberOf(got)
			if number < next || !bytes.Equal(got, sent[number]) || (!isControl(got) && now.Sub(sentAt[number]) > maxWait) {
				t.Fatalf("got number %d, %v old, when %d was next", number, now.Sub(sentAt[number]), next)
			}
			next, popped = number+1, popped+1
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				kind := rapid.SampledFrom([]ghost.Type{ghost.TypeGame, ghost.TypeHello}).Draw(t, "type")
				size := rapid.SampledFrom([]int{11, 200, ghost.MaxDatagram}).Draw(t, "size")
				for range rapid.IntRange(1, 50).Draw(t, "count") {
					sent, sentAt = append(sent, datagram(kind, size, uint32(len(sent)))), append(sentAt, now)
					dropped += b.push(now, sent[len(sent)-1])
				}
				if len(b.fresh.entries) > 2*maxBacklog || len(b.spared.entries) > 2*maxSpared {
					t.Fatalf("it holds %d and %d bytes", len(b.fresh.entries), len(b.spared.entries))
				}
			},
			"pop":  pop,
			"wait": func(*rapid.T) { now = now.Add(maxWait / 3) },
		})
		for !b.empty() {
			pop(t)
		}
		if popped+dropped != uint64(len(sent)) {
			t.Fatalf("of %d, %d left and %d were counted as dropped", len(sent), popped, dropped)
		}
	})
}

func TestAKeepaliveOutlastsAFlood(t *testing.T) {
	var b backlog
	now, buf := time.Unix(1e9, 0), make([]byte, ghost.MaxDatagram)
	b.push(now, datagram(ghost.TypeExtHello, 100, 0))
	for number := range uint32(1000) {
		now = now.Add(time.Millisecond)
		b.push(now, datagram(ghost.TypeGame, 200, number+1))
	}
	for _, want := range []uint32{0, 900} {
		if got, _ := b.pop(now, buf); numberOf(got) != want {
			t.Errorf("got number %d, want %d", numberOf(got), want)
		}
	}
}

func numberOf(datagram []byte) uint32 { return binary.BigEndian.Uint32(datagram[ghost.HeaderSize:]) }

// datagram makes one of a type and size, with a number in it.
func datagram(t ghost.Type, size int, number uint32) []byte {
	b := binary.LittleEndian.AppendUint16(ghost.Empty(t)[:ghost.HeaderSize-2], uint16(size-ghost.HeaderSize))
	return append(binary.BigEndian.AppendUint32(b, number), make([]byte, size-ghost.HeaderSize-4)...)
}

func TestAHomeIsOneSource(t *testing.T) {
	if a, b := sourceOf(netip.MustParseAddr("2001:db8::1")), sourceOf(netip.MustParseAddr("2001:db8::2:1")); a != b {
		t.Errorf("one home is both %v and %v", a, b)
	}
}
