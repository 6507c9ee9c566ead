package sstable

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/vfs"
)

// A Reader reads one table, and is safe for concurrent use. It loads the filter
// and the index when they are first needed, and keeps them. A Reader from Open
// caches no blocks.
//
// A store's table may keep earlier versions of a key for snapshots. Get and Scan
// give the latest, and a tombstone if one of the table's DeletedRanges hides it.
// They read a large value from its ".values" file, which must be in the table's folder.
type Reader struct {
	sections tablefile.Sections

	// These are set only by Open.
	tombstones *rangedel.Set
	fs         vfs.FS // of the value files
	closer     io.Closer
	closed     atomic.Bool
}

// Open opens the table at path. The caller must close it.
func Open(path string, c Config) (*Reader, error) {
	file, err := c.fs().Open(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{sections: tablefile.Sections{Reader: page.Reader{File: file, Path: path}, Strict: true}, fs: c.fs(), closer: file}
	if err := r.init(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

// init reads the directory, and the range tombstones too, since DeletedRanges cannot fail.
func (r *Reader) init(file vfs.File) error {
	size, err := file.Size()
	if err != nil {
		return err
	}
	r.sections.Size = uint64(size)
	if err := r.sections.LoadDirectory(); err != nil {
		return err
	}
	r.tombstones, err = r.sections.RangeTombstones()
	return err
}

// NewReader returns a reader of the table that p describes, and its sections, without reading
// anything. The caller keeps the file, and does not call Close. The cache may be nil.
//
// Only the engine can call it.
func NewReader(_ engine.Token, file page.Reader, p *tablefile.Properties, c *cache.Cache) (*Reader, *tablefile.Sections) {
	r := &Reader{sections: tablefile.Sections{Reader: file, Properties: p, Cache: c}}
	return r, &r.sections
}

// Get returns the entry of key, and whether there is one. The entry's Key is
// key itself, and the caller owns its Value.
func (r *Reader) Get(key []byte) (Entry, bool, error) {
	if r.closed.Load() {
		return Entry{}, false, base.ErrClosed
	}
	if maybe, err := r.sections.MayContain(keys.Hash(key)); !maybe {
		return Entry{}, false, err
	}
	number, err := r.sections.Locate(key)
	if err != nil {
		return Entry{}, false, err
	}
	var handle BlockHandle
	if err := handle.Open(r, number, cpu.CurrentStripe()); err != nil {
		return Entry{}, false, err
	}
	defer handle.Release()
	var v entry.Version
	if _, found, err := handle.Get(key, entry.MaxSeq, &v); !found {
		return Entry{}, false, err
	}
	v.Value = bytes.Clone(v.Value)
	e, err := r.entry(key, &v)
	return e, err == nil, err
}

// Scan calls fn, in key order, with the entries from start up to, and not
// including, end. An empty bound is open. It stops at the first error, and
// returns it. The bytes are valid only during the call, and must not be changed.
func (r *Reader) Scan(start, end []byte, fn func(Entry) error) error {
	if r.closed.Load() {
		return base.ErrClosed
	}
	if r.sections.Properties.Keys == 0 {
		return nil
	}
	var c Cursor
	c.Open(r)
	defer c.Close()
	var v entry.Version
	for key := c.SeekGE(start); key != nil && keys.Before(key, end); key = c.Next() {
		if _, err := c.At(entry.MaxSeq, &v); err != nil {
			return err
		}
		e, err := r.entry(key, &v)
		if err == nil {
			err = fn(e)
		}
		if err != nil {
			return err
		}
	}
	return c.Err()
}

func (r *Reader) entry(key []byte, v *entry.Version) (Entry, error) {
	if t := r.tombstones.Containing(key, v.Seq, entry.MaxSeq); t != nil {
		return Entry{Key: key, Deleted: true, Seq: t.Seq}, nil
	}
	switch err := r.readSeparated(key, v); {
	case err != nil:
		return Entry{}, err
	case v.Kind == entry.Tombstone:
		return Entry{Key: key, Deleted: true, Seq: v.Seq}, nil
	case v.Kind == entry.Expiring:
		return Entry{Key: key, Value: v.Value, Expiry: time.UnixMilli(v.Expiry), Seq: v.Seq}, nil
	}
	return Entry{Key: key, Value: v.Value, Seq: v.Seq}, nil
}

// DeletedRanges returns the table's range deletions, in order of their starts.
func (r *Reader) DeletedRanges() (ranges []DeletedRange) {
	for t := range r.tombstones.All() {
		if span := t.Clone(); t.Seq > 0 {
			ranges = append(ranges, DeletedRange{span.Start, span.End, t.Seq})
		}
	}
	return ranges
}

// Info describes the table.
func (r *Reader) Info() Info {
	p := r.sections.Properties
	return Info{p.Keys, r.sections.Size, p.FilterBytes(), p.PredictedRate()}
}

// Close closes the file. Get, Scan and Close then fail with siftdb.ErrClosed.
func (r *Reader) Close() error {
	if r.closed.Swap(true) {
		return base.ErrClosed
	}
	return r.closer.Close()
}
