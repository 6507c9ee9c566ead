// Package keyspace presents a store as clients see it: each key holds a string,
// a Bloom filter or nothing.
//
// A string is stored under the client's key itself. A filter is stored under
// reserved keys, by package diskbloom. Commands read through a [View] and write
// through a [Tx]. A Tx records the keys that it changes, for WATCH and for
// client-side caching.
package keyspace

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/backend"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
	"github.com/siftdb/siftdb/internal/server/resp"
)

// Type is the type of a key's value, with the name that the TYPE command gives it.
type Type string

// The types.
const (
	None   Type = "none"
	String Type = "string"
	Filter Type = "bloomfltr"
)

// ErrWrongType is the error for using a string as a filter, or the reverse.
const ErrWrongType resp.ReplyError = "WRONGTYPE Operation against a key holding the wrong kind of value"

// Keyspace is the keys of one store. It has a single writer: only one goroutine
// may use a Tx, and nothing else may write to the store but its backend.
// Any goroutine may open a View or call the other methods.
type Keyspace struct {
	backend backend.Backend
	watches watchTable
	gc      diskbloom.GarbageCollector
	commits atomic.Int64
	// largeReads has a slot for each large value that may be in memory only to have a part of it read.
	largeReads chan struct{}

	// Only the writer uses these.
	committing []*Tx // between Commit and Release, oldest first
	released   []*Tx // for Begin to reuse
	batch      siftdb.Batch
}

// Open returns the Keyspace of b's store. The caller must pass on b's changes to Observe and Reload.
func Open(b backend.Backend) (*Keyspace, error) {
	ks := &Keyspace{backend: b, largeReads: make(chan struct{}, 2)}
	return ks, ks.Reload()
}

// Reload must be called when the whole store has been replaced.
func (ks *Keyspace) Reload() error {
	ks.watches.touchAll(true)
	if err := ks.gc.Load(ks.backend.Store()); err != nil {
		return fmt.Errorf("reading the stored Bloom filters: %w", err)
	}
	return nil
}

// HasGarbage reports whether Tx.CollectGarbage has work to do at now.
func (ks *Keyspace) HasGarbage(now time.Time) bool { return ks.gc.IsDue(now) }

// ExpiringFilters returns the number of filters whose deletion is scheduled.
func (ks *Keyspace) ExpiringFilters() int { return ks.gc.Len() }

// Observe must be called with each batch that has been committed. Unless that is a Tx's own, it
// makes the watchers of its keys dirty, and returns what Tx.Changes would. The keys point into batch.
func (ks *Keyspace) Observe(batch *siftdb.Batch, own bool) (changes []Change, cleared bool) {
	for change := range batch.All() {
		ks.gc.Observe(&change)
		key, isHeader := bytes.CutPrefix(change.Key, []byte(diskbloom.HeaderPrefix))
		switch {
		case own:
		case change.Kind == siftdb.ChangeDeleteRange && change.Range.Start == nil:
			ks.watches.touchAll(false)
			cleared = true
		case change.Kind != siftdb.ChangeDeleteRange && (isHeader || !isReserved(key)):
			ks.watches.touch(key)
			changes = append(changes, Change{Key: key})
		}
	}
	return changes, cleared
}

// Commits returns the number of finished transactions that contained a write,
// including those that failed.
func (ks *Keyspace) Commits() int64 { return ks.commits.Load() }

// CheckKey returns an error if clients may not use key.
func CheckKey(key []byte) error {
	switch {
	case len(key) == 0:
		return resp.ReplyError("ERR a key must not be empty")
	case len(key) > siftdb.MaxKeySize:
		return resp.Errorf("ERR a key must not be longer than %d bytes", siftdb.MaxKeySize)
	case isReserved(key):
		return resp.Errorf("ERR keys that start with %q are reserved for Bloom filters", diskbloom.Reserved)
	}
	return nil
}

func isReserved(key []byte) bool { return bytes.HasPrefix(key, []byte(diskbloom.Reserved)) }
