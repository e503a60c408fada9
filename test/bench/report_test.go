//go:build lab && linux

package bench

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
)

// figures holds one measurement of each route that has it.
type figures map[*route]float64

func (f figures) over(base *route) figures {
	ratios := figures{}
	for route, figure := range f {
		ratios[route] = figure / f[base]
	}
	return ratios
}

// report prints Markdown. A missed target is a result, and fails nothing.
type report struct {
	routes   []*route
	rows     [][]string
	verdicts [][]string
}

func (r *report) add(what string, measured figures) {
	row := []string{what}
	for _, route := range r.routes {
		if figure, ok := measured[route]; ok {
			row = append(row, rounded(figure))
		} else {
			row = append(row, "")
		}
	}
	r.rows = append(r.rows, row)
}

func (r *report) atMost(what string, figure, limit float64) {
	r.judge(what, figure, fmt.Sprint("at most ", limit), figure <= limit)
}

func (r *report) atLeast(what string, figure, limit float64) {
	r.judge(what, figure, fmt.Sprint("at least ", limit), figure >= limit)
}

func (r *report) judge(what string, figure float64, target string, met bool) {
	verdict := "**missed**"
	if met {
		verdict = "met"
	}
	r.verdicts = append(r.verdicts, []string{what, rounded(figure), target, verdict})
}

func (r *report) print() {
	heading := []string{""}
	for _, route := range r.routes {
		heading = append(heading, route.name)
	}
	printTable(heading, r.rows)
	printTable([]string{"", "measured", "target", ""}, r.verdicts)
}

func printTable(heading []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintf(out, "\n| %s\t|\n%s|\n", strings.Join(heading, "\t| "), strings.Repeat("| ---\t", len(heading)))
	for _, row := range rows {
		fmt.Fprintf(out, "| %s\t|\n", strings.Join(row, "\t| "))
	}
	fmt.Fprintln(out)
	_ = out.Flush()
}

func rounded(figure float64) string {
	decimals := 2
	switch {
	case figure >= 100 || figure == math.Trunc(figure):
		decimals = 0
	case figure >= 10:
		decimals = 1
	}
	return strconv.FormatFloat(figure, 'f', decimals, 64)
}
