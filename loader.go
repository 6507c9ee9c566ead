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
	db                  *DB
	filling, committing *Batch
	commit              sync.WaitGroup
	commitErr           error // set by the commit that is running, as is committed
	committed           int64
	err                 error
	closed              bool
}

// NewLoader returns a Loader for db. The caller must close it.
func (db *DB) NewLoader() *Loader {
	l := &Loader{db: db, filling: new(Batch), committing: new(Batch), err: db.writable()}
	l.writer = writer{loader: l}
	return l
}

func (l *Loader) add(prefix []byte, change *entry.Write, refusal error) error {
	if l.closed {
		return ErrClosed
	}
	if l.err == nil {
		l.err = l.filling.add(prefix, change, refusal)
	}
	if l.err == nil && uint64(l.filling.Size()) >= min(loaderBatchBytes, l.db.tree.MemtableBytes/4) {
		l.err = l.startCommit()
	}
	return l.err
}

// startCommit waits for the last commit. Unless that failed, it starts to commit the batch that was being filled.
func (l *Loader) startCommit() error {
	if l.commit.Wait(); l.commitErr != nil {
		return l.commitErr
	}
	l.committing.Reset()
	l.committing, l.filling = l.filling, l.committing
	batch := Batch{writes: l.committing.writes} // without the error of a refused write
	batch.SetDurability(max(l.db.durability, Written))
	l.commit.Go(func() {
		if l.commitErr = l.db.Write(&batch); l.commitErr == nil {
			l.committed += int64(batch.Len())
		}
	})
	return nil
}

// Close commits the writes that remain, syncs the store, and returns the Loader's first error.
// If that is a refusal of one write, such as ErrEmptyKey, every write before it is stored.
// After a failed commit, which is reported first, the store has some of the first writes.
func (l *Loader) Close() error {
	if l.closed {
		return ErrClosed
	}
	l.closed = true
	_ = l.startCommit() // its error is commitErr
	l.commit.Wait()
	l.filling, l.committing = nil, nil
	return cmp.Or(l.commitErr, l.db.Sync(), l.err)
}
