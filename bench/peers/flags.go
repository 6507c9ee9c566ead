package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// settings hold what all figures of a table share.
type settings struct {
	dataSpec
	Memtable int64
	Duration time.Duration // of a row that is bounded by time
	Limit    time.Duration // on the operations of a workload
	Quiet    time.Duration
}

type config struct {
	engines              []engine
	stages               []stage    // with only the chosen rows
	sizes                []settings // one for each number of keys
	rounds, passes       int
	dir                  string
	keep                 bool
	profileDir, plotFile string
}

func parseFlags(args []string) (*config, error) {
	var c config
	s := settings{dataSpec: usualSpec(0, orderRandom), Memtable: memtableSize}
	offered, defaultKeys := comparisonStages, "3000000"
	flags := flag.NewFlagSet("peers [suite]", flag.ExitOnError)
	if len(args) > 0 && args[0] == "suite" {
		args = args[1:]
		offered, defaultKeys, s.Memtable = suiteStages, "25000,250000", 1<<20
	} else { // each workload has its own data
		flags.IntVar(&s.ValueSize, "value", s.ValueSize, "`bytes` in a value")
		flags.StringVar(&s.Shape, "shape", s.Shape, "of keys: short (16 bytes) or prefixed (64, of which 47 are shared)")
		flags.StringVar(&s.Order, "order", s.Order, "of the load: random or sorted")
		flags.BoolVar(&s.Random, "random", false, "use values that do not compress")
	}
	engineList := flags.String("engines", strings.Join(engineNames(), ","), "engines to run, with commas between")
	rowList := flags.String("rows", "", "what to run, with commas between: STAGE, ROW or STAGE/ROW, from"+describeStages(offered))
	keyList := flags.String("keys", defaultKeys, "keys in the store; several numbers may have commas between")
	flags.Int64Var(&s.Memtable, "memtable", s.Memtable, "`bytes` in a memtable; the sizes of levels follow it")
	flags.DurationVar(&s.Duration, "time", 300*time.Millisecond, "how long a row runs if it is bounded by time")
	flags.DurationVar(&s.Limit, "limit", 0, "stop a workload's operations after this long (default 100µs for each key, and at least 5s)")
	flags.DurationVar(&s.Quiet, "quiet", 2*time.Second, "how long a store must write nothing before its space is measured")
	flags.IntVar(&c.rounds, "rounds", 1, "how many times everything is measured; a figure is the median")
	flags.IntVar(&c.passes, "passes", 3, "how many times each round runs the stages reads and equal")
	flags.StringVar(&c.dir, "dir", "", "`folder` on the disk to measure (default the temporary folder)")
	flags.BoolVar(&c.keep, "keep", false, "keep the loaded stores in -dir, and use those that are there")
	flags.StringVar(&c.plotFile, "plot", "", "draw the first table's ratios in this .svg or .png `file`")
	flags.StringVar(&c.profileDir, "profile", "", "write a CPU profile and a mutex profile of each row to this `folder`")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case c.rounds < 1 || c.passes < 1:
		return nil, errors.New("-rounds and -passes must be at least 1")
	case c.keep && c.dir == "":
		return nil, errors.New("-keep needs -dir")
	case len(splitList(*engineList)) == 0:
		return nil, errors.New("-engines names none")
	}
	return &c, errors.Join(s.check(), c.chooseEngines(*engineList), c.chooseRows(offered, *rowList), c.chooseSizes(s, *keyList))
}

func (s settings) check() error {
	switch {
	case s.ValueSize < 16 || s.ValueSize > 1<<20:
		return errors.New("-value must be from 16 to 1048576")
	case s.Shape != shapeShort && s.Shape != shapePrefixed:
		return errors.New("-shape must be short or prefixed")
	case s.Order != orderRandom && s.Order != orderSorted:
		return errors.New("-order must be random or sorted")
	case s.Memtable < 64<<10 || s.Memtable > 1<<30:
		return errors.New("-memtable must be from 65536 to 1073741824")
	case s.Duration <= 0:
		return errors.New("-time must be positive")
	case s.Limit < 0 || s.Quiet < 0:
		return errors.New("-limit and -quiet must not be negative")
	}
	return nil
}

// folderName tells apart the stores that different settings load.
func (s settings) folderName() string {
	return fmt.Sprint(s.Keys, "-", s.ValueSize, "-", s.Shape, "-", s.Order, "-", s.Random, "-", s.Memtable)
}

func (c *config) chooseEngines(list string) error {
	for _, name := range splitList(list) {
		e, err := findEngine(name)
		if err != nil {
			return err
		}
		c.engines = append(c.engines, e)
	}
	return nil
}

// chooseRows keeps the stages that have a named row. An empty list names the usual rows.
func (c *config) chooseRows(offered []stage, list string) error {
	names := splitList(list)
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

func (c *config) chooseSizes(base settings, list string) error {
	for text := range strings.SplitSeq(list, ",") {
		keys, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil || keys < 500 || keys > 1e9 {
			return errors.New("each of -keys must be from 500 to 1000000000")
		}
		s := base
		s.Keys = keys
		if s.Limit == 0 {
			s.Limit = max(time.Duration(keys)*100*time.Microsecond, 5*time.Second)
		}
		c.sizes = append(c.sizes, s)
	}
	return nil
}

func describeStages(stages []stage) (text string) {
	for _, st := range stages {
		text += fmt.Sprint("\n  ", st.name, " ", st.rowNames())
	}
	return text
}

func splitList(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
