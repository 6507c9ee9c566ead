package siftdb

import (
	"bytes"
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
// Close makes the Ingestion's calls fail, and waits for fill to return. So fill must not call it.
func (db *DB) Ingest(ctx context.Context, fill func(*Ingestion) error) error {
	return db.maintain(ctx, func(ctx context.Context) error {
		defer db.keyUsers.enter()()
		in := &Ingestion{ctx: ctx, sorter: ingest.New(ctx, db.scheduler.Runner)}
		in.writer = writer{ingestion: in}
		defer in.close()
		if err := fill(in); err != nil {
			return err
		}
		return in.commit(db.pipeline)
	})
}

// An Ingestion takes the writes of DB.Ingest, until its fill returns. It copies its arguments, and is for one goroutine at a time.
//
// It remembers its first error: later calls and Ingest return it, and nothing is committed.
type Ingestion struct {
	writer
	ctx    context.Context
	sorter *ingest.Sorter
	batch  Batch // the writes that the sorter lacks, and the first error
	bounds ingest.Bounds
	counts commit.Ingestion
}

func (in *Ingestion) add(prefix []byte, change *entry.Write, refusal error) error {
	before := in.batch.Size()
	if err := in.batch.add(prefix, change, refusal); err != nil || in.batch.Size() == before {
		return err
	}
	var stored entry.Write
	stored.Decode(in.batch.writes.Data[before:])
	if prefix == nil {
		prefix = bucketPrefixOf(&stored)
	}
	in.bounds.Add(prefix, &stored)
	if stored.Kind == entry.Tombstone || stored.Kind == entry.RangeTombstone {
		in.counts.Deletes++
	}
	// A batch is a small part of the sorter's buffer, so that it fills that nearly to the end.
	if in.ctx.Err() != nil || in.batch.Size() >= min(loaderBatchBytes, in.sorter.BufferBytes())/16 {
		in.passBatch()
	}
	return in.batch.err
}

// bucketPrefixOf returns the prefix of the bucket in which a write to the whole store lies, or nil.
func bucketPrefixOf(w *entry.Write) []byte {
	if w.Kind == entry.RangeTombstone || !bytes.HasPrefix(w.Key, []byte(bucketMarker)) {
		return nil
	}
	_, key, _ := SplitBucket(w.Key)
	if key == nil {
		return nil
	}
	return w.Key[:len(w.Key)-len(key)]
}

// passBatch gives the batch's writes to the sorter, and leaves any error in the batch.
func (in *Ingestion) passBatch() {
	if in.batch.err == nil {
		in.batch.err = context.Cause(in.ctx)
	}
	if in.batch.err == nil && in.batch.Len() > 0 {
		in.counts.Bytes += uint64(in.batch.Size())
		in.counts.Writes += uint64(in.batch.Len())
		err := in.sorter.Add(in.batch.writes)
		in.batch.Reset()
		in.batch.err = err
	}
}

func (in *Ingestion) commit(p *commit.Pipeline) (err error) {
	in.passBatch()
	if in.batch.err != nil || in.counts.Writes == 0 {
		return in.batch.err
	}
	request := in.counts
	if request.Ranges, err = in.bounds.Tombstones(); err != nil {
		return err
	}
	return in.sorter.Finish(func(tables []*tree.Table, values []manifest.ValueFile) (bool, error) {
		request.Tables, request.ValueFiles = tables, values
		return p.Ingest(in.ctx, &request)
	})
}

func (in *Ingestion) close() {
	in.sorter.Close()
	in.batch = Batch{err: ErrClosed}
}
