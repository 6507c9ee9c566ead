package siftdb

import (
	"context"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/read"
)

// An Estimate is about how much a range holds.
type Estimate struct {
	Keys  uint64 // that have a value
	Bytes uint64 // on disk, with what is deleted or replaced but not yet compacted away
}

// Estimate returns about how much r holds. It works from the tables' indexes and from the memtables,
// and reads no data. Keys may be off by a block, which is 4 KiB, at each end of r and of a deleted range in it.
// Beyond that, it is off by under 15% of the keys in r, counting the dead ones that compaction has yet to remove.
// It is rougher with few filter bits, since the filters tell an overwrite from a new key.
// A key that was written during an Ingest which also writes it may count twice.
func (db *DB) Estimate(r Range) (e Estimate, _ error) {
	err := db.calls.run(context.Background(), func(context.Context) error {
		v, err := db.tree.Pin()
		if err != nil {
			return err
		}
		defer v.Unpin()
		e.Keys, e.Bytes, err = read.Estimate(v, keys.Range(r), false)
		return err
	})
	if err != nil {
		return Estimate{}, err
	}
	return e, nil
}
