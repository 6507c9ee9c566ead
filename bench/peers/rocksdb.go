//go:build rocksdb

package main

// #cgo pkg-config: rocksdb
// #include "rocksdb.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	"unsafe"
)

func init() {
	engines = append(engines, engine{
		name:         "rocksdb",
		open:         func(s setup) (store, error) { return openRocksdb(s, false) },
		crossing:     timeCrossing,
		inSuite:      true,
		showsExpired: true,
	}, engine{
		name:       "rocksdb-partitioned",
		open:       func(s setup) (store, error) { return openRocksdb(s, true) },
		only:       []string{},
		takesLimit: true,
	})
}

type rocksdbStore struct {
	db                  *C.rocksdb_t
	cache               *C.rocksdb_cache_t
	ownsCache           bool
	read, bulk, bounded *C.rocksdb_readoptions_t
	write               *C.rocksdb_writeoptions_t
	batch               *C.rocksdb_writebatch_t
	end                 *C.char // the bound of the last scan that had one
}

var _ suiteStore = new(rocksdbStore)

// openRocksdb keeps filters and indexes outside the cache, or else in partitions inside it.
func openRocksdb(s setup, partitioned bool) (store, error) {
	var cache *C.rocksdb_cache_t
	if sibling, ok := s.sibling.(*rocksdbStore); ok {
		cache = sibling.cache
	} else {
		cache = C.rocksdb_cache_create_hyper_clock(C.size_t(cmp.Or(s.limit, s.cache())), 0)
	}
	table := C.rocksdb_block_based_options_create()
	defer C.rocksdb_block_based_options_destroy(table)
	C.rocksdb_block_based_options_set_block_cache(table, cache)
	C.rocksdb_block_based_options_set_filter_policy(table, C.rocksdb_filterpolicy_create_bloom_full(bitsPerKey))
	if partitioned {
		C.rocksdb_block_based_options_set_index_type(table, C.rocksdb_block_based_table_index_type_two_level_index_search)
		C.rocksdb_block_based_options_set_partition_filters(table, 1)
		C.rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, 1)
	}

	opts := C.rocksdb_options_create()
	defer C.rocksdb_options_destroy(opts)
	C.rocksdb_options_set_block_based_table_factory(opts, table)
	C.rocksdb_options_set_create_if_missing(opts, 1)
	C.rocksdb_options_set_info_log_level(opts, 3) // errors only, since its text log counts as space
	C.rocksdb_options_set_write_buffer_size(opts, C.size_t(s.memtable))
	C.rocksdb_options_set_target_file_size_base(opts, C.uint64_t(s.scaled(64<<20)))
	C.rocksdb_options_set_max_bytes_for_level_base(opts, C.uint64_t(s.scaled(256<<20)))
	C.rocksdb_options_set_compression(opts, C.rocksdb_snappy_compression)
	switch s.durability {
	case buffered: // the log is written out whenever its buffer is full
		C.rocksdb_options_set_manual_wal_flush(opts, 1)
	case synced:
		C.rocksdb_options_set_recycle_log_file_num(opts, 2)
	}
	if s.separates {
		C.rocksdb_options_set_enable_blob_files(opts, 1)
		C.rocksdb_options_set_min_blob_size(opts, largeValueSize)
		C.rocksdb_options_set_blob_compression_type(opts, C.rocksdb_snappy_compression)
		C.rocksdb_options_set_blob_cache(opts, cache)
		C.rocksdb_options_set_enable_blob_gc(opts, 1)
		// RocksDB's sizes count only the tables, so they shrink by what the values no longer add.
		flushed := max(s.memtable/int64(s.data.ValueSize)*32, 4096)
		C.rocksdb_options_set_target_file_size_base(opts, C.uint64_t(4*flushed))
		C.rocksdb_options_set_max_bytes_for_level_base(opts, C.uint64_t(16*flushed))
	}
	if s.deletesMost { // compact a table as soon as half of any 1,000 adjacent entries are tombstones
		C.rocksdb_options_add_compact_on_deletion_collector_factory(opts, 1000, 500)
	}

	dir := C.CString(s.dir)
	defer C.free(unsafe.Pointer(dir))
	var failure *C.char
	var db *C.rocksdb_t
	if s.ttl > 0 {
		// RocksDB keeps a key through the last second of its TTL.
		db = C.rocksdb_open_with_ttl(opts, dir, C.int(s.ttl/time.Second-1), &failure) //nolint:gocritic // as below
	} else {
		db = C.rocksdb_open(opts, dir, &failure) //nolint:gocritic // the finding is in the pointer check that cgo generates
	}
	if failure != nil {
		return nil, rocksdbError(failure)
	}
	r := &rocksdbStore{
		db:        db,
		cache:     cache,
		ownsCache: s.sibling == nil,
		bounded:   C.rocksdb_readoptions_create(),
		read:      C.rocksdb_readoptions_create(),
		bulk:      C.rocksdb_readoptions_create(),
		write:     C.rocksdb_writeoptions_create(),
		batch:     C.rocksdb_writebatch_create(),
	}
	C.rocksdb_readoptions_set_fill_cache(r.bulk, 0)
	if s.durability == synced {
		C.rocksdb_writeoptions_set_sync(r.write, 1)
	}
	return r, nil
}

