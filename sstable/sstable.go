// Package sstable writes and reads sorted tables. They are the store's own table
// files, and can be used on their own.
//
// [Create] starts a table, [Writer.Add] fills it in key order, and [Writer.Close]
// completes it. [Open] reads it, or any ".table" file of a store, with
// [Reader.Get] and [Reader.Scan].
//
// A table is immutable. It holds its entries in compressed and checksummed
// blocks, with an index and a filter: a lookup reads one block at most, and
// nearly always none for a key that is absent. Damage gives an error that matches
// siftdb.ErrCorrupt, and a later release's format siftdb.ErrVersion.
//
// Names that are marked as only for the engine may change in any release.
package sstable

import (
	"time"

	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/vfs"
)

// Config configures Create and Open. The zero value is ready to use. A table
// describes itself, so Open needs only FS.
type Config struct {
	// FS, if nil, is the operating system's.
	FS vfs.FS
	// Compression, if zero, is Snappy.
	Compression Compression
	// BitsPerKey sizes the filter, up to 64. The default is 10, which lets about
	// one absent key in a hundred through. A negative number means no filter.
	BitsPerKey float64
}

func (c Config) fs() vfs.FS {
	if c.FS == nil {
		return vfs.OS()
	}
	return c.FS
}

// Compression is a way to compress a table's blocks.
type Compression int

// The kinds of compression. Their numbers are stored in tables.
const (
	Snappy        = Compression(page.Snappy) // fast
	Zstd          = Compression(page.Zstd)   // smaller
	NoCompression = Compression(page.NoCompression)
)

// An Entry is what a table says of one key.
type Entry struct {
	Key, Value []byte
	// Deleted marks a tombstone, which has no Value or Expiry, and hides the
	// key's value in older tables.
	Deleted bool
	// Expiry is kept to the millisecond; zero is never. A Reader reports it, and
	// leaves it to the caller to compare with a clock.
	Expiry time.Time
	// Seq, which is below 1<<60, orders writes: of two tables' entries for one
	// key, that with the greater Seq is the later. A lone table can leave it 0.
	Seq uint64
}

// A DeletedRange hides the entries with a lesser Seq from Start up to, and not
// including, End. An empty bound is open. A store's DeleteRange leaves these.
type DeletedRange struct {
	Start, End []byte
	Seq        uint64
}

// Info describes a table.
type Info struct {
	Keys        uint64 // deleted ones included
	Bytes       uint64 // of the file
	FilterBytes uint64
	// PredictedRate is the share of absent keys that the filter lets through.
	PredictedRate float64
}
