package siftdb

import (
	"cmp"
	"sync"

	"github.com/siftdb/siftdb/internal/base/entry"
)

// loaderBatchBytes is small enough that a batch is still in the CPU's cache when it
// is written, and large enough that the fixed cost of a commit is negligible.
const loaderBatchBytes = 256 << 10

// A Loader writes any amount of data quickly, in constant memory. It gathers the writes
// into batches, and commits each while the next one is filled. They commit in order, but
// not atomically, and none is sure to be visible or durable before Close returns.
//
// A Loader is for one goroutine at a time. It remembers its first error, and takes
// no more writes after it. So it is enough to check what Close returns.
type Loader struct {
	writer
	db         *DB // nil once closed
	commit     sync.WaitGroup
	committing *Batch // until commit is done, its goroutine owns this field and those below
	committed  int64
	commitErr  error
}

// NewLoader returns a Loader for db. The caller must close it.
func (db *DB) NewLoader() *Loader {
	l := &Loader{db: db, committing: new(Batch)}
	batchBytes := int(min(loaderBatchBytes, db.tree.MemtableBytes/4))
	l.stream = &stream{ctx: db.calls.closing, batch: Batch{err: db.writable()}, batchBytes: batchBytes, pass: l.startCommit}
	l.committing.SetDurability(max(db.durability, Written))
	return l
}

// startCommit waits for the last commit. Unless that failed, it starts to commit filled, which gets the last one's memory.
func (l *Loader) startCommit(filled *entry.Batch) error {
	l.commit.Wait()
	if l.commitErr != nil {
		return l.commitErr
	}
	l.committing.writes, *filled = *filled, l.committing.writes.Emptied()
	l.commit.Go(func() {
		if l.commitErr = l.db.Write(l.committing); l.commitErr == nil {
			l.committed += int64(l.committing.Len())
		}
	})
	return nil
}

// Close commits the writes that remain, syncs the store, and returns the Loader's first error.
// If that is a refusal of one write, such as ErrEmptyKey, every write before it is stored.
// After a failed commit, which is reported first, the store has some of the first writes.
func (l *Loader) Close() error {
	if l.db == nil {
		return ErrClosed
	}
	_ = l.startCommit(&l.stream.batch.writes) // its error is commitErr
	l.commit.Wait()
	err := cmp.Or(l.commitErr, l.db.Sync(), l.stream.batch.err)
	l.db, l.committing, l.stream.batch = nil, nil, Batch{err: ErrClosed}
	return err
}
