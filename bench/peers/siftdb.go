package main

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"time"

	"github.com/siftdb/siftdb"
)

const loaderName = subject + "-loader"

var siftdbEngines = []engine{
	siftdbEngine(engine{name: subject}, siftdb.FilterOptions{BitsPerKey: bitsPerKey}),
	siftdbEngine(engine{name: subject + "-ribbon", only: filterStages}, siftdb.FilterOptions{BitsPerKey: bitsPerKey, Kind: siftdb.Ribbon}),
	siftdbEngine(engine{name: subject + "-ranges", only: []string{"load", "reads", "equal"}}, siftdb.FilterOptions{BitsPerKey: bitsPerKey, RangeBitsPerKey: 16}),
	siftdbEngine(engine{name: loaderName, only: []string{"ingest"}}, siftdb.FilterOptions{BitsPerKey: bitsPerKey}),
	siftdbEngine(engine{name: subject + "-no-filter", only: []string{"reads", "device"}, storeOf: subject}, siftdb.FilterOptions{Disabled: true}),
}

func siftdbEngine(e engine, filter siftdb.FilterOptions) engine {
	e.unsynced = []durability{buffered, written}
	e.open = func(s setup) (store, error) {
		opened, err := openSiftdb(s, filter)
		if e.name == loaderName {
			return siftdbLoader{opened}, err
		}
		return opened, err
	}
	e.version = func() string {
		out, err := exec.Command("git", "describe", "--always", "--dirty").Output()
		if err != nil {
			return unknownVersion
		}
		return strings.TrimSpace(string(out))
	}
	return e
}

type siftdbStore struct {
	*siftdb.DB
	cache *siftdb.Cache // nil if the process has only one store
	batch *siftdb.Batch
}

func openSiftdb(s setup, filter siftdb.FilterOptions) (siftdbStore, error) {
	modes := map[durability]siftdb.Durability{buffered: siftdb.Buffered, written: siftdb.Written, synced: siftdb.Synced}
	var cache *siftdb.Cache
	if sibling, ok := s.sibling.(siftdbStore); ok {
		cache = sibling.cache
	} else if s.stores > 1 {
		cache = siftdb.NewCache(s.cache())
	}
	db, err := siftdb.Open(s.dir, &siftdb.Options{
		Durability:    modes[s.durability],
		MemtableSize:  s.memtable,
		CacheSize:     s.cache(),
		Cache:         cache,
		Compression:   siftdb.Snappy,
		Filter:        &filter,
		ReadOnly:      filter.Disabled, // so that the tables keep their filters
		MaxOpenFiles:  maxOpenFiles,
		EncryptionKey: s.key,
	})
	return siftdbStore{db, cache, new(siftdb.Batch)}, err
}

func (s siftdbStore) getter() getFunc { return siftdbGetter(s.AppendValue) }

func (s siftdbStore) snapshot() (getFunc, func() error, error) {
	snapshot := s.Snapshot()
	return siftdbGetter(snapshot.AppendValue), snapshot.Close, nil
}

func siftdbGetter(appendValue func(dst, key []byte) ([]byte, error)) getFunc {
	buf := padded(make([]byte, 1024))
	return func(key []byte, visit func([]byte)) (bool, error) {
		value, err := appendValue(buf[:0], key)
		if errors.Is(err, siftdb.ErrNotFound) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		if cap(value) > cap(buf) {
			buf = value
		}
		visit(value)
		return true, nil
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

func (s siftdbStore) filterBytes() (uint64, error) { return s.Stats().FilterBytes, s.Err() }

func (s siftdbStore) memoryBytes() uint64 {
	m := s.Stats().Memory
	return m.Memtables + m.Cache + m.Filters + m.Indexes
}
