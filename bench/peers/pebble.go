package main

import (
	"cmp"
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

var pebbleEngines = []engine{{
	name:         "pebble",
	open:         func(s setup) (store, error) { return openPebble(s) },
	onlyBuffered: true,
	inSuite:      true,
}, {
	name: "pebble-seek",
	open: func(s setup) (store, error) {
		p, err := openPebble(s)
		return pebbleSeeker{p}, err
	},
	only:       []string{"reads", "equal", "device"},
	storeOf:    "pebble",
	takesLimit: true,
}}

type pebbleStore struct {
	*pebble.DB
	opts  *pebble.Options
	write *pebble.WriteOptions
	dir   string
}

func openPebble(s setup) (pebbleStore, error) {
	// Pebble charges its memtables to the cache. The first is 256 KiB; under writes they grow to
	// full size, and one more is flushing or kept for reuse.
	memtables := 2 * s.memtable * s.stores
	if s.readsOnly {
		memtables = 256 << 10
	}
	opts := &pebble.Options{
		MemTableSize:          uint64(s.memtable),
		LBaseMaxBytes:         s.scaled(64 << 20),
		FlushDelayDeleteRange: time.Second, // or a deleted range keeps its space until the memtable fills
		MaxOpenFiles:          maxOpenFiles,
		FormatMajorVersion:    pebble.FormatNewest,
		Logger:                pebbleErrorsOnly{pebble.DefaultLogger},
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(bitsPerKey) // deeper levels inherit it, and Snappy
	if s.separates {
		opts.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
			return pebble.ValueSeparationPolicy{Enabled: true, MinimumSize: largeValueSize, MaxBlobReferenceDepth: 10, TargetGarbageRatio: 0.25}
		}
	}
	if sibling, ok := s.sibling.(pebbleStore); ok {
		opts.Cache, opts.FileCache = sibling.opts.Cache, sibling.opts.FileCache
	} else {
		// Each store that is opened takes references of its own.
		opts.Cache = pebble.NewCache(cmp.Or(s.limit, s.cache()+memtables+s.data.metadataBytes()))
		defer opts.Cache.Unref()
		opts.FileCache = pebble.NewFileCache(runtime.GOMAXPROCS(0), pebble.FileCacheSize(maxOpenFiles))
		defer opts.FileCache.Unref()
	}
	opts.EnsureDefaults() // for the tables that ingest writes
	db, err := pebble.Open(s.dir, opts)
	return pebbleStore{db, opts, &pebble.WriteOptions{Sync: s.durability == synced}, s.dir}, err
}

type pebbleErrorsOnly struct{ pebble.Logger }

func (pebbleErrorsOnly) Infof(string, ...any) {}

func (p pebbleStore) getter() getFunc { return pebbleGetter(p.DB) }

func (p pebbleStore) snapshot() (getFunc, func() error) {
	snapshot := p.NewSnapshot()
	return pebbleGetter(snapshot), snapshot.Close
}

func pebbleGetter(r pebble.Reader) getFunc {
	return func(key []byte, visit func([]byte)) error {
		value, pin, err := r.Get(key)
		if err != nil {
			return unless(pebble.ErrNotFound, err)
		}
		visit(value)
		return pin.Close()
	}
}

func (p pebbleStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	it, err := p.NewIter(&pebble.IterOptions{UpperBound: end})
	if err != nil {
		return err
	}
	var ok bool
	if len(start) == 0 {
		ok = it.First()
	} else {
		ok = it.SeekGE(start)
	}
	for ok && visit(it.Key(), it.Value()) {
		ok = it.Next()
	}
	return it.Close()
}

func (p pebbleStore) countKeys() (count uint64, err error) {
	it, err := p.NewIter(nil)
	if err != nil {
		return 0, err
	}
	for ok := it.First(); ok; ok = it.Next() {
		count++
	}
	return count, it.Close()
}

func (p pebbleStore) put(key, value []byte) error { return p.Set(key, value, p.write) }

func (p pebbleStore) delete(key []byte) error { return p.Delete(key, p.write) }

func (p pebbleStore) deleteRange(start, end []byte) error { return p.DeleteRange(start, end, p.write) }

func (p pebbleStore) putBatch(keys, values [][]byte) error {
	batch := p.NewBatch() // from a pool, with its buffer
	defer batch.Close()
	for i, key := range keys {
		if err := batch.Set(key, values[i], nil); err != nil {
			return err
		}
	}
	return batch.Commit(p.write)
}

func (p pebbleStore) settle() error {
	if err := p.Flush(); err != nil {
		return err
	}
	return waitUntilIdle(func() (bool, error) {
		m := p.Metrics()
		return m.Compact.NumInProgress+m.Flush.NumInProgress > 0, nil
	})
}

func (p pebbleStore) runs() (int, error) { return p.Metrics().ReadAmp(), nil }

// A pebbleSeeker looks keys up with SeekPrefixGE, which unlike Get can ask the last level's filters.
type pebbleSeeker struct{ pebbleStore }

func (p pebbleSeeker) getter() getFunc {
	opts := &pebble.IterOptions{UseL6Filters: true}
	return func(key []byte, visit func([]byte)) error {
		// Each lookup makes a new iterator. A reused one would not see later writes, which every other
		// engine's lookup sees.
		it, err := p.NewIter(opts)
		if err != nil {
			return err
		}
		if it.SeekPrefixGE(key) { // the default comparer's prefix is the whole key
			visit(it.Value())
		}
		return it.Close()
	}
}
