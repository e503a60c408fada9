package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/bidi"
	"golang.org/x/text/width"
)

// This file lays out text in which names may be of any script.

const columnGap = 2

// table aligns cells that end in tabs. Unlike text/tabwriter, it knows how wide a terminal draws them.
type table struct {
	bytes.Buffer
	out io.Writer
}

func newTable(out io.Writer) *table { return &table{out: out} }

// Flush writes the rows.
func (t *table) Flush() {
	var rows [][]string
	widths := map[int]int{}
	for line := range strings.Lines(t.String()) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, cell := range cells[:len(cells)-1] {
			widths[i] = max(widths[i], columns(cell))
		}
		rows = append(rows, cells)
	}
	for _, cells := range rows {
		for i, cell := range cells[:len(cells)-1] {
			cells[i] += strings.Repeat(" ", widths[i]+columnGap-columns(cell))
		}
		fmt.Fprintln(t.out, strings.TrimRight(strings.Join(cells, ""), " "))
	}
	t.Reset()
}

func columns(text string) (count int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			count += 2
		default:
			count++
		}
	}
	return count
}

// nameText puts a right-to-left name between left-to-right marks, or it would draw the numbers beside it
// into its own direction. More terminals honour these, and hide them, than Unicode's newer isolates.
func nameText(name string) string {
	name = cmp.Or(strings.TrimSpace(name), "(no name)")
	if strings.ContainsFunc(name, func(r rune) bool {
		properties, _ := bidi.LookupRune(r)
		return properties.Class() == bidi.R || properties.Class() == bidi.AL || properties.Class() == bidi.AN
	}) {
		return "\u200e" + name + "\u200e"
	}
	return name
}

func namesText(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = nameText(name)
	}
	return strings.Join(shown, ", ")
}
