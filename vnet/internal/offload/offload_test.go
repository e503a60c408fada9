package offload

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ghostlan/ghostlan/internal/wire/checksum"
)

var everything = Joiner{TCP: true, UDP: true}

func TestSplittingAndJoiningUndoEachOther(t *testing.T) {
	for _, tcp := range []bool{true, false} {
		for _, sizes := range [][2]int{{2, 1}, {2800, 1400}, {2801, 1399}, {64 * 200, 200}, {65483, 1419}} {
			f := flow{tcp: tcp, id: 0xffff, sequence: 0xffffff00}
			packets, frame := f.write(sizes[0], sizes[1])
			if !equal(split(1500, frame), packets) {
				t.Errorf("tcp %v, %v: split wrongly", tcp, sizes)
			}
			if frames := join(everything, packets); len(frames) != 1 || !equal(split(1500, frames...), packets) {
				t.Errorf("tcp %v, %v: joined wrongly, into %d", tcp, sizes, len(frames))
			}
		}
	}
}

func TestAChecksumIsFinishedAsACardWould(t *testing.T) {
	for word := range 1 << 16 { // one of which sums to zero
		packet := new(flow).next(be.AppendUint16(nil, uint16(word)), 0)
		frame := slices.Concat(native.AppendUint16(native.AppendUint16([]byte{needsChecksum, 0, 0, 0, 0, 0}, 20), 6), packet)
		be.PutUint16(frame[HeaderSize+26:], checksum.Sum(protocolUDP+10, packet[12:20]))
		out := make([]byte, len(packet))
		if (&bulk{frame: frame}).whole(out); !bytes.Equal(out, packet) {
			t.Fatalf("got %x, want %x", out, packet)
		}
	}
}

func TestGamesOvertakeACopyWhichKeepsItsOrder(t *testing.T) {
	copying := flow{tcp: true, port: 445}
	segments, frame := copying.write(5000, 1400)
	end := copying.next(nil, flagACK|flagFIN)
	udpGame, tcpGame := (&flow{port: 445}).next([]byte("jump"), 0), (&flow{tcp: true, port: 25565}).next([]byte("dig"), flagACK)
	got := split(1500, frame, plain(udpGame), plain(end), plain(tcpGame))
	if !equal(got, slices.Concat([][]byte{udpGame, tcpGame}, segments, [][]byte{end})) {
		t.Errorf("wrong order: %.24x", got)
	}
}

func TestALargeWriteWaitsForOneFrameOfEachCopy(t *testing.T) {
	var frames [][]byte
	var turns [3][][]byte
	for _, copying := range []flow{{tcp: true, port: 445}, {tcp: true, port: 446}} {
		for turn := range turns {
			segments, frame := copying.write(5000, 1400)
			frames, turns[turn] = append(frames, frame), append(turns[turn], segments...)
		}
	}
	game, frame := (&flow{tcp: true, port: 25565}).write(3000, 1400)
	if got := split(1500, append(frames, frame)...); !equal(got, slices.Concat(turns[0], game, turns[1], turns[2])) {
		t.Errorf("wrong order: %.24x", got)
	}
}

func TestTheBacklogIsBounded(t *testing.T) {
	var s Splitter
	_, frame := new(flow).write(2, 1)
	out, taken := make([]byte, 1500), 0
	for ; s.Buffer() != nil && taken <= backlogSize; taken++ {
		s.Add(copy(s.Buffer(), frame), out)
	}
	s.Next(out)
	s.Next(out)
	if taken != backlogSize || s.Buffer() == nil {
		t.Errorf("took %d frames, and has room for %d bytes after giving one back", taken, len(s.Buffer()))
	}
}