func (r *rocksdbStore) getter() getFunc { return r.getterWith(r.read) }

func (r *rocksdbStore) snapshot() (getFunc, func() error) {
	snapshot, opts := C.rocksdb_create_snapshot(r.db), C.rocksdb_readoptions_create()
	C.rocksdb_readoptions_set_snapshot(opts, snapshot)
	return r.getterWith(opts), func() error {
		C.rocksdb_readoptions_destroy(opts)
		C.rocksdb_release_snapshot(r.db, snapshot)
		return nil
	}
}

func (r *rocksdbStore) getterWith(opts *C.rocksdb_readoptions_t) getFunc {
	var buf []byte
	return func(key []byte, visit func([]byte)) error {
		for {
			l := C.get(r.db, opts, chars(key), size(key), chars(buf), size(buf))
			if l.found == 0 {
				return rocksdbError(l.err)
			}
			if l.size <= size(buf) {
				visit(buf[:l.size])
				return nil
			}
			buf = make([]byte, l.size)
		}
	}
}

func (r *rocksdbStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	opts := r.read
	switch {
	case end != nil:
		opts = r.bounded
		r.end = C.set_bound(opts, r.end, chars(end), size(end))
	case start == nil:
		opts = r.bulk
	}
	it := C.rocksdb_create_iterator(r.db, opts)
	p := C.seek(it, chars(start), size(start))
	for p.key != nil && visit(borrow(p.key, p.key_size), borrow(p.value, p.value_size)) {
		p = C.next(it)
	}
	return rocksdbError(C.finish(it))
}

func (r *rocksdbStore) countKeys() (uint64, error) {
	opts := C.rocksdb_readoptions_create()
	defer C.rocksdb_readoptions_destroy(opts)
	C.rocksdb_readoptions_set_allow_unprepared_value(opts, 1)
	it := C.rocksdb_create_iterator(r.db, opts)
	return uint64(C.count_keys(it)), rocksdbError(C.finish(it))
}

func (r *rocksdbStore) put(key, value []byte) error {
	return rocksdbError(C.put(r.db, r.write, chars(key), size(key), chars(value), size(value)))
}

// putUntil ignores the deadline, since the store has one TTL for all keys.
func (r *rocksdbStore) putUntil(key, value []byte, _ time.Time) error { return r.put(key, value) }

func (r *rocksdbStore) delete(key []byte) error {
	return rocksdbError(C.delete_key(r.db, r.write, chars(key), size(key)))
}

func (r *rocksdbStore) deleteRange(start, end []byte) error {
	C.rocksdb_writebatch_delete_range(r.batch, chars(start), size(start), chars(end), size(end))
	return r.writeBatch()
}

func (r *rocksdbStore) putBatch(keys, values [][]byte) error {
	for i, key := range keys {
		C.rocksdb_writebatch_put(r.batch, chars(key), size(key), chars(values[i]), size(values[i]))
	}
	return r.writeBatch()
}

func (r *rocksdbStore) writeBatch() error {
	defer C.rocksdb_writebatch_clear(r.batch)
	var failure *C.char
	C.rocksdb_write(r.db, r.write, r.batch, &failure) //nolint:gocritic // the finding is in the pointer check that cgo generates
	return rocksdbError(failure)
}

func (r *rocksdbStore) settle() error { return rocksdbError(C.settle(r.db)) }

func (r *rocksdbStore) runs() (int, error) {
	tables, err := tablesByLevel("rocksdb", r.property)
	return runsOfTables(tables), err
}

func (r *rocksdbStore) property(name string) (string, error) {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	text := C.rocksdb_property_value(r.db, cName)
	if text == nil {
		return "", fmt.Errorf("rocksdb has no property %s", name)
	}
	defer C.rocksdb_free(unsafe.Pointer(text))
	return C.GoString(text), nil
}

func (r *rocksdbStore) Close() error {
	C.rocksdb_close(r.db)
	C.rocksdb_readoptions_destroy(r.read)
	C.rocksdb_readoptions_destroy(r.bulk)
	C.rocksdb_readoptions_destroy(r.bounded)
	C.free(unsafe.Pointer(r.end))
	if r.ownsCache { // a store that shares the cache has a reference of its own
		C.rocksdb_cache_destroy(r.cache)
	}
	C.rocksdb_writeoptions_destroy(r.write)
	C.rocksdb_writebatch_destroy(r.batch)
	return nil
}

// rocksdbError takes ownership of a message, which may be nil.
func rocksdbError(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.rocksdb_free(unsafe.Pointer(message))
	return errors.New(C.GoString(message))
}
