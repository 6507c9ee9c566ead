//go:build lmdb

package main

// #cgo LDFLAGS: -llmdb
// #define CHUNK 50 // the keys of one seek, so that none is read in vain
// #include "lmdb_calls.h"
import "C"

import (
	"cmp"
	"errors"
	"runtime"
	"unsafe"
)

func init() {
	engines = append(engines, engine{
		name:        "lmdb",
		open:        openLmdb,
		onlyWritten: true,
		crossing:    timeCrossing,
		btree:       true,
		mapped:      true,
	})
}

type lmdbStore struct {
	unlevelled
	env     *C.MDB_env
	readers []*C.lmdb_reader // the first is for scans
}

func openLmdb(s setup) (store, error) {
	l := new(lmdbStore)
	flags := C.uint(C.MDB_NOTLS | C.MDB_NOMEMINIT) // goroutines move between threads
	if s.readsOnly {
		flags |= C.MDB_RDONLY
	} else if s.durability != synced {
		flags |= C.MDB_NOSYNC | C.MDB_WRITEMAP
	}
	dir := C.CString(s.dir)
	defer C.free(unsafe.Pointer(dir))
	var env *C.MDB_env
	if err := lmdbError(C.mdb_env_create(&env)); err != nil { //nolint:gocritic // the finding is in the pointer check that cgo generates
		return nil, err
	}
	l.env = env
	if err := lmdbError(cmp.Or(C.mdb_env_set_mapsize(env, 1<<40), C.mdb_env_open(env, dir, flags, 0o600))); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	_, err := l.newReader()
	return l, err
}

func (l *lmdbStore) newReader() (*C.lmdb_reader, error) {
	r := (*C.lmdb_reader)(C.calloc(1, C.sizeof_lmdb_reader))
	l.readers = append(l.readers, r)
	return r, lmdbError(C.lmdb_open_reader(l.env, r))
}

func (l *lmdbStore) getter() getFunc {
	r, err := l.newReader()
	return func(key []byte, visit func([]byte)) error {
		if err != nil {
			return err
		}
		code := C.lmdb_get(r, chars(key), size(key))
		if code == 0 {
			visit(lmdbBytes(r.pairs[0].value))
		}
		C.mdb_txn_reset(r.txn)
		return lmdbError(code)
	}
}

// scan takes pairs from C in chunks, since a call for each would take longer than LMDB's own step.
func (l *lmdbStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	r := l.readers[0]
	code := C.lmdb_seek(r, chars(start), size(start), chars(end), size(end))
	for visitChunk(r, visit) && code == 0 {
		code = C.lmdb_read(r, C.MDB_NEXT, chars(end), size(end))
	}
	C.mdb_txn_reset(r.txn)
	return lmdbError(code)
}

func visitChunk(r *C.lmdb_reader, visit func(key, value []byte) bool) bool {
	for i := range r.count {
		if !visit(lmdbBytes(r.pairs[i].key), lmdbBytes(r.pairs[i].value)) {
			return false
		}
	}
	return true
}

func (l *lmdbStore) put(key, value []byte) error { return l.putBatch([][]byte{key}, [][]byte{value}) }

func (l *lmdbStore) putBatch(keys, values [][]byte) error {
	runtime.LockOSThread() // the thread that takes the writers' lock must release it
	defer runtime.UnlockOSThread()
	begun := C.lmdb_begin(l.env)
	if begun.code != 0 {
		return lmdbError(begun.code)
	}
	for i, key := range keys {
		code := C.lmdb_put(begun.txn, l.readers[0].dbi, chars(key), size(key), chars(values[i]), size(values[i]))
		if code != 0 {
			C.mdb_txn_abort(begun.txn)
			return lmdbError(code)
		}
	}
	return lmdbError(C.mdb_txn_commit(begun.txn))
}

func (l *lmdbStore) Close() error {
	for _, r := range l.readers {
		C.mdb_cursor_close(r.cursor)
		C.mdb_txn_abort(r.txn)
		C.free(unsafe.Pointer(r))
	}
	C.mdb_env_close(l.env)
	return nil
}

// lmdbError returns nil for a success, and for a key that is absent.
func lmdbError(code C.int) error {
	if code == 0 || code == C.MDB_NOTFOUND {
		return nil
	}
	return errors.New(C.GoString(C.mdb_strerror(code)))
}

func lmdbBytes(v C.MDB_val) []byte { return borrow((*C.char)(v.mv_data), v.mv_size) }
