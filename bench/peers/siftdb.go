package main

import (
	"bytes"
	"context"
	"time"

	"github.com/siftdb/siftdb"
)

var (
	bloomFilters = &siftdb.FilterOptions{BitsPerKey: bitsPerKey}
	// optionStages are the stages that show what an option costs.
	optionStages = []string{"load", "reads", "device"}
)

var siftdbEngines = []engine{{
	name:       subject,
	open:       siftdbWith(siftdb.Options{Filter: bloomFilters}),
	inSuite:    true,
	takesLimit: true,
}, {
	name: subject + "-ribbon",
	open: siftdbWith(siftdb.Options{Filter: &siftdb.FilterOptions{BitsPerKey: bitsPerKey, Kind: siftdb.Ribbon}}),
	only: optionStages,
}, {
	name: subject + "-ranges",
	open: siftdbWith(siftdb.Options{Filter: &siftdb.FilterOptions{BitsPerKey: bitsPerKey, RangeBitsPerKey: 16}}),
	only: optionStages,
}, {
	name: subject + "-encrypted",
	open: siftdbWith(siftdb.Options{Filter: bloomFilters, EncryptionKey: bytes.Repeat([]byte{1}, 32)}),
	only: optionStages,
}, {
	name:    subject + "-no-filter",
	open:    siftdbWith(siftdb.Options{Filter: &siftdb.FilterOptions{Disabled: true}, ReadOnly: true}), // so the tables keep their filters
	only:    []string{"reads", "device"},
	storeOf: subject,
}, {
	name: subject + "-loader",
	open: func(s setup) (store, error) {
		opened, err := openSiftdb(s, siftdb.Options{Filter: bloomFilters})
		return siftdbLoader{opened}, err
	},
	only: []string{"ingest"},
}}

func siftdbWith(opts siftdb.Options) func(setup) (store, error) {
	return func(s setup) (store, error) { return openSiftdb(s, opts) }
}

type siftdbStore struct {
	*siftdb.DB
	cache *siftdb.Cache // nil if the process has only one store
	batch *siftdb.Batch
}

func openSiftdb(s setup, opts siftdb.Options) (siftdbStore, error) {
	modes := map[durability]siftdb.Durability{buffered: siftdb.Buffered, written: siftdb.Written, synced: siftdb.Synced}
	opts.Durability = modes[s.durability]
	opts.MemoryLimit = s.limit
	if s.limit == 0 {
		opts.MemtableSize, opts.CacheSize = s.memtable, s.cache()
	}
	opts.Compression = siftdb.Snappy
	opts.MaxOpenFiles = maxOpenFiles
	if sibling, ok := s.sibling.(siftdbStore); ok {
		opts.Cache = sibling.cache
	} else if s.stores > 1 {
		opts.Cache = siftdb.NewCache(s.cache())
	}
	db, err := siftdb.Open(s.dir, &opts)
	return siftdbStore{db, opts.Cache, new(siftdb.Batch)}, err
}

func (s siftdbStore) getter() getFunc { return siftdbGetter(s.AppendValue) }

func (s siftdbStore) snapshot() (getFunc, func() error) {
	snapshot := s.Snapshot()
	return siftdbGetter(snapshot.AppendValue), snapshot.Close
}

func siftdbGetter(appendValue func(dst, key []byte) ([]byte, error)) getFunc {
	buf := padded(make([]byte, 1024))
	return func(key []byte, visit func([]byte)) error {
		value, err := appendValue(buf[:0], key)
		if err != nil {
			return unless(siftdb.ErrNotFound, err)
		}
		if cap(value) > cap(buf) {
			buf = value
		}
		visit(value)
		return nil
	}
}

func (s siftdbStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	it := s.NewIterator(siftdb.Range{Start: start, End: end})
	for ok := it.First(); ok && visit(it.Key(), it.Value()); {
		ok = it.Next()
	}
	return it.Close()
}

func (s siftdbStore) countKeys() (count uint64, err error) {
	it := s.NewIterator(siftdb.Range{})
	for it.LazyValues(); it.Next(); {
		count++
	}
	return count, it.Close()
}

func (s siftdbStore) put(key, value []byte) error { return s.Put(key, value) }

func (s siftdbStore) putUntil(key, value []byte, deadline time.Time) error {
	return s.PutUntil(key, value, deadline)
}

func (s siftdbStore) delete(key []byte) error { return s.Delete(key) }

func (s siftdbStore) deleteRange(start, end []byte) error {
	return s.DeleteRange(siftdb.Range{Start: start, End: end})
}

func (s siftdbStore) putBatch(keys, values [][]byte) error {
	s.batch.Reset()
	for i, key := range keys {
		if err := s.batch.Put(key, values[i]); err != nil {
			return err
		}
	}
	return s.Write(s.batch)
}

func (s siftdbStore) settle() error {
	if err := s.Flush(); err != nil {
		return err
	}
	return s.Settle(context.Background())
}

func (s siftdbStore) runs() (runs int, err error) {
	for _, level := range s.Stats().Levels {
		runs += level.Runs
	}
	return runs, nil
}
