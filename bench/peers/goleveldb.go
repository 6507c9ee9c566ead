package main

import (
	"errors"
	"slices"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/util"
)

var goleveldbEngine = engine{
	name:        "goleveldb",
	open:        openGoleveldb,
	onlyWritten: true,
}

type goleveldbStore struct {
	*leveldb.DB
	opts  *opt.Options
	write *opt.WriteOptions
	batch *leveldb.Batch
}

func openGoleveldb(s setup) (store, error) {
	opts := &opt.Options{
		WriteBuffer:            int(s.memtable),
		BlockCacheCapacity:     int(s.cache() + s.data.metadataBytes()),
		Compression:            opt.SnappyCompression,
		Filter:                 filter.NewBloomFilter(bitsPerKey),
		OpenFilesCacheCapacity: maxOpenFiles,
	}
	db, err := leveldb.OpenFile(s.dir, opts)
	return goleveldbStore{db, opts, &opt.WriteOptions{Sync: s.durability == synced}, new(leveldb.Batch)}, err
}

func (g goleveldbStore) getter() getFunc {
	return func(key []byte, visit func([]byte)) error {
		value, err := g.Get(key, nil)
		if err != nil {
			return unless(leveldb.ErrNotFound, err)
		}
		visit(value)
		return nil
	}
}

func (g goleveldbStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	var bounds *util.Range
	if end != nil {
		bounds = &util.Range{Start: start, Limit: end}
	}
	it := g.NewIterator(bounds, &opt.ReadOptions{DontFillCache: start == nil})
	defer it.Release()
	for ok := it.Seek(start); ok && visit(it.Key(), it.Value()); {
		ok = it.Next()
	}
	return it.Error()
}

func (g goleveldbStore) put(key, value []byte) error { return g.Put(key, value, g.write) }

func (g goleveldbStore) putBatch(keys, values [][]byte) error {
	g.batch.Reset()
	for i, key := range keys {
		g.batch.Put(key, values[i])
	}
	return g.Write(g.batch, g.write)
}

// settle applies goleveldb's own rule for when a level needs compaction.
func (g goleveldbStore) settle() error {
	return waitUntilIdle(func() (bool, error) {
		tables, err := tablesByLevel("leveldb", g.GetProperty)
		var stats leveldb.DBStats
		if err := errors.Join(err, g.Stats(&stats)); err != nil {
			return false, err
		}
		// Stats leaves out some empty levels, so only the others can be matched by position.
		sizes := slices.DeleteFunc(stats.LevelSizes, func(size int64) bool { return size == 0 })
		busy := tables[0] >= g.opts.GetCompactionL0Trigger()
		for level, count := range tables {
			if count > 0 && len(sizes) > 0 {
				busy = busy || level > 0 && sizes[0] >= g.opts.GetCompactionTotalSize(level)
				sizes = sizes[1:]
			}
		}
		return busy, nil
	})
}

func (g goleveldbStore) runs() (int, error) {
	tables, err := tablesByLevel("leveldb", g.GetProperty)
	return runsOfTables(tables), err
}
