package siftdb

import (
	"errors"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
)

// Limits, in bytes. What is past one is refused with ErrTooLarge.
const (
	MaxKeySize   = keys.MaxSize       // 64 KiB
	MaxValueSize = entry.MaxValueSize // 256 MiB
	MaxBatchSize = entry.MaxBatchSize // 1 GiB, as Batch.Size counts
)

// Match these with errors.Is. Errors also wrap the operating system's own.
var (
	// ErrNotFound says that the key has no value.
	ErrNotFound = errors.New("siftdb: not found")
	// ErrNotCounter says that Add found a value that is not a counter, or that the sum overflows.
	ErrNotCounter = errors.New("siftdb: not a counter")
	// ErrReadOnly refuses a change to a store that was opened with ReadOnly or Follow,
	// or whose folder is that of a member of a cluster.
	ErrReadOnly = errors.New("siftdb: the store is read-only")
	// ErrClosed says that the store, iterator, snapshot or transaction has ended.
	ErrClosed = base.ErrClosed
	// ErrLocked says that the store is open elsewhere, in this process or another. Open does not wait.
	ErrLocked = base.ErrLocked
	// ErrTooLarge refuses a key, value or batch that is past its limit.
	ErrTooLarge = base.ErrTooLarge
	// ErrEmptyKey refuses a key of no bytes, or a deletion of a range open at both ends.
	ErrEmptyKey = base.ErrEmptyKey
	// ErrConflict says that what a transaction read was changed before it committed.
	ErrConflict = base.ErrConflict
	// ErrNotStore says that the folder holds other files, or no store where one must exist.
	ErrNotStore = base.ErrNotStore
	// ErrVersion says that a later release wrote the store.
	ErrVersion = base.ErrVersion
	// ErrKey says that Options.EncryptionKey is missing or wrong, or is given for a store that is not encrypted.
	ErrKey = base.ErrKey
	// ErrFailed says that a sync failed, or that the store's folder or files were
	// taken from it. The store serves reads, and takes writes again once it is reopened.
	ErrFailed = base.ErrFailed
	// ErrChangesGone says that Watch's position is older than what the store keeps, or of another history.
	ErrChangesGone = base.ErrChangesGone
	// ErrCorrupt says that a file is damaged. A *CorruptError says where.
	ErrCorrupt = base.ErrCorrupt
)

// SkipAll ends a scan early when the scan's function returns it. The scan then returns nil.
// It is not the same as fs.SkipAll.
var SkipAll = errors.New("siftdb: skip the remaining keys") //nolint:revive,staticcheck // named as in io/fs, since it reports no failure

// CorruptError locates damage: File is the file's path, Offset is where the
// damaged part starts, and Reason says what is wrong. It matches ErrCorrupt.
type CorruptError = base.CorruptError
