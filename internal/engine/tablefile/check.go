package tablefile

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/liveness"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// A blockChecker takes in a table's data blocks in order. It checks their entries, and
// collects what the sections should say of them.
type blockChecker struct {
	// The entries must lie within these.
	bounds         keys.Range
	minSeq, maxSeq uint64

	// These describe the blocks that have passed.
	keys       uint64
	lastKey    []byte
	references valuefile.Tally
	counts     liveness.Counter

	lastSeq  uint64          // the highest that was seen
	versions []entry.Version // of the key at hand
}

// flawOf takes in the next block, and calls visit with each good key. It returns why the entries cannot be trusted, or "" if they can.
func (c *blockChecker) flawOf(b *block.Block, visit func(key []byte)) string {
	var key []byte
	previous := bytes.Clone(c.lastKey)
	for i := range b.Len() {
		key = b.Key(key, i)
		switch {
		case entry.CheckKey(key) != nil || !c.validVersions(b.Versions(i)):
			return "malformed entry"
		case bytes.Compare(previous, key) >= 0:
			return "keys are out of order"
		case !c.bounds.Contains(key):
			return "a key lies outside the table's bounds"
		}
		visit(key)
		previous, key = key, previous
	}
	c.lastKey, c.keys = previous, c.keys+uint64(b.Len())
	c.references.FinishBlock()
	c.counts.FinishBlock()
	return ""
}

// validVersions reports whether a key's versions are well formed and in order.
func (c *blockChecker) validVersions(encoded []byte) bool {
	var ok bool
	c.versions, ok = entry.DecodeVersions(c.versions[:0], encoded, 0)
	if !ok || c.versions[0].Seq > c.maxSeq || !c.references.Add(c.versions) {
		return false
	}
	for i, v := range c.versions {
		if len(v.Value) > entry.MaxValueSize || v.Seq < c.minSeq || i > 0 && v.Seq >= c.versions[i-1].Seq {
			return false
		}
	}
	c.lastSeq = max(c.lastSeq, c.versions[0].Seq)
	c.counts.Add(&c.versions[0])
	return true
}
