package report

import (
	_ "embed"
	"fmt"
	"html"
	"math"
	"strings"

	"github.com/siftdb/siftdb/bench"
)

//go:embed page.css
var style string

// Page returns a self-contained HTML report. The experiment must have run with
// Config.Sweep set. source says where its keys came from.
func Page(result *bench.Result, source string) string {
	var page strings.Builder
	fmt.Fprintf(&page, `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Disk reads that siftdb's filters save</title>
<style>
%s</style>
<h1>Disk reads that siftdb's filters save</h1>
<p class="headline">%s</p>
<p>Keys: %s. <b>Uniform</b> Bloom filters have the same bits per key in every table. The <b>default</b> ones take
the same memory, but give more bits per key to the smaller sorted runs. <b>Ribbon</b> filters divide that memory in the
same way, and need fewer bits for each false positive that they avoid. <b>Prefix</b> and <b>range</b> filters do for
scans what those do for lookups.</p>
`, style, html.EscapeString(headline(result)), html.EscapeString(source))

	sample := fmt.Sprintf("Absent keys in a store of %s, with no block cache.", Count(result.Sweep[0].Keys, "key"))
	page.WriteString(`<div class="plots">` + "\n")
	page.WriteString(figure(readsPlot(result), sample, "No lookup of an absent key read from the disk, even with no filter."))
	page.WriteString(figure(ratePlot(result), "The same stores. On the dashed line, the observed rate equals the predicted rate.",
		"No false positive was observed. More keys or more lookups may show some."))
	page.WriteString(figure(mixPlot(result), "All the keys, with no block cache. A read is wasted if it does not find the key.",
		"No lookup wasted a read, even with no filter."))

	fmt.Fprintf(&page, "<figure>\n<p><b>Disk reads of a query that finds nothing</b></p>\n%s</figure>\n", savingsTable(result).html())

	page.WriteString("</div>\n<h2>Figures</h2>\n")
	for _, s := range append(sections(result), section{"Per lookup, at each budget. " + sample, sweepTable(result.Sweep)}) {
		fmt.Fprintf(&page, "<p>%s</p>\n%s", html.EscapeString(s.caption), s.table.html())
	}
	return page.String() + "</html>\n"
}

// figure returns p with its caption. If p has only zeros to show, it returns
// p's title and the sentence ifZero instead.
func figure(p plot, caption, ifZero string) string {
	body := "<b>" + html.EscapeString(p.title) + "</b>"
	if p.allZero() {
		caption = ifZero + " There is nothing to plot."
	} else {
		body = p.svg()
	}
	return fmt.Sprintf("<figure>\n%s<figcaption>%s</figcaption>\n</figure>\n", body, html.EscapeString(caption))
}

// ReadsPlot returns the page's first plot, as an SVG file.
func ReadsPlot(result *bench.Result) string { return readsPlot(result).svg() }

func readsPlot(result *bench.Result) plot {
	lines := filterSeries(result.Sweep, func(s bench.Setup, c bench.Cost) point { return point{s.BitsPerKey, c.Reads} })
	none, widest := result.Sweep[0].Costs[0].Reads, 0.0
	for _, s := range result.Sweep {
		widest = max(widest, s.BitsPerKey)
	}
	return plot{
		title:  "Disk reads to look up an absent key",
		x:      axis{label: "filter memory, in bits per key"},
		y:      axis{label: "reads per lookup (log scale)", log: true},
		series: append(lines, series{name: "no filter", style: dashedLine, points: []point{{0, none}, {widest, none}}}),
	}
}

func ratePlot(result *bench.Result) plot {
	lines := filterSeries(result.Sweep, func(_ bench.Setup, c bench.Cost) point { return point{c.PredictedRate, c.ObservedRate} })
	low, high := 1.0, 0.0
	for i := range lines {
		lines[i].scattered = true
		for _, pt := range lines[i].points {
			if pt.x > 0 && pt.y > 0 {
				low, high = min(low, pt.x/2), max(high, min(2*pt.x, 1))
			}
		}
	}
	if high > 0 {
		lines = append(lines, series{name: "equal", style: dashedLine, points: []point{{low, low}, {high, high}}})
	}
	return plot{
		title:  "False positives, observed and predicted",
		x:      axis{label: "predicted rate (log scale)", log: true, percent: true},
		y:      axis{label: "observed rate (log scale)", log: true, percent: true},
		series: lines,
	}
}

// mixPlot shows wasted reads and not all reads. The read that finds a present
// key is the same for every filter, and would hide the difference between them.
func mixPlot(result *bench.Result) plot {
	wasted := func(_ bench.Setup, c bench.Cost) point { return point{c.AbsentShare, wastedPerLookup(c)} }
	none := series{name: "no filter", style: dashedLine, points: pointsOf(result.Lookups, "none", wasted)}
	return plot{
		title:  "Wasted reads, by share of absent keys",
		x:      axis{label: "lookups that are for an absent key", percent: true},
		y:      axis{label: "reads per lookup (log scale)", log: true},
		series: append(filterSeries(result.Lookups, wasted), none),
	}
}

// wastedPerLookup returns the reads per lookup that did not find the key. It works
// in whole counts, so that no waste gives exactly zero.
func wastedPerLookup(c bench.Cost) float64 {
	lookups := float64(c.Operations)
	present := lookups - math.Floor(c.AbsentShare*lookups)
	return (math.Round(c.Reads*lookups) - present) / lookups
}

// filterSeries returns a series for each setup that has filters.
func filterSeries(setups []bench.Setup, pointOf func(bench.Setup, bench.Cost) point) []series {
	return []series{
		{name: "uniform", style: wideLine, points: pointsOf(setups, "uniform", pointOf)},
		{name: "default", style: thinLine, points: pointsOf(setups, "default", pointOf)},
		{name: "ribbon", style: hairLine, points: pointsOf(setups, "ribbon", pointOf)},
	}
}

// pointsOf returns a point for each cost that was measured with the named filter.
func pointsOf(setups []bench.Setup, filter string, pointOf func(bench.Setup, bench.Cost) point) (points []point) {
	for _, setup := range setups {
		if setup.Filter == filter {
			for _, cost := range setup.Costs {
				points = append(points, pointOf(setup, cost))
			}
		}
	}
	return points
}

// savingsTable sets the three kinds of filter side by side.
func savingsTable(result *bench.Result) *table {
	t := &table{left: 1, heading: []string{"query", "no\nfilter", "its\nfilter", "saved"}}
	add := func(query string, none, filtered bench.Setup) {
		t.add(query, reads(none.Costs[0].Reads), reads(filtered.Costs[0].Reads), saved(filtered.Costs[0].Saved))
	}
	add("a key", result.Lookups[0], result.Lookups[2])
	add("a prefix", result.Scans[0], result.Scans[1])
	add("a range", result.Ranges[0], result.Ranges[1])
	return t
}

func sweepTable(setups []bench.Setup) *table {
	t := &table{left: 2, breaks: []int{4}, heading: []string{
		"filter", "bits/key", "disk\nreads", "saved", "false +\nobserved", "false +\npredicted",
	}}
	for _, s := range setups {
		c := s.Costs[0]
		t.add(s.Filter, fmt.Sprintf("%.2f", s.BitsPerKey), reads(c.Reads), saved(c.Saved), rate(c.ObservedRate), rate(c.PredictedRate))
	}
	return t
}
