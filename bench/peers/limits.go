package main

import (
	"errors"
	"fmt"
	"image/color"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

var limitRows = []row{
	{"absent", "absent key", reads},
	{"present", "present key", reads},
	{"memory", "Peak memory", byteCount},
}

// limitStages read one store in more and more memory.
var limitStages = func() (stages []stage) {
	for _, mebibytes := range []int{16, 24, 32, 48, 64, 96, 128, 256} {
		stages = append(stages, stage{
			name: strconv.Itoa(mebibytes), table: fmt.Sprintf("Reads for each lookup in %d MiB", mebibytes), rows: limitRows,
			loaded: true, setup: setup{readsOnly: true, limit: int64(mebibytes) << 20}, run: (*trial).readsUnderLimit,
		})
	}
	return stages
}()

// readsUnderLimit fills the memory with each kind of lookup before it counts that kind.
func (t *trial) readsUnderLimit() error {
	c, filling := t.client(0), min(uint64(t.setup.limit)/1024, t.Keys)
	return errors.Join(
		repeat(filling, c.getAnyAbsent), t.countReads("absent", c.getAnyAbsent),
		repeat(filling, c.getAnyPresent), t.countReads("present", c.getAnyPresent),
		t.recordMemory("memory"))
}

// plotLimits draws each engine's reads against the memory that its process really took.
func (r *results) plotLimits(path string) error {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = "peak resident memory of the process, in MiB", "reads for each lookup"
	p.Legend.Top = true
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 0xdd}, color.Gray{Y: 0xdd}
	p.Add(grid)
	colours := []color.Color{betterColour, worseColour, color.Gray{Y: 0x55}}
	for _, e := range r.engines {
		if !e.takesLimit {
			continue
		}
		for kind, row := range limitRows[:2] {
			line, dots, err := plotter.NewLinePoints(r.againstMemory(e, row))
			if err != nil {
				return err
			}
			line.Color, dots.Color, dots.Shape = colours[0], colours[0], plotutil.Shape(kind)
			line.Width, line.Dashes = vg.Points(1.5), plotutil.Dashes(kind)
			p.Add(line, dots)
			p.Legend.Add(e.name+", "+row.title, line, dots)
		}
		colours = append(colours[1:], colours[0])
	}
	p.X.Min, p.Y.Min = 0, 0
	return p.Save(vg.Points(640), vg.Points(340), path)
}

func (r *results) againstMemory(e engine, row row) (points plotter.XYs) {
	for _, t := range r.tables {
		memory, hasMemory := t.median(e.name, "memory")
		if figure, ok := t.median(e.name, row.name); ok && hasMemory {
			points = append(points, plotter.XY{X: memory / (1 << 20), Y: figure})
		}
	}
	return points
}
