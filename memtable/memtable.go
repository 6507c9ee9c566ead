// Package memtable holds recent writes in memory, and gives them back by key or
// in key order. It is the store's own memtable, and can be used on its own.
//
// Make a [Table] with [New], and fill it with [Table.Put] and [Table.Delete] until
// it is full. [Table.Get] looks a key up, and [Table.Range] yields keys in
// order, which is what package sstable needs to write a file.
//
// A write is appended to an arena and entered in a hash index, which is all that
// Get needs. Keys are sorted only when they are asked for in order, and then in
// bulk, which costs a fraction of keeping a skip list in order at each write. The
// arena grows by chunks, so a write never moves; only the index is rebuilt as it grows.
// The large arrays hold no pointers, so the garbage collector does not scan them.
// A store's tables keep them outside Go's heap.
//
// Names that are marked as only for the engine may change in any release.
package memtable

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine"
)

// ErrFull refuses a write that the table has no room for.
var ErrFull = errors.New("memtable: full")

// Config configures New. The zero value is ready to use.
type Config struct {
	// Size is the room for keys and values in bytes, up to 1 GiB; the default is
	// 16 MiB. The table starts small and grows to that size, along with an index.
	// Very small writes fill the index first.
	Size int
}

// An Entry is the latest write to a key. Its bytes belong to the table: they
// stay valid for good, and must not be changed.
type Entry struct {
	Key, Value []byte
	// Deleted marks a tombstone, which hides the key's value in older tables.
	Deleted bool
}

// A Table is safe for concurrent use, and its readers never wait for a writer.
// Every write takes room, even one that replaces or deletes a key.
type Table struct {
	writes  *Versioned
	writeMu sync.Mutex  // held by Put and Delete
	scratch entry.Batch // guarded by writeMu
}

// New returns an empty table.
func New(c Config) (*Table, error) {
	if c.Size < 0 || c.Size > entry.MaxBatchSize {
		return nil, fmt.Errorf("memtable: Size is %d, and must be between 0 and 1 GiB", c.Size)
	}
	return &Table{writes: NewAfter(engine.Only, nil, 0, cmp.Or(c.Size, base.DefaultMemtableSize))}, nil
}

// Put sets key to value, and copies both. It fails with ErrFull or, by the
// store's limits, with siftdb.ErrEmptyKey or siftdb.ErrTooLarge.
func (t *Table) Put(key, value []byte) error { return t.write(entry.Write{Key: key, Value: value}) }

// Delete sets key to a tombstone. It fails as Put does.
func (t *Table) Delete(key []byte) error {
	return t.write(entry.Write{Kind: entry.Tombstone, Key: key})
}

func (t *Table) write(w entry.Write) error {
	t.writeMu.Lock()
	defer t.writeMu.Unlock()
	batch := t.scratch.Emptied()
	if err := batch.Add(&w); err != nil {
		return err
	}
	if t.writes.Fullness(entry.Size{Bytes: len(batch.Data), Writes: 1}) > 1 {
		return ErrFull
	}
	t.writes.Apply(batch)
	t.scratch = batch
	return nil
}

// Get returns the entry of key, and whether there is one. The entry's Key is key itself.
func (t *Table) Get(key []byte) (Entry, bool) {
	var v entry.Version
	if !t.writes.GetAt(key, t.writes.LastSeq(), &v) {
		return Entry{}, false
	}
	return newEntry(key, &v), true
}

// Range yields in key order the entries from start up to, and not including,
// end. An empty bound is open. It does not see writes made during the loop.
func (t *Table) Range(start, end []byte) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		seq := t.writes.LastSeq()
		var sorted iterator.Merging
		sorted.Init(t.writes.AppendSources(seq, nil))
		defer sorted.Close()
		var v entry.Version
		for key := sorted.SeekGE(start); key != nil && keys.Before(key, end); key = sorted.Step() {
			found, _ := sorted.At(seq, &v) // only a file can fail to be read
			if found && !yield(newEntry(key, &v)) {
				return
			}
		}
	}
}

func newEntry(key []byte, v *entry.Version) Entry {
	if v.Kind == entry.Tombstone {
		return Entry{Key: key, Deleted: true}
	}
	return Entry{Key: key, Value: v.Value}
}

// Writes returns how many writes the table has taken.
func (t *Table) Writes() int { return t.writes.Writes() }

// Size returns how much of Config.Size they take.
func (t *Table) Size() int { return t.writes.Size() }
