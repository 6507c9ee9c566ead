package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

// settings hold what all figures of a run share.
type settings struct {
	dataSpec
	Memtable   int64
	Duration   time.Duration // of a row that is bounded by time
	Limit      time.Duration // on the operations of a workload
	Quiet      time.Duration // how long a store must write nothing before its space is measured
	ProfileDir string        // or empty
}

type config struct {
	settings
	engines  []engine
	stages   []stage // with only the chosen rows
	passes   int
	plotFile string
	plot     func(r *results, path string) error
}

func parseFlags(args []string) (*config, error) {
	c := &config{settings: settings{dataSpec: usualSpec(3_000_000, orderRandom), Memtable: memtableSize, Quiet: 2 * time.Second}}
	offered := comparisonStages
	c.plot = (*results).plotRatios
	flags := flag.NewFlagSet("peers [suite | memory]", flag.ExitOnError)
	if len(args) > 0 && args[0] == "memory" {
		args = args[1:]
		offered, c.Keys, c.plot = limitStages, 30_000_000, (*results).plotLimits
	}
	if len(args) > 0 && args[0] == "suite" {
		args = args[1:]
		offered, c.Keys, c.Memtable = suiteStages, 250_000, 1<<20
	} else { // each workload has its own data
		flags.IntVar(&c.ValueSize, "value", c.ValueSize, "`bytes` in a value")
		flags.StringVar(&c.Shape, "shape", c.Shape, "of keys: short (16 bytes) or prefixed (64, of which 47 are shared)")
		flags.StringVar(&c.Order, "order", c.Order, "of the load: random or sorted")
	}
	engineList := flags.String("engines", strings.Join(engineNames(), ","), "engines to run, with commas between")
	rowList := flags.String("rows", "", "what to run, with commas between: STAGE, ROW or STAGE/ROW, from"+describeStages(offered))
	flags.Uint64Var(&c.Keys, "keys", c.Keys, "keys in the store")
	flags.DurationVar(&c.Duration, "time", 300*time.Millisecond, "how long a row runs if it is bounded by time")
	flags.DurationVar(&c.Limit, "limit", 10*time.Second, "stop a workload's operations after this long")
	flags.IntVar(&c.passes, "passes", 3, "how many times the stages reads and equal run; a figure is the median")
	flags.StringVar(&c.plotFile, "plot", "", "draw the first table's ratios, or the reads against the memory, in this .svg or .png `file`")
	flags.StringVar(&c.ProfileDir, "profile", "", "write a CPU profile and a mutex profile of each row to this `folder`")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return c, errors.Join(c.check(), c.chooseEngines(*engineList), c.chooseRows(offered, *rowList))
}

func (c *config) check() error {
	switch {
	case c.Keys < 500 || c.Keys > 1e9:
		return errors.New("-keys must be from 500 to 1000000000")
	case c.ValueSize < 16 || c.ValueSize > 1<<20:
		return errors.New("-value must be from 16 to 1048576")
	case c.Shape != shapeShort && c.Shape != shapePrefixed:
		return errors.New("-shape must be short or prefixed")
	case c.Order != orderRandom && c.Order != orderSorted:
		return errors.New("-order must be random or sorted")
	case c.Duration <= 0 || c.Limit <= 0 || c.passes <= 0:
		return errors.New("-time, -limit and -passes must be positive")
	}
	return nil
}

func (c *config) chooseEngines(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		e, err := findEngine(strings.TrimSpace(name))
		if err != nil {
			return err
		}
		c.engines = append(c.engines, e)
	}
	return nil
}

// chooseRows keeps the stages that have a named row. An empty list names the usual rows.
func (c *config) chooseRows(offered []stage, list string) error {
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	unknown := slices.Clone(names)
	for _, st := range offered {
		st.rows = slices.DeleteFunc(slices.Clone(st.rows), func(r row) bool {
			if len(names) == 0 {
				return st.onRequest
			}
			isThis := func(name string) bool {
				return name == st.name || name == st.name+"/"+string(r.name) || name == string(r.name) && !st.onRequest
			}
			unknown = slices.DeleteFunc(unknown, isThis)
			return !slices.ContainsFunc(names, isThis)
		})
		if len(st.rows) > 0 {
			c.stages = append(c.stages, st)
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("no stage or row is named %q; there are%s", unknown[0], describeStages(offered))
	}
	return nil
}

func describeStages(stages []stage) (text string) {
	for _, st := range stages {
		text += fmt.Sprint("\n  ", st.name, " ", st.rowNames())
	}
	return text
}
