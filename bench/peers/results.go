package main

import "slices"

type results struct {
	machine string
	engines []engine
	tables  []*table
}

// A table holds the figures of the stages that share its title, under one set of settings.
type table struct {
	title    string
	settings settings
	workload bool // it is one of the suite's
	rows     []row
	outcomes map[string][]outcome // by engine
}

func newResults(c *config) (*results, error) {
	machine, err := describeMachine()
	if err != nil {
		return nil, err
	}
	r := &results{machine: machine, engines: c.engines}
	for _, st := range c.stages {
		for _, s := range c.sizes {
			r.addRows(st, s)
		}
	}
	return r, nil
}

func (r *results) addRows(st stage, s settings) {
	t := r.table(st.table, s)
	if t == nil {
		t = &table{title: st.table, settings: s, workload: st.prepare != nil, outcomes: map[string][]outcome{}}
		r.tables = append(r.tables, t)
	}
	for _, row := range st.rows {
		if !slices.Contains(t.rows, row) {
			t.rows = append(t.rows, row)
		}
	}
}

// table returns nil if there is no such table.
func (r *results) table(title string, s settings) *table {
	for _, t := range r.tables {
		if t.title == title && t.settings == s {
			return t
		}
	}
	return nil
}

func (t *table) add(engine string, out outcome) {
	if len(out.Figures) > 0 {
		t.outcomes[engine] = append(t.outcomes[engine], out)
	}
}

func (t *table) median(engine string, name rowName) (figure float64, ok bool) {
	var samples []float64
	for _, out := range t.outcomes[engine] {
		if sample, ok := out.Figures[name]; ok {
			samples = append(samples, sample)
		}
	}
	n := len(samples)
	if n == 0 {
		return 0, false
	}
	slices.Sort(samples)
	return (samples[(n-1)/2] + samples[n/2]) / 2, true
}

// unfinished reports whether any of the engine's runs reached its time limit.
func (t *table) unfinished(engine string) bool {
	return slices.ContainsFunc(t.outcomes[engine], func(o outcome) bool { return o.Unfinished })
}
