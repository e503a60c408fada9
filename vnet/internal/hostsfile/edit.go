package hostsfile

import (
	"bytes"
	"net/netip"
	"slices"
)

// pageSize is the unit in which a write survives a kill: the kernel looks for a
// fatal signal only between pages, and no system has smaller ones.
const pageSize = 4096

// step is one system call: it writes data at offset or, without data, cuts the file there.
type step struct {
	offset int
	data   []byte
}

// edit is a change of one owner's block.
type edit struct {
	old    []byte
	pieces []piece
	// obsolete marks the pieces that are to go.
	obsolete []bool
	owner    Owner
	eol      string
	block    []byte
	// kept is the file without the obsolete pieces, and result is kept with the block.
	kept, result []byte
}

// newEdit replaces owner's block, and drops those of owners who are not running.
func newEdit(old []byte, owner Owner, hosts map[string]netip.Addr, running func(Owner) bool) *edit {
	e := &edit{old: old, pieces: split(old), owner: owner, eol: lineBreak(old)}
	e.block = render(owner, hosts, e.eol)

	var dropped []byte
	for _, p := range e.pieces {
		obsolete := p.kind == torn || (p.owner != "" && (p.owner == owner || !running(p.owner)))
		e.obsolete = append(e.obsolete, obsolete)
		if obsolete {
			dropped = append(dropped, p.text...)
		}
	}
	if len(e.block) > 0 && bytes.Equal(dropped, e.block) {
		e.kept, e.result = old, old
		return e
	}
	e.kept = e.without(0)
	e.result = slices.Concat(e.kept, e.after(e.kept, e.block))
	return e
}

func (e *edit) changesNothing() bool { return bytes.Equal(e.old, e.result) }

// movesText reports whether text that stays has to close a gap.
func (e *edit) movesText() bool { return !bytes.HasPrefix(e.old, e.kept) }

// without returns the file less its obsolete pieces from index first on.
func (e *edit) without(first int) []byte {
	var stay []piece
	blockStays := len(e.block) > 0
	for i, p := range e.pieces {
		if i < first || !e.obsolete[i] {
			stay = append(stay, p)
			blockStays = blockStays || p.owner != ""
		}
	}
	content := make([]byte, 0, len(e.old))
	for i, p := range stay {
		last := i == len(stay)-1
		unfinished := !bytes.HasSuffix(p.text, []byte("\n"))
		switch {
		case p.kind != note:
			content = append(content, p.text...)
		case last && (!blockStays || unfinished):
			content = bytes.TrimSuffix(content, []byte(e.eol))
		case blockStays || (first > 0 && !last):
			content = append(content, p.text...)
		}
	}
	return content
}

// after returns what must be appended to content to add lines to it.
func (e *edit) after(content, lines []byte) []byte {
	if len(lines) == 0 || len(content) == 0 || bytes.HasSuffix(content, []byte("\n")) {
		return lines
	}
	return slices.Concat([]byte(e.eol+breakNote+e.eol), lines)
}

// inPlace returns steps that make the edit in the open file. Stopped anywhere,
// they leave all other text whole, and no entry that is only partly there.
func (e *edit) inPlace() []step {
	if bytes.HasPrefix(e.old, e.result) {
		return []step{{offset: len(e.result)}}
	}
	if steps, ok := e.withinOnePage(); ok {
		return steps
	}
	return e.atTheEnd()
}

// withinOnePage makes the edit with one write that cannot be torn. Padding
// covers the rest of a longer old file until that is cut off.
func (e *edit) withinOnePage() ([]step, bool) {
	start := 0
	for start < min(len(e.old), len(e.result)) && e.old[start] == e.result[start] {
		start++
	}
	padded := slices.Clip(e.result)
	for len(padded) < len(e.old) {
		padded = append(padded, e.after(padded, markerLine(e.owner, paddingText, e.eol))...)
	}
	if start/pageSize != (len(padded)-1)/pageSize {
		return nil, false
	}
	return []step{{offset: start, data: padded[start:]}, {offset: len(e.result)}}, true
}

// atTheEnd moves nothing, so obsolete entries above other text stay, disabled.
// The new block is written disabled first: cut short, "wpad-3.ghost.internal"
// would otherwise define "wpad".
func (e *edit) atTheEnd() []step {
	tail := len(e.pieces)
	for tail > 0 && (e.obsolete[tail-1] || e.pieces[tail-1].kind == note) {
		tail--
	}
	var steps []step
	for i, p := range e.pieces[:tail] {
		if e.obsolete[i] && p.kind == entry && (p.text[0] == entryStart[0] || p.text[0] == sixStart[0]) {
			steps = append(steps, step{offset: p.offset, data: []byte("#")})
		}
	}
	base := e.without(tail)
	if !bytes.HasPrefix(e.old, base) {
		base = e.old[:e.endOf(tail)]
	}
	if len(base) < len(e.old) {
		steps = append(steps, step{offset: len(base)})
	}
	if added := e.after(base, e.block); len(added) > 0 {
		steps = append(steps, step{offset: len(base), data: disabled(added)}, step{offset: len(base), data: added})
	}
	return steps
}

// endOf returns the length of the first count pieces.
func (e *edit) endOf(count int) int {
	if count == len(e.pieces) {
		return len(e.old)
	}
	return e.pieces[count].offset
}
