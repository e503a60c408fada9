package group

import (
	"encoding/binary"
	"slices"
)

// A note's first byte.
const (
	noteSummary = 1 + iota
	noteRecords
	notePart
)

// A summary's flags.
const (
	flagAsks   = 1 << iota // for a summary in return
	flagAdmits             // the receiver, as a member
	flagFull               // so that the receiver's card was refused
)

const (
	// MaxNote is the size of the largest note.
	MaxNote  = 1100
	partHead = 1 + hashSize + 2
	// maxParts holds the largest charter.
	maxParts = 8
)

func when(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

func summary(hashes []hash, flags byte) []byte {
	note := []byte{noteSummary, flags}
	for _, h := range hashes {
		note = append(note, h[:]...)
	}
	return note
}

func (p *peer) readSummary(note []byte) bool {
	if len(note[2:])%hashSize != 0 {
		return false
	}
	p.theirs = p.theirs[:0]
	for h := range slices.Chunk(note[2:], hashSize) {
		p.theirs = append(p.theirs, hash(h))
	}
	slices.SortFunc(p.theirs, hash.compare)
	p.flags, p.heard, p.push = note[1], true, true
	p.answer = p.answer || p.flags&flagAsks != 0
	return true
}

// pack puts records into notes, in their order.
func pack(records []record) (notes [][]byte) {
	for _, r := range records {
		size := 2 + len(r.raw)
		if 1+size > MaxNote {
			parts := slices.Collect(slices.Chunk(r.raw, MaxNote-partHead))
			for i, part := range parts {
				notes = append(notes, slices.Concat([]byte{notePart}, r.hash[:], []byte{byte(i), byte(len(parts))}, part))
			}
			continue
		}
		if n := len(notes); n == 0 || notes[n-1][0] != noteRecords || len(notes[n-1])+size > MaxNote {
			notes = append(notes, []byte{noteRecords})
		}
		last := &notes[len(notes)-1]
		*last = append(binary.BigEndian.AppendUint16(*last, uint16(len(r.raw))), r.raw...)
	}
	return notes
}

// unpack returns the records that a note holds or completes.
func (p *peer) unpack(note []byte) (records [][]byte, ok bool) {
	if note[0] == notePart {
		return p.assemble(note)
	}
	rest := note[1:]
	for note[0] == noteRecords && len(rest) >= 2 {
		end := 2 + int(binary.BigEndian.Uint16(rest))
		if end > len(rest) {
			break
		}
		records, rest = append(records, rest[2:end]), rest[end:]
	}
	return records, len(rest) == 0
}

// assemble keeps parts from one try to the next, so that a large record gets through a lossy line.
func (p *peer) assemble(note []byte) (records [][]byte, ok bool) {
	if len(note) <= partHead {
		return nil, false
	}
	h, index, count := hash(note[1:]), note[partHead-2], note[partHead-1]
	if index >= count || count > maxParts {
		return nil, false
	}
	if p.parts[h] == nil {
		if len(p.parts) == maxOwners {
			clear(p.parts)
		}
		p.parts[h] = new([maxParts][]byte)
	}
	parts := p.parts[h][:count]
	parts[index] = slices.Clone(note[partHead:])
	if slices.ContainsFunc(parts, func(part []byte) bool { return part == nil }) {
		return nil, true
	}
	delete(p.parts, h)
	return [][]byte{slices.Concat(parts...)}, true
}
