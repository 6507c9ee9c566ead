package sstable

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// cachedBlocksPerSeek is how many blocks after a seek are offered to the cache.
// The later blocks of a long scan are unlikely to be wanted again soon.
const cachedBlocksPerSeek = 3

// A Cursor is an iterator.Cursor over one table at a time.
//
// Only the engine can use it.
type Cursor struct {
	// Stats, if not nil, makes the cursor use the cache and count its blocks.
	Stats *tablefile.BlockStats
	// Skipped, if not nil, makes the cursor pass over damaged blocks. It gains the loss of each.
	Skipped *[]*damage.Loss
	// MaxReadAhead, unless 0, takes the place of page.MaxReadAhead.
	MaxReadAhead uint64

	reader *Reader
	index  *tablefile.Index // has the current block
	err    error

	block         block.Block
	number, at    int // the block's number, or -1 for none; the key's position in the block
	key, versions []byte
	shortKey      [64]byte // holds key, unless that is longer

	// These are set by StopAt.
	direction int
	stop      []byte // without the block's prefix; nil if no key of the block reaches it

	lease            cache.Lease
	buffers          *page.Buffers
	readFrom, readTo int    // the blocks that buffers holds
	readOffset       uint64 // of the first of them, which index may no longer have
	blocksSinceSeek  int
	older            *page.Buffers // holds older versions, if the block is read in parts
}

// Open points the cursor at a table that has keys. A seek must follow.
func (c *Cursor) Open(r *Reader) {
	if c.buffers == nil {
		c.buffers, c.key = page.NewBuffers(), c.shortKey[:0]
	}
	if r != c.reader && c.err == nil {
		c.reader, c.index, c.number, c.readFrom, c.readTo = r, nil, -1, 0, 0
	}
}

// SeekGE implements iterator.Cursor.
func (c *Cursor) SeekGE(key []byte) []byte {
	if !c.seek(key, 1) {
		return nil
	}
	c.at--
	return c.Next()
}

// SeekLT implements iterator.Cursor.
func (c *Cursor) SeekLT(key []byte) []byte {
	if !c.seek(key, -1) {
		return nil
	}
	return c.Prev()
}

// seek loads the block where key belongs, and sets at to the first key not before it.
func (c *Cursor) seek(key []byte, direction int) bool {
	c.blocksSinceSeek = 0
	if c.err != nil {
		return false
	}
	if len(key) == 0 && direction < 0 {
		c.index, c.err = c.reader.sections.LastIndex()
		ok := c.err == nil && c.load(c.index.Len()-1, direction)
		c.at = c.block.Len()
		return ok
	}
	c.index, c.err = c.reader.sections.IndexOfKey(key)
	if c.err != nil || !c.load(c.index.Locate(key), direction) {
		return false
	}
	c.at, _ = c.block.Search(key) // which is at one end, if damage has led to another block
	return true
}

// Next implements iterator.Cursor.
func (c *Cursor) Next() []byte {
	c.at++
	if c.at == c.block.Len() {
		if !c.load(c.number+1, 1) {
			return nil
		}
		c.at = 0
	}
	return c.assembleKey()
}

// Prev implements iterator.Cursor.
func (c *Cursor) Prev() []byte {
	c.at--
	if c.at < 0 {
		if !c.load(c.number-1, -1) {
			return nil
		}
		c.at = c.block.Len() - 1
	}
	return c.assembleKey()
}

// StopAt makes StepInBlock go in direction, and stop short of bound, which must not lie behind the
// current key. An empty bound is open. Its bytes must not change until the cursor's next other move.
func (c *Cursor) StopAt(bound []byte, direction int) {
	c.direction, c.stop = direction, nil
	if suffix, inBlock := bytes.CutPrefix(bound, c.block.Prefix()); inBlock && len(bound) > 0 {
		c.stop = suffix
	}
}

// StepInBlock is a step and At for a reader that sees the whole table. It moves only if the next key lies in
// the same block, before the stop, and has nothing but a plain value. Otherwise it returns a nil key.
func (c *Cursor) StepInBlock() (key, value []byte) {
	at := c.at + c.direction
	if uint(at) >= uint(c.block.Len()) {
		return nil, nil
	}
	suffix, versions := c.block.Entry(at)
	if c.stop != nil && bytes.Compare(c.stop, suffix) != c.direction {
		return nil, nil
	}
	value, plain := entry.PlainValue(versions)
	if !plain {
		return nil, nil
	}
	c.at, c.versions = at, versions
	c.key = append(c.key[:len(c.block.Prefix())], suffix...)
	return c.key, value
}

func (c *Cursor) assembleKey() []byte {
	var suffix []byte
	suffix, c.versions = c.block.Entry(c.at)
	c.key = append(c.key[:len(c.block.Prefix())], suffix...)
	return c.key
}

