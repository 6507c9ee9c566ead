package store

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
	"github.com/siftdb/siftdb/vfs"
)

func TestBadWritesAreRefusedWhole(t *testing.T) {
	db := open(t, siftdb.Options{})
	put(t, db, "kept", "")
	long := make([]byte, siftdb.MaxKeySize+1)
	require.ErrorIs(t, db.Put(nil, nil), siftdb.ErrEmptyKey)
	require.ErrorIs(t, db.Delete(long), siftdb.ErrTooLarge)
	require.ErrorIs(t, db.Put([]byte("k"), make([]byte, siftdb.MaxValueSize+1)), siftdb.ErrTooLarge)
	require.ErrorIs(t, db.DeleteRange(siftdb.Range{}), siftdb.ErrEmptyKey)
	require.ErrorIs(t, db.DeleteRange(siftdb.Prefix(nil)), siftdb.ErrEmptyKey)
	require.ErrorContains(t, db.PutTTL([]byte("k"), nil, 0), "must be positive")
	_, err := db.Get(nil)
	require.ErrorIs(t, err, siftdb.ErrEmptyKey)
	_, err = db.MultiGet([][]byte{[]byte("kept"), long})
	require.ErrorIs(t, err, siftdb.ErrTooLarge)

	var b siftdb.Batch
	_, _, _ = b.DeleteAll(), b.Put(long, nil), b.Put([]byte("k"), nil)
	require.ErrorIs(t, db.Write(&b), siftdb.ErrTooLarge)
	require.Equal(t, []string{"kept"}, scanKeys(t, db, siftdb.Range{}))
	b.Reset()
	require.NoError(t, errors.Join(b.Put([]byte("k"), nil), db.Write(&b)))
}

func TestTheLargestKeysAndOversizedBatchesWork(t *testing.T) {
	opts := siftdb.Options{FS: vfs.NewMem(), MemtableSize: 4 << 10}
	db := open(t, opts)
	longKey := func(last byte) []byte { return append(bytes.Repeat([]byte{'k'}, siftdb.MaxKeySize-1), last) }
	var b siftdb.Batch
	for i := range 5 {
		require.NoError(t, b.Put(longKey(byte(i)), value(i, i<<20)))
	}
	require.NoError(t, errors.Join(db.Write(&b), db.DeleteRange(siftdb.Prefix(longKey(2)))))
	for range 2 {
		require.NoError(t, db.Close())
		db = open(t, opts)
		for _, i := range []int{0, 1, 3, 4} {
			requireValue(t, db, string(longKey(byte(i))), string(value(i, i<<20)))
		}
		requireAbsent(t, db, string(longKey(2)))
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	}
}

func TestBadOptionsCreateNothing(t *testing.T) {
	for _, opts := range []siftdb.Options{
		{Durability: 3}, {Compression: 9}, {MemtableSize: -1}, {MemtableSize: 2 << 30}, {MaxOpenFiles: -1},
		{Filter: &siftdb.FilterOptions{BitsPerKey: math.NaN()}},
		{Filter: &siftdb.FilterOptions{BitsPerKey: -1}},
		{Filter: &siftdb.FilterOptions{Kind: 2}},
		{Filter: &siftdb.FilterOptions{Prefix: siftdb.FixedPrefix(0)}},
		{Filter: &siftdb.FilterOptions{Prefix: siftdb.PrefixThrough('/', -1)}},
	} {
		path := filepath.Join(t.TempDir(), "new")
		_, err := siftdb.Open(path, &opts)
		require.ErrorContains(t, err, "bad options")
		require.NoDirExists(t, path)
	}
}

func TestOnlyAnUnusedFolderBecomesAStore(t *testing.T) {
	folder := func(names ...string) string {
		path := t.TempDir()
		for _, name := range names {
			require.NoError(t, os.WriteFile(filepath.Join(path, name), []byte("another program's bytes"), 0o600))
		}
		return path
	}
	for _, names := range [][]string{{"notes.txt"}, {"000001.vlog", "MANIFEST"}, {"000001.vlog", "LOCK", "MANIFEST"}} {
		path := folder(names...)
		_, err := siftdb.Open(path, nil)
		require.ErrorIs(t, err, siftdb.ErrNotStore)
		left, err := vfs.OS().List(path)
		require.NoError(t, err)
		require.Equal(t, names, left)
	}
	for _, opts := range []siftdb.Options{{ReadOnly: true}, {MustExist: true}} {
		path := filepath.Join(t.TempDir(), "none")
		_, err := siftdb.Open(path, &opts)
		require.ErrorIs(t, err, siftdb.ErrNotStore)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.NoDirExists(t, path)
	}
	put(t, openAt(t, folder(".DS_Store", "lost+found", "LOCK", "MANIFEST.tmp"), siftdb.Options{}), "k", "v")
	put(t, openAt(t, filepath.Join(t.TempDir(), "a", "b"), siftdb.Options{}), "k", "v")
}

