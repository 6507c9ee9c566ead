package main

import (
	"errors"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

var badgerEngine = engine{
	name:        "badger",
	open:        openBadger,
	onlyWritten: true,
	mapped:      true,
}

type badgerStore struct {
	*badger.DB
	stopCollecting func() error
}

func openBadger(s setup) (store, error) {
	opts := badger.DefaultOptions(s.dir).
		WithMemTableSize(s.memtable).
		WithBlockCacheSize(s.cache()).
		WithCompression(options.Snappy).
		WithBloomFalsePositive(0.001). // Badger's formula turns this into 10 bits per key
		WithSyncWrites(s.durability == synced).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithLoggingLevel(badger.ERROR)
	if s.separates { // the default file of 1 GiB would hold the whole store, and could not be collected
		opts = opts.WithValueThreshold(largeValueSize).WithValueLogFileSize(4 * s.memtable)
	}
	db, err := badger.Open(opts)
	b := badgerStore{db, func() error { return nil }}
	if err == nil && s.separates {
		b.stopCollecting = inBackground(b.collectValueLog)
	}
	return b, err
}

// collectValueLog does a step of the garbage collection that Badger leaves to its user.
func (b badgerStore) collectValueLog() error {
	if b.RunValueLogGC(0.5) != nil { // no file is half garbage
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

func (b badgerStore) Close() error { return errors.Join(b.stopCollecting(), b.DB.Close()) }

func (b badgerStore) countKeys() (count uint64, err error) {
	err = b.View(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		for it.Rewind(); it.Valid(); it.Next() {
			count++
		}
		return nil
	})
	return count, err
}

func (b badgerStore) getter() getFunc {
	return func(key []byte, visit func([]byte)) error {
		txn := b.NewTransaction(false)
		defer txn.Discard()
		item, err := txn.Get(key)
		if err != nil {
			return unless(badger.ErrKeyNotFound, err)
		}
		return item.Value(func(value []byte) error {
			visit(value)
			return nil
		})
	}
}

// scan gives Badger the prefix that the bounds share, since it takes no others.
func (b badgerStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	shared := 0
	for shared < min(len(start), len(end)) && start[shared] == end[shared] {
		shared++
	}
	txn := b.NewTransaction(false)
	defer txn.Discard()
	// Prefetching is off. Values under 1 MiB are stored beside their keys, and prefetching starts a
	// goroutine for each.
	it := txn.NewIterator(badger.IteratorOptions{Prefix: start[:shared]})
	defer it.Close()
	more := true
	for it.Seek(start); it.Valid() && isBefore(it.Item().Key(), end); it.Next() {
		item := it.Item()
		err := item.Value(func(value []byte) error {
			more = visit(item.Key(), value)
			return nil
		})
		if err != nil || !more {
			return err
		}
	}
	return nil
}

func (b badgerStore) put(key, value []byte) error {
	return b.Update(func(txn *badger.Txn) error { return txn.Set(key, value) })
}

func (b badgerStore) putBatch(keys, values [][]byte) error {
	batch := b.NewWriteBatch()
	defer batch.Cancel()
	for i, key := range keys {
		if err := batch.Set(key, values[i]); err != nil {
			return err
		}
	}
	return batch.Flush()
}

// settle compares sizes itself, because Badger's scores leave out tables under compaction.
func (b badgerStore) settle() error {
	return waitUntilIdle(func() (bool, error) {
		levels := b.Levels()
		busy := levels[0].NumTables >= b.Opts().NumLevelZeroTables
		for _, level := range levels[1 : len(levels)-1] {
			busy = busy || level.Size >= level.TargetSize
		}
		return busy, nil
	})
}

func (b badgerStore) runs() (int, error) {
	var tables []int
	for _, level := range b.Levels() {
		tables = append(tables, level.NumTables)
	}
	return runsOfTables(tables), nil
}
