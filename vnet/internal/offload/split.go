package offload

import "slices"

// backlogSize frames hold all that Linux lets one TCP connection have in flight, 4 MiB.
const backlogSize = 64

// Splitter turns frames into packets, and lets games overtake bulk transfers. A frame
// that needs splitting is bulk, and waits in a backlog with whatever follows it
// in its flow. Flows take turns there, a frame each. All else passes at once. So the kernel's queue, which is first in
// and first out, can be emptied faster than a bulk transfer is sent on.
type Splitter struct {
	backlog, later []bulk
	// spare buffers are used last in, first out, so that few are ever made.
	spare [][]byte
}

type bulk struct {
	layout
	frame       []byte
	segmentSize int // 0 for an ordinary packet that must keep its place
	segmentsOut int
}

// Buffer returns where to put the next frame, or nil while the backlog is full.
func (s *Splitter) Buffer() []byte {
	if len(s.backlog) == backlogSize {
		return nil
	}
	if len(s.spare) == 0 {
		s.spare = append(s.spare, make([]byte, HeaderSize+maxPacket))
	}
	return s.spare[len(s.spare)-1]
}

// Add takes the frame of that size in Buffer. If it may pass at once, its packet
// is put in out, cut short if need be. Otherwise Add returns 0.
func (s *Splitter) Add(size int, out []byte) (packetSize int) {
	if size <= HeaderSize {
		return 0
	}
	next := bulk{frame: s.Buffer()[:size]}
	var ok bool
	if next.layout, ok = parse(next.packet()); !ok {
		return next.whole(out)
	}
	if kind := next.frame[kindAt]; kind == kindTCP || kind == kindUDP {
		next.segmentSize = int(native.Uint16(next.frame[segmentSizeAt:]))
	}
	if next.segmentSize == 0 && !slices.ContainsFunc(s.backlog, next.sameFlow) {
		return next.whole(out)
	}
	s.backlog, s.spare = append(s.backlog, next), s.spare[:len(s.spare)-1]
	return 0
}

// Waiting reports whether the backlog holds anything.
func (s *Splitter) Waiting() bool { return len(s.backlog) > 0 }

// Next puts the backlog's next packet in out, cut short if need be.
func (s *Splitter) Next(out []byte) (packetSize int) {
	first, last := &s.backlog[0], true
	if first.segmentSize == 0 {
		packetSize = first.whole(out)
	} else {
		packetSize, last = first.segment(out)
	}
	if last {
		s.endTurn()
	}
	return packetSize
}

// endTurn removes the first frame, and puts the rest of its flow behind all others.
func (s *Splitter) endTurn() {
	done := s.backlog[0]
	s.spare, s.later = append(s.spare, done.frame[:HeaderSize+maxPacket]), s.later[:0]
	s.backlog = slices.DeleteFunc(slices.Delete(s.backlog, 0, 1), func(other bulk) bool {
		if !done.sameFlow(other) {
			return false
		}
		s.later = append(s.later, other)
		return true
	})
	s.backlog = append(s.backlog, s.later...)
}

func (b *bulk) packet() []byte { return b.frame[HeaderSize:] }

func (b *bulk) sameFlow(other bulk) bool {
	ours, theirs := b.packet(), other.packet()
	return b.tcp == other.tcp && [portsSize]byte(ours[b.transport:]) == [portsSize]byte(theirs[other.transport:]) &&
		[8]byte(ours[ipAddressesAt:]) == [8]byte(theirs[ipAddressesAt:])
}

func (b *bulk) whole(out []byte) int {
	packet := b.packet()
	start, offset := int(native.Uint16(b.frame[checksumStartAt:])), int(native.Uint16(b.frame[checksumOffsetAt:]))
	if b.frame[flagsAt]&needsChecksum != 0 && start+offset+2 <= len(packet) {
		finishChecksum(packet[start:], offset)
	}
	return copy(out, packet)
}

func (b *bulk) segment(out []byte) (size int, last bool) {
	packet, number := b.packet(), b.segmentsOut
	b.segmentsOut++
	start := b.payload + number*b.segmentSize
	end := min(start+b.segmentSize, len(packet))
	size, last = b.payload+end-start, end == len(packet)
	if copy(out, packet[:b.payload]) < b.payload {
		return len(out), last
	}
	out = out[:b.payload+copy(out[b.payload:], packet[start:end])]
	be.PutUint16(out[ipIDAt:], be.Uint16(out[ipIDAt:])+uint16(number))
	if tcp := out[b.transport:]; b.tcp {
		be.PutUint32(tcp[tcpSequenceAt:], be.Uint32(tcp[tcpSequenceAt:])+uint32(start-b.payload))
		if !last {
			tcp[tcpFlagsAt] &^= flagFIN | flagPSH
		}
	}
	b.resize(out, size)
	finishChecksum(out[b.transport:], b.checksumOffset())
	return len(out), last
}