func TestReadersShareAFolderThatAWriterDoesNot(t *testing.T) {
	path := t.TempDir()
	requireLocked := func(opts siftdb.Options) {
		_, err := siftdb.Open(path, &opts)
		require.ErrorIs(t, err, siftdb.ErrLocked)
	}
	db := openAt(t, path, siftdb.Options{})
	put(t, db, "k", "v")
	requireLocked(siftdb.Options{})
	requireLocked(siftdb.Options{ReadOnly: true})
	require.NoError(t, db.Close())

	for range 2 {
		reader := openAt(t, path, siftdb.Options{ReadOnly: true})
		requireValue(t, reader, "k", "v")
		for _, err := range []error{reader.Put([]byte("k"), nil), reader.Flush(), reader.Begin().DeleteAll()} {
			require.ErrorIs(t, err, siftdb.ErrReadOnly)
		}
	}
	requireLocked(siftdb.Options{})
}

func TestEverythingIsClosedWithTheStore(t *testing.T) {
	db := open(t, siftdb.Options{})
	put(t, db, "k", "v")
	snapshot, tx, it := db.Snapshot(), db.Begin(), db.NewIterator(siftdb.Range{})
	require.NoError(t, db.Close())
	require.False(t, it.First())
	errs := []error{
		it.Close(), db.Put([]byte("k"), nil), db.Write(new(siftdb.Batch)), db.Sync(), db.Flush(), db.Err(), db.Close(),
		db.Compact(t.Context(), siftdb.Range{}), db.Checkpoint(t.Context(), "copy"), db.Update(t.Context(), nil),
	}
	for _, r := range []siftdb.Reader{db, snapshot, tx, db.Snapshot()} {
		_, getErr := r.Get([]byte("k"))
		_, multiErr := r.MultiGet(nil)
		errs = append(errs, getErr, multiErr, r.Scan(siftdb.Range{}, nil))
	}
	for i, err := range append(errs, tx.Put([]byte("k"), nil), tx.Commit(), snapshot.Close()) {
		require.ErrorIs(t, err, siftdb.ErrClosed, "call %d", i)
	}
}

func TestPrefixRulesRoundTripThroughText(t *testing.T) {
	for text, rule := range map[string]siftdb.PrefixRule{
		"none": {}, "fixed:8": siftdb.FixedPrefix(8), "through:/:2": siftdb.PrefixThrough('/', 2),
		"through:::1": siftdb.PrefixThrough(':', 1), `through:\xff:1`: siftdb.PrefixThrough(0xff, 1), `through:\:3`: siftdb.PrefixThrough('\\', 3),
	} {
		var parsed siftdb.PrefixRule
		require.NoError(t, parsed.UnmarshalText([]byte(text)))
		require.Equal(t, rule, parsed)
		require.Equal(t, text, rule.String())
	}
	for _, text := range []string{"", "fixed", "fixed:0", "fixed:x", "through:ab:1", "through:/", "8"} {
		require.Error(t, new(siftdb.PrefixRule).UnmarshalText([]byte(text)), text)
	}
}

// A cluster's node makes these calls while another goroutine closes its store, to replace it.
func TestTheCallsOfANodeAreSafeOnAClosedStore(t *testing.T) {
	db := open(t, siftdb.Options{})
	require.NoError(t, db.Close())
	_, isOpen := private.API.DataBytes(db)
	require.False(t, isOpen)
	require.ErrorIs(t, private.API.MakeRoom(db, 1, 1), siftdb.ErrClosed)
	private.API.TrimReserve(db, 1)
	snapshot := private.API.SnapshotAt(db, time.Now())
	private.API.Advance(snapshot)
	_, err := private.API.ReadInto(private.API.Contemporary(snapshot), nil, key(0))
	require.ErrorIs(t, err, siftdb.ErrClosed)
}
