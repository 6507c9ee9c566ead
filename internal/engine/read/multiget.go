package read

import (
	"cmp"
	"errors"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/sstable"
)

// A multiGet looks up many keys together. It takes one run at a time, and asks
// that run's filters about all the keys before it reads any block. So the keys'
// cache misses and their reads from the device overlap, and keys in the same block share one read.
type multiGet struct {
	version   version
	lookup    Lookup
	keys      [][]byte
	values    [][]byte
	remaining int
	separated []pendingValue
}

// A pendingValue is a separated value that has not been read yet.
type pendingValue struct {
	SeparatedValue
	index int32
}

// A pendingKey is a key that has not been found yet, and the table and block of
// the current run where it may be.
type pendingKey struct {
	hash         uint64
	table        *tree.Table
	index, block int32
}

// MultiGet returns the values of list in state, with nil for a key that has none.
func MultiGet(t *tree.Tree, list [][]byte, state State) ([][]byte, error) {
	v, err := pinForRead(t, &state)
	if err != nil {
		return nil, err
	}
	defer v.Unpin()
	g := multiGet{version{v}, Lookup{State: state, WantValue: true, Value: []byte{}, stripe: cpu.CurrentStripe()}, list, make([][]byte, len(list)), len(list), nil}
	t.Counters[g.lookup.stripe].MultiGetKeys.Add(uint64(len(list)))
	if v.LostEntries() != nil {
		return g.oneByOne()
	}
	values, err := g.together()
	if _, damaged := errors.AsType[*damage.Loss](err); damaged {
		return g.oneByOne()
	}
	return values, err
}

// oneByOne looks each key up as Get does, which finds out whether damage affects it.
func (g *multiGet) oneByOne() ([][]byte, error) {
	l := &g.lookup
	for i, key := range g.keys {
		l.clearResult()
		l.Value = []byte{}
		if err := g.version.get(key, keys.Hash(key), l); err != nil {
			return nil, err
		}
		if l.Outcome == Found {
			g.values[i] = l.Value
		}
	}
	return g.values, nil
}

func (g *multiGet) together() ([][]byte, error) {
	v, open := g.version, make([]pendingKey, 0, len(g.keys))
	for i, key := range g.keys {
		w := pendingKey{hash: keys.Hash(key), index: int32(i)}
		done, err := v.searchMemory(key, w.hash, &g.lookup)
		if err != nil {
			return nil, err
		}
		if done {
			g.collect(w)
		} else {
			open = append(open, w)
		}
	}
	for i := range v.Runs {
		passed, err := g.filter(&v.Runs[i], open)
		if err != nil {
			return nil, err
		}
		if open, err = g.read(v.Runs[i].Level, open, passed); err != nil {
			return nil, err
		}
	}
	if err := g.readSeparated(); err != nil {
		return nil, err
	}
	return g.values, nil
}

// collect stores the lookup's value as w's result. Small values share one
// allocation: the lookup appends the next value to the space that is left.
func (g *multiGet) collect(w pendingKey) {
	const slabBytes = 8 << 10
	l := &g.lookup
	if l.Outcome != Found {
		return
	}
	if l.Separated.File != nil {
		g.separated, l.Separated.File = append(g.separated, pendingValue{l.Separated, w.index}), nil
		return
	}
	g.values[w.index], l.Value = slices.Clip(l.Value), l.Value[len(l.Value):]
	g.remaining--
	if cap(l.Value) < l.Size && l.Size <= slabBytes/4 {
		l.Value = make([]byte, 0, l.Size*min(g.remaining, slabBytes/l.Size))
	}
}

// filter asks the run's filters about each key. It moves the keys that pass to
// open[passed:], and locates their blocks.
func (g *multiGet) filter(run *tree.Run, open []pendingKey) (passed int, err error) {
	for i := range open {
		w := &open[i]
		if w.table = run.Find(g.keys[w.index]); w.table != nil {
			w.table.Sections.PrefetchFilter(w.hash)
		}
	}
	passed, skips := len(open), uint64(0)
	for i := len(open) - 1; i >= 0; i-- {
		w := &open[i]
		if w.table == nil {
			continue
		}
		maybe, err := g.version.mayContain(w.table, w.hash)
		if err != nil {
			return 0, err
		}
		if !maybe {
			skips++
			continue
		}
		block, err := w.table.Sections.Locate(g.keys[w.index])
		if err != nil {
			return 0, err
		}
		passed--
		w.block = int32(block)
		open[i], open[passed] = open[passed], open[i]
	}
	g.version.Tree.Counters[g.lookup.stripe].FilterSkips[run.Level].Add(skips)
	return passed, nil
}

// read searches the blocks of open[passed:], reading each block once. It returns
// the keys of open that have still not been found.
func (g *multiGet) read(level int, open []pendingKey, passed int) ([]pendingKey, error) {
	open, sorted := open[:passed], open[passed:]
	slices.SortFunc(sorted, compareBlocks)
	startsBlock := func(i int) bool { return i < len(sorted) && compareBlocks(sorted[i], sorted[i-1]) != 0 }
	for next, reads := 0, newReadahead(); next < len(sorted); {
		if ahead := next + 4; startsBlock(ahead) {
			sorted[ahead].table.Sections.PrefetchBlock(int(sorted[ahead].block))
		}
		first := sorted[next]
		var handle sstable.BlockHandle
		if err := g.version.getBlock(first.table, int(first.block), &handle, &g.lookup); err != nil {
			return nil, err
		}
		for ; next < len(sorted) && compareBlocks(sorted[next], first) == 0; next++ {
			switch done, err := g.version.searchBlock(level, first.table, &handle, g.keys[sorted[next].index], &g.lookup); {
			case err != nil:
				handle.Release()
				return nil, err
			case done:
				g.collect(sorted[next])
			default:
				open = append(open, sorted[next]) // this overwrites only keys that have been searched
			}
		}
		handle.Release()
		if !handle.Cached() {
			for i, end := next, reads.due(next, len(sorted)); i < end; i++ {
				if i == next || startsBlock(i) {
					sorted[i].table.Sections.ReadaheadBlock(int(sorted[i].block))
				}
			}
		}
	}
	return open, nil
}

func compareBlocks(a, b pendingKey) int {
	if a.table != b.table {
		return cmp.Compare(a.table.Number, b.table.Number)
	}
	return int(a.block - b.block)
}

// readSeparated reads the values for which the search has found handles.
func (g *multiGet) readSeparated() error {
	reads := newReadahead()
	for i := range g.separated {
		s := &g.separated[i]
		value, read, err := g.version.appendSeparated(nil, g.keys[s.index], &s.SeparatedValue, &g.lookup)
		g.values[s.index] = value
		if err != nil {
			return err
		}
		if read {
			for _, later := range g.separated[i+1 : reads.due(i+1, len(g.separated))] {
				later.File.Reader.Readahead(&later.handle)
			}
		}
	}
	return nil
}
