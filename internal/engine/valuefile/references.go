package valuefile

import (
	"maps"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
)

// A Reference says how many bytes of one value file a table's handles stand for.
type Reference struct{ File, Bytes uint64 }

// A Tally sums up a table's handles, by file and by block, while the table is written or checked. Its stored form is
//
//	count of files | (file, bytes)... | bytes of each block...
type Tally struct {
	byFile map[uint64]uint64
	blocks []byte // the encoded bytes of the finished blocks
	// Block is what the handles of the current block stand for, in bytes, and Total what all do.
	Block, Total uint64
}

// Add counts the handles among a key's versions, and reports whether they are well formed.
func (c *Tally) Add(versions []entry.Version) bool {
	for i := range versions {
		if !versions[i].Separated {
			continue
		}
		var h Handle
		if !h.Decode(versions[i].Value) {
			return false
		}
		if c.byFile == nil {
			c.byFile = map[uint64]uint64{}
		}
		c.byFile[h.File] += uint64(h.Length)
		c.Block, c.Total = c.Block+uint64(h.Length), c.Total+uint64(h.Length)
	}
	return true
}

// FinishBlock ends the current block.
func (c *Tally) FinishBlock() {
	c.blocks, c.Block = base.AppendUints(c.blocks, c.Block), 0
}

// Files returns the references, in order of the files' numbers.
func (c *Tally) Files() (files []Reference) {
	for _, file := range slices.Sorted(maps.Keys(c.byFile)) {
		files = append(files, Reference{file, c.byFile[file]})
	}
	return files
}

// Footprint returns about how much memory c takes.
func (c *Tally) Footprint() int { return cap(c.blocks) }

// Encode returns the stored form.
func (c *Tally) Encode() []byte {
	data := base.AppendUints(nil, uint64(len(c.byFile)))
	for _, r := range c.Files() {
		data = base.AppendUints(data, r.File, r.Bytes)
	}
	return append(data, c.blocks...)
}

// DecodeReferences reads the files from the stored Tally of a table that has valueBytes. It returns nil if they are malformed.
func DecodeReferences(d *base.Decoder, valueBytes uint64) (files []Reference) {
	var total uint64
	for i := range d.Uint() {
		r := Reference{d.Uint(), d.UpTo(valueBytes - total)}
		if !d.Require(r.Bytes > 0 && (i == 0 || files[i-1].File < r.File)) {
			return nil
		}
		files, total = append(files, r), total+r.Bytes
	}
	if !d.Require(total == valueBytes) {
		return nil
	}
	return files
}