// No bit of a header, but IP's id, can ride in on a neighbour that was judged by another.
func TestPacketsThatDifferInAnyBitAreNotJoined(t *testing.T) {
	for _, tcp := range []bool{true, false} {
		packets, _ := (&flow{tcp: tcp}).write(200, 100)
		for bit := range 8 * len(packets[0]) {
			for changed := range packets {
				damaged := [][]byte{bytes.Clone(packets[0]), bytes.Clone(packets[1])}
				damaged[changed][bit/8] ^= 1 << (bit % 8)
				if len(join(everything, damaged)) == 1 {
					t.Fatalf("tcp %v: joined, with damage to bit %d of packet %d", tcp, bit, changed)
				}
				if bit/8 == ipIDAt || bit/8 == ipIDAt+1 || bit/8 == ipProtocolAt {
					continue
				}
				sealed(damaged[changed])
				if !equal(split(1500, join(everything, damaged)...), damaged) {
					t.Fatalf("tcp %v: joining lost a change to bit %d of packet %d", tcp, bit, changed)
				}
			}
		}
	}
}

func TestWhatIsNotJoined(t *testing.T) {
	udp := func(change func([]byte), sizes ...int) (packets [][]byte) {
		var f flow
		for _, size := range sizes {
			packets = append(packets, f.next(make([]byte, size), 0))
			change(packets[len(packets)-1])
		}
		return packets
	}
	asIs := func([]byte) {}
	tcp, _ := (&flow{tcp: true}).write(200, 100)
	for name, c := range map[string]struct {
		joiner  Joiner
		packets [][]byte
		frames  int
	}{
		"UDP, before Linux 6.2": {Joiner{TCP: true}, udp(asIs, 9, 9), 2},
		"TCP, without offloads": {Joiner{}, tcp, 2},
		"a longer one":          {everything, udp(asIs, 9, 10), 2},
		"after a shorter one":   {everything, udp(asIs, 9, 8, 8), 2},
		"empty ones":            {everything, udp(asIs, 9, 0, 0), 3},
		"too many":              {everything, udp(asIs, slices.Repeat([]int{1}, MaxJoined+1)...), 2},
		"too much":              {everything, udp(asIs, slices.Repeat([]int{1400}, 47)...), 2},
		"no checksum":           {everything, udp(func(p []byte) { clear(p[26:28]) }, 9, 9), 2},
		"broadcasts":            {everything, udp(func(p []byte) { p[19] = 255; sealed(p) }, 9, 9), 2},
		"fragments":             {everything, udp(func(p []byte) { p[6] = 0x20; sealed(p) }, 8, 8), 2},
		"a repeated segment":    {everything, [][]byte{tcp[0], tcp[0]}, 2},
	} {
		if frames := join(c.joiner, c.packets); len(frames) != c.frames {
			t.Errorf("%s: %d frames, want %d", name, len(frames), c.frames)
		}
	}
}

func TestNothingIsAllocated(t *testing.T) {
	packets, frame := (&flow{tcp: true}).write(60000, 1400)
	s, j, out := new(Splitter), everything, make([]byte, 1500)
	allocs := testing.AllocsPerRun(50, func() {
		for range 3 {
			s.Add(copy(s.Buffer(), frame), out)
		}
		for s.Waiting() {
			s.Next(out)
		}
		j.Frame(packets, 0)
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func FuzzSplit(f *testing.F) {
	for _, tcp := range []bool{true, false} {
		packets, frame := (&flow{tcp: tcp}).write(250, 100)
		for _, room := range []uint8{1, 30, 100, 255} {
			f.Add(frame, plain(packets[0]), room)
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte, room uint8) {
		for _, packet := range split(max(int(room), 1), first, second) {
			if len(packet) == 0 {
				t.Fatal("an empty packet")
			}
		}
	})
}

func FuzzJoin(f *testing.F) {
	for _, tcp := range []bool{true, false} {
		packets, _ := (&flow{tcp: tcp}).write(25, 10)
		f.Add(packets[0], packets[1], packets[2])
	}
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		var packets [][]byte
		for i, packet := range [][]byte{a, b, c} {
			if packet = bytes.Clone(packet); len(packet) < 40 || len(packet) > 1500 {
				packet = new(flow).next(packet[:min(len(packet), 100)], 0)
			}
			be.PutUint16(packet[ipIDAt:], uint16(i))
			packets = append(packets, sealed(packet))
		}
		if got := split(1500, join(everything, packets)...); !equal(sorted(got), sorted(packets)) {
			t.Errorf("got %x, want %x", got, packets)
		}
	})
}

func sorted(packets [][]byte) [][]byte {
	return slices.SortedFunc(slices.Values(packets), bytes.Compare)
}
