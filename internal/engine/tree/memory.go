package tree

import (
	"math/bits"
	"slices"

	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// chooseFilters says which filters may be in memory once v is the current version. Calls must not overlap.
//
// Every run is asked equally often, so the filters of the small runs, which come first, save the most reads for their size.
// Tables that only older versions hold get what is left. The other tables are read without a filter.
func (t *Tree) chooseFilters(v *Version) {
	if !t.Memory.Limited() {
		return
	}
	current, isCurrent := slices.Concat(v.Levels[:]...), map[*Table]bool{}
	for _, table := range current {
		isCurrent[table] = true
	}
	older := slices.DeleteFunc(t.tableRefs.held(), func(table *Table) bool { return isCurrent[table] })
	cost := fitFilters(current, t.filterRoom())
	fitFilters(older, t.filterRoom()-cost)
	t.Memory.SetFilters(cost)
}

// filterRoom returns how much the filters may cost.
func (t *Tree) filterRoom() uint64 {
	if t.NoFilters {
		return 0
	}
	return t.Memory.FilterRoom()
}

func fitFilters(tables []*Table, room uint64) (cost uint64) {
	for kind := range tablefile.FilterKinds {
		for _, table := range tables {
			cost += table.Sections.FitFilter(kind, room-cost)
		}
	}
	return cost
}

// footprint returns about how much of the heap an open table takes without its sections.
func (t *Table) footprint() int {
	const fixedBytes = 800 + 25*bits.UintSize // as measured; much of it is pointers
	return fixedBytes + len(t.Bounds.Start) + len(t.Bounds.End)
}
