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
	"gonum.org/v1/plot/vg/draw"
)

var (
	holdsColour = color.RGBA{R: 0x2b, G: 0x7b, B: 0xba, A: 0xff}
	shortColour = color.RGBA{R: 0xe0, G: 0x7b, B: 0x1a, A: 0xff}
)

// plot draws a bar from 1 to each ratio that has a target, on a scale of doublings.
func (r *results) plot(chosen []rowName, path string) error {
	p := plot.New()
	p.Title.Text = subject + " against the best peer on each row"
	p.Title.Padding, p.Y.Label.Text = vg.Points(8), " " // the blank label is a margin
	p.X.Label.Text = "times better (blue: target met; orange: not met; cross: the target)"
	p.X.Tick.Marker = plot.TickerFunc(doublings)
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = nil, color.Gray{Y: 0xdd}
	p.Add(grid)

	var titles []string
	var targets plotter.XYs
	for _, row := range slices.Backward(rows) {
		v := r.judge(row)
		doubled := math.Log2(v.ratio)
		if !slices.Contains(chosen, row.name) || row.target.ratio == 0 || !v.judged || math.IsInf(doubled, 0) {
			continue
		}
		bar, err := plotter.NewBarChart(plotter.Values{doubled}, vg.Points(13))
		if err != nil {
			return err
		}
		bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, float64(len(titles)), 0, shortColour
		if v.holds {
			bar.Color = holdsColour
		}
		p.Add(bar)
		targets = append(targets, plotter.XY{X: math.Log2(row.target.ratio), Y: bar.XMin})
		titles = append(titles, fmt.Sprintf("%s: %s", row.title, v.times()))
	}
	if len(titles) == 0 {
		return errors.New("nothing to plot: no row has a target, siftdb's figure and a peer's")
	}
	marks, err := plotter.NewScatter(targets)
	if err != nil {
		return err
	}
	marks.Shape, marks.Radius = draw.PlusGlyph{}, vg.Points(6)
	p.Add(marks)
	p.NominalY(titles...)
	p.X.Min, p.X.Max = math.Floor(p.X.Min-0.01), math.Ceil(p.X.Max+0.01)
	return p.Save(vg.Points(640), vg.Points(float64(80+21*len(titles))), path)
}

func doublings(low, high float64) []plot.Tick {
	var ticks []plot.Tick
	for x := math.Ceil(low); x <= high; x++ {
		ticks = append(ticks, plot.Tick{Value: x, Label: fmt.Sprintf("%g×", math.Exp2(x))})
	}
	return ticks
}
