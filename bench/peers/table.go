package main

import (
	"fmt"
	"math"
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
	noteOfBytes
)

func (r *results) markdown() string {
	var b strings.Builder
	var summary [][]string
	for _, t := range r.tables {
		s := t.settings
		fmt.Fprintf(&b, "### %s: %s keys\n\n", t.title, humanize.Comma(int64(s.Keys)))
		writeTable(&b, r.grid(t))
		if t.workload {
			summary = r.summarize(summary, t)
		} else {
			fmt.Fprintf(&b, "Keys of %d bytes, loaded in %s order; values of %d bytes.\n\n", len(newDataset(s.dataSpec).newKey()), s.Order, s.ValueSize)
		}
	}
	if summary != nil {
		fmt.Fprintf(&b, "### %s in each workload, and against the best peer\n\n", subject)
		writeTable(&b, summary)
		fmt.Fprintf(&b, "%s The run reached its time limit, so the figure covers only part of the work.\n", unfinishedMark)
		fmt.Fprintf(&b, "%s The ratio leaves out the peers that did not finish.\n\n", partialMark)
	}
	fmt.Fprintf(&b, "Figures are medians; a ratio above 1 favours %s. %s.\n", subject, r.machine)
	for _, e := range r.engines {
		fmt.Fprintf(&b, "- %s %s\n", e.name, e.version())
	}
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
	for _, c := range contests {
		addUnlessEmpty(c.title, func(row row) string { return r.ratio(t, row, c).String() })
	}
	return lines
}

// summarize adds a workload's line to the summary of the suite.
func (r *results) summarize(summary [][]string, t *table) [][]string {
	header, line := []string{"Workload", "Keys"}, []string{t.title, humanize.Comma(int64(t.settings.Keys))}
	for _, row := range t.rows {
		if row.unit < note {
			header = append(header, row.title)
			line = append(line, fmt.Sprintf("%s (%s)", t.cell(subject, row), r.ratio(t, row, contests[0])))
		}
	}
	if summary == nil {
		summary = append(summary, append(header, "Growth"))
	}
	return append(summary, append(line, r.growth(t)))
}

// growth is the mean time of siftdb's operation, over that at the workload's first size. It rounds up,
// so that it never understates it.
func (r *results) growth(t *table) string {
	first := r.tables[slices.IndexFunc(r.tables, func(other *table) bool { return other.title == t.title })]
	from, hasFrom := first.median(subject, "throughput")
	to, hasTo := t.median(subject, "throughput")
	if t == first || !hasFrom || !hasTo || first.unfinished(subject) || t.unfinished(subject) {
		return noFigure
	}
	return speedup.format(math.Ceil(from/to*100) / 100)
}

func writeTable(b *strings.Builder, lines [][]string) {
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
	case u == byteCount || u == noteOfBytes:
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
