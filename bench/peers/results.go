package main

import "slices"

type results struct {
	data    dataSpec
	engines []engine
	tables  []*table
}

// A table holds the figures of the stages that share its title.
type table struct {
	title    string
	workload bool // it is one of the suite's
	rows     []row
	outcomes map[string][]outcome // by engine
}

// tableFor returns the stage's table, with the stage's rows added to it.
func (r *results) tableFor(st stage) *table {
	i := slices.IndexFunc(r.tables, func(t *table) bool { return t.title == st.table })
	if i < 0 {
		i = len(r.tables)
		r.tables = append(r.tables, &table{title: st.table, workload: st.workload, outcomes: map[string][]outcome{}})
	}
	t := r.tables[i]
	for _, row := range st.rows {
		if !slices.Contains(t.rows, row) {
			t.rows = append(t.rows, row)
		}
	}
	return t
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
