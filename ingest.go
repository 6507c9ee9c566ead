package siftdb

import (
	"bytes"
	"cmp"
	"context"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/commit"
	"github.com/siftdb/siftdb/internal/engine/ingest"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// Ingest commits what fill writes as one atomic, synced commit of any size, in bounded memory. Keys may come
// in any order; as in a Batch, a later write wins. The commit is ordered when fill has returned, so it hides
// what others wrote to its keys meanwhile. If fill fails or panics, or ctx ends, nothing is committed.
// After an I/O error it may or may not have committed.
//
// The writes go straight into tables, so a watcher whose range they meet gets ErrChangesGone.
// Range deletions stay in memory until the commit, and take about 1 KiB each.
// Close makes the Ingestion's calls fail, and waits for fill to return. So fill must not call it.
func (db *DB) Ingest(ctx context.Context, fill func(*Ingestion) error) error {
	return db.maintain(ctx, func(ctx context.Context) error {
		defer db.keyUsers.enter()()
		in := &Ingestion{sorter: ingest.New(ctx, db.scheduler.Runner), bounds: ingest.Bounds{}}
		// A batch is a small part of the sorter's buffer, so that it fills that nearly to the end.
		in.stream = &stream{ctx: ctx, batchBytes: min(loaderBatchBytes, in.sorter.BufferBytes()) / 16, pass: in.sort}
		defer in.close()
		if err := fill(in); err != nil {
			return err
		}
		return in.commit(ctx, db.pipeline)
	})
}

// An Ingestion takes the writes of DB.Ingest, until its fill returns. It copies its arguments, and is for one goroutine at a time.
//
// It remembers its first error: later calls and Ingest return it, and nothing is committed.
type Ingestion struct {
	writer
	sorter  *ingest.Sorter
	bounds  ingest.Bounds
	request commit.Ingestion
}

// sort gives the writes of b to the sorter, and empties b.
func (in *Ingestion) sort(b *entry.Batch) error {
	for w := range entry.Writes(b.Data) {
		in.bounds.Add(bucketPrefixOf(w.Key), w)
		if w.Kind == entry.Tombstone || w.Kind == entry.RangeTombstone {
			in.request.Deletes++
		}
	}
	in.request.Bytes += uint64(len(b.Data))
	in.request.Writes += uint64(b.Count)
	err := in.sorter.Add(*b)
	*b = b.Emptied()
	return err
}

// bucketPrefixOf returns the prefix of the bucket in which a stored key lies, or nil.
func bucketPrefixOf(key []byte) []byte {
	if bytes.HasPrefix(key, []byte(bucketMarker)) {
		if _, rest, found := bytes.Cut(key, []byte(bucketNameEnd)); found {
			return key[:len(key)-len(rest)]
		}
	}
	return nil
}

func (in *Ingestion) commit(ctx context.Context, p *commit.Pipeline) error {
	last := &in.stream.batch
	err := cmp.Or(last.err, context.Cause(ctx))
	if err == nil && last.Len() > 0 {
		err = in.sort(&last.writes)
	}
	if err != nil || in.request.Writes == 0 {
		return err
	}
	if in.request.Ranges, err = in.bounds.Tombstones(); err != nil {
		return err
	}
	return in.sorter.Finish(func(tables []*tree.Table, values []manifest.ValueFile) (bool, error) {
		in.request.Tables, in.request.ValueFiles = tables, values
		return p.Ingest(ctx, &in.request)
	})
}

func (in *Ingestion) close() {
	in.sorter.Close()
	in.stream.batch = Batch{err: ErrClosed}
}
