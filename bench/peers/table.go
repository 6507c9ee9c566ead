package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

const noFigure = "–"

type unit int

const (
	nanoseconds unit = iota
	byteCount
	reads
	plainNumber
	speedup   // in this unit and the next, a higher figure is better
	perSecond // printed in thousands
	note      // a row in this unit or a later one explains another, and has no ratio
	noteOfTime
)

func (r *results) markdown() string {
	var b strings.Builder
	for _, t := range r.tables {
		writeTable(&b, t.title, r.grid(t))
	}
	keys := humanize.Comma(int64(r.data.Keys))
	if r.tables[0].workload {
		writeTable(&b, subject+" in each workload, and against the best peer", r.summary())
		fmt.Fprintf(&b, "N is %s. A run that is marked %s reached its time limit, and did only part of the work.\n", keys, unfinishedMark)
	} else {
		fmt.Fprintf(&b, "%s %s keys, loaded in %s order; values of %d bytes.\n", keys, r.data.Shape, r.data.Order, r.data.ValueSize)
	}
	fmt.Fprintf(&b, "A ratio above 1 favours %s.\n", subject)
	return b.String()
}

// grid returns the cells of a table, with its header first.
func (r *results) grid(t *table) [][]string {
	lines := [][]string{{"Work"}}
	for _, row := range t.rows {
		lines = append(lines, []string{row.title})
	}
	addUnlessEmpty := func(title string, cell func(row) string) {
		if slices.ContainsFunc(t.rows, func(row row) bool { return cell(row) != noFigure }) {
			lines[0] = append(lines[0], title)
			for i, row := range t.rows {
				lines[i+1] = append(lines[i+1], cell(row))
			}
		}
	}
	for _, e := range r.engines {
		addUnlessEmpty(e.name, func(row row) string { return t.cell(e.name, row) })
	}
	for _, c := range []contest{againstLSM, againstBTrees} {
		addUnlessEmpty(c.title, func(row row) string { return r.ratio(t, row, c).String() })
	}
	return lines
}

// summary returns a header, and a line for each workload of the suite.
func (r *results) summary() [][]string {
	lines := [][]string{{"Workload"}}
	for i, t := range r.tables {
		line := []string{t.title}
		for _, row := range t.rows {
			if row.unit >= note {
				continue
			}
			if i == 0 {
				lines[0] = append(lines[0], row.title)
			}
			line = append(line, fmt.Sprintf("%s (%s)", t.cell(subject, row), r.ratio(t, row, againstLSM)))
		}
		lines = append(lines, line)
	}
	return lines
}

func writeTable(b *strings.Builder, title string, lines [][]string) {
	fmt.Fprintf(b, "### %s\n\n", title)
	for i, cells := range lines {
		fmt.Fprintf(b, "| %s |\n", strings.Join(cells, " | "))
		if i == 0 {
			b.WriteString("|---|" + strings.Repeat("--:|", len(cells)-1) + "\n")
		}
	}
	b.WriteString("\n")
}

func (t *table) cell(engine string, row row) string {
	figure, ok := t.median(engine, row.name)
	switch {
	case !ok:
		return noFigure
	case t.unfinished(engine):
		return row.unit.format(figure) + unfinishedMark
	}
	return row.unit.format(figure)
}

func (u unit) format(figure float64) string {
	switch {
	case u == byteCount:
		return threeDigits(figure/(1<<20)) + " MiB"
	case u == perSecond:
		return threeDigits(figure / 1e3)
	case u == plainNumber:
		return threeDigits(figure)
	case u == note:
		return humanize.FtoaWithDigits(figure, 2)
	case u == reads:
		return fmt.Sprintf("%.4f", figure)
	case u == speedup:
		return fmt.Sprintf("%.2f×", figure)
	case figure < 999.5:
		return fmt.Sprintf("%.0f ns", figure)
	case figure < 999.5e3:
		return fmt.Sprintf("%.3g µs", figure/1e3)
	case figure < 999.5e6:
		return fmt.Sprintf("%.3g ms", figure/1e6)
	}
	return fmt.Sprintf("%.2f s", figure/1e9)
}

// threeDigits never uses an exponent, and keeps at most two decimals.
func threeDigits(x float64) string {
	switch {
	case x < 9.995:
		return fmt.Sprintf("%.2f", x)
	case x < 99.95:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.0f", x)
}