// load makes block number the current one, or else the next that is not skipped.
// It reports false past either end, and after an error.
func (c *Cursor) load(number, direction int) bool {
	for ; c.err == nil && number >= 0 && number < c.index.Len(); number += direction {
		if !c.index.Has(number) {
			if c.index, c.err = c.reader.sections.IndexOfBlock(number); c.err != nil {
				break
			}
		}
		if number != c.number {
			data, err := c.fetch(number, direction)
			if err != nil {
				c.skipOrFail(c.reader.sections.BlockLoss(number, err))
				continue
			}
			c.number = number
			c.block.Open(data)
			c.blocksSinceSeek++
		}
		c.key = append(c.key[:0], c.block.Prefix()...)
		return true
	}
	return false
}

func (c *Cursor) skipOrFail(err error) {
	c.number = -1 // the failed read has overwritten the buffers of the current block
	if loss, ok := errors.AsType[*damage.Loss](err); ok && c.Skipped != nil {
		*c.Skipped = append(*c.Skipped, loss)
	} else {
		c.err = err
	}
}

func (c *Cursor) fetch(number, direction int) ([]byte, error) {
	r, slot := c.reader, c.index.Slot(number)
	if number < c.readFrom || number >= c.readTo {
		if c.Stats != nil {
			if cached := c.lease.Get(r.sections.Cache, slot, &c.buffers.Decoded); cached != nil {
				c.Stats.CacheHits.Add(1)
				if next := number + direction; c.blocksSinceSeek > 0 && c.index.Has(next) {
					r.sections.Cache.Prefetch(c.index.Slot(next))
				}
				return cached, nil
			}
			if h := r.sections.Parts.Of(number); h != nil {
				c.readFrom, c.readTo = 0, 0
				data, err := r.readPart(c.extent(number), h, 0, c.buffers)
				if err == nil {
					c.noteRead(slot, data)
				}
				return data, err
			}
		}
		if err := c.readAhead(number, direction); err != nil {
			return nil, err
		}
	}
	e := c.extent(number)
	stored := c.buffers.Stored[e.Offset-c.readOffset:][:e.Length]
	data, err := block.Decode(&r.sections.Reader, stored, e.Offset, &c.buffers.Decoded)
	if err == nil && c.Stats != nil {
		data = r.sections.Parts.FirstPart(&r.sections.Owner, number, data, stored)
		c.noteRead(slot, data)
	}
	return data, err
}

func (c *Cursor) extent(number int) page.Extent { return c.index.Extent(number, number+1) }

// noteRead counts a block that came from the file, and may offer it to the cache.
func (c *Cursor) noteRead(slot *cache.Slot, data []byte) {
	c.Stats.BlockReads.Add(1)
	if c.blocksSinceSeek < cachedBlocksPerSeek {
		c.reader.sections.Cache.Offer(slot, data)
	}
}

// readAhead reads block number, and as many of the blocks after it as the cursor
// has read since its last seek. So reads grow as a scan goes on.
func (c *Cursor) readAhead(number, direction int) error {
	from, to := number, number+1
	most := c.reader.sections.Owner.Account.ReadAhead(cmp.Or(c.MaxReadAhead, page.MaxReadAhead))
	for range c.blocksSinceSeek {
		nextFrom, nextTo := from+min(direction, 0), to+max(direction, 0)
		if !c.index.Has(nextFrom) || !c.index.Has(nextTo-1) || c.index.Extent(nextFrom, nextTo).Length > most {
			break
		}
		from, to = nextFrom, nextTo
	}
	e := c.index.Extent(from, to)
	c.readFrom, c.readTo, c.readOffset = from, to, e.Offset
	c.buffers.Stored = page.Sized(&c.buffers.Stored, int(e.Length))
	err := c.reader.sections.ReadAt(c.buffers.Stored, e.Offset)
	if err == nil {
		return nil
	}
	c.readFrom, c.readTo, c.blocksSinceSeek = 0, 0, 0
	if to-from > 1 && damage.From(err) != nil { // the file may be cut short only after this block
		return c.readAhead(number, direction)
	}
	return err
}

// At implements iterator.Cursor.
func (c *Cursor) At(seq uint64, v *entry.Version) (bool, error) {
	found, ok := v.Pick(c.versions, seq)
	if !ok {
		return c.reader.pickOlder(c.index, c.number, seq, v, &c.older)
	}
	return found && c.reader.addSeqBase(v) <= seq, nil
}

// AppendVersions implements iterator.Cursor. Stats must be nil, so that blocks are read whole.
func (c *Cursor) AppendVersions(dst []entry.Version, seq uint64) ([]entry.Version, error) {
	dst, ok := entry.DecodeVersions(dst, c.versions, seq)
	if !ok {
		return nil, c.reader.malformedEntry(c.extent(c.number))
	}
	c.reader.addSeqBase(&dst[len(dst)-1])
	return dst, nil
}

// Err implements iterator.Cursor. An error is final.
func (c *Cursor) Err() error { return c.err }

// Close implements iterator.Cursor.
func (c *Cursor) Close() {
	c.lease.Release()
	if c.buffers != nil {
		c.buffers.Recycle()
		c.buffers, c.reader = nil, nil
	}
	if c.older != nil {
		c.older.Recycle()
		c.older = nil
	}
}
