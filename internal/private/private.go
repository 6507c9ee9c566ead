// Package private gives the server, kvcli and package metrics the calls on a store
// that are no part of its public interface.
package private

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/checkpoint"
	"github.com/siftdb/siftdb/internal/engine/commit"
	"github.com/siftdb/siftdb/internal/engine/read"
)

// API is the root package's implementation. To add a call, declare it in Calls, and write it in that package's private.go.
var API = engine.Private.(Calls)

// A RangeStep is what a scan would learn of one table.
type RangeStep = read.RangeStep

// Calls lists the private calls.
type Calls interface {
	// OpenWithClock is Open for a store that judges expiry by the Unix milliseconds in clock, unless that is nil.
	// A replicated server needs it, since its nodes' own clocks differ. It may write to a member's folder.
	OpenWithClock(dir string, opts *siftdb.Options, clock *atomic.Int64) (*siftdb.DB, error)
	// Backup is DB.Backup, and keeps progress up to date.
	Backup(ctx context.Context, db *siftdb.DB, dir string, progress *checkpoint.Progress) (siftdb.BackupReport, error)
	// ExplainRange returns what each table says of r.
	ExplainRange(db *siftdb.DB, r siftdb.Range) ([]RangeStep, error)
	// SyncTimes returns the histogram behind Stats.Syncs.
	SyncTimes(db *siftdb.DB) *commit.SyncTimes

	// DataBytes returns the size of the store's tables, value files and memtables, unless it is closed. It is much cheaper than Stats.
	DataBytes(db *siftdb.DB) (bytes uint64, isOpen bool)
	// MakeRoom returns an error if a full disk would now refuse a commit that adds this many bytes. It
	// first frees what it can. From this call on, the reserve has spare more bytes for WriteAdmitted.
	MakeRoom(db *siftdb.DB, bytes int, spare uint64) error
	// TrimReserve sets the spare bytes as MakeRoom does, and gives back what the reserve holds beyond its need.
	TrimReserve(db *siftdb.DB, spare uint64)
	// WriteAdmitted is DB.Write for a batch that may use the reserve as a deletion does.
	WriteAdmitted(db *siftdb.DB, b *siftdb.Batch) error

	// SnapshotAt is DB.Snapshot with expiry checked at t. If t is in the past, compaction may have dropped some of the values.
	SnapshotAt(db *siftdb.DB, t time.Time) *siftdb.Snapshot
	// Contemporary returns a snapshot of the store as it is now, which checks expiry as s does. Until it returns, s must stay open.
	Contemporary(s *siftdb.Snapshot) *siftdb.Snapshot
	// SnapshotTime returns the time against which s checks expiry.
	SnapshotTime(s *siftdb.Snapshot) time.Time
	// Advance makes s see the commits since it was taken. Its time stays the same.
	Advance(s *siftdb.Snapshot)
	// ReadInto returns the size of key's value, or ErrNotFound. It reads the value into buffer if it fits, and otherwise leaves it unread.
	ReadInto(s *siftdb.Snapshot, buffer, key []byte) (size int, _ error)

	// BatchBytes returns the encoded writes, which are valid until the batch changes, and the batch's error.
	BatchBytes(b *siftdb.Batch) ([]byte, error)
	// SetBatchBytes makes an empty batch hold a copy of the writes that BatchBytes has returned.
	SetBatchBytes(b *siftdb.Batch, data []byte) error

	// Committed returns how many writes a closed Loader has committed.
	Committed(l *siftdb.Loader) int64
	// Merged returns how many keys the merges of an ingestion have read, and are known to need. Any goroutine may call it.
	Merged(in *siftdb.Ingestion) (done, total int64)
}
