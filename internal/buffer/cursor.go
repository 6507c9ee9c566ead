package buffer

import (
	"bytes"
	"sort"

	"github.com/siftdb/siftdb/internal/entry"
	"github.com/siftdb/siftdb/internal/merge"
)

// AppendSources appends cursors that together walk the keys written so far.
func (t *Table) AppendSources(sources []merge.Source, age int) []merge.Source {
	for _, r := range t.sortedRuns() {
		if len(r.sorted) > 0 {
			sources = append(sources, merge.Source{Cursor: &cursor{table: t, sorted: r.sorted}, Age: age})
		}
	}
	return sources
}

// A cursor walks one sorted run.
type cursor struct {
	table  *Table
	sorted []ref
	at     int
	warmed byte // gives warm's loads somewhere to go
}

func (c *cursor) SeekGE(key []byte) []byte { return c.move(c.search(key)) }

func (c *cursor) SeekLT(key []byte) []byte {
	if len(key) == 0 {
		return c.move(len(c.sorted) - 1)
	}
	return c.move(c.search(key) - 1)
}

func (c *cursor) Next() []byte {
	const stride = 32
	if (c.at+1)%stride == 0 {
		c.warm(c.sorted[c.at+1 : min(c.at+1+stride, len(c.sorted))])
	}
	return c.move(c.at + 1)
}

func (c *cursor) Prev() []byte { return c.move(c.at - 1) }

// warm touches writes that are about to be read. Key order is random order in
// the arena, and loads issued together wait for memory once, not once each.
func (c *cursor) warm(refs []ref) {
	t := c.table
	for _, r := range refs {
		c.warmed += t.data[t.nodes[r].offset]
	}
}

func (c *cursor) search(key []byte) int {
	return sort.Search(len(c.sorted), func(i int) bool { return bytes.Compare(c.table.key(c.sorted[i]), key) >= 0 })
}

func (c *cursor) move(to int) []byte {
	if c.at = to; to < 0 || to >= len(c.sorted) {
		return nil
	}
	return c.table.key(c.sorted[to])
}

func (c *cursor) At(seq uint64, v *entry.Version) (bool, error) {
	return c.table.version(&c.table.nodes[c.sorted[c.at]], seq, v), nil
}

func (c *cursor) Err() error { return nil }

func (c *cursor) Close() {}
