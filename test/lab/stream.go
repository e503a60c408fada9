//go:build lab && linux

package lab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	streamInterval = time.Second / 60
	streamSize     = 200
	// streamLength ends a stream after half an hour.
	streamLength = 60 * 60 * 30
	// flowProof is how many fresh datagrams show that traffic is flowing.
	flowProof = 10
	// LateAfter is how much more delay than the least makes a datagram late.
	LateAfter = 50 * time.Millisecond
)

// Stream is numbered datagrams going one way at 60 Hz, as a game's would.
type Stream struct {
	lab  *Lab
	size int

	mu          sync.Mutex
	stats       StreamStats
	sentAt      []time.Time
	overtaken   map[uint32]bool
	newest      uint32
	seen        map[uint32]time.Time
	lastArrival time.Time
}

// StreamStats is what a stream has seen so far.
type StreamStats struct {
	Sent, Received      int
	Duplicates, Corrupt int
	LongestGap          time.Duration  // between two arrivals
	From                netip.AddrPort // of the latest arrival
}

// StreamTo sends from s to address, and counts what reaches receiver. It lasts
// until the test ends and carries on through send errors. It takes over reading
// receiver; s can still be read, or be the receiver of a stream the other way.
func (s *Socket) StreamTo(receiver *Socket, address netip.AddrPort) *Stream {
	s.host.lab.t.Helper()
	return s.StreamSized(receiver, address, streamSize)
}

// StreamSized is StreamTo with datagrams of another size.
func (s *Socket) StreamSized(receiver *Socket, address netip.AddrPort, size int) *Stream {
	l := s.host.lab
	l.t.Helper()
	stream := &Stream{lab: l, size: size, overtaken: map[uint32]bool{}, seen: map[uint32]time.Time{}}
	l.must(receiver.SetReadDeadline(time.Time{}))
	go stream.send(s, address)
	go stream.receive(receiver)
	return stream
}

// Stats is a snapshot.
func (s *Stream) Stats() StreamStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// WaitForFlow waits until datagrams sent from now on arrive, and checks that
// none so far was corrupt or doubled.
func (s *Stream) WaitForFlow() {
	s.lab.t.Helper()
	first := s.Stats().Sent
	s.lab.Eventually("the stream flows", func() bool { return s.arrivalsSince(first) >= flowProof })
	if stats := s.Stats(); stats.Corrupt > 0 || stats.Duplicates > 0 {
		s.lab.t.Fatalf("the stream was damaged: %+v", stats)
	}
}

// Mark forgets the longest gap so far, and returns the number of the next datagram.
func (s *Stream) Mark() (next int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.LongestGap = 0
	return s.stats.Sent
}

// Delivery is what became of a stretch of a stream.
type Delivery struct {
	// Overtaken counts those that came after a newer one, which many games discard.
	Sent, Lost, Late, Overtaken int
	// Delays are those of the datagrams that came, sorted.
	Delays []time.Duration
}

// Since judges the datagrams from number first to those sent now, once later ones have arrived.
func (s *Stream) Since(first int) (d Delivery) {
	s.lab.t.Helper()
	end := s.Stats().Sent
	s.WaitForFlow()
	s.mu.Lock()
	defer s.mu.Unlock()
	for number := first; number < end; number++ {
		if at := s.seen[uint32(number)]; !at.IsZero() {
			d.Delays = append(d.Delays, at.Sub(s.sentAt[number]))
		}
		if s.overtaken[uint32(number)] {
			d.Overtaken++
		}
	}
	slices.Sort(d.Delays)
	if firstLate := slices.IndexFunc(d.Delays, func(delay time.Duration) bool { return delay > d.Delays[0]+LateAfter }); firstLate >= 0 {
		d.Late = len(d.Delays) - firstLate
	}
	d.Sent, d.Lost = end-first, end-first-len(d.Delays)
	return d
}

// LostSince is the loss of Since.
func (s *Stream) LostSince(first int) (lost, of int) {
	s.lab.t.Helper()
	d := s.Since(first)
	return d.Lost, d.Sent
}

// FirstArrivalSince returns when the first of the datagrams from number first on arrived.
func (s *Stream) FirstArrivalSince(first int) (earliest time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for number, at := range s.seen {
		if int(number) >= first && (earliest.IsZero() || at.Before(earliest)) {
			earliest = at
		}
	}
	return earliest
}

func (s *Stream) arrivalsSince(first int) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for number := first; number < s.stats.Sent; number++ {
		if !s.seen[uint32(number)].IsZero() {
			count++
		}
	}
	return count
}

func (s *Stream) payload(number uint32) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint32(nil, number), s.size/4+1)[:s.size]
}

func (s *Stream) send(from *Socket, to netip.AddrPort) {
	ticker := time.NewTicker(streamInterval)
	defer ticker.Stop()
	for number := range uint32(streamLength) {
		s.mu.Lock()
		s.stats.Sent, s.sentAt = s.stats.Sent+1, append(s.sentAt, time.Now())
		s.mu.Unlock()
		if _, err := from.WriteToUDPAddrPort(s.payload(number), to); errors.Is(err, net.ErrClosed) {
			return
		}
		<-ticker.C
	}
}

func (s *Stream) receive(socket *Socket) {
	buffer := make([]byte, 2*s.size)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		s.count(buffer[:n], from)
	}
}

func (s *Stream) count(payload []byte, from netip.AddrPort) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(payload) != s.size || !bytes.Equal(payload, s.payload(binary.BigEndian.Uint32(payload))) {
		s.stats.Corrupt++
		return
	}
	number, now := binary.BigEndian.Uint32(payload), time.Now()
	if !s.seen[number].IsZero() {
		s.stats.Duplicates++
		return
	}
	if s.stats.Received > 0 {
		s.stats.LongestGap = max(s.stats.LongestGap, now.Sub(s.lastArrival))
	}
	s.seen[number], s.lastArrival, s.stats.From = now, now, from
	s.overtaken[number], s.newest = number < s.newest, max(number, s.newest)
	s.stats.Received++
}
