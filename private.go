package siftdb

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/checkpoint"
	"github.com/siftdb/siftdb/internal/engine/commit"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
)

func init() { engine.Private = privateAPI{} }

// privateAPI implements private.Calls, which says what each method does.
type privateAPI struct{}

func (privateAPI) OpenWithClock(dir string, opts *Options, clock *atomic.Int64) (*DB, error) {
	return openWithClock(dir, opts, clock)
}

func (privateAPI) Backup(ctx context.Context, db *DB, dir string, progress *checkpoint.Progress) (BackupReport, error) {
	return db.backup(ctx, dir, progress)
}

func (privateAPI) ExplainRange(db *DB, r Range) ([]read.RangeStep, error) {
	return read.ExplainRange(db.tree, keys.Range(r))
}

func (privateAPI) SyncTimes(db *DB) *commit.SyncTimes {
	if db.pipeline == nil {
		return new(commit.SyncTimes)
	}
	return &db.pipeline.Syncs
}

func (privateAPI) DataBytes(db *DB) (bytes uint64, isOpen bool) {
	v := db.tree.Current()
	if v == nil {
		return 0, false
	}
	return v.DataBytes(), true
}

func (privateAPI) MakeRoom(db *DB, bytes int, spare uint64) error {
	if err := db.writable(); err != nil {
		return err
	}
	return db.pipeline.MakeRoom(bytes, spare)
}

func (privateAPI) TrimReserve(db *DB, spare uint64) {
	if db.writable() == nil {
		db.pipeline.TrimReserve(spare)
	}
}

func (privateAPI) WriteAdmitted(db *DB, b *Batch) error {
	if b.err != nil {
		return b.err
	}
	r := b.request(db.durability)
	r.Deleting = true
	return db.commit(&r)
}

func (privateAPI) SnapshotAt(db *DB, t time.Time) *Snapshot {
	s := db.Snapshot()
	s.held.Move(snapshot.TimeAt(t.UnixMilli()))
	return s
}

func (privateAPI) Contemporary(s *Snapshot) *Snapshot {
	other := s.db.Snapshot()
	other.held.Move(s.held.Time)
	return other
}

func (privateAPI) SnapshotTime(s *Snapshot) time.Time { return time.UnixMilli(s.held.Time.UnixMilli) }

func (privateAPI) Advance(s *Snapshot) { s.held.Move(s.held.Time) }

func (privateAPI) ReadInto(s *Snapshot, buffer, key []byte) (size int, _ error) {
	l := read.Lookup{WantValue: true, InPlace: true, Value: buffer[:0:len(buffer)]}
	err := s.lookup(key, &l)
	return l.Size, err
}

func (privateAPI) BatchBytes(b *Batch) ([]byte, error) { return b.writes.Data, b.err }

func (privateAPI) SetBatchBytes(b *Batch, data []byte) error {
	const spareBytes = 4 << 10 // so that a few more writes do not make it grow
	writes, ok := entry.ParseBatch(append(slices.Grow(b.writes.Data, len(data)+spareBytes), data...))
	b.writes = writes
	if !ok {
		b.err = fmt.Errorf("%w: a malformed batch", ErrCorrupt)
	}
	return b.err
}

func (privateAPI) Committed(l *Loader) int64 { return l.committed }

func (privateAPI) Merged(in *Ingestion) (done, total int64) {
	return in.sorter.Merged.Load(), in.sorter.ToMerge.Load()
}
