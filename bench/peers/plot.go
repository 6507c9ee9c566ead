package main

import (
	"errors"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

var (
	betterColour = color.RGBA{R: 0x2b, G: 0x7b, B: 0xba, A: 0xff}
	worseColour  = color.RGBA{R: 0xe0, G: 0x7b, B: 0x1a, A: 0xff}
)

// plotRatios draws a bar from 1 to the ratio of each row of the first table, on a logarithmic scale.
func (r *results) plotRatios(path string) error {
	p := plot.New()
	p.Title.Text = subject + " against the best LSM peer on each row"
	p.Title.Padding, p.Y.Label.Text = vg.Points(8), " " // the blank label is a margin
	p.X.Label.Text = "times better (blue: siftdb is better; orange: the peer is)"
	p.X.Tick.Marker = plot.TickerFunc(powersOfTwo)
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = nil, color.Gray{Y: 0xdd}
	p.Add(grid)

	var titles []string
	for _, row := range slices.Backward(r.tables[0].rows) {
		c := r.ratio(r.tables[0], row, againstLSM)
		logRatio := math.Log2(c.value)
		if c.best == "" || math.IsInf(logRatio, 0) {
			continue
		}
		bar, err := plotter.NewBarChart(plotter.Values{logRatio}, vg.Points(13))
		if err != nil {
			return err
		}
		bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, float64(len(titles)), 0, worseColour
		if c.value >= 1 {
			bar.Color = betterColour
		}
		p.Add(bar)
		titles = append(titles, fmt.Sprintf("%s: %s", row.title, c.times()))
	}
	if len(titles) == 0 {
		return errors.New("nothing to plot: no row has a figure for both siftdb and a peer")
	}
	p.NominalY(titles...)
	p.X.Min, p.X.Max = math.Floor(p.X.Min-0.01), math.Ceil(p.X.Max+0.01)
	return p.Save(vg.Points(640), vg.Points(float64(80+21*len(titles))), path)
}

func powersOfTwo(low, high float64) []plot.Tick {
	var ticks []plot.Tick
	for x := math.Ceil(low); x <= high; x++ {
		ticks = append(ticks, plot.Tick{Value: x, Label: fmt.Sprintf("%g×", math.Exp2(x))})
	}
	return ticks
}
